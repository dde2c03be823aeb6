package simulation

import (
	"context"
	"net"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/sse"
)

const (
	streamedEvent occurrence = "an event is streamed"

	// catchUpTime is how long a stream may take over events that are stored. It allows for several faults in
	// a row, and ends before the first heartbeat, which would wake a stream that had missed its events.
	catchUpTime = 10 * time.Second
)

// listener returns an actor that holds a stream open for a while, and resumes it by the last id that it got.
func (w *world) listener(r reader) func(context.Context) {
	var last *logEvent
	return func(ctx context.Context) {
		if last == nil && r.org.acknowledged > 0 {
			last = r.org.events[r.org.acknowledged-1]
		}
		if last != nil {
			last = w.listen(ctx, r, last, w.upTo(3*time.Second))
		}
	}
}

// A streamServer is a process that serves only streams, as on AWS.
type streamServer struct {
	*process
	hub *sse.Hub
}

func (w *world) newStreamServer() streamServer {
	p := w.newProcess()
	return streamServer{p, p.NewHub()}
}

// stop kills the process first, so that nothing depends on how its goroutines race to stop.
func (w *world) stop(ctx context.Context, server streamServer) {
	w.park(actorOf(ctx), func() { server.dead = true })
	server.hub.Shutdown(ctx)
	w.resume(ctx)
}

// open opens a stream after an event, if one is given. Its connection is nil after an error.
func (w *world) open(ctx context.Context, server streamServer, r reader, after *logEvent) (conn *connection, err error) {
	request := sse.Request{Caller: r.caller, Filter: r.filter(), ExecutionID: r.executionID}
	if after != nil {
		request.LastEventID = after.ID
	}
	err = server.hub.Open(ctx, request, func() (sse.Conn, error) {
		conn = new(connection)
		return conn, nil
	})
	w.resume(ctx)
	return conn, err
}

// stall opens a stream whose client reads nothing. While that lasts, the server keeps the frames of new events.
func (w *world) stall(ctx context.Context, server streamServer, caller *access.Caller) {
	_ = server.hub.Open(ctx, sse.Request{Caller: caller}, func() (sse.Conn, error) { // a fault may refuse it
		conn, _ := net.Pipe()
		return conn, nil
	})
	w.resume(ctx)
}

// listen is listenAt with a new server.
func (w *world) listen(ctx context.Context, r reader, after *logEvent, stay time.Duration) *logEvent {
	server := w.newStreamServer()
	defer w.stop(ctx, server)
	return w.listenAt(ctx, server, r, after, stay)
}

// listenAt opens a stream after an event, or an execution's stream from its start. It stays for a time, and
// then until it has been sent all that is stored. It returns the event to resume from, or nil if that has expired.
func (w *world) listenAt(ctx context.Context, server streamServer, r reader, after *logEvent, stay time.Duration) *logEvent {
	from, disruptions := place{}, w.disruptions
	if after != nil {
		from = placeAfter(after)
	}
	conn, err := w.open(ctx, server, r, after)
	w.sleep(ctx, stay)
	if problem.Is(err, problem.CodeInvalid) {
		if after == nil || w.fresh(after) {
			w.failf("a stream could not resume: %w", err)
		}
		return nil
	}

	reach, deadline := len(r.org.events), time.Now().Add(catchUpTime)
	for {
		var sent []event.Event
		var ended bool
		// The stream's goroutines are all blocked while the scheduler runs this.
		w.park(actorOf(ctx), func() {
			ended = err != nil || conn.closed || server.dead
			if err == nil {
				sent = conn.events()
			}
		})
		if ended {
			reach = 0
			if w.disruptions == disruptions && !w.anyExpired(r.org.events[from.passed:]) {
				w.failf("a stream ended without a fault")
			}
		}
		if _, err := w.compare(r, from, 0, sent); err != nil {
			w.failf("a stream %w", err)
		}
		if _, err := w.compare(r, from, reach, sent); err == nil {
			w.seen[streamedEvent] += len(sent)
			if len(sent) > 0 {
				return w.byID[sent[len(sent)-1].ID]
			}
			return after
		}
		if time.Now().After(deadline) {
			w.failf("a stream is open, but has sent only %d events and not the next", len(sent))
		}
		w.sleep(ctx, 150*time.Millisecond)
	}
}

// A connection keeps what it is sent.
type connection struct {
	strings.Builder
	closed bool
}

func (c *connection) Close() error {
	c.closed = true
	return nil
}

func (*connection) SetWriteDeadline(time.Time) error { return nil }

func (c *connection) events() (events []event.Event) {
	for frame := range strings.SplitSeq(c.String(), "\n\n") {
		lines := strings.Split(frame, "\n")
		if len(lines) == 3 && lines[1] != "event: stream-open" {
			events = append(events, event.Event{ID: strings.TrimPrefix(lines[0], "id: "), JSON: []byte(strings.TrimPrefix(lines[2], "data: "))})
		}
	}
	return events
}
