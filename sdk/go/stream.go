package eventail

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"
)

const (
	eventStream    = "text/event-stream"
	checkpointsKey = "checkpoints"
	streamTypesKey = "event"
	// reconnectJitter keeps the clients that one server has lost from all coming back together.
	reconnectJitter = time.Second
)

var errSilent = lostError{errors.New("eventail: the stream went silent")}

// A StreamQuery chooses what a stream sends.
type StreamQuery struct {
	Filter
	Cursor string // replay from after this cursor or event id; without it, start now
}

// A Stream follows events as they are recorded, across connections.
type Stream struct {
	// OnOpen, if set, is called each time that a connection opens.
	OnOpen func()
	// OnReconnect, if set, is told the cause before each wait to connect again.
	OnReconnect func(cause error)

	client  *Client
	request request
	cursor  string
	// retry is the wait that the server asked for as it ended the last connection.
	retry time.Duration
}

// Stream returns a stream, which connects when you range over its [Stream.All].
func (e Events) Stream(query StreamQuery) *Stream {
	return &Stream{client: e.client, request: query.narrow(get("streams", "events"), streamTypesKey), cursor: query.Cursor}
}

// Cursor is the place after the event last yielded, or a later one that the server has reported: where the
// stream opened, and then at each heartbeat how far it has got.
func (s *Stream) Cursor() string { return s.cursor }

// All yields events until ctx ends or the server refuses with a 4xx other than 429, and then yields that error.
// The first connection gets the client's retries, so that a wrong URL is reported. After that, it reconnects without limit.
func (s *Stream) All(ctx context.Context) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		if err := s.follow(ctx, func(event Event) bool { return yield(event, nil) }); err != nil {
			yield(Event{}, err)
		}
	}
}

// follow returns nil once handle returns false.
func (s *Stream) follow(ctx context.Context, handle func(Event) bool) error {
	everOpened := false
	for failures := 0; ; failures++ {
		err := s.connect(ctx, handle, func() { everOpened, failures = true, 0 })
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case !worthRetrying(err, true), !everOpened && failures >= s.client.retries:
			return err
		}
		if s.OnReconnect != nil {
			s.OnReconnect(err)
		}
		wait := max(pause(failures, err), s.retry)
		if everOpened {
			wait += rand.N(reconnectJitter)
		}
		s.retry = 0
		if waitOut(ctx, wait, err) != nil {
			return ctx.Err()
		}
	}
}

// connect reads one connection to its end.
func (s *Stream) connect(ctx context.Context, handle func(Event) bool, opened func()) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(s.client.silence, func() { cancel(errSilent) })
	defer watchdog.Stop()

	response, err := s.open(ctx)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if kind := response.Header.Get("Content-Type"); !strings.HasPrefix(kind, eventStream) {
		return fmt.Errorf("eventail: the answer is %q, not a stream", kind)
	}

	for frame, err := range frames(watchedReader{response.Body, watchdog, s.client.silence}) {
		if err := cmp.Or(context.Cause(ctx), err); err != nil {
			return err
		}
		switch frame.event {
		case "stream-open":
			s.cursor = cmp.Or(frame.id, s.cursor) // an execution's stream opens with no id
			opened()
			if s.OnOpen != nil {
				s.OnOpen()
			}
		case "stream-overflow", "server-shutdown":
			s.retry = frame.retry
			return lostError{fmt.Errorf("eventail: the stream ended with %s", frame.event)}
		default:
			event, isEvent, err := frame.decode()
			if err != nil {
				return err
			}
			s.cursor = cmp.Or(frame.id, s.cursor)
			if isEvent && !handle(event) {
				return nil
			}
		}
	}
	return lostError{errors.New("eventail: the stream was closed")}
}

// open asks for checkpoints, and does without them on a server that is too old to know the key.
func (s *Stream) open(ctx context.Context) (*http.Response, error) {
	s.request.header.Set("Accept", eventStream)
	if s.cursor != "" {
		s.request.header.Set("Last-Event-ID", s.cursor)
	}
	s.request.query.Set(checkpointsKey, "true")
	response, err := s.client.open(ctx, s.request, nil)
	refusal, refused := errors.AsType[*Error](err)
	if refused && refusal.Status == http.StatusBadRequest && strings.Contains(refusal.Message, checkpointsKey) {
		s.request.query.Del(checkpointsKey)
		return s.client.open(ctx, s.request, nil)
	}
	return response, err
}
