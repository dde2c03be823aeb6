package e2e_test

import (
	"fmt"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func forTenant(id, eventType string) object { return object{"type": eventType, "organization": id} }

func TestAnEventNamesItsOrganizationUnderTheHeadersRule(t *testing.T) {
	t.Parallel()
	first, eventType := platform(t), uniqueID("named")
	acme, globex := putTenant(t, first), putTenant(t, first)
	publisher := staff(t, first, actInOrganizations, "events:publish")

	for _, refused := range []struct {
		client       *harness.Client
		organization any
		status       int
	}{
		{publisher, "", 400},
		{publisher, nil, 400},
		{publisher, 7, 400},
		{publisher, "nobody", 404},
		{publisher, " ", 404},
		{actingIn(publisher, globex.id), acme.id, 400},
		{actingIn(publisher, "default"), acme.id, 400},
		{actingIn(publisher, acme.id), "default", 400},
		{staff(t, first, "*"), acme.id, 403},
		{acme.ownKey(t), globex.id, 403},
	} {
		event := object{"type": eventType, "organization": refused.organization}
		refused.client.Post(t, "/v1/events", event).WantError(refused.status, "organization")
		refused.client.Post(t, "/v1/events/batch", object{"events": []object{ofType(eventType), event}}).WantError(refused.status, "events[1]", "organization")
	}

	named := publisher.Publish(t, forTenant(acme.id, eventType))
	agreed := actingIn(publisher, acme.id).Publish(t, forTenant(acme.id, eventType))
	harness.WantEvents(t, "the tenant's feed", acme.Feed(t, ""), named, agreed)
	wantAbsent(t, "the recorded event", string(named.Raw), "organization", acme.id)
	harness.WantEvents(t, "the other tenant's feed", globex.Feed(t, ""))
	harness.WantEvents(t, "the platform's feed", first.Feed(t, "types="+eventType))
}

func TestABatchMixesTenantsAndIsRecordedOnce(t *testing.T) {
	t.Parallel()
	first, eventType := platform(t), uniqueID("mixed")
	acme, globex := putTenant(t, first), putTenant(t, first)
	batch := []object{forTenant(globex.id, "a"), forTenant(acme.id, "b"), ofType(eventType), forTenant(globex.id, "c"), forTenant("default", eventType)}
	publisher := withKey(first, uniqueID("key"))

	events := publisher.PublishBatch(t, batch...)
	wantEqual(t, "the answer's types", pluck(events, func(e harness.Event) string { return e.Type }), []string{"a", "b", eventType, "c", eventType})
	harness.WantEvents(t, "a repeat", publisher.PublishBatch(t, batch...), events...)

	// The key was used for something else in one tenant, so no other gets its event.
	late := putTenant(t, first)
	publisher.Post(t, "/v1/events/batch", object{"events": []object{forTenant(late.id, "d"), forTenant(acme.id, "changed")}}).WantError(409)

	harness.WantEvents(t, "one tenant's feed", globex.Feed(t, ""), pick(events, 0, 3)...)
	harness.WantEvents(t, "the other's", acme.Feed(t, ""), events[1])
	harness.WantEvents(t, "the platform's", first.Feed(t, "types="+eventType), pick(events, 2, 4)...)
	harness.WantEvents(t, "the late tenant's", late.Feed(t, ""))
}

func TestAnEventsOwnKeyHoldsWithinItsTenant(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme, globex := putTenant(t, first), putTenant(t, first)
	order := func(org tenant) object {
		return object{"type": "a", "organization": org.id, "idempotencyKey": "order-1"}
	}

	earlier := first.Publish(t, order(acme))
	events := first.PublishBatch(t, order(globex), order(acme))
	harness.WantEvents(t, "the repeat", events[1:], earlier)
	harness.WantEvents(t, "one tenant's feed", acme.Feed(t, ""), earlier)
	harness.WantEvents(t, "the other's", globex.Feed(t, ""), events[0])
}

func TestABatchForManyTenantsIsAnsweredInItsOrder(t *testing.T) {
	t.Parallel()
	first := platform(t)
	var tenants []tenant
	var batch []object
	for i := range 20 {
		tenants = append(tenants, putTenant(t, first))
		batch = append(batch, forTenant(tenants[i].id, fmt.Sprint("type", i)))
	}
	events := first.PublishBatch(t, batch...)
	for i, org := range tenants {
		wantEqual(t, "the type", events[i].Type, fmt.Sprint("type", i))
		harness.WantEvents(t, "the feed", org.Feed(t, ""), events[i])
	}
}
