package subscription

import "time"

// MaxBatch is the most events in one request.
const MaxBatch = 1000

// A Mode says whether events are sent one request at a time, in the log's order.
//
//	NeverOrdered ──on──▶ Ordered ──off──▶ NoLongerOrdered
//	                        ▲───────on──────────┘
type Mode int

// The modes.
const (
	NeverOrdered Mode = iota
	Ordered
	// NoLongerOrdered is unordered, but its cursor may still have a backlog to hand over.
	NoLongerOrdered
)

// An Order is the history of a subscription's mode.
type Order struct {
	// Switches counts the times that ordering was turned on or off, so a cursor can tell which switches it has missed.
	Switches int `json:"switches"`
	// Since is the log's position when it was last turned on.
	Since uint64 `json:"since"`
}

// Mode returns the mode that is in force.
func (o Order) Mode() Mode {
	switch {
	case o.Switches == 0:
		return NeverOrdered
	case o.Switches%2 == 1:
		return Ordered
	}
	return NoLongerOrdered
}

// On reports whether the subscription is ordered.
func (o Order) On() bool { return o.Mode() == Ordered }

// Covers reports whether the commit at position is sent in order.
func (o Order) Covers(position uint64) bool { return o.On() && position > o.Since }

func (o *Order) set(on bool, position uint64) {
	if on == o.On() {
		return
	}
	o.Switches++
	if on {
		o.Since = position
	}
}

// largestBatch is the most events that one of its requests may have held since a time.
func (s *Subscription) largestBatch(since time.Time) int {
	if s.Order.Mode() != NeverOrdered && !s.changedAt().Before(since) {
		return MaxBatch // what it was before the change is not known
	}
	return max(s.MaxBatch, 1)
}
