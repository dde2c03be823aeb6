package service

import (
	"context"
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

// A callerRate is a rate that holds for a caller.
type callerRate struct {
	throttle.Rate
	owner rateOwner
}

// A rateOwner says whose limit a rate is.
type rateOwner string

const (
	principalRate    rateOwner = "principal"
	organizationRate rateOwner = "organization"
)

// of puts the principal's rate first, so that what it refuses takes nothing of the organization's.
func (k rateKind) of(caller *access.Caller) (rates []callerRate) {
	org, orgLimits := k.organization(caller)
	own, shared := k.limit(caller.Limits), k.limit(orgLimits)
	if own != nil {
		rates = append(rates, callerRate{throttle.Rate{Key: k.unit + "/" + caller.Home() + "/" + string(caller.Ref), PerSecond: *own}, principalRate})
	}
	if shared != nil {
		rates = append(rates, callerRate{throttle.Rate{Key: k.unit + "/" + org, PerSecond: *shared}, organizationRate})
	}
	return rates
}

// AdmitRequest counts a request, or returns a problem that says when to try again.
func (r *Rates) AdmitRequest(ctx context.Context, caller *access.Caller) error {
	_, err := r.take(ctx, caller, requestRate, 1)
	return err
}

// excuseRequest takes a request that its principal's own limit went on to refuse off the organization's count.
func (r *Rates) excuseRequest(ctx context.Context, caller *access.Caller) {
	for _, rate := range requestRate.of(caller) {
		if rate.owner == organizationRate {
			r.throttle.Refund(ctx, rate.Rate, 1)
		}
	}
}

// take takes n from each of the caller's rates of that kind, or from none.
func (r *Rates) take(ctx context.Context, caller *access.Caller, kind rateKind, n int) (refusedBy rateOwner, _ error) {
	rates := kind.of(caller)
	for i, rate := range rates {
		wait, err := r.throttle.Take(ctx, rate.Rate, n)
		if wait > 0 {
			err = problem.New(problem.CodeRateLimited, "too_many_"+kind.unit,
				"limits.%s: the %s's limit of %d a second is reached", kind.name, rate.owner, rate.PerSecond).After(wait)
		}
		if err != nil {
			r.refund(ctx, rates[:i], n)
			return rate.owner, err
		}
	}
	return "", nil
}

func (r *Rates) refund(ctx context.Context, rates []callerRate, n int) {
	if n <= 0 {
		return
	}
	for _, rate := range rates {
		r.throttle.Refund(ctx, rate.Rate, n)
	}
}

// settle gives back to the rates what a share took and didn't record, given the outcome of an append that began at started.
func (s *Events) settle(ctx context.Context, share *share, started time.Time, events []event.Event, err error) {
	// After any other failure, the events may have been recorded.
	if share.taken > 0 && (err == nil || problem.Is(err, problem.CodeConflict) || problem.Is(err, problem.CodeRateLimited)) {
		s.rates.refund(ctx, eventRate.of(share.caller), share.taken-recordedSince(started, share.caller.Org, events))
	}
}

// admitEvents returns how many events it took from the rates. A repeat gets its first answer however
// little is left of them. Telling a repeat beforehand costs reads, so that is done only after a refusal.
func (s *Events) admitEvents(ctx context.Context, caller *access.Caller, request eventlog.Request) (taken int, err error) {
	refusedBy, refusal := s.rates.take(ctx, caller, eventRate, len(request.Drafts))
	if !problem.Is(refusal, problem.CodeRateLimited) {
		return len(request.Drafts), refusal
	}
	accepted, err := s.core.Log.Accepted(ctx, caller.Org, request)
	if err != nil {
		return 0, err
	}
	fresh := 0
	for _, isRepeat := range accepted {
		if !isRepeat {
			fresh++
		}
	}
	if fresh == 0 {
		return 0, nil
	}
	if fresh < len(request.Drafts) {
		refusedBy, refusal = s.rates.take(ctx, caller, eventRate, fresh)
	}
	if refusedBy == principalRate {
		s.rates.excuseRequest(ctx, caller)
	}
	return fresh, refusal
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
