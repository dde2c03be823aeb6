// Package sse writes the log to clients as Server-Sent Events.
//
// A stream is a cursor. It sends every matching event after that cursor once,
// in recorded order, and then ends rather than leave a gap. Recent commits are
// framed once and shared through a bounded ring; a stream that is further back
// reads the log itself. No stream ever waits for another, and an idle one has
// no goroutine and no buffer.
package sse

import (
	"context"
	"log/slog"
	"sync"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/problem"
)

// The most streams that one process holds open.
const (
	maxStreams       = 50_000
	maxStreamsPerKey = 20_000
)

var errStopping = problem.New(problem.CodeUnavailable, "shutting_down", "the server is shutting down; connect again")

// A Hub holds a process's open streams.
type Hub struct {
	log       *eventlog.Log
	directory *access.Directory
	logger    *slog.Logger
	// running counts the streams and the tails.
	running sync.WaitGroup

	mu       sync.Mutex
	tails    map[string]*tail // by organization
	byKey    map[string]int
	total    int
	stopping bool
}

// NewHub returns a hub with no streams.
func NewHub(log *eventlog.Log, directory *access.Directory, logger *slog.Logger) *Hub {
	return &Hub{log: log, directory: directory, logger: logger, tails: map[string]*tail{}, byKey: map[string]int{}}
}

// A Request describes a stream.
type Request struct {
	Caller *access.Caller
	Filter event.Filter
	// ExecutionID, unless empty, asks for that execution's history and then its new events.
	ExecutionID string
	// LastEventID, unless empty, is where to resume.
	LastEventID string
	// Checkpoints has each heartbeat say how far the stream has got, so that a quiet one can resume however long it was open.
	Checkpoints bool
}

// Open starts a stream, and returns without waiting for it to end. It calls
// connect only once nothing is left to refuse, and then owns the connection.
func (h *Hub) Open(ctx context.Context, request Request, connect func() (Conn, error)) error {
	org := request.Caller.Org
	s := &stream{filter: request.Filter, checkpoints: request.Checkpoints, busy: true}
	s.caller.Store(request.Caller)
	var err error
	if request.LastEventID != "" {
		s.cursor, err = h.log.Resume(ctx, org, request.LastEventID)
		if err != nil {
			return problem.Within("Last-Event-ID", err)
		}
	}
	end, err := h.log.End(ctx, org)
	if err != nil {
		return err
	}
	if request.LastEventID == "" {
		s.cursor = end
	}
	start := opening{id: s.cursor.Token(org)}
	if request.ExecutionID != "" {
		s.filter.ExecutionIDs = []string{request.ExecutionID}
		if request.LastEventID == "" {
			s.cursor = h.log.Beginning()
		}
		start = opening{executionID: request.ExecutionID, through: end}
	}
	s.tail, err = h.reserve(request.Caller, end.Position)
	if err != nil {
		return err
	}
	s.conn, err = connect()
	if err != nil {
		h.release(s)
		return err
	}
	s.tail.add(s)
	go s.run(&start)
	return nil
}

// reserve counts a stream against the limits until release, and returns its organization's tail.
func (h *Hub) reserve(caller *access.Caller, position uint64) (*tail, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.stopping:
		return nil, errStopping
	case h.byKey[caller.KeyID] >= maxStreamsPerKey:
		return nil, problem.New(problem.CodeRateLimited, "too_many_streams", "this key has %d streams open, which is the limit", maxStreamsPerKey)
	case h.total >= maxStreams:
		return nil, problem.New(problem.CodeUnavailable, "too_many_streams", "this server has %d streams open, which is the limit", maxStreams)
	}
	t := h.tails[caller.Org]
	if t == nil {
		t = h.startTail(caller.Org, position)
		h.tails[caller.Org] = t
	}
	t.reserved++
	h.byKey[caller.KeyID]++
	h.total++
	h.running.Add(1)
	return t, nil
}

func (h *Hub) release(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	key := s.caller.Load().KeyID
	h.byKey[key]--
	if h.byKey[key] == 0 {
		delete(h.byKey, key)
	}
	s.tail.reserved--
	if s.tail.reserved == 0 {
		s.tail.stop()
		delete(h.tails, s.tail.org)
	}
	h.total--
	h.running.Done()
}

// Streams is the number of streams that are open.
func (h *Hub) Streams() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.total
}

// Shutdown refuses new streams, and sends server-shutdown to the open ones.
// When ctx ends, it cuts those that are too far behind to take it.
func (h *Hub) Shutdown(ctx context.Context) {
	h.mu.Lock()
	h.stopping = true
	h.mu.Unlock()
	h.eachTail((*tail).announceShutdown)
	stop := context.AfterFunc(ctx, func() { h.eachTail((*tail).cutAll) })
	defer stop()
	h.running.Wait()
}

func (h *Hub) eachTail(do func(*tail)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.tails {
		do(t)
	}
}
