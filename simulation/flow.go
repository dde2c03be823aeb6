package simulation

import (
	"net/http"
	"slices"
	"time"
)

// This file checks the rate limit, the cap on requests in flight and the breaker, from the
// requests that a receiver gets. The numbers are those in the docs, not the product's constants.

const (
	reachedCap  occurrence = "a slow receiver has 50 requests in flight"
	probed      occurrence = "an open breaker lets a probe through"
	rateLimited occurrence = "a request is checked against a rate limit"

	maxInFlight = 50
	// A receiver counts as slow for slowTime, once a request has been in flight for slowLatency.
	slowLatency = time.Second
	slowTime    = 30 * time.Second

	// The breaker opens after stallsToOpen failures in a row that each took stallLatency or more.
	stallsToOpen  = 5
	stallLatency  = 3 * time.Second
	shortestPause = 5 * time.Second
	longestPause  = 5 * time.Minute

	// maxShift is how much closer two requests may come than was meant, from wrong clocks and slow calls.
	maxShift = 2*maxSkew + 500*time.Millisecond
	// spreadTime is how long it may take until every process knows what one has found out about a receiver.
	spreadTime = 2 * time.Second
)

// checkRate checks each run of requests that ends now against the highest limit that any of them may have gone by.
func (w *world) checkRate(r *receiver) {
	for i, first := range slices.Backward(r.arrivals) {
		var limit float64
		for _, v := range w.subscriptions[r.subscription].between(first.start.Add(-maxReadAge), time.Now()) {
			if v.value.RateLimit == 0 {
				return
			}
			limit = max(limit, v.value.RateLimit)
		}
		w.seen[rateLimited]++
		gaps, span := len(r.arrivals)-i, time.Since(first.start)
		if float64(gaps) > limit*(span+maxShift).Seconds() {
			w.failf("%s was sent %d requests in %s, which is over its rate limit of %v", r, gaps+1, span, limit)
		}
	}
}

// checkProcessCap checks the cap within one process, where it holds from the first request and under any fault.
func (w *world) checkProcessCap(r *receiver, from *process) {
	inFlight := 1
	for _, a := range r.arrivals {
		if a.from == from && a.end.After(time.Now()) {
			inFlight++
		}
	}
	if inFlight > maxInFlight {
		w.failf("%s has %d requests in flight from one process", r, inFlight)
	}
}

// checkSharedCap checks the cap across processes. They count their requests together
// only while the receiver is slow, so those that began before that are left out.
func (w *world) checkSharedCap(r *receiver) {
	var inFlight []arrival
	for i, a := range r.arrivals {
		if !knownSlow(r.arrivals[:i], a.start) {
			continue
		}
		inFlight = slices.DeleteFunc(inFlight, func(other arrival) bool { return !other.end.After(a.start) })
		inFlight = append(inFlight, a)
		if len(inFlight) == maxInFlight {
			w.seen[reachedCap]++
		}
		if len(inFlight) > maxInFlight {
			w.failf("%s is slow, and had %d requests in flight at %s", r, len(inFlight), timeOfDay(a.start))
		}
	}
}

func knownSlow(earlier []arrival, now time.Time) bool {
	return slices.ContainsFunc(earlier, func(a arrival) bool {
		age := now.Sub(a.start)
		return a.end.Sub(a.start) > slowLatency && age > slowLatency+spreadTime && age < slowTime-maxShift
	})
}

func (a *arrival) stalled() bool {
	return a.answer.status != http.StatusOK && a.answer.latency >= stallLatency
}

// checkBreakerOpens checks that a receiver which stalls from its first request on gets only
// probes after the fifth stall: one at a time, with pauses, until it answers one promptly.
func (w *world) checkBreakerOpens(r *receiver) {
	var stallsEnded []time.Time
	var lastProbe *arrival
	for _, a := range r.arrivals {
		open := len(stallsEnded) >= stallsToOpen && a.start.Sub(stallsEnded[stallsToOpen-1]) > spreadTime
		if open {
			if lastProbe != nil && a.start.Sub(lastProbe.end) < shortestPause-maxShift {
				w.failf("%s should have an open breaker, but was sent requests at %s and %s", r, timeOfDay(lastProbe.start), timeOfDay(a.start))
			}
			lastProbe = &a
			w.seen[probed]++
		}
		if !a.stalled() {
			return
		}
		stallsEnded = append(stallsEnded, a.end)
	}
}

// checkBreakerCloses checks that no event is parked for long once the receiver has stopped stalling. One pause
// may pass until the next probe, and another until the event is looked at. Probes alone would take far longer.
func (w *world) checkBreakerCloses(r *receiver, stallsUntil time.Time) {
	tried := map[*logEvent]bool{}
	for _, a := range r.arrivals {
		e := a.events[0]
		waited := min(a.start.Sub(stallsUntil), a.start.Sub(e.stored))
		if !tried[e] && waited > 2*longestPause {
			w.failf("%s did not stall for %s, yet %s stayed parked", r, waited.Round(time.Second), e)
		}
		tried[e] = true
	}
}
