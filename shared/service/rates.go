package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/throttle"
)

// Rates holds callers to their own rates and to their organization's. A caller that has none costs nothing.
type Rates struct {
	throttle *throttle.Throttle
}

// A rateKind is one of the limits that are rates.
type rateKind struct {
	name, unit string
	limit      func(access.Limits) *int
	// organization returns the one whose limit holds for a caller.
	organization func(*access.Caller) (string, access.Limits)
}

// An organization's rate of requests is for its own keys and tokens, and its rate of events for all that enters its log.
var (
	requestRate = rateKind{
		name: "requestsPerSecond", unit: "requests",
		limit:        func(l access.Limits) *int { return l.RequestsPerSecond },
		organization: func(c *access.Caller) (string, access.Limits) { return c.Home(), c.HomeLimits },
	}
	eventRate = rateKind{
		name: "eventsPerSecond", unit: "events",
		limit:        func(l access.Limits) *int { return l.EventsPerSecond },
		organization: func(c *access.Caller) (string, access.Limits) { return c.Org, c.OrgLimits },
	}
)

func (k rateKind) holdsFor(caller *access.Caller) bool {
	_, shared := k.organization(caller)
	return k.limit(caller.Limits) != nil || k.limit(shared) != nil
}

// A charge is an amount to take from a rate that holds for a caller.
type charge struct {
	throttle.Rate
	owner  rateOwner
	amount int
	// first, unless nil, is the event that a refusal names.
	first *event.Draft
}

// A rateOwner says whose limit a rate is.
type rateOwner string

const (
	principalRate    rateOwner = "principal"
	organizationRate rateOwner = "organization"
)

// charges puts the principal's rate first, so that what it refuses takes nothing of the organization's.
func (k rateKind) charges(caller *access.Caller, amount int) (charges []charge) {
	if amount <= 0 {
		return nil
	}
	org, orgLimits := k.organization(caller)
	own, shared := k.limit(caller.Limits), k.limit(orgLimits)
	if own != nil {
		rate := throttle.Rate{Key: k.unit + "/" + caller.Home() + "/" + string(caller.Ref), PerSecond: *own}
		charges = append(charges, charge{Rate: rate, owner: principalRate, amount: amount})
	}
	if shared != nil {
		rate := throttle.Rate{Key: k.unit + "/" + org, PerSecond: *shared}
		charges = append(charges, charge{Rate: rate, owner: organizationRate, amount: amount})
	}
	return charges
}

// AdmitRequest counts a request, or returns a problem that says when to try again.
func (r *Rates) AdmitRequest(ctx context.Context, caller *access.Caller) error {
	_, err := r.take(ctx, requestRate, requestRate.charges(caller, 1))
	return err
}

// excuseRequest takes a request that its principal's own limit went on to refuse off the organization's count.
func (r *Rates) excuseRequest(ctx context.Context, caller *access.Caller) {
	for _, charge := range requestRate.charges(caller, 1) {
		if charge.owner == organizationRate {
			r.throttle.Refund(ctx, charge.Rate, charge.amount)
		}
	}
}

// take takes all of the charges, or none.
func (r *Rates) take(ctx context.Context, kind rateKind, charges []charge) (refusedBy rateOwner, _ error) {
	for i, charge := range charges {
		wait, err := r.throttle.Take(ctx, charge.Rate, charge.amount)
		if wait > 0 {
			err = problem.New(problem.CodeRateLimited, "too_many_"+kind.unit,
				"limits.%s: the %s's limit of %d a second is reached", kind.name, charge.owner, charge.PerSecond).After(wait)
		}
		if err == nil {
			continue
		}
		r.refund(ctx, charges[:i])
		if charge.first != nil {
			err = charge.first.Blame(err)
		}
		return charge.owner, err
	}
	return "", nil
}

func (r *Rates) refund(ctx context.Context, charges []charge) {
	for _, charge := range charges {
		r.throttle.Refund(ctx, charge.Rate, charge.amount)
	}
}

// settle gives back to the rates what a share took and didn't record, given the outcome of an append that began at started.
func (s *Events) settle(ctx context.Context, share *share, started time.Time, events []event.Event, err error) {
	// After any other failure, the events may have been recorded.
	if share.taken > 0 && (err == nil || problem.Is(err, problem.CodeConflict) || problem.Is(err, problem.CodeRateLimited)) {
		s.rates.refund(ctx, eventRate.charges(share.caller, share.taken-recordedSince(started, share.caller.Org, events)))
	}
}

// admit takes each share's events from its rates, or none from any. A repeat gets its first answer however
// little is left of them. Telling a repeat beforehand costs reads, so that is done only after a refusal.
func (s *Events) admit(ctx context.Context, shares []*share) error {
	for _, share := range shares {
		if eventRate.holdsFor(share.caller) {
			share.taken = len(share.Drafts)
		}
	}
	refusedBy, refusal := s.rates.take(ctx, eventRate, eventCharges(shares))
	if !problem.Is(refusal, problem.CodeRateLimited) {
		return refusal
	}
	if err := cmp.Or(eachShare(shares, func(share *share) error { return s.leaveOutRepeats(ctx, share) })...); err != nil {
		return err
	}
	if slices.ContainsFunc(shares, func(share *share) bool { return eventRate.holdsFor(share.caller) && share.taken < len(share.Drafts) }) {
		refusedBy, refusal = s.rates.take(ctx, eventRate, eventCharges(shares))
	}
	if refusedBy == principalRate {
		s.rates.excuseRequest(ctx, shares[0].caller)
	}
	return refusal
}

func (s *Events) leaveOutRepeats(ctx context.Context, share *share) error {
	if share.taken == 0 {
		return nil
	}
	accepted, err := s.core.Log.Accepted(ctx, share.caller.Org, share.Request)
	for _, isRepeat := range accepted {
		if isRepeat {
			share.taken--
		}
	}
	return err
}

// eventCharges charges the principal once, for all shares together. More than a second's worth
// is given only from a full bucket, so a large batch that was charged share by share would never pass.
func eventCharges(shares []*share) (charges []charge) {
	for _, share := range shares {
		for _, charge := range eventRate.charges(share.caller, share.taken) {
			if charge.owner == principalRate && len(charges) > 0 {
				charges[0].amount += charge.amount
				continue
			}
			if charge.owner == organizationRate && len(shares) > 1 {
				charge.first = &share.Drafts[0]
			}
			charges = append(charges, charge)
		}
	}
	return charges
}

func recordedSince(start time.Time, org string, events []event.Event) (n int) {
	for i := range events {
		place, _ := eventlog.ParseID(org, events[i].ID) // the log made the id
		if !place.Time.Before(start) {
			n++
		}
	}
	return n
}
