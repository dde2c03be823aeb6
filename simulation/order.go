package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// An order is what the receiver of an ordered subscription has been promised.
type order struct {
	// strict says that its owner never asks for what breaks the order: a redelivery, a recovery or another way of sending.
	strict bool
	// switched says that it has not been ordered throughout.
	switched bool

	last      []*logEvent
	busyUntil time.Time
	// named holds the events that have given a request its id.
	named map[string]bool
}

var batchSizes = []*int{nil, new(1), new(3)}

func (w *world) subscribeInOrder(ctx context.Context, r *receiver, owner *access.Caller) {
	r.order = &order{strict: !w.oneIn(3), named: map[string]bool{}}
	settings := w.anySettings()
	settings.Ordered = subscription.Set(true)
	settings.MaxBatch = subscription.Set(oneOf(w.scheduler, batchSizes...))
	settings.RateLimit = subscription.Set(oneOf(w.scheduler, nil, nil, rateLimits[0]))
	w.subscribe(ctx, r, owner, settings)
}

// reorder changes how a subscription is sent, where the receiver can take that.
func (w *world) reorder(r *receiver, settings *subscription.Settings) {
	if r.order == nil || r.order.strict {
		return
	}
	if w.oneIn(3) {
		settings.Ordered = subscription.Set(false)
		r.order.switched = true
		w.seen[switchedOrder]++
		return
	}
	settings.Ordered = subscription.Set(true)
	settings.MaxBatch = subscription.Set(oneOf(w.scheduler, batchSizes...))
}

func (r *receiver) strictlyOrdered() bool { return r.order != nil && r.order.strict }

// checkOrder compares a request with the one before it.
func (w *world) checkOrder(r *receiver, request []*logEvent, latency time.Duration) {
	o := r.order
	if time.Now().Before(o.busyUntil) && !o.switched {
		w.failf("%s was sent two requests at once", r)
	}
	switch {
	case !o.strict:
	case slices.Contains(o.last, request[0]):
		w.checkRepeats(r, request)
	default:
		w.checkFollows(r, request)
	}
	if len(request) > 1 {
		w.seen[batchedRequest]++
	}
	o.last = request
	o.busyUntil = time.Now().Add(latency)
	o.named[request[len(request)-1].ID] = true
}

// stillOwed is false for an event that has expired, or that the owner may no longer see. It drops out of its batch.
func (w *world) stillOwed(r *receiver, e *logEvent) bool { return w.owed(r, e) && w.fresh(e) }

// checkRepeats checks that a retry holds the last request's events.
func (w *world) checkRepeats(r *receiver, request []*logEvent) {
	w.seen[repeatedRequest]++
	dropped := func(e *logEvent) bool { return !slices.Contains(request, e) && !w.stillOwed(r, e) }
	if !slices.Equal(slices.DeleteFunc(slices.Clone(r.order.last), dropped), request) {
		w.failf("%s was not sent the same batch again", r)
	}
}

// checkFollows checks that the request comes after the last, and that all that is owed before it was accepted.
func (w *world) checkFollows(r *receiver, request []*logEvent) {
	sequence := slices.Concat(r.order.last, request)
	for i := 1; i < len(sequence); i++ {
		if sequence[i].number <= sequence[i-1].number {
			w.failf("%s was sent %s out of order, after %s", r, sequence[i], sequence[i-1])
		}
	}
	last := request[len(request)-1]
	for _, e := range last.org.events[:last.number] {
		if !r.accepted[e.ID] && !slices.Contains(request, e) && w.stillOwed(r, e) {
			w.failf("%s was sent %s out of order, before it had accepted %s", r, request[0], e)
		}
	}
}

// awaitsReactivation reports whether a subscription is ordered and inactive, so that its events may rightly be waiting.
func (w *world) awaitsReactivation(r *receiver) bool { return r.order != nil && !w.active(r) }

// sweepOrdered goes on sweeping while an ordered subscription is behind, for longer than its
// longest wait. A crash may have lost the message for its next retry, which only a sweep replaces.
func (w *world) sweepOrdered(ctx context.Context) {
	behind := func(r *receiver) bool {
		return r.order != nil && w.active(r) && slices.ContainsFunc(r.org.events, func(e *logEvent) bool {
			record, exists := w.recordOf(r, e)
			if !exists {
				return w.stillOwed(r, e)
			}
			return record.Status == statusPending || record.Reason == reasonExhausted && r.order.strict
		})
	}
	until := time.Now().Add(2 * slices.Max(retrySchedule))
	for slices.ContainsFunc(w.receivers, behind) && time.Now().Before(until) {
		w.sleep(ctx, sweepInterval)
		w.untilSuccess(ctx, "sweep", sweep)
	}
}
