// Package ingest publishes events that arrive as records, from an outbox table
// or a queue, in the name of a principal. It guarantees that:
//
//   - a record's events are recorded once, however often the record comes
//     within the 7 days that an idempotency key lasts;
//   - they are recorded in order, and so are the records of one call;
//   - a record that the API would refuse is set aside with the reason, in the
//     queue port.Rejected, and holds up no other;
//   - any other failure sets nothing aside. The caller must bring the record again.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// setAsideTime is the end of a call's time, which publishing may not use. A stream resumes at the first record
// that was not dealt with, so a call that had no time left to set one aside would be repeated from there for ever.
const setAsideTime = 10 * time.Second

// A Record is an outbox item or a queue's message.
type Record struct {
	// Source says where it came from, for an operator.
	Source string `json:"source"`
	// ID is the same each time the record comes, and no other record's.
	ID string `json:"id"`
	// Body is an event or a batch as the API takes them, maybe in the envelope of SNS or EventBridge.
	Body string `json:"body"`
	// Flaw, unless empty, says why the source could not give a proper body.
	Flaw string `json:"flaw,omitempty"`
}

// A Service ingests records. It is safe for concurrent use.
type Service struct {
	Directory *access.Directory
	Publish   func(ctx context.Context, caller *access.Caller, idempotencyKey string, drafts ...event.Draft) ([]event.Event, error)
	Queues    port.Queues
	Clock     port.Clock
	Logger    *slog.Logger
}

// An entry is a record on its way to the log.
type entry struct {
	Record
	drafts []event.Draft
	// err is a refusal, a fault, or nil.
	err error
}

// Ingest returns one error for each record, in order. A record whose error is
// nil has been published or set aside.
func (s *Service) Ingest(ctx context.Context, as Principal, records []Record) []error {
	publishing, cancel := withEarlierDeadline(ctx, setAsideTime)
	defer cancel()
	entries, fault := s.publishAll(publishing, as, records)
	var refused []*entry
	comingAgain := false
	for _, e := range entries {
		switch {
		case !isRefusal(e.err):
			comingAgain = comingAgain || e.err != nil
		case comingAgain:
			e.err = fault // a stream brings all that follows a fault again, which would set it aside at every try
		default:
			refused = append(refused, e)
		}
	}
	s.setAside(ctx, as, refused)
	errs := make([]error, len(entries))
	for i, e := range entries {
		errs[i] = e.err
	}
	return errs
}

// withEarlierDeadline returns a context that ends that much before ctx's deadline, or halfway to it if that is later.
func withEarlierDeadline(ctx context.Context, spare time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-min(spare, time.Until(deadline)/2)))
	}
	return context.WithCancel(ctx)
}

// publishAll leaves each record's outcome in its entry. It stops at the first
// fault, which it returns, so that no record overtakes one that must come again.
func (s *Service) publishAll(ctx context.Context, as Principal, records []Record) (entries []*entry, fault error) {
	for _, record := range records {
		entries = append(entries, &entry{Record: record})
	}
	caller, err := s.Directory.Named(ctx, as.Org, as.Name)
	if err != nil {
		return entries, setOutcome(entries, err)
	}
	var readable []*entry
	for _, e := range entries {
		e.drafts, e.err = e.read()
		if e.err == nil {
			readable = append(readable, e)
		}
	}
	return entries, s.publish(ctx, caller, readable)
}

// publish makes one request of the entries, which the log packs into few commits.
// A request that is refused has recorded nothing, so it is halved until the culprits are alone.
func (s *Service) publish(ctx context.Context, caller *access.Caller, entries []*entry) (fault error) {
	if len(entries) == 0 {
		return nil
	}
	var drafts []event.Draft
	for _, e := range entries {
		drafts = append(drafts, e.drafts...)
	}
	// A limit on each request lets an invocation that runs out of time report its progress.
	if len(drafts) <= event.MaxBatchEvents || len(entries) == 1 {
		_, err := s.Publish(ctx, caller, "", drafts...)
		if !isRefusal(err) || len(entries) == 1 {
			return setOutcome(entries, err)
		}
	}
	first, second := entries[:len(entries)/2], entries[len(entries)/2:]
	if fault := s.publish(ctx, caller, first); fault != nil {
		return setOutcome(second, fault)
	}
	return s.publish(ctx, caller, second)
}

// setOutcome gives the entries one outcome, and returns it if it is a fault.
func setOutcome(entries []*entry, err error) (fault error) {
	for _, e := range entries {
		e.err = err
	}
	if isRefusal(err) {
		return nil
	}
	return err
}

var refusals = []problem.Code{
	problem.CodeInvalid, problem.CodeForbidden, problem.CodeNotFound, problem.CodeConflict, problem.CodeTooLarge,
}

// isRefusal reports whether trying again is of no use until someone changes something.
func isRefusal(err error) bool {
	p, ok := errors.AsType[*problem.Error](err)
	return ok && slices.Contains(refusals, p.Code)
}
