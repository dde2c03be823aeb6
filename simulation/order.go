package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery"
	deliveryrecord "github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// An order is what the receiver of an ordered subscription has been promised.
type order struct {
	// strict says that its owner never asks for what breaks the order: a redelivery, a recovery or another way of sending.
	strict bool
	// switched says that it has not been ordered throughout.
	switched bool

	last      []*fact
	busyUntil time.Time
	// named holds the events that have given a request its id.
	named map[string]bool
}

var batchSizes = []*int{nil, new(1), new(3)}

func (w *world) subscribeInOrder(ctx context.Context, owner *access.Caller) {
	r := w.subscribe(ctx, owner, "ordered", subscription.Settings{
		Ordered: subscription.Set(true), MaxBatch: subscription.Set(oneOf(w.scheduler, batchSizes...)),
		RateLimit: subscription.Set(oneOf(w.scheduler, nil, nil, new(float64(rateLimit)))),
	})
	r.order = &order{strict: !w.oneIn(3), named: map[string]bool{}}
}

// reorder changes how a subscription is sent, where the receiver can take that.
func (w *world) reorder(r *receiver, settings *subscription.Settings) {
	if r.order == nil || r.order.strict {
		return
	}
	if w.oneIn(3) {
		settings.Ordered, r.order.switched = subscription.Set(false), true
		w.seen[switchedOrder]++
		return
	}
	settings.Ordered, settings.MaxBatch = subscription.Set(true), subscription.Set(oneOf(w.scheduler, batchSizes...))
}

func (r *receiver) strictlyOrdered() bool { return r.order != nil && r.order.strict }

// checkOrder holds a request to the one before it.
func (w *world) checkOrder(r *receiver, request []*fact, latency time.Duration) {
	o := r.order
	if time.Now().Before(o.busyUntil) && !o.switched {
		w.failf("%s was sent two requests at once", r.url)
	}
	// An event that expires, or that the owner may no longer see, drops out of the request in hand.
	stillOwed := func(f *fact) bool { return w.owed(r.subscription, f) && w.fresh(f) }
	switch repeat := slices.Contains(o.last, request[0]); {
	case !o.strict:
	case repeat:
		w.seen[repeatedRequest]++
		kept := slices.DeleteFunc(slices.Clone(o.last), func(f *fact) bool { return !slices.Contains(request, f) && !stillOwed(f) })
		if !slices.Equal(kept, request) {
			w.failf("%s was not sent the same batch again", r.url)
		}
	default:
		w.checkFollows(r, request, stillOwed)
	}
	if len(request) > 1 {
		w.seen[batchedRequest]++
	}
	o.last, o.busyUntil, o.named[request[len(request)-1].ID] = request, time.Now().Add(latency), true
}

// checkFollows holds if the request comes after the last, and all that is owed before it was accepted.
func (w *world) checkFollows(r *receiver, request []*fact, stillOwed func(*fact) bool) {
	sequence := slices.Concat(r.order.last, request)
	for i := 1; i < len(sequence); i++ {
		if sequence[i].number <= sequence[i-1].number {
			w.failf("%s was sent%s out of order, after%s", r.url, eventsIn(sequence[i].ID), eventsIn(sequence[i-1].ID))
		}
	}
	for _, f := range w.events[:request[len(request)-1].number] {
		if !r.accepted[f.ID] && !slices.Contains(request, f) && stillOwed(f) {
			w.failf("%s was sent%s out of order, before it had accepted%s", r.url, eventsIn(request[0].ID), eventsIn(f.ID))
		}
	}
}

// waitsInLine reports whether an event may rightly be waiting for an ordered subscription's reactivation.
func (w *world) waitsInLine(r *receiver) bool {
	return r.order != nil && !w.subscriptions[r.subscription].latest().Active()
}

// sweepLines goes on sweeping while a line is behind, for longer than its longest wait. A crash may have lost its alarm.
func (w *world) sweepLines(ctx context.Context) {
	behind := func(r *receiver) bool {
		return r.order != nil && !w.waitsInLine(r) && slices.ContainsFunc(w.events, func(f *fact) bool {
			record, exists := w.records[parcel{r.subscription, f.ID}]
			return record.Status == deliveryrecord.Pending || record.FailureReason == reasonExhausted && r.order.strict ||
				!exists && w.owed(r.subscription, f) && w.fresh(f)
		})
	}
	for until := time.Now().Add(2 * slices.Max(retrySchedule)); slices.ContainsFunc(w.receivers, behind) && time.Now().Before(until); {
		w.sleep(ctx, delivery.SweepInterval)
		w.insist(ctx, "sweep", sweep(ctx))
	}
}
