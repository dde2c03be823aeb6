package flow

import (
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/destination"
)

const (
	// An attempt that fails after this long has stalled. Quicker failures cost
	// little, so they never open the breaker and never stretch the retry schedule.
	stallLatency = 3 * time.Second
	// stallsToOpen lets a receiver hang on one event without holding up the others.
	stallsToOpen = 5

	shortestPause = 5 * time.Second
	longestPause  = 5 * time.Minute
)

type breakerState int

const (
	closed   breakerState = iota // requests pass
	open                         // none passes
	halfOpen                     // one passes, as a probe
)

// A breaker is a circuit breaker that counts only stalls, because only those tie up workers.
type breaker struct {
	// Stalls counts the stalled attempts since the last prompt one.
	Stalls   int       `json:"stalls,omitzero"`
	OpenedAt time.Time `json:"openedAt,omitzero"`
	ProbeAt  time.Time `json:"probeAt,omitzero"`
}

func (b *breaker) tripped() bool { return b.Stalls >= stallsToOpen }

func (b *breaker) state(now time.Time) breakerState {
	switch {
	case !b.tripped():
		return closed
	case now.Before(b.ProbeAt):
		return open
	}
	return halfOpen
}

// pause grows with the outage, so a long one costs few probes and a short one ends soon.
func (b *breaker) pause(now time.Time) time.Duration {
	return min(max(now.Sub(b.OpenedAt)/4, shortestPause), longestPause)
}

// startProbe opens the breaker until a pause after the probe must have ended, so a probe that stalls needs no write.
func (b *breaker) startProbe(now time.Time) { b.ProbeAt = now.Add(destination.Timeout + b.pause(now)) }

// observe takes in one or more outcomes, and reports whether the breaker changed.
func (b *breaker) observe(outcomes []*destination.Outcome, now time.Time) (changed bool) {
	prompt := func(o *destination.Outcome) bool { return o.OK() || o.Latency < stallLatency }
	if slices.ContainsFunc(outcomes, prompt) {
		changed = b.Stalls > 0
		*b = breaker{}
		return changed
	}
	if b.tripped() {
		return false
	}
	b.Stalls += len(outcomes)
	if b.tripped() {
		b.OpenedAt, b.ProbeAt = now, now.Add(shortestPause)
	}
	return true
}
