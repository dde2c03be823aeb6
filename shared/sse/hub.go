// Package sse writes the log to clients as Server-Sent Events.
//
// A stream is a cursor. It sends every matching event after that cursor once,
// in recorded order, and then ends rather than leave a gap. Recent commits are
// framed once and shared through a ring; a stream that is further back reads the
// log itself, in turns. The rings and the turns count against the process's budget.
//
// An idle stream has no goroutine and no buffer. One whose client has stopped
// reading has a goroutine and a few hundred bytes, so it delays no other.
package sse

import (
	"context"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/format"
	"github.com/eventail-dev/eventail/shared/hint"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/telemetry"
)

var errStopping = problem.New(problem.CodeUnavailable, "shutting_down", "the server is shutting down; connect again")

// A Hub holds a process's open streams.
type Hub struct {
	// Mailbox takes the hints that logs have moved. It is nil if no other process appends.
	Mailbox *hint.Mailbox

	log       *eventlog.Log
	directory *access.Directory
	format    *format.Gate
	budget    *budget.Budget
	logger    *slog.Logger
	rings     *rings
	// running counts the streams, the tails and the change watcher.
	running sync.WaitGroup
	// dismissedAtOnce is how many streams Shutdown found open.
	dismissedAtOnce atomic.Int64

	mu       sync.Mutex
	tails    map[string]*tail // by organization
	changes  *changeWatcher   // while there are tails
	quota    *quota
	stopping bool
}

// NewHub returns a hub with no streams.
func NewHub(log *eventlog.Log, directory *access.Directory, gate *format.Gate, resources *budget.Budget, logger *slog.Logger) *Hub {
	return &Hub{
		Mailbox:   log.NewMailbox(gate.Raised, logger),
		format:    gate,
		log:       log,
		directory: directory,
		budget:    resources,
		logger:    logger,
		rings:     newRings(resources.StreamBytes),
		tails:     map[string]*tail{},
		quota:     newQuota(resources.Clients),
	}
}

// Observe reports the open streams.
func (h *Hub) Observe(t telemetry.Telemetry) {
	h.quota.streams.Observe(t, "streams")
	t.Gauge(telemetry.Metric{Name: "eventail.streams.open", Help: "Streams that are open."},
		func(report telemetry.Report) { report(float64(h.Streams())) })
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

// noFilter is shared by the streams that have none, since a filter is as large as the rest of a stream.
var noFilter event.Filter

func (r *Request) filter() *event.Filter {
	filter := r.Filter
	if r.ExecutionID != "" {
		filter.ExecutionIDs = []string{r.ExecutionID}
	}
	if r.Caller.Bound != nil {
		filter.FillFrom(r.Caller.Bound) // which only lets the tail pass the stream over sooner
	}
	if reflect.ValueOf(filter).IsZero() {
		return &noFilter
	}
	return &filter
}

// Open starts a stream, and returns without waiting for it to end. It calls
// connect only once nothing is left to refuse, and then owns the connection.
func (h *Hub) Open(ctx context.Context, request Request, connect func() (Conn, error)) error {
	org := request.Caller.Org
	s := &stream{filter: request.filter(), checkpoints: request.Checkpoints, busy: true}
	var err error
	if request.LastEventID != "" {
		s.at.cursor, err = h.log.Resume(ctx, org, request.LastEventID)
		if err != nil {
			return problem.Within("Last-Event-ID", err)
		}
	}
	end, err := h.log.End(ctx, org)
	if err != nil {
		return err
	}
	if request.LastEventID == "" {
		s.at.cursor = end
	}
	openingID := s.at.cursor.Token(org)
	if request.ExecutionID != "" {
		if request.LastEventID == "" {
			s.at.cursor = h.log.Beginning()
		}
		if s.at.cursor.Before(end) {
			s.history = &history{request.ExecutionID, end}
		}
		openingID = ""
	}
	h.freePlaces(ctx, request.Caller)
	s.tail, err = h.reserve(request.Caller, end)
	if err != nil {
		return err
	}
	s.caller.Store(s.tail.intern(request.Caller))
	s.conn, err = connect()
	if err != nil {
		h.release(s)
		return err
	}
	s.tail.add(s)
	go s.open(openingID)
	return nil
}

// reserve counts a stream against the limits until release, and returns its organization's tail.
func (h *Hub) reserve(caller *access.Caller, end eventlog.Cursor) (*tail, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopping {
		return nil, errStopping
	}
	if err := h.quota.take(caller); err != nil {
		return nil, err
	}
	if len(h.tails) == 0 {
		h.changes = h.startChangeWatcher()
	}
	t := h.tails[caller.Org]
	if t == nil {
		t = h.startTail(caller.Org, end)
		h.tails[caller.Org] = t
	}
	t.reserved++
	h.running.Add(1)
	return t, nil
}

func (h *Hub) release(s *stream) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.quota.release(s.caller.Load())
	s.tail.reserved--
	if s.tail.reserved == 0 {
		s.tail.stop()
		delete(h.tails, s.tail.org)
	}
	if len(h.tails) == 0 {
		h.changes.stop()
	}
	h.running.Done()
}

// Streams is the number of streams that are open.
func (h *Hub) Streams() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.quota.open()
}
