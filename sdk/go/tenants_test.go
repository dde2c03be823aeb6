package eventail_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

// newPlatform returns the first admin of the shared server, who may act for tenants.
func newPlatform(t *testing.T) *eventail.Client {
	return eventail.New(harness.Shared(t).URL(), harness.AdminKey)
}

func newTenant(t *testing.T, platform *eventail.Client) (id string) {
	t.Helper()
	id = "go-" + strings.ToLower(rand.Text())
	check(t, errorOf(platform.Organizations.Put(t.Context(), id, eventail.OrganizationChange{Name: new("Acme")})))
	return id
}

func feedOf(t *testing.T, client *eventail.Client) []eventail.Event {
	t.Helper()
	events, err := eventail.Collect(client.Events.Iterate(eventail.FeedQuery{}).All(t.Context()))
	check(t, err)
	return events
}

func TestOneKeyServesEachTenantApart(t *testing.T) {
	t.Parallel()
	ctx, platform := t.Context(), newPlatform(t)
	id := newTenant(t, platform)
	acme, other := platform.Organization(id), platform.Organization(newTenant(t, platform))
	events, others := publish(t, acme, "invoice.paid"), publish(t, other, "invoice.sent")
	wantEqual(t, feedOf(t, acme), events)
	wantEqual(t, feedOf(t, other), others)

	me, err := acme.Me(ctx)
	check(t, err)
	wantEqual(t, []string{me.Organization, me.HomeOrganization}, []string{id, "default"})
	me, err = platform.Me(ctx)
	check(t, err)
	wantEqual(t, me.Organization, "default")
	current, err := acme.Organizations.Current(ctx)
	check(t, err)
	wantEqual(t, []any{current.ID, current.Name, current.UsesPlatformCatalog}, []any{id, "Acme", true})

	wantError(t, errorOf(platform.Organization("nobody").Me(ctx)), eventail.ErrOrganizationMissing)
	wantError(t, errorOf(newClient(t).Organization(id).Me(ctx)), eventail.ErrForbidden)
}

func TestAnEmptyIDNeverMeansThePlatformOrItsAdmin(t *testing.T) {
	t.Parallel()
	ctx, platform := t.Context(), newPlatform(t)
	for _, id := range []string{"", " "} {
		tenant := platform.Organization(id)
		wantMention(t, errorOf(tenant.Events.Publish(ctx, eventail.Draft{Type: "a"})), "id is empty")
		wantMention(t, errorOf(eventail.Collect(tenant.Events.Stream(eventail.StreamQuery{}).All(ctx))), "id is empty")
		wantMention(t, errorOf(platform.Events.Publish(ctx, eventail.Draft{Type: "a", Organization: &id})), "organization")
	}
	wantMention(t, platform.AccessTokens.Revoke(ctx, ""), "id is empty")
	wantMention(t, errorOf(platform.Organizations.Delete(ctx, "")), "id is empty")
	raw := eventail.Draft{Raw: json.RawMessage(`{"type":"a"}`), Organization: new("acme")}
	wantMention(t, errorOf(platform.Events.Publish(ctx, raw)), "name its organization in Raw")
	wantMention(t, errorOf(platform.AccessTokens.Create(ctx, eventail.AccessTokenSettings{PrincipalID: new("")})), "principalId")
	wantMention(t, errorOf(platform.Subscriptions.Create(ctx, eventail.NewSubscription{Events: []string{"a"}, PrincipalID: new("")})), "principalId")
	for _, filter := range []eventail.Filter{{}, {ExecutionIDs: []string{}}, {ExecutionIDs: []string{""}}} {
		wantMention(t, errorOf(platform.Events.StreamTokenFor(ctx, filter)), "the filter")
	}
}

func TestAMixedBatchWhoseAnswerIsLostIsRecordedOnce(t *testing.T) {
	t.Parallel()
	proxy := harness.Shared(t).NewLossyProxy(t)
	platform := eventail.New(proxy.URL, harness.AdminKey)
	a, b := newTenant(t, platform), newTenant(t, platform)
	proxy.LoseNextWrite.Store(true)
	events, err := platform.Events.PublishBatch(t.Context(), []eventail.Draft{
		{Type: "first", Organization: &a}, {Type: "second", Organization: &b}, {Type: "third", Organization: &a},
	})
	check(t, err)
	wantEqual(t, feedOf(t, platform.Organization(a)), []eventail.Event{events[0], events[2]})
	wantEqual(t, feedOf(t, platform.Organization(b)), events[1:2])
}

func TestAnAccessTokenIsAKeyUntilItIsRevoked(t *testing.T) {
	t.Parallel()
	ctx, platform, url := t.Context(), newPlatform(t), harness.Shared(t).URL()
	id := newTenant(t, platform)
	acme := platform.Organization(id)
	events := publish(t, acme, "invoice.paid")
	check(t, errorOf(acme.Principals.Put(ctx, "team", eventail.Grant{Permissions: []string{"events:read", "subscriptions:manage"}})))
	owned, err := acme.Subscriptions.Create(ctx, eventail.NewSubscription{Events: []string{"a"}, PrincipalID: new("team")})
	check(t, err)
	wantEqual(t, owned.PrincipalID, "team")

	full, err := acme.AccessTokens.Create(ctx, eventail.AccessTokenSettings{})
	check(t, err)
	wantEqual(t, []string{full.PrincipalID, full.PortalURL}, []string{"admin", url + "/portal/#token=" + full.Token})
	customer := eventail.New(url, full.Token)
	wantEqual(t, feedOf(t, customer), events)

	narrow, err := acme.AccessTokens.Create(ctx, eventail.AccessTokenSettings{PrincipalID: new("team"), ExpiresIn: 48 * time.Hour, ReadOnly: true})
	check(t, err)
	wantEqual(t, narrow.ExpiresAt.Sub(full.ExpiresAt).Round(time.Hour), 47*time.Hour)
	viewer := eventail.New(url, narrow.Token)
	view, err := viewer.Portal.Get(ctx)
	check(t, err)
	wantEqual(t, []any{view.Organization, view.OrganizationName, view.ReadsSubscriptions, view.ManagesSubscriptions}, []any{id, "Acme", true, false})
	check(t, errorOf(viewer.Subscriptions.Get(ctx, owned.ID)))

	check(t, acme.AccessTokens.Revoke(ctx, narrow.ID))
	wantError(t, errorOf(viewer.Portal.Get(ctx)), eventail.ErrUnauthorized)
	check(t, errorOf(customer.Portal.Get(ctx)))
	check(t, acme.AccessTokens.RevokeAll(ctx))
	wantError(t, errorOf(customer.Portal.Get(ctx)), eventail.ErrUnauthorized)
}

func TestABoundStreamTokenSendsOnlyWhatItsFilterSelects(t *testing.T) {
	t.Parallel()
	ctx, platform := t.Context(), newPlatform(t)
	acme := platform.Organization(newTenant(t, platform))
	token, err := acme.Events.StreamTokenFor(ctx, eventail.Filter{Types: []string{"job.*"}, NamespacePrefixes: []string{"prod/"}, ExecutionIDs: []string{"exe_81"}})
	check(t, err)
	stream := harness.Shared(t).Client("").Stream(t, "/v1/streams/events?token="+token.Token)
	events, err := acme.Events.PublishBatch(ctx, []eventail.Draft{
		{Type: "other", Namespace: "prod/a", ExecutionID: "exe_81"},
		{Type: "job.done", Namespace: "test/a", ExecutionID: "exe_81"},
		{Type: "job.done", Namespace: "prod/a", ExecutionID: "exe_82"},
		{Type: "job.done", Namespace: "prod/a", ExecutionID: "exe_81"},
	})
	check(t, err)
	wantEqual(t, stream.Events(t, 1)[0].ID, events[3].ID)
}

func TestThePlatformsCatalogAndPortalReachItsTenants(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), harness.Start(t, harness.Options{})
	platform := eventail.New(server.URL(), harness.AdminKey)
	var etag string
	check(t, errorOf(platform.Portal.GetSettings(eventail.CaptureETag(ctx, &etag))))
	settings := eventail.PortalSettings{
		Name: "Pay", LogoURL: "https://example.com/logo.png", Color: "#0b5fff",
		FrameOrigins: []string{"https://app.example.com"}, BaseURL: "https://example.com/ev",
	}
	stored, err := platform.Portal.IfMatch(etag).PutSettings(ctx, settings)
	check(t, err)
	wantEqual(t, stored, settings)
	wantError(t, errorOf(platform.Portal.IfMatch(etag).PutSettings(ctx, eventail.PortalSettings{})), eventail.ErrPreconditionFailed)

	example := json.RawMessage(`{"n":9007199254740993}`)
	check(t, errorOf(platform.EventTypes.Put(ctx, "shown", eventail.TypeDefinition{Example: example})))
	check(t, errorOf(platform.EventTypes.Put(ctx, "hidden", eventail.TypeDefinition{Internal: true})))
	token, err := platform.Organization(newTenant(t, platform)).AccessTokens.Create(ctx, eventail.AccessTokenSettings{})
	check(t, err)
	listed := map[string]string{}
	for eventType, err := range eventail.New(server.URL(), token.Token).EventTypes.List(ctx) {
		check(t, err)
		if !eventType.BuiltIn {
			listed[eventType.Type] = string(eventType.Example)
		}
	}
	wantEqual(t, listed, map[string]string{"shown": string(example)})
}

func TestADeletedTenantEndsAtOnce(t *testing.T) {
	t.Parallel()
	ctx, platform := t.Context(), newPlatform(t)
	id := newTenant(t, platform)
	wantError(t, errorOf(platform.Organizations.IfMatch(`"stale"`).Delete(ctx, id)), eventail.ErrPreconditionFailed)
	erasure, err := platform.Organizations.Delete(ctx, id)
	check(t, err)
	wantEqual(t, []string{erasure.Status, erasure.Organization}, []string{eventail.ErasureRunning, id})
	wantError(t, errorOf(platform.Organization(id).Me(ctx)), eventail.ErrOrganizationMissing)
	read, err := platform.Erasures.Get(ctx, erasure.ID)
	check(t, err)
	wantEqual(t, read.Organization, id)
}

func TestConsumeEndsWhenItsTenantIsMissing(t *testing.T) {
	t.Parallel()
	err := newPlatform(t).Organization("nobody").Events.Consume(t.Context(), "job", eventail.ConsumeOptions{Follow: true},
		func(context.Context, eventail.Event) error { return nil })
	wantError(t, err, eventail.ErrOrganizationMissing)
}
