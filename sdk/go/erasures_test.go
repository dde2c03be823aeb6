package eventail_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func TestAnErasedEventIsNeverTakenForOneWithData(t *testing.T) {
	t.Parallel()
	ctx, proxy := t.Context(), harness.Shared(t).NewLossyProxy(t)
	platform := eventail.New(proxy.URL, harness.AdminKey)
	acme := platform.Organization(newTenant(t, platform))
	sub, err := acme.Subscriptions.Create(ctx, eventail.NewSubscription{
		URL: harness.NewReceiver(t, harness.Accept).URL, Secret: harness.Secret, Events: []string{"*"},
	})
	check(t, err)
	events := publish(t, acme, "leaked", "kept")

	erasures, target := acme.Erasures.WithIdempotencyKey("once"), eventail.NewErasure{EventIDs: []string{events[0].ID}}
	first, err := erasures.Create(ctx, target)
	check(t, err)
	proxy.LoseNextWrite.Store(true)
	again, err := erasures.Create(ctx, target)
	check(t, err)
	wantEqual(t, again.ID, first.ID)

	erased := feedOf(t, acme)[0]
	wantEqual(t, []any{erased.ID, erased.Erased, string(erased.Data)}, []any{events[0].ID, true, "null"})
	wantError(t, errorOf(eventail.Decode[struct{ N int }](erased)), eventail.ErrErased)
	data, err := eventail.Types{"leaked": eventail.As[struct{ N int }]}.Decode(erased)
	check(t, err)
	wantEqual[any](t, data, eventail.Erased{})
	wantError(t, acme.Deliveries.Redeliver(ctx, sub.ID, erased.ID), eventail.ErrErased)

	consumed := func(name string, options eventail.ConsumeOptions) (types []string) {
		check(t, acme.Events.Consume(ctx, name, options, func(_ context.Context, event eventail.Event) error {
			types = append(types, event.Type)
			return nil
		}))
		return types
	}
	wantEqual(t, consumed("plain", eventail.ConsumeOptions{}), []string{"kept"})
	wantEqual(t, consumed("all", eventail.ConsumeOptions{IncludeErased: true}), []string{"leaked", "kept"})
}

func TestWaitEndsWithTheErasureOrTheContext(t *testing.T) {
	running := reply{status: 200, body: `{"id":"era_1","status":"running"}`}
	synctest.Test(t, func(t *testing.T) {
		s := script{replies: []reply{running, {status: 503}, running, {status: 200, body: `{"id":"era_1","status":"done","events":3}`}}}
		done, err := s.client().Erasures.Wait(t.Context(), "era_1")
		check(t, err)
		wantEqual(t, done, eventail.Erasure{ID: "era_1", Status: eventail.ErasureDone, Events: 3})

		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		s = script{replies: []reply{running}}
		wantError(t, errorOf(s.client().Erasures.Wait(ctx, "era_1")), context.DeadlineExceeded)
		wantEqual(t, len(s.headers), 3)
	})
}
