package flow

import (
	"slices"

	"github.com/eventail-dev/eventail/shared/destination"
)

const (
	// InitialWindow is the requests of one full message, so that a message is never too large for a window.
	InitialWindow = 10
	// MaxConcurrency is the largest window.
	MaxConcurrency = 50
)

// A Speed says how a receiver has been answering.
type Speed int

// The speeds. Their values are stored.
const (
	// Untried has had no attempt yet.
	Untried Speed = iota
	// Prompt last answered, well or badly, within stallLatency.
	Prompt
	// Slow last took longer to accept an event, or has stalled once since it was prompt.
	Slow
	// Stalling has stalled with its last attempts.
	Stalling
)

// A Standing is what a receiver has earned. As in TCP's slow start, its
// window doubles each time that it answers, and halves each time that it stalls.
type Standing struct {
	Speed Speed `json:"speed,omitzero"`
	// Earned is the window, or 0 before the first attempt.
	Earned int `json:"window,omitzero"`
}

// Window is how many requests the receiver may have in flight.
func (s Standing) Window() int { return max(s.Earned, InitialWindow) }

// TiesUpWorkers reports whether a request to the receiver is expected to take seconds.
func (s Standing) TiesUpWorkers() bool { return s.Speed == Slow || s.Speed == Stalling }

// after returns the standing that follows from one or more attempts that ran side by side. The best of them decides.
func (s Standing) after(outcomes []*destination.Outcome) Standing {
	grown, shrunk := min(2*s.Window(), MaxConcurrency), max(s.Window()/2, InitialWindow)
	switch {
	case slices.ContainsFunc(outcomes, func(o *destination.Outcome) bool { return o.Latency < stallLatency }):
		return Standing{Prompt, grown}
	case slices.ContainsFunc(outcomes, (*destination.Outcome).OK):
		return Standing{Slow, grown}
	case s.Speed == Prompt:
		return Standing{Slow, shrunk} // it may have hung on one event only
	}
	return Standing{Stalling, shrunk}
}
