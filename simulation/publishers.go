package simulation

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

var (
	eventTypes = []string{"order.placed", "order.paid", "job.done"}
	workflows  = []string{"", "billing", "payroll"}
	executions = []string{"run-1", "run-2"}
)

// A request is a publish, with all of its retries. Its events carry its name as their principal.
type request struct {
	name, key string
	drafts    []event.Draft
	made      time.Time
	// answer is nil until it is acknowledged.
	answer []event.Event
	// inDoubt says that some try was neither acknowledged nor refused.
	inDoubt bool
	// invalid says that the catalog refused some try.
	invalid bool
}

func (w *world) newRequest() *request {
	r := &request{name: fmt.Sprint("request-", len(w.requests)), made: time.Now()}
	w.requests = append(w.requests, r)
	for i := range oneOf(w.scheduler, 1, 1, 1, 2, 3) {
		r.drafts = append(r.drafts, event.Draft{
			Meta: event.Meta{
				Type: oneOf(w.scheduler, eventTypes...), Workflow: oneOf(w.scheduler, workflows...),
				ExecutionID: oneOf(w.scheduler, "", executions[0], executions[1]), PrincipalID: r.name,
			},
			Data: fmt.Appendf(nil, `{"n":%d}`, i),
		})
	}
	if w.oneIn(5) {
		r.drafts[0].Type = fickleType
	}
	if w.oneIn(2) {
		r.key = r.name
	}
	return r
}

// publish makes a request. With a key it retries, also beside a try that is still running, and at times misuses the key.
func (w *world) publish(ctx context.Context) {
	r := w.newRequest()
	if r.key != "" && w.oneIn(3) {
		w.spawn("hasty publisher", w.upTo(100*time.Millisecond), func(ctx context.Context) { w.try(ctx, r) })
	}
	for w.try(ctx, r); r.key != "" && r.answer == nil && !r.invalid; w.try(ctx, r) {
		w.seen[retriedPublish]++
		w.sleep(ctx, w.upTo(time.Second))
	}
	if r.key != "" && r.answer != nil && w.oneIn(4) {
		other := w.newRequest()
		other.key = r.key
		if w.try(ctx, other); other.answer != nil {
			w.failf("the key of %s was accepted for other events", r.name)
		}
	}
}

func (w *world) try(ctx context.Context, r *request) {
	var answer []event.Event
	wasAnswered := r.answer != nil
	err := w.invoke(ctx, func(p *process) (err error) {
		answer, err = p.Events.Publish(ctx, w.admin, r.key, slices.Clone(r.drafts)...)
		return err
	})
	switch {
	case err == nil:
		w.acknowledge(ctx, r, answer)
	case problem.Is(err, problem.CodeConflict), problem.Is(err, problem.CodeRateLimited):
		w.seen[refusedPublish]++
	case problem.Is(err, problem.CodeInvalid):
		r.invalid = true
		w.checkRefusal(r, wasAnswered)
	default:
		r.inDoubt = true
	}
}

func (w *world) acknowledge(ctx context.Context, r *request, answer []event.Event) {
	if r.answer != nil && !slices.EqualFunc(r.answer, answer, sameEvent) {
		w.failf("%s got two different answers", r.name)
	}
	r.answer = answer
	for _, e := range answer {
		f := w.byID[e.ID]
		if f == nil || !sameEvent(f.Event, e) {
			w.failf("an acknowledged event is not in the log: %s", e.JSON)
			return
		}
		w.acknowledged = max(w.acknowledged, f.number+1)
		w.acknowledgedIn[f.ExecutionID] = max(w.acknowledgedIn[f.ExecutionID], f.number+1)
	}
	if last := w.byID[answer[len(answer)-1].ID]; w.fresh(last) {
		var read event.Event
		err := w.invoke(ctx, func(p *process) (err error) {
			read, err = p.core.Log.Event(ctx, org, last.ID)
			return err
		})
		if problem.Is(err, problem.CodeNotFound) && w.fresh(last) || err == nil && !sameEvent(read, last.Event) {
			w.failf("an acknowledged event is not readable at once: %s", last.JSON)
		}
	}
}

// fresh reports whether an event is within the retention by every process's clock.
func (w *world) fresh(f *fact) bool { return time.Since(f.place.Time) < w.retention-maxSkew }

func sameEvent(a, b event.Event) bool { return a.ID == b.ID && bytes.Equal(a.JSON, b.JSON) }

// checkRequests finds each request in the log once and in order, or, if it may be, not at all.
func (w *world) checkRequests() {
	recorded := map[string][]event.Event{}
	for _, f := range w.events {
		recorded[f.PrincipalID] = append(recorded[f.PrincipalID], f.Event)
	}
	for _, r := range w.requests {
		switch events := recorded[r.name]; {
		case len(events) > len(r.drafts):
			w.failf("%s was recorded more than once", r.name)
		case r.answer != nil && !slices.EqualFunc(events, r.answer, sameEvent):
			w.failf("%s is not in the log as it was acknowledged", r.name)
		case r.answer == nil && !r.inDoubt && len(events) > 0:
			w.failf("%s was refused, but recorded", r.name)
		case len(events) > 0:
			if _, surely := w.retired(r, w.byID[events[0].ID].landed); surely {
				w.failf("%s was recorded with a retired type", r.name)
			}
		}
	}
}
