package simulation

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	allInvocationsBusy occurrence = "a noisy organization keeps every invocation busy"
	quietEventOnTime   occurrence = "a quiet organization's webhook is on time beside a noisy one"

	// noisyEvery is how many seeds there are for each turn through the kinds of noise.
	noisyEvery = 300
	// quietDelay is how long a quiet organization's webhook may take, beyond the wait for an invocation to end.
	quietDelay = 2 * time.Second
)

// A noise is what the noisy organization does: it publishes one batch to receivers that all answer alike.
type noise struct {
	subscriptions, events int
	answer                answer
	// tried says that each receiver has had one event before the quiet organization begins.
	tried bool
	// lasts is how long the run goes on after that. To deliver all of a wide fan-out would take far too many steps.
	lasts time.Duration
}

// slowly is just short of a second, since a receiver adds up to 100 ms.
var slowly = answer{http.StatusOK, 850 * time.Millisecond}

var noises = []noise{
	{subscriptions: 60, events: 400, answer: slowly, lasts: 6 * time.Second},
	{subscriptions: 260, events: 5, answer: hang, lasts: 22 * time.Second},
	{subscriptions: 100, events: 5, answer: hang, tried: true, lasts: 6 * time.Second},
	{subscriptions: 1, events: 400, answer: slowly, lasts: 20 * time.Second},
	// Processes stop sharing their counts of this one's requests, which leaves it to each one's own cap.
	{subscriptions: 1, events: 400, answer: answer{http.StatusOK, 100 * time.Millisecond}, lasts: 6 * time.Second},
}

// allowedDelay is the most that the quiet organization's webhooks may take. Nothing takes an invocation back from
// a request that has begun, so they may wait for one to end, unless its receiver was known to be that slow.
func (n noise) allowedDelay() time.Duration {
	if n.tried {
		return quietDelay
	}
	return quietDelay + n.answer.latency
}

// noiseOf returns a seed's noise, if it has one. The first seeds do, so that the shortest run has each kind.
func noiseOf(seed uint64) (noise, bool) {
	i := int((seed - 1) % noisyEvery)
	if i >= len(noises) {
		return noise{}, false
	}
	return noises[i], true
}

// runNoise has the second organization publish steadily to a prompt receiver, while the first makes its noise. No call fails.
func (w *world) runNoise(n noise) {
	noisy, quiet := w.orgs[firstOrg], w.orgs[secondOrg]
	neighbour := w.newSteadyReceiver(quiet, "quiet", accept)
	for i := range n.subscriptions {
		w.newSteadyReceiver(noisy, fmt.Sprint("noisy-", i), n.answer)
	}
	w.phase(noFaults, w.createOrganizations)
	w.phase(noFaults, func(ctx context.Context) {
		for _, r := range w.receivers {
			w.subscribe(ctx, r, r.org.admin, subscription.Settings{Events: subscription.Set([]string{"*"})})
		}
	})

	w.phase(noFaults, func(ctx context.Context) {
		w.startTraffic()
		var trial time.Duration
		if n.tried {
			trial = n.answer.latency + 2*time.Second
		}
		end := w.started.Add(trial + n.lasts)
		w.contend(end)
		if n.tried {
			w.publish(ctx, w.newBatch(noisy, 1))
			w.sleep(ctx, trial)
		}
		w.spawn("noisy publisher", w.upTo(time.Second), func(ctx context.Context) { w.publish(ctx, w.newBatch(noisy, n.events)) })
		for time.Until(end) > n.allowedDelay() {
			w.publish(ctx, w.newBatch(quiet, 1))
			w.sleep(ctx, w.upTo(time.Second/2))
		}
	})
	w.checkDelay(neighbour, n.allowedDelay())
	for _, r := range w.receivers {
		w.checkSharedCap(r)
	}
	if n.subscriptions == 1 {
		w.checkWindowGrows(w.receivers[1])
	}
	w.checkNoDeliveryIsLost()
}

func (w *world) newSteadyReceiver(org *organization, name string, always answer) *receiver {
	r := w.newReceiver(org, name)
	r.troubles, r.troubleTime = []answer{always}, time.Hour
	return r
}

// checkDelay checks the time from when each event was stored to its first request.
func (w *world) checkDelay(r *receiver, allowed time.Duration) {
	for _, e := range r.org.events {
		due := e.stored.Add(allowed)
		if slices.ContainsFunc(r.arrivals, func(a arrival) bool { return a.events[0] == e && a.start.Before(due) }) {
			w.seen[quietEventOnTime]++
			continue
		}
		where := "the stream"
		dispatched, ok := w.dispatched[commitID{e.org, e.position}]
		if ok && dispatched.Before(due) {
			where = "a queue"
		}
		w.failf("a noisy organization held up %s for more than %s, in %s", e, allowed, where)
	}
}
