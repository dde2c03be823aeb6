package service_test

import (
	"fmt"
	"testing"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// churn creates subscriptions and switches them off until it is refused, and returns their ids.
func (f fixture) churn(caller *access.Caller, wantCount int, wantRefusal string) (ids []string) {
	f.t.Helper()
	for len(ids) <= wantCount {
		saved, err := f.Subscriptions.Create(f.t.Context(), caller, types("a"), "")
		if err != nil {
			if got := outcome(err); len(ids) != wantCount || got != wantRefusal {
				f.t.Fatalf("got %q after %d, want %q after %d", got, len(ids), wantRefusal, wantCount)
			}
			return ids
		}
		servicetest.Check(f.t, f.Subscriptions.Disable(f.t.Context(), caller, saved.ID, etag.Always))
		ids = append(ids, saved.ID)
	}
	f.t.Fatalf("%s was not refused after %d subscriptions", caller.ID(), wantCount)
	return nil
}

func TestALimitStopsOnlyWhoeverReachedItAndPlacesCanBeFreed(t *testing.T) {
	const (
		advice = " is reached; one that is switched off keeps its place until it is purged"
		own    = "limit_reached: limits.subscriptions: the principal's limit of 3" + advice
		shared = "limit_reached: limits.subscriptions: the organization's limit of 5" + advice
	)
	f, ctx := newFixture(t), t.Context()
	f.limitOrganization(access.LimitsChange{Subscriptions: limit(5)})
	noisy, quiet := f.limited("noisy", access.LimitsChange{Subscriptions: limit(3)}), f.limited("quiet", access.LimitsChange{})
	ids := f.churn(noisy, 3, own)
	f.churn(quiet, 2, shared)

	servicetest.Check(t, f.Subscriptions.Purge(ctx, noisy, ids[0], etag.Always))
	f.churn(noisy, 1, own)

	servicetest.Check(t, f.Principals.Delete(ctx, f.Admin, "noisy", etag.Always))
	f.churn(quiet, 3, shared)
	servicetest.Check(t, f.Subscriptions.Purge(ctx, f.Admin, ids[1], etag.Always))
	f.churn(quiet, 0, shared)
}

func TestADeletedPrincipalsSubscriptionsMakeWayInAFullOrganization(t *testing.T) {
	const most = 10_000
	f, ctx := newFixture(t), t.Context()
	noisy := f.limited("noisy", access.LimitsChange{})
	model := servicetest.Must(f.Subscriptions.Create(ctx, noisy, types("a"), ""))(t).Subscription
	subs := roster.New[subscription.Subscription](f.Tables, f.Clock, roster.NewCache(1<<30, f.Clock), port.State, "subscriptions")
	for first := 1; first < most; first += 90 {
		servicetest.Check(t, subs.Update(ctx, noisy.Org, func(e *roster.Edit[subscription.Subscription]) error {
			for i := first; i < min(first+90, most); i++ {
				sub := *model
				sub.ID = fmt.Sprint(model.ID, i)
				e.Put(sub.ID, &sub)
			}
			return nil
		}))
	}
	f.churn(f.Admin, 0, "limit_reached: the limit of 10000 subscriptions, active or recently so, is reached")

	servicetest.Check(t, f.Principals.Delete(ctx, f.Admin, "noisy", etag.Always))
	f.subscribe(types("a"))
	if _, err := f.Subscriptions.Get(ctx, f.Admin, model.ID); !problem.Is(err, problem.CodeNotFound) {
		t.Errorf("the oldest subscription: got %v, want it forgotten", err)
	}
	if stored := servicetest.Must(subs.All(ctx, noisy.Org))(t).Len(); stored != most {
		t.Errorf("%d subscriptions are stored, want %d", stored, most)
	}
}
