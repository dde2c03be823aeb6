package eventail_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func TestASubscriptionsLife(t *testing.T) {
	const newSecret = "the-secret-after-the-rotation"
	ctx, client, receiver := t.Context(), newClient(t), harness.NewReceiver(t, harness.Accept)
	received := func(n int, secret string) eventail.Event {
		request := receiver.Request(t, n)
		event, err := eventail.Verify(request.Body, request.Header, secret)
		check(t, err)
		return event
	}
	missed := publish(t, client, "job.missed")[0]
	sub, err := client.Subscriptions.Create(ctx, eventail.NewSubscription{
		URL: receiver.URL, Secret: harness.Secret, Events: []string{"job.*"}, RateLimit: 50, Description: "jobs",
	})
	check(t, err)
	changed, err := client.Subscriptions.Update(ctx, sub.ID, eventail.SubscriptionChange{RateLimit: new(0.0), Description: new("")})
	check(t, err)
	wantEqual(t, []any{sub.RateLimit, changed.RateLimit, changed.Description, changed.URL}, []any{50.0, 0.0, "", sub.URL})

	check(t, client.Subscriptions.Recover(ctx, sub.ID, missed.RecordedAt))
	wantEqual(t, received(1, harness.Secret), missed)
	harness.Eventually(t, "the delivery's record", func() bool {
		deliveries, err := eventail.Collect(client.Deliveries.List(ctx, sub.ID, eventail.DeliverySucceeded))
		check(t, err)
		return len(deliveries) == 1 && deliveries[0].LastAttempt.StatusCode == http.StatusNoContent
	})
	_, err = client.Subscriptions.RotateSecret(ctx, sub.ID, newSecret, time.Hour)
	check(t, err)
	check(t, client.Deliveries.Redeliver(ctx, sub.ID, missed.ID))
	wantEqual(t, received(2, harness.Secret), received(2, newSecret))
	testID, err := client.Subscriptions.Test(ctx, sub.ID)
	check(t, err)
	wantEqual(t, received(3, newSecret).ID, testID)

	check(t, client.Subscriptions.Disable(ctx, sub.ID))
	sub, err = client.Subscriptions.Get(ctx, sub.ID)
	check(t, err)
	wantEqual(t, sub.Active, false)
	all, err := eventail.Collect(client.Subscriptions.List(ctx))
	check(t, err)
	wantEqual(t, all, []eventail.Subscription{sub})
}

func TestASubscriptionsOptionsAreSetKeptAndCleared(t *testing.T) {
	ctx, client := t.Context(), newClient(t)
	options := func(sub eventail.Subscription, err error) []any {
		check(t, err)
		return []any{sub.Filter, sub.HeaderNames, sub.Ordered, sub.MaxBatch}
	}
	sub, err := client.Subscriptions.Create(ctx, eventail.NewSubscription{
		URL: harness.NewReceiver(t, harness.Accept).URL, Secret: harness.Secret, Events: []string{"*"},
		Filter: "data.rows > 1", Headers: map[string]string{"X-Team": "billing"}, Ordered: true, MaxBatch: 10,
	})
	wantEqual(t, options(sub, err), []any{"data.rows > 1", []string{"X-Team"}, true, 10})
	for _, step := range []struct {
		change eventail.SubscriptionChange
		want   []any
	}{
		{eventail.SubscriptionChange{}, options(sub, nil)},
		{eventail.SubscriptionChange{MaxBatch: new(5), Filter: new("")}, []any{"", []string{"X-Team"}, true, 5}},
		{eventail.SubscriptionChange{MaxBatch: new(0), Headers: map[string]string{}}, []any{"", []string(nil), true, 0}},
		{eventail.SubscriptionChange{Ordered: new(false)}, []any{"", []string(nil), false, 0}},
	} {
		wantEqual(t, options(client.Subscriptions.Update(ctx, sub.ID, step.change)), step.want)
	}
}

func TestAFilteredBatchVerifies(t *testing.T) {
	client, receiver := newClient(t), harness.NewReceiver(t, harness.Accept)
	_, err := client.Subscriptions.Create(t.Context(), eventail.NewSubscription{
		URL: receiver.URL, Secret: harness.Secret, Events: []string{"*"},
		Filter: "data > 1", Headers: map[string]string{"X-Team": "billing"}, Ordered: true, MaxBatch: 10,
	})
	check(t, err)
	events, err := client.Events.PublishBatch(t.Context(), []eventail.Draft{{Type: "a", Data: 2}, {Type: "a", Data: 1}, {Type: "a", Data: 3}})
	check(t, err)
	request := receiver.Request(t, 1)
	got, err := eventail.VerifyBatch(request.Body, request.Header, harness.Secret)
	check(t, err)
	wantEqual(t, got, []eventail.Event{events[0], events[2]})
	wantEqual(t, request.Header.Get("X-Team"), "billing")
}

func TestAPrincipalsLife(t *testing.T) {
	ctx, url := t.Context(), harness.Shared(t).URL()
	name := fmt.Sprint("org-", time.Now().UnixNano())
	org, err := eventail.New(url, harness.AdminKey).Organizations.Create(ctx, name)
	check(t, err)
	admin := eventail.New(url, org.Key)
	grant := eventail.Grant{Permissions: []string{"events:read"}, NamespacePrefix: "acme/"}
	_, err = admin.Principals.Put(ctx, "portal", grant)
	check(t, err)
	key, err := admin.Keys.Create(ctx, "portal")
	check(t, err)
	keys, err := eventail.Collect(admin.Keys.List(ctx, "portal"))
	check(t, err)

	portal := eventail.New(url, key.Key)
	me, err := portal.Me(ctx)
	check(t, err)
	wantEqual(t, []any{me.Organization, me.KeyID, me.Grant}, []any{name, keys[0].ID, grant})
	token, err := portal.Events.StreamToken(ctx)
	check(t, err)
	wantEqual(t, token.Token != "", true)
	_, err = portal.Events.Publish(ctx, eventail.Draft{Type: "a"})
	wantError(t, err, eventail.ErrForbidden)

	check(t, admin.Keys.Revoke(ctx, "portal", key.ID))
	_, err = portal.Me(ctx)
	wantError(t, err, eventail.ErrUnauthorized)
	check(t, admin.Principals.Delete(ctx, "portal"))
	_, err = admin.Principals.Get(ctx, "portal")
	wantError(t, err, eventail.ErrNotFound)
}

func TestAListFollowsItsPages(t *testing.T) {
	client := newClient(t)
	for i := range 100 {
		_, err := client.Principals.Put(t.Context(), fmt.Sprint("p", i), eventail.Grant{})
		check(t, err)
	}
	all, err := eventail.Collect(client.Principals.List(t.Context()))
	check(t, err)
	wantEqual(t, len(all), 101) // with the admin, one more than a page
}

func TestLimitsAndPurge(t *testing.T) {
	ctx, url := t.Context(), harness.Shared(t).URL()
	name, organizations := fmt.Sprint("limited-", time.Now().UnixNano()), eventail.New(url, harness.AdminKey).Organizations
	org, err := organizations.Create(ctx, name)
	check(t, err)
	limits := eventail.Limits{Subscriptions: new(1)}
	record, err := organizations.Put(ctx, name, eventail.OrganizationChange{Name: new("Acme"), Limits: eventail.LimitsChange(limits)})
	check(t, err)
	listed, err := eventail.Collect(organizations.List(ctx, name))
	check(t, err)
	read, err := organizations.Get(ctx, name)
	check(t, err)
	admin := eventail.New(url, org.Key)
	me, err := admin.Me(ctx)
	check(t, err)
	wantEqual(t, []any{record.Name, listed, read, me.OrganizationLimits}, []any{"Acme", []eventail.OrganizationRecord{record}, record, limits})

	_, err = admin.Principals.PutWithLimits(ctx, "p", eventail.Grant{}, eventail.LimitsChange{Streams: new(0), EventsPerSecond: new(5)})
	check(t, err)
	principal, err := admin.Principals.PutWithLimits(ctx, "p", eventail.Grant{}, eventail.LimitsChange{EventsPerSecond: new(eventail.NoLimit)})
	check(t, err)
	wantEqual(t, principal.Limits, eventail.Limits{Streams: new(0)})

	settings := eventail.NewSubscription{Events: []string{"*"}}
	sub, err := admin.Subscriptions.Create(ctx, settings)
	check(t, err)
	_, err = admin.Subscriptions.Create(ctx, settings)
	wantError(t, err, eventail.ErrConflict)
	check(t, admin.Subscriptions.Purge(ctx, sub.ID))
	_, err = admin.Subscriptions.Create(ctx, settings)
	check(t, err)
}
