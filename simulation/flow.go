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

	// A receiver may have firstInFlight requests in flight until it has answered, and never more than maxInFlight.
	firstInFlight, maxInFlight = 10, 50
	// Processes need not count their requests together while a receiver answers within quickLatency.
	quickLatency = 250 * time.Millisecond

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

// checkSharedCap checks the cap across processes, for as long as a receiver has never been quick. It is lower until the first answer.
func (w *world) checkSharedCap(r *receiver) {
	for i, a := range r.arrivals {
		if a.answer.latency < quickLatency {
			return
		}
		inFlight := inFlightAt(r.arrivals[:i+1], a.start)
		answered := slices.ContainsFunc(r.arrivals[:i], func(other arrival) bool { return other.answer != hang && !other.end.After(a.start) })
		switch {
		case inFlight > maxInFlight:
			w.failf("%s is slow, and had %d requests in flight at %s", r, inFlight, timeOfDay(a.start))
		case inFlight > firstInFlight && !answered:
			w.failf("%s had not yet answered, and had %d requests in flight at %s", r, inFlight, timeOfDay(a.start))
		case inFlight == maxInFlight:
			w.seen[reachedCap]++
		}
	}
}

// checkWindowGrows checks that a receiver which accepts a long backlog is at some time sent as much as the cap allows.
func (w *world) checkWindowGrows(r *receiver) {
	most := 0
	for i, a := range r.arrivals {
		most = max(most, inFlightAt(r.arrivals[:i+1], a.start))
	}
	if most < maxInFlight {
		w.failf("%s accepted every request, yet never had more than %d in flight", r, most)
	}
}

func inFlightAt(begun []arrival, now time.Time) (count int) {
	for _, a := range begun {
		if a.end.After(now) {
			count++
		}
	}
	return count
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
	// A request that began to stall before then goes on holding its place.
	for _, a := range r.arrivals {
		if a.stalled() && a.start.Before(stallsUntil) && a.end.After(stallsUntil) {
			stallsUntil = a.end
		}
	}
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
