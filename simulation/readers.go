package simulation

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
)

// A reader is a principal whose grant never changes, and what it asks for.
type reader struct {
	org    *organization
	caller *access.Caller
	// selection has no content filter, which only a subscription can have.
	selection   selection
	executionID string
}

func adminOf(org *organization) reader { return reader{org: org, caller: org.admin} }

func (w *world) anyReader() reader {
	org := w.anyOrg()
	r := reader{org: org, caller: oneOf(w.scheduler, org.admin, org.restricted), selection: w.anySelection()}
	r.selection.Filter = ""
	return r
}

func (r reader) filter() event.Filter {
	filter := event.Filter{Types: r.selection.Events, Workflows: r.selection.Workflows}
	if r.selection.NamespacePrefix != "" {
		filter.NamespacePrefixes = []string{r.selection.NamespacePrefix}
	}
	return filter
}

// wants reports whether the reader must be given an event.
func (w *world) wants(r reader, e *logEvent) bool {
	asked := r.selection.matches(&e.eventFields) && (r.executionID == "" || e.ExecutionID == r.executionID)
	return asked && w.visible(r.org, w.principals[string(r.caller.Ref)].latest(), e)
}

// A place is how far a reader has got.
type place struct {
	// passed is how many of its organization's events lie behind it.
	passed int
	// begun says that it has been given an event. Until then, it may leave out those that have expired.
	begun bool
}

func placeAfter(e *logEvent) place { return place{passed: e.number + 1, begun: true} }

// compare checks that a reader was given the events that it wants from a place on, in order and with no gap,
// at least until it has passed reach events. It returns the place after that.
func (w *world) compare(r reader, from place, reach int, given []event.Event) (place, error) {
	for _, got := range given {
		w.checkServed(got)
		e := w.byID[got.ID]
		if e != nil && e.org != r.org {
			return from, fmt.Errorf("was given %s, which is another organization's", e)
		}
		if e != nil && !w.wants(r, e) {
			return from, fmt.Errorf("was given %s, which it may not see or did not ask for", e)
		}
	}
	at := from
	for _, e := range r.org.events[from.passed:] {
		if len(given) == 0 && e.number >= reach {
			break
		}
		switch {
		case len(given) > 0 && e.is(given[0]):
			given = given[1:]
			at.begun = true
		case w.wants(r, e) && (at.begun || w.fresh(e)):
			return from, fmt.Errorf("skipped %s", e)
		}
		at.passed++
	}
	if len(given) > 0 {
		return from, fmt.Errorf("got an event twice, out of order or changed: %s", given[0].JSON)
	}
	return at, nil
}

// is accepts an erased event with its data too, which a process may serve until the erasure is done. checkServed sees to the rest.
func (e *logEvent) is(other event.Event) bool {
	return e.ID == other.ID && (bytes.Equal(e.json, other.JSON) || e.erased && bytes.Equal(withoutData(e.json), other.JSON))
}

// fresh reports whether an event is within the retention by every process's clock.
func (w *world) fresh(e *logEvent) bool { return time.Since(e.recordedAt) < w.retention-maxSkew }

// anyExpired reports whether any of the events may have expired.
func (w *world) anyExpired(events []*logEvent) bool {
	return slices.ContainsFunc(events, func(e *logEvent) bool { return !w.fresh(e) })
}

// A feedCursor is a cursor, with what the checks know of it. The zero value starts at the oldest event.
type feedCursor struct {
	token string
	place
	// atEnd, unless zero, is when the page was asked for that reached the log's end and gave this cursor.
	atEnd time.Time
}

// poller returns an actor that follows the feed by its cursor.
func (w *world) poller(r reader) func(context.Context) {
	var cursor feedCursor
	return func(ctx context.Context) { cursor = w.readFeed(ctx, r, cursor) }
}

// readFeed reads pages until the end or an error, and returns the cursor to go on from.
func (w *world) readFeed(ctx context.Context, r reader, cursor feedCursor) feedCursor {
	for {
		var page service.Page
		query := service.FeedQuery{Cursor: cursor.token, Filter: r.filter(), Limit: oneOf(w.scheduler, 2, 100)}
		reach, asked := r.org.acknowledged, time.Now()
		err := w.expectSuccessOr(ctx, "poll", problem.CodeInvalid, func(ctx context.Context, p *process) (err error) {
			page, err = p.Events.Feed(ctx, r.caller, query)
			return err
		})
		if errors.Is(err, eventlog.ErrCursorExpired) {
			w.seen[expiredCursor]++
			if !w.mayExpire(r.org, cursor) {
				w.failf("a poller's cursor expired early")
			}
			return feedCursor{}
		}
		if problem.Is(err, problem.CodeInvalid) {
			w.failf("a poller's cursor was refused: %w", err)
		}
		if err != nil {
			return cursor
		}
		if page.More {
			reach, asked = 0, time.Time{}
		}
		next, err := w.compare(r, cursor.place, reach, page.Events)
		if err != nil {
			w.failf("a poller %w", err)
		}
		cursor = feedCursor{page.Next, next, asked}
		if !page.More {
			return cursor
		}
	}
}

// mayExpire reports whether a cursor is old, or an event after it is. One that was slow to become visible is older than the cursor.
func (w *world) mayExpire(org *organization, cursor feedCursor) bool {
	if cursor.atEnd.IsZero() {
		return w.anyExpired(org.events[max(cursor.passed-1, 0):]) // the cursor is as old as its last event
	}
	return time.Since(cursor.atEnd) >= w.retention-2*maxSkew || w.anyExpired(org.events[cursor.passed:])
}

// readExecution reads an execution's history, or its stream.
func (w *world) readExecution(ctx context.Context) {
	r := w.anyReader()
	r.selection, r.executionID = selection{}, oneOf(w.scheduler, executions...)
	if w.oneIn(2) {
		w.listen(ctx, r, nil, 0)
	} else {
		w.readHistory(ctx, r)
	}
}

func (w *world) readHistory(ctx context.Context, r reader) {
	var page service.Page
	reach := r.org.acknowledgedIn[r.executionID]
	err := w.invoke(ctx, func(ctx context.Context, p *process) (err error) {
		page, err = p.Events.History(ctx, r.caller, service.HistoryQuery{ExecutionID: r.executionID})
		return err
	})
	if err != nil && !problem.Is(err, problem.CodeNotFound) {
		return
	}
	if _, err := w.compare(r, place{}, reach, page.Events); err != nil {
		w.failf("an execution's history %w", err)
	}
}
