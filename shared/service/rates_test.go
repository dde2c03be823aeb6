package service_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/ingest"
	"github.com/eventail-dev/eventail/shared/jsonbody"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func limit(n int) jsonbody.Field[*int] { return jsonbody.Set(&n) }

// limited adds a principal that may do everything, within those limits and its organization's.
func (f fixture) limited(id string, limits access.LimitsChange) *access.Caller {
	ctx, grant := f.t.Context(), access.Grant{Permissions: []string{access.Everything}}
	servicetest.Must(f.Principals.PutWithLimits(ctx, f.Admin, id, grant, limits, etag.Always))(f.t)
	return servicetest.Must(f.Directory.Named(ctx, f.Admin.Org, id))(f.t)
}

func (f fixture) limitOrganization(limits access.LimitsChange) {
	servicetest.Must(f.Organizations.PutOrganization(f.t.Context(), f.Admin, f.Admin.Org, access.OrganizationChange{Limits: limits}, etag.Always))(f.t)
}

// admitted makes n requests at once, and returns how many were admitted and the last one's outcome.
func (f fixture) admitted(caller *access.Caller, n int) (count int, last string) {
	for range n {
		err := f.Rates.AdmitRequest(f.t.Context(), caller)
		if err == nil {
			count++
		}
		last = outcome(err)
	}
	return count, last
}

func (f fixture) publishBatch(caller *access.Caller, key string, n int) error {
	draft := servicetest.Must(event.ParseDraft([]byte(`{"type":"a"}`)))(f.t)
	_, err := f.Events.Publish(f.t.Context(), caller, key, slices.Repeat([]event.Draft{draft}, n)...)
	return err
}

func (f fixture) wantRecorded(want int) {
	f.t.Helper()
	page := servicetest.Must(f.Events.Feed(f.t.Context(), f.Admin, service.FeedQuery{Limit: 1000}))(f.t)
	if len(page.Events) != want {
		f.t.Errorf("%d events are recorded, want %d", len(page.Events), want)
	}
}

func wantRetryAfter(t *testing.T, err error, want time.Duration) {
	t.Helper()
	p, ok := errors.AsType[*problem.Error](err)
	if !ok || p.Code != problem.CodeRateLimited || p.RetryAfter != want {
		t.Fatalf("got %#v, want a refusal for %s", err, want)
	}
}

func TestARefusedRequestUsesUpNoOtherRate(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.limitOrganization(access.LimitsChange{RequestsPerSecond: limit(10)})
		noisy := f.limited("noisy", access.LimitsChange{RequestsPerSecond: limit(2)})
		quiet := f.limited("quiet", access.LimitsChange{})
		late := f.limited("late", access.LimitsChange{RequestsPerSecond: limit(2)})
		const (
			own    = "too_many_requests: limits.requestsPerSecond: the principal's limit of 2 a second is reached"
			shared = "too_many_requests: limits.requestsPerSecond: the organization's limit of 10 a second is reached"
		)
		for _, step := range []struct {
			after    time.Duration
			caller   *access.Caller
			admitted int
			last     string
		}{{0, noisy, 2, own}, {0, quiet, 8, shared}, {0, late, 0, shared}, {300 * time.Millisecond, late, 2, own}} {
			time.Sleep(step.after)
			if count, last := f.admitted(step.caller, 100); count != step.admitted || last != step.last {
				t.Errorf("%s: got %d and %q, want %d and %q", step.caller.ID(), count, last, step.admitted, step.last)
			}
		}
	})
}

func TestPublishesPastAPrincipalsRateLeaveItsOrganizationItsRequests(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.limitOrganization(access.LimitsChange{RequestsPerSecond: limit(10)})
		noisy := f.limited("noisy", access.LimitsChange{EventsPerSecond: limit(1)})
		for range 20 {
			servicetest.Check(t, f.Rates.AdmitRequest(t.Context(), noisy))
			_ = f.publishBatch(noisy, "", 1)
		}
		f.wantRecorded(1)
		if count, _ := f.admitted(f.limited("quiet", access.LimitsChange{}), 20); count != 9 {
			t.Errorf("%d requests were left to the organization, want 9", count)
		}
	})
}

func TestACallerWithoutRatesCostsNothing(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	allocations := testing.AllocsPerRun(10, func() { servicetest.Check(t, f.Rates.AdmitRequest(ctx, f.Admin)) })
	if allocations != 0 {
		t.Errorf("admitting a request took %v allocations", allocations)
	}
}

func TestOnlyWhatIsRecordedCountsAgainstTheRateOfEvents(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		caller := f.limited("p", access.LimitsChange{EventsPerSecond: limit(10)})
		servicetest.Check(t, f.publishBatch(caller, "large", 50))
		wantRetryAfter(t, f.publishBatch(caller, "next", 10), 5*time.Second)
		servicetest.Check(t, f.publishBatch(caller, "large", 50)) // a repeat, with nothing left
		f.wantRecorded(50)

		time.Sleep(5 * time.Second)
		servicetest.Check(t, f.publishBatch(caller, "large", 50)) // a repeat, with a full bucket
		if err := f.publishBatch(caller, "large", 9); !problem.Is(err, problem.CodeConflict) {
			t.Errorf("got %v, want a conflict over the key", err)
		}
		servicetest.Check(t, f.publishBatch(caller, "next", 10))
		wantRetryAfter(t, f.publishBatch(caller, "", 1), 100*time.Millisecond)
		f.wantRecorded(60)
	})
}

func TestNoRateHoldsBackAnOutbox(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.limitOrganization(access.LimitsChange{EventsPerSecond: limit(1)})
		caller := f.limited("shop", access.LimitsChange{EventsPerSecond: limit(1)})
		for _, id := range []string{"first", "second", "third"} {
			records := []ingest.Record{{Source: "queue", ID: id, Body: `{"type":"a"}`}}
			servicetest.Check(t, f.Ingest.Ingest(t.Context(), ingest.Principal{Org: caller.Org, Name: "shop"}, records)[0])
		}
		servicetest.Check(t, f.publishBatch(caller, "", 1))
		f.wantRecorded(4)
	})
}
