package record

import (
	"time"

	"github.com/eventail-dev/eventail/shared/destination"
)

// DefaultSchedule is the wait before each retry: about three days in all.
var DefaultSchedule = []time.Duration{
	5 * time.Second, 30 * time.Second, 5 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 12 * time.Hour, 18 * time.Hour, 24 * time.Hour,
}

// A Policy decides whether and when an attempt is retried. Ordered and unordered delivery both ask it.
type Policy struct {
	// Schedule is the wait before each retry.
	Schedule []time.Duration
}

// A Decision is a delivery's next status.
type Decision struct {
	Status Status
	// Reason is set with Failed.
	Reason string
	// RetryAt is set with Pending.
	RetryAt time.Time
}

// Fail ends a delivery as a failure, for a reason other than the policy's: its event or its subscription no longer allows it.
func Fail(reason string) Decision { return Decision{Status: Failed, Reason: reason} }

// MaxAttempts is the most attempts in one round.
func (p Policy) MaxAttempts() int { return len(p.Schedule) + 1 }

// giveUp is the policy's only way to fail a delivery, whatever the rule. It brings a notice and a dead
// letter. It also disables an ordered subscription, which may not pass over an event that it has not accepted.
var giveUp = Decision{Status: Failed, Reason: ReasonExhausted}

// Decide returns what follows an attempt, given its step: the number of attempts before it in its round.
// Up to a tenth is added to each wait by jitter, so that deliveries that failed together don't come back together.
func (p Policy) Decide(step int, outcome *destination.Outcome, now time.Time, jitter func(limit time.Duration) time.Duration) Decision {
	if outcome.OK() {
		return Decision{Status: Succeeded}
	}
	if step >= len(p.Schedule) {
		return giveUp
	}
	wait := p.Schedule[step]
	wait = max(wait+jitter(wait/10), outcome.RetryAfter)
	return Decision{Status: Pending, RetryAt: now.Add(wait).UTC().Truncate(time.Microsecond)}
}
