package service

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// pauseAfterMiss keeps a busy log from waking a poll with a narrow content filter for every commit.
const pauseAfterMiss = 100 * time.Millisecond

// A FeedQuery asks for a page of the feed. With no place to start, it starts at the oldest event kept.
type FeedQuery struct {
	// Cursor, unless empty, is where to read on from: a page's Next or an event's id.
	Cursor string
	// Consumer, unless empty, names the stored cursor to use if Cursor is empty.
	Consumer string
	// Since, unless nil, leaves out what was recorded before it, also after a cursor.
	Since *time.Time
	// Latest asks for the newest events, and goes with none of the above.
	Latest bool

	Filter event.Filter
	// Subscription, unless empty, is the id of one whose selection also applies.
	Subscription string
	// Limit is the most events on the page. It must be positive.
	Limit int
}

func (q *FeedQuery) since() time.Time {
	if q.Since == nil {
		return time.Time{}
	}
	return *q.Since
}

func (q *FeedQuery) checkLatest() error {
	const why = "can't be given with latest"
	switch {
	case q.Cursor != "":
		return problem.Field("cursor", why)
	case q.Consumer != "":
		return problem.Field("consumer", why)
	case q.Since != nil:
		return problem.Field("since", why)
	}
	return nil
}

// Feed returns a page of the events that match the query and that the caller may see, oldest first.
func (s *Events) Feed(ctx context.Context, caller *access.Caller, query FeedQuery) (Page, error) {
	view, err := s.viewOf(ctx, caller, &query)
	if err != nil {
		return Page{}, err
	}
	page, err := s.firstRead(ctx, view)
	if err != nil {
		return Page{}, err
	}
	return feedPage(caller.Org, page), nil
}

// Poll is Feed as a long poll. While the page is empty and at the log's end, it waits for an
// event that may match and reads on. When waiting ends it reads once more, so that the cursor is fresh.
//
// The key may be revoked during the wait, or its permissions or the subscription changed.
// So each read after the first looks the caller up and builds the view again.
func (s *Events) Poll(ctx, waiting context.Context, caller *access.Caller, query FeedQuery) (Page, error) {
	view, err := s.viewOf(ctx, caller, &query)
	if err != nil {
		return Page{}, err
	}
	page, err := s.firstRead(ctx, view)
	if err != nil {
		return Page{}, err
	}
	var pause time.Duration
	for len(page.Events) == 0 && !page.More {
		passed := page.Next
		err := port.Sleep(waiting, pause)
		if err == nil {
			passed, err = s.core.Log.Await(waiting, caller.Org, page.Next, view.mayMatch)
		}
		lastRead := waiting.Err() != nil
		if err != nil && !lastRead {
			return Page{}, err
		}
		earlier := view
		view, err = s.viewNow(ctx, caller, &query)
		if err != nil {
			return Page{}, err
		}
		if !view.same(earlier) {
			passed = page.Next // what the earlier view passed over may match this one
		}
		page, err = s.readFrom(ctx, view, passed)
		if err != nil {
			return Page{}, err
		}
		if lastRead {
			break
		}
		pause = pauseAfterMiss
	}
	return feedPage(caller.Org, page), nil
}

func feedPage(org string, page eventlog.Page) Page {
	return Page{Events: page.Events, Next: page.Next.Token(org), More: page.More}
}

func (s *Events) firstRead(ctx context.Context, view *feedView) (eventlog.Page, error) {
	query := view.query
	if query.Latest {
		if err := query.checkLatest(); err != nil {
			return eventlog.Page{}, err
		}
		return s.core.Log.Latest(ctx, view.caller.Org, view.match, query.Limit)
	}
	from, err := s.start(ctx, view.caller, query)
	if err != nil {
		return eventlog.Page{}, err
	}
	return s.readFrom(ctx, view, from)
}

func (s *Events) start(ctx context.Context, caller *access.Caller, query *FeedQuery) (eventlog.Cursor, error) {
	cursor := query.Cursor
	if cursor == "" && query.Consumer != "" {
		stored, err := s.consumers.Get(ctx, caller, query.Consumer)
		if err != nil {
			return eventlog.Cursor{}, err
		}
		cursor = stored.Cursor
	}
	if cursor == "" {
		return s.core.Log.Seek(ctx, caller.Org, query.since())
	}
	return s.core.Log.Resume(ctx, caller.Org, cursor)
}

// readFrom reads from the cursor or from since, whichever is later, because a client may
// keep sending its first query's since with each new cursor.
func (s *Events) readFrom(ctx context.Context, view *feedView, from eventlog.Cursor) (eventlog.Page, error) {
	org, since := view.caller.Org, view.query.since()
	if from.Time.Before(since) {
		sought, err := s.core.Log.Seek(ctx, org, since)
		if err != nil {
			return eventlog.Page{}, err
		}
		if from.Before(sought) {
			from = sought
		}
		if sought.Time.Before(since) {
			// since is still in the future. A read could return an event that was recorded after the seek, and so too early.
			return eventlog.Page{Next: from}, nil
		}
	}
	return s.core.Log.Read(ctx, org, from, view.match, view.query.Limit)
}
