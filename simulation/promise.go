package simulation

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	deliveryrecord "github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/port"
)

// checkNothingIsAdrift holds at any moment: a delivery that is owed has ended, or something will bring it up again.
func (w *world) checkNothingIsAdrift() {
	held := map[parcel]bool{}
	hold := func(work work) {
		for _, task := range work.Tasks {
			held[parcel{work.Subscription, task.Event}] = true
		}
	}
	for _, m := range w.queues.messages {
		if m.queue != port.Exhausted {
			hold(m.work)
		}
	}
	for _, entry := range w.dueEntries() {
		hold(entry.Message)
	}
	inStream := map[uint64]bool{}
	for _, c := range w.stream {
		inStream[c.position] = true
	}
	for _, r := range w.receivers {
		if r.order != nil {
			continue // what lies ahead of a line needs no message
		}
		for _, f := range w.events {
			if p := (parcel{r.subscription, f.ID}); !held[p] && !inStream[f.place.Position] && !w.ended(p) && w.owed(r.subscription, f) {
				w.failf("the delivery of%s to %s is in no queue, nor in the stream or the due index", eventsIn(f.ID), r.url)
			}
		}
	}
}

// ended reports whether a delivery has succeeded or failed. Switching a subscription off fails its pending ones.
func (w *world) ended(p parcel) bool {
	record, exists := w.records[p]
	sub := w.subscriptions[p.subscription].latest()
	return exists && (record.Status != deliveryrecord.Pending || !sub.Active() || record.Activation != sub.Activation)
}

// checkPromise holds once all is quiet.
func (w *world) checkPromise(ctx context.Context) {
	w.checkRequests()
	w.checkOutbox()
	w.checkNothingIsAdrift()
	w.checkNotices()
	for _, m := range w.queues.messages {
		if m.queue != port.Exhausted && m.queue != port.Rejected {
			w.failf("a message is left in the queue %s: %s", m.queue, m.Body)
		}
	}
	w.acknowledged = len(w.events)
	new(poller).in(w)(ctx)
	if w.retention == shortRetention {
		return // the deliveries are no longer listed
	}
	for _, r := range w.receivers {
		shown := w.listDeliveries(ctx, r)
		for _, f := range w.events {
			switch record, listed := shown[f.ID]; {
			case record.Status == deliveryrecord.Pending, !listed && w.owed(r.subscription, f) && !w.waitsInLine(r):
				w.failf("the delivery of%s to %s is neither a success nor a visible failure", eventsIn(f.ID), r.url)
			case record.Status == deliveryrecord.Succeeded && !r.accepted[f.ID]:
				w.failf("the delivery of%s to %s is shown as a success that it was not", eventsIn(f.ID), r.url)
			}
		}
	}
}

// checkRepaired holds once the failures have been sent again.
func (w *world) checkRepaired(ctx context.Context) {
	w.checkPromise(ctx)
	for _, r := range w.receivers {
		for _, f := range w.events {
			_, selected := w.selects(r.subscription, f)
			_, seen := w.sees(r.subscription, f, f.landed)
			if !r.accepted[f.ID] && (w.owed(r.subscription, f) || r.recovered && selected && seen) {
				w.failf("%s never got%s, even after the repair", r.url, eventsIn(f.ID))
			}
		}
	}
}

// A notice is what an eventail.* event is about.
type notice struct {
	Type string `json:"type"`
	Data struct {
		Subscription string `json:"subscriptionId"`
		Event        string `json:"eventId"`
	} `json:"data"`
}

func newNotice(eventType string, about parcel) notice {
	n := notice{Type: eventType}
	n.Data.Subscription, n.Data.Event = about.subscription, about.event
	return n
}

// checkNotices finds one eventail.* event for each cause, and no other. A failure
// that a success or a new round has since replaced may have gone unannounced, after a crash.
func (w *world) checkNotices() {
	const own = "eventail."
	causes, notices, excused := map[notice]int{}, map[notice]int{}, map[notice]int{}
	for p, rounds := range w.exhaustedRounds {
		if strings.HasPrefix(w.byID[p.event].Type, own) {
			continue
		}
		n := newNotice("eventail.delivery.failed", p)
		causes[n], excused[n] = len(rounds), len(rounds)
		if w.records[p].FailureReason == reasonExhausted && w.mustAnnounce(p) {
			excused[n]--
		}
	}
	for id, versions := range w.subscriptions {
		for i, v := range versions[1:] {
			if versions[i].value.Active() && v.value.DisabledReason != "" {
				causes[newNotice("eventail.subscription.disabled", parcel{subscription: id})]++
				w.seen[disabled]++
			}
		}
	}
	for _, f := range w.events {
		if strings.HasPrefix(f.Type, own) {
			var n notice
			if err := json.Unmarshal(f.JSON, &n); err != nil {
				w.failf("decode %s: %w", f.JSON, err)
			}
			notices[n]++
		}
	}
	for _, counts := range []map[notice]int{causes, notices} {
		for n := range counts {
			if notices[n] > causes[n] || notices[n] < causes[n]-excused[n] {
				w.failf("there is not one eventail.* event for each cause: %d for %d, of %v", notices[n], causes[n], n)
			}
		}
	}
}

// mustAnnounce is false for an event that failed in a batch, unless it gave the batch its id,
// and where the owner stopped or changed the line before it could give up.
func (w *world) mustAnnounce(p parcel) bool {
	r := w.receivers[slices.IndexFunc(w.receivers, func(r *receiver) bool { return r.subscription == p.subscription })]
	return r.order == nil || r.order.strict && r.order.named[p.event] && w.subscriptions[p.subscription].latest().DisabledReason == reasonExhausted
}
