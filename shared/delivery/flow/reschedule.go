package flow

import "time"

// RescheduleLease is how long a chain of messages keeps the job of rescheduling a backlog after it was last heard of.
const RescheduleLease = 2 * time.Minute

// A rescheduler is the one chain of messages that may move a subscription's backlog. Two would each queue its tasks.
type rescheduler struct {
	// ID names the chain's latest message.
	ID      string    `json:"id"`
	Version Version   `json:"version"`
	Until   time.Time `json:"until"`
	// Took says that it was this message that took the job.
	Took bool `json:"took,omitzero"`
}

// A Claim is how a chain of messages stands after it has asked to reschedule a backlog.
type Claim int

// The claims.
const (
	// ClaimRefused means that another chain has the job.
	ClaimRefused Claim = iota
	// ClaimTaken means that the chain has just got the job. The one that had it may be in the middle of a step.
	ClaimTaken
	// ClaimKept means that it had the job already.
	ClaimKept
)

// IsRescheduling reports whether some chain has the job for this version of the subscription.
func (s *State) IsRescheduling(version Version, now time.Time) bool {
	current := s.RateLimit.Rescheduler
	return current.Version >= version && current.Until.After(now)
}

// ClaimRescheduling asks for the job on behalf of a message, given the one that queued it. Unless it is refused, the state has changed.
// Once it is taken, no reservation is given out under an earlier version.
//
// A message that comes twice queues two successors. The job passes only to the first of them that
// asks, or the chain would fork at each repeat. The message that has the job may ask again, as after a crash.
func (s *State) ClaimRescheduling(id, previous string, version Version, now time.Time) Claim {
	current := &s.RateLimit.Rescheduler
	// A lease that has run out is still the chain's if no other has taken it, or a slow queue would restart it for ever.
	isLatest := current.ID == id || current.ID == previous && previous != ""
	isOwn := isLatest && current.Version >= version
	switch {
	case !isOwn && !s.IsRescheduling(version, now):
		s.RateLimit.enter(version)
		*current = rescheduler{id, version, now.Add(RescheduleLease), true}
		return ClaimTaken
	case !isLatest:
		return ClaimRefused
	case current.ID == id && current.Took:
		return ClaimTaken // a repeat must start over too, since its successor may be the one that goes on
	}
	current.ID, current.Until, current.Took = id, now.Add(RescheduleLease), false
	return ClaimKept
}
