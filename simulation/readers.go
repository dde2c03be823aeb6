package simulation

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/sse"
)

func everything(*event.Meta) bool { return true }

// A reading is what some reader was given.
type reading struct {
	reader string
	match  func(*event.Meta) bool
	// after, unless nil, is where it resumed. Otherwise it may begin with any event that leaves out no fresh one.
	after *eventlog.Cursor
	// reach is how many of the ledger's events it must have got past.
	reach  int
	events []event.Event
}

// checkReading compares a reading with the ledger: the same events in the same order, with no gap.
func (w *world) checkReading(r reading) {
	rest, begun := r.events, r.after != nil
	for _, f := range w.events {
		switch {
		case !r.match(&f.Meta), r.after != nil && !r.after.Before(f.place):
		case len(rest) > 0 && sameEvent(rest[0], f.Event):
			rest, begun = rest[1:], true
		case (begun || w.fresh(f)) && (len(rest) > 0 || f.number < r.reach):
			w.failf("%s skipped%s", r.reader, eventsIn(f.ID))
		}
	}
	if len(rest) > 0 {
		w.failf("%s got an event twice, out of order or changed: %s", r.reader, rest[0].JSON)
	}
}

// A poller follows the feed by its cursor.
type poller struct {
	token string
	at    *eventlog.Cursor
}

func (r *poller) in(w *world) func(context.Context) {
	return func(ctx context.Context) {
		for r.poll(ctx, w) {
		}
	}
}

// poll reads a page, and reports whether there is more.
func (r *poller) poll(ctx context.Context, w *world) bool {
	var page eventlog.Page
	limit, reach := oneOf(w.scheduler, 2, 100), w.acknowledged
	err := w.invoke(ctx, func(p *process) (err error) {
		var from eventlog.Cursor
		if r.token == "" {
			from, err = p.core.Log.Seek(ctx, org, time.Time{})
		} else {
			from, err = p.core.Log.Resume(ctx, org, r.token)
		}
		if err == nil {
			page, err = p.core.Log.Read(ctx, org, from, eventlog.Match{}, limit)
		}
		return err
	})
	switch {
	case errors.Is(err, eventlog.ErrCursorExpired):
		if w.seen[expiredCursor]++; r.at != nil && !w.mayExpire(*r.at) {
			w.failf("a poller's cursor expired early")
		}
		*r = poller{}
	case errors.Is(err, eventlog.ErrCursorInvalid):
		w.failf("a poller's cursor was refused")
	case err == nil:
		if page.More {
			reach = 0
		}
		for reach < len(w.events) && !page.Next.Before(w.events[reach].place) {
			reach++
		}
		w.checkReading(reading{"a poller", everything, r.at, reach, page.Events})
		*r = poller{page.Next.Token(org), &page.Next}
	}
	return err == nil && page.More
}

// mayExpire reports whether a cursor is old, or an event after it is. One that was slow to become visible is older than the cursor.
func (w *world) mayExpire(at eventlog.Cursor) bool {
	return time.Since(at.Time) >= w.retention-maxSkew ||
		slices.ContainsFunc(w.events, func(f *fact) bool { return at.Before(f.place) && !w.fresh(f) })
}

// readExecution reads an execution's history, or replays it as its stream does.
func (w *world) readExecution(ctx context.Context) {
	id := oneOf(w.scheduler, executions...)
	got := reading{reader: "an execution's reader", match: func(e *event.Meta) bool { return e.ExecutionID == id }, reach: w.acknowledgedIn[id]}
	var through eventlog.Cursor
	history := w.oneIn(2)
	err := w.invoke(ctx, func(p *process) (err error) {
		if history {
			got.events, _, err = p.core.Log.History(ctx, org, eventlog.HistoryQuery{ExecutionID: id, Match: everything})
		} else if through, err = p.core.Log.End(ctx, org); err == nil {
			got.events, err = replay(ctx, p.core.Log, id, through)
		}
		return err
	})
	for got.reach < len(w.events) && w.events[got.reach].place.Position <= through.Position {
		got.reach++
	}
	if err == nil {
		w.checkReading(got)
	}
}

func replay(ctx context.Context, log *eventlog.Log, executionID string, through eventlog.Cursor) (events []event.Event, err error) {
	for entry, err := range log.Replay(ctx, org, executionID, log.Beginning(), through) {
		if err != nil {
			return nil, err
		}
		for i := range entry.Summaries {
			e, err := entry.Event(&entry.Summaries[i])
			if err != nil {
				return nil, err
			}
			events = append(events, e)
		}
	}
	return events, nil
}

// A listener holds a stream open for a while, and resumes it by the last id that it got.
type listener struct{ last *fact }

func (l *listener) in(w *world) func(context.Context) {
	return func(ctx context.Context) {
		if l.last == nil && w.acknowledged > 0 {
			l.last = w.events[w.acknowledged-1]
		}
		if l.last != nil {
			l.listen(ctx, w)
		}
	}
}

func (l *listener) listen(ctx context.Context, w *world) {
	var conn transcript
	stay := w.upTo(3 * time.Second)
	// Streams have a process of their own, as they do on AWS.
	p := w.newProcess()
	hub := sse.NewHub(p.core.Log, p.core.Directory, p.Logger)
	err := hub.Open(ctx, sse.Request{Caller: w.admin, LastEventID: l.last.ID}, func() (sse.Conn, error) { return &conn, nil })
	time.Sleep(stay)
	// The process dies first, so that nothing depends on how its goroutines race to stop.
	w.park(actorOf(ctx), func() { p.dead = true })
	hub.Shutdown(ctx)
	w.resume(ctx)
	if problem.Is(err, problem.CodeInvalid) {
		if w.fresh(l.last) {
			w.failf("a stream could not resume: %w", err)
		}
		l.last = nil
		return
	}
	events := conn.events()
	w.checkReading(reading{reader: "a stream", match: everything, after: &l.last.place, events: events})
	if w.seen[streamedEvent] += len(events); len(events) > 0 {
		l.last = w.byID[events[len(events)-1].ID]
	}
}

// A transcript is a connection that keeps what it is sent.
type transcript struct{ bytes.Buffer }

func (*transcript) Close() error                     { return nil }
func (*transcript) SetWriteDeadline(time.Time) error { return nil }

func (t *transcript) events() (events []event.Event) {
	for frame := range strings.SplitSeq(t.String(), "\n\n") {
		if lines := strings.Split(frame, "\n"); len(lines) == 3 && lines[1] != "event: "+event.TypeStreamOpen {
			events = append(events, event.Event{ID: strings.TrimPrefix(lines[0], "id: "), JSON: []byte(strings.TrimPrefix(lines[2], "data: "))})
		}
	}
	return events
}
