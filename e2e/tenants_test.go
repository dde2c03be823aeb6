package e2e_test

import (
	"crypto/rand"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	organizationHeader = "Eventail-Organization"
	actInOrganizations = "organizations:act"
)

// supportRole reads any tenant's events and deliveries, and changes nothing.
var supportRole = []string{actInOrganizations, "events:read", "workflows:*", "subscriptions:read"}

// A tenant is an organization that PUT made, with a client of the platform's that acts in it.
type tenant struct {
	id string
	*harness.Client
}

func uniqueID(stem string) string { return stem + "-" + strings.ToLower(rand.Text()[:12]) }

func actingIn(c *harness.Client, id string) *harness.Client {
	return c.WithHeader(organizationHeader, id)
}

// putTenant makes a tenant with no rate of requests, which a quick test would reach.
func putTenant(t *testing.T, first *harness.Client) tenant {
	t.Helper()
	id := uniqueID("tenant")
	first.Put(t, "/v1/organizations/"+id, object{"limits": object{"requestsPerSecond": nil}}).Want(200)
	return tenant{id, actingIn(first, id)}
}

// ownKey returns a client with a new key of the tenant's admin.
func (o tenant) ownKey(t *testing.T) *harness.Client {
	t.Helper()
	return o.WithKey(o.NewKey(t, "admin").Key)
}

// staff returns a client of a new principal of the default organization.
func staff(t *testing.T, first *harness.Client, permissions ...string) *harness.Client {
	t.Helper()
	return first.NewPrincipal(t, uniqueID("staff"), harness.Allow(permissions...))
}

type accessToken struct {
	ID        string    `json:"id"`
	Token     string    `json:"token"`
	PortalURL string    `json:"portalUrl"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// mintAccess returns a new access token, and a client that sends it.
func mintAccess(t *testing.T, minter *harness.Client, body any) (holder *harness.Client, token accessToken) {
	t.Helper()
	minter.Post(t, "/v1/access-tokens", body).Want(201).Into(&token)
	return minter.WithKey(token.Token), token
}

// boundToken returns a stream token for those filters.
func boundToken(t *testing.T, minter *harness.Client, filters any) string {
	t.Helper()
	var minted streamToken
	minter.Post(t, "/v1/streams/token", filters).Want(201).Into(&minted)
	return minted.Token
}

func TestPutMakesATenantWithAnAdminAndNoKey(t *testing.T) {
	t.Parallel()
	acme := putTenant(t, platform(t))
	wantEqual(t, "the principals", principalIDs(t, acme.Client), []string{"admin"})
	wantEqual(t, "the admin's keys", acme.Keys(t, "admin"), nil)
	wantEqual(t, "the admin", whoAmI(t, acme.ownKey(t)), identity{acme.id, "admin", []string{"*"}, ""})
}

func TestATenantKeepsAnAdminThoughThatHasNoKey(t *testing.T) {
	t.Parallel()
	acme := putTenant(t, platform(t))
	acme.Delete(t, "/v1/principals/admin").WantError(409)
	acme.Put(t, "/v1/principals/admin", harness.Allow("events:read")).WantError(409)
	acme.Put(t, "/v1/principals/admin", harness.Allow("*").Under("eu/")).WantError(409)
	acme.PutPrincipal(t, "admin", harness.Allow("*", "events:erase"))

	acme.PutPrincipal(t, "owner", harness.Allow("*"))
	acme.Delete(t, "/v1/principals/admin").Want(204)
	acme.Delete(t, "/v1/principals/owner").WantError(409)
	acme.Post(t, "/v1/access-tokens", nil).WantError(404, "admin")
}

func TestOrganizationsAreManagedOnlyFromAllOfThePlatform(t *testing.T) {
	t.Parallel()
	first := platform(t)
	path := "/v1/organizations/" + putTenant(t, first).id
	scoped := first.NewPrincipal(t, uniqueID("scoped"), harness.Allow("organizations:manage", "events:erase").Under("eu/"))
	scoped.Get(t, "/v1/organizations").WantError(403)
	scoped.Get(t, path).WantError(403)
	scoped.Put(t, path, object{}).WantError(403)
	scoped.Delete(t, path).WantError(403)

	manager := staff(t, first, "organizations:manage")
	manager.Get(t, path).Want(200)
	manager.Put(t, path, object{"name": "Acme"}).Want(200)
	manager.Delete(t, path).WantError(403, "events:erase")
	staff(t, first, actInOrganizations, "events:erase").Delete(t, path).WantError(403, "organizations:manage")
	first.Delete(t, "/v1/organizations/default").WantError(409)
}

func TestWhoCanGrantThePermissionToAct(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	first, grant, path := platform(t), harness.Allow(actInOrganizations), "/v1/principals/"+uniqueID("actor")
	acme := putTenant(t, first)
	star, manager := staff(t, first, "*"), staff(t, first, "organizations:manage", "principals:manage")

	star.Put(t, path, grant).WantError(403)
	manager.Put(t, path, grant.Under("eu/")).WantError(400, "unscoped")
	manager.Put(t, path, grant).Want(200)
	actingIn(manager, acme.id).Get(t, "/v1/me").WantError(403, actInOrganizations)
	// Nor can * take over a principal that has it.
	star.Post(t, path+"/keys", nil).WantError(404)
	star.Put(t, path, harness.Allow()).WantError(403)

	wantEqual(t, "a tenant's repaired admin", whoAmI(t, repairAdmin(t, server, "--organization", acme.id)), identity{acme.id, "admin", []string{"*"}, ""})
}

func TestTheHeaderNamesAnOrganizationOrIsRefused(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme, eventType := putTenant(t, first), uniqueID("misplaced")
	for id, status := range map[string]int{"": 400, " ": 400, "nobody": 404, strings.ToUpper(acme.id): 404, acme.id + "~1": 404, strings.Repeat("x", 3000): 404} {
		actingIn(first, id).Post(t, "/v1/events", ofType(eventType)).WantError(status, organizationHeader)
	}
	harness.WantEvents(t, "the platform's feed", first.Feed(t, "types="+eventType))

	// Without the permission, the answer doesn't tell which organizations exist.
	own := acme.ownKey(t)
	for _, id := range []string{acme.id, "default", "nobody"} {
		actingIn(own, id).Get(t, "/v1/me").WantError(403, actInOrganizations)
	}
	wantEqual(t, "the platform by its name", whoAmI(t, actingIn(first, "default")), whoAmI(t, first))

	event := acme.Publish(t, ofType("a"))
	harness.WantEvents(t, "the feed without /v1", acme.Page(t, "/events").Events, event)
}

func TestAKeyActsWithItsOwnPermissionsAsTheyAreNow(t *testing.T) {
	t.Parallel()
	first, id := platform(t), uniqueID("billing")
	acme := putTenant(t, first)
	events := acme.PublishBatch(t, ofType("a"), object{"type": "a", "workflow": "billing"})
	// The tenant's principal of that name is another.
	acme.PutPrincipal(t, id, harness.Allow("*"))
	acting := actingIn(first.NewPrincipal(t, id, harness.Allow(actInOrganizations, "workflows:billing")), acme.id)

	wantEqual(t, "the caller", whoAmI(t, acting), identity{acme.id, id, []string{actInOrganizations, "workflows:billing"}, ""})
	harness.WantEvents(t, "the feed", acting.Feed(t, ""), events[1])
	stream, unused := acting.Stream(t, globalStream), newToken(t, acting)

	first.PutPrincipal(t, id, harness.Allow("workflows:billing"))
	acting.Get(t, "/v1/events").WantError(403)
	acting.WithKey("").Get(t, globalStream+"?token="+unused).WantError(403)
	wantEqual(t, "the rest of the stream", stream.Rest(t), nil)
}

func TestEachTenantHasItsOwnLogOnEveryWayOut(t *testing.T) {
	t.Parallel()
	first, execution := platform(t), uniqueID("run")
	orgs := []tenant{putTenant(t, first), putTenant(t, first), {"default", first}}
	var streams []*harness.Stream
	var receivers []*harness.Receiver
	for _, org := range orgs {
		streams = append(streams, org.Stream(t, globalStream+"?executionId="+execution))
		receivers = append(receivers, harness.NewReceiver(t, harness.Accept))
		org.Subscribe(t, receivers[len(receivers)-1].URL, object{"events": []string{execution}})
	}
	events := make([][]harness.Event, len(orgs))
	for range 2 {
		for i, org := range orgs {
			events[i] = append(events[i], org.Publish(t, object{"type": execution, "executionId": execution, "data": org.id}))
		}
	}
	for i, org := range orgs {
		harness.WantEvents(t, "the feed", org.Feed(t, "executionId="+execution), events[i]...)
		harness.WantEvents(t, "the readback", org.Readback(t, execution), events[i]...)
		streams[i].Want(t, events[i]...)
		org.Stream(t, harness.ExecutionPath(execution)).Want(t, events[i]...)
		harness.WantEvents(t, "the webhooks", receivers[i].Events(t, 2), events[i]...)
	}
}

func TestAnActingKeyStaysItsOwnPrincipalForCursorsAndIdempotency(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme, globex := putTenant(t, first), putTenant(t, first)
	// Both principals are called admin.
	own := acme.ownKey(t)

	event := withKey(acme.Client, "once").Publish(t, ofType("a"))
	harness.WantEvents(t, "a repeat", []harness.Event{withKey(acme.Client, "once").Publish(t, ofType("a"))}, event)
	harness.WantEvents(t, "a repeat by the field", []harness.Event{withKey(first, "once").Publish(t, object{"type": "a", "organization": acme.id})}, event)
	owns := withKey(own, "once").Publish(t, ofType("b"))
	elsewhere := withKey(globex.Client, "once").Publish(t, ofType("c"))
	harness.WantEvents(t, "the feed", acme.Feed(t, ""), event, owns)
	harness.WantEvents(t, "the other tenant's feed", globex.Feed(t, ""), elsewhere)

	subscribe := func(c *harness.Client) string { return withKey(c, "sub").Subscribe(t, "", object{"secret": ""}).ID }
	ids := []string{subscribe(acme.Client), subscribe(own), subscribe(globex.Client)}
	wantEqual(t, "a repeated subscription", subscribe(acme.Client), ids[0])
	wantEqual(t, "the subscriptions that one key made", len(slices.Compact(slices.Sorted(slices.Values(ids)))), 3)

	name := uniqueID("poller")
	storeCursor(t, acme.Client, name, event.ID)
	harness.WantEvents(t, "the feed from the cursor", acme.Feed(t, "consumer="+name), owns)
	for _, other := range []*harness.Client{own, globex.Client, first} {
		other.Get(t, "/v1/consumers/"+name).WantError(404)
	}
}

func TestThePlatformsRequestsTakeNothingOfATenantsRate(t *testing.T) {
	t.Parallel()
	first, id := platform(t), uniqueID("slow")
	first.Put(t, "/v1/organizations/"+id, object{"limits": limits{"requestsPerSecond": 1}}).Want(200)
	acting := actingIn(first, id)
	holder, _ := mintAccess(t, acting, nil)
	harness.Eventually(t, "the token to be refused", func() bool { return holder.Get(t, "/v1/events").Status == 429 })
	for range 5 {
		acting.Get(t, "/v1/events").Want(200)
	}
}

func TestATenantUsesThePlatformsCatalog(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	first := server.Client(harness.AdminKey)
	acme, independent := putTenant(t, first), server.NewOrg(t)
	own := acme.ownKey(t)
	paid := define(t, first, "invoice.paid", object{"description": "Paid.", "schema": object{"type": "number"}, "example": 12})
	define(t, first, "invoice.sent", object{"status": "retired"})
	first.Patch(t, "/v1/organization", object{"strictEventTypes": true}).Want(200)

	for _, client := range []*harness.Client{own, acme.Client} {
		var listed catalogEntry
		client.Get(t, "/v1/event-types/invoice.paid").Want(200).Into(&listed)
		wantEqual(t, "the type", listed, paid)
		client.Publish(t, object{"type": "invoice.paid", "data": 1})
		client.Post(t, "/v1/events", ofType("invoice.paid")).WantReason("schema_mismatch")
		client.Post(t, "/v1/events", ofType("invoice.sent")).WantReason("type_retired")
		client.Post(t, "/v1/events", ofType("unlisted")).WantReason("type_unknown")
		client.Post(t, "/v1/subscriptions", object{"events": []string{"invoice.sent"}}).WantReason("type_retired")
		client.Put(t, "/v1/event-types/unlisted", object{}).WantError(403, "platform's catalog")
		client.Patch(t, "/v1/organization", object{"strictEventTypes": false}).WantError(403, "platform's catalog")
	}

	// One that POST made keeps a catalog of its own, also after a PUT and within a mixed batch.
	id := whoAmI(t, independent).Organization
	first.Put(t, "/v1/organizations/"+id, object{"name": "Independent"}).Want(200)
	independent.Get(t, "/v1/event-types/invoice.paid").WantError(404)
	define(t, independent, "invoice.paid", object{"schema": object{"type": "string"}})
	invoice := func(org string, data any) object {
		return object{"type": "invoice.paid", "organization": org, "data": data}
	}
	first.PublishBatch(t, invoice(acme.id, 1), invoice(id, "one"), invoice("default", 1))
	first.Post(t, "/v1/events/batch", object{"events": []object{invoice(acme.id, 1), invoice(id, 1)}}).WantError(400, "events[1]")
}

func TestAnInternalTypeIsListedOnlyToThePlatform(t *testing.T) {
	t.Parallel()
	first, name := platform(t), uniqueID("internal")
	define(t, first, name, object{"internal": true})
	acme := putTenant(t, first)
	holder, _ := mintAccess(t, acme.Client, nil)
	platformsHolder, _ := mintAccess(t, first, nil)
	for who, test := range map[string]struct {
		client *harness.Client
		status int
	}{
		"an unscoped principal of default": {staff(t, first), 200},
		"a key that acts for a tenant":     {actingIn(staff(t, first, actInOrganizations), acme.id), 200},
		"a scoped principal of default":    {first.NewPrincipal(t, uniqueID("scoped"), harness.Allow("*").Under("eu/")), 404},
		"a tenant's key":                   {acme.ownKey(t), 404},
		"a tenant's access token":          {holder, 404},
		"an access token in default":       {platformsHolder, 404},
	} {
		listed := harness.List[catalogEntry](t, test.client, "/v1/event-types?limit=100", "eventTypes")
		wantEqual(t, "listed to "+who, slices.ContainsFunc(listed, func(e catalogEntry) bool { return e.Type == name }), test.status == 200)
		test.client.Get(t, "/v1/event-types/"+name).Want(test.status)
	}
}

func TestATenantsDisabledSubscriptionIsAnnouncedToThoseWhoActForIt(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{}).Client(harness.AdminKey)
	acme, globex := putTenant(t, first), putTenant(t, first)
	const disabled, query = "eventail.subscription.disabled", "eventail.*,end"
	viewers := []struct {
		client *harness.Client
		sees   bool

		stream   *harness.Stream
		receiver *harness.Receiver
	}{
		{client: first, sees: true},
		{client: staff(t, first, actInOrganizations, "events:read", "subscriptions:manage"), sees: true},
		{client: staff(t, first, "*", "organizations:manage")},
	}
	for i := range viewers {
		v := &viewers[i]
		v.stream, v.receiver = v.client.Stream(t, globalStream+"?event="+query), harness.NewReceiver(t, harness.Accept)
		v.client.Subscribe(t, v.receiver.URL, object{"events": strings.Split(query, ",")})
	}
	subscription := acme.Subscribe(t, harness.NewReceiver(t, harness.Statuses(500, 500, 500, 410)).URL, onlyJobs)

	job := acme.Publish(t, ofType("job.done"))
	awaitServiceEvent(t, acme.Client, "eventail.delivery.failed",
		object{"subscriptionId": subscription.ID, "reason": "retries_exhausted", "eventId": job.ID, "eventType": "job.done"})
	acme.Publish(t, ofType("job.done"))
	awaitServiceEvent(t, acme.ownKey(t), disabled, object{"subscriptionId": subscription.ID, "reason": "gone"})
	notice := awaitServiceEvent(t, first, disabled, object{"subscriptionId": subscription.ID, "reason": "gone", "organization": acme.id})
	end := first.Publish(t, ofType("end"))

	for _, v := range viewers {
		want, status := []harness.Event{end}, 404
		if v.sees {
			want, status = []harness.Event{notice, end}, 200
		}
		harness.WantEvents(t, "the feed", v.client.Feed(t, "types="+query), want...)
		v.stream.Want(t, want...)
		harness.WantEvents(t, "the webhooks", v.receiver.Events(t, len(want)), want...)
		v.client.Get(t, "/v1/events/"+notice.ID).Want(status)
	}
	harness.WantEvents(t, "the feed of one that only acts", staff(t, first, actInOrganizations).Feed(t, ""), notice)
	harness.WantEvents(t, "another tenant's feed", globex.Feed(t, ""))
}

func TestDeletingATenantEndsItsKeysTokensAndStreams(t *testing.T) {
	t.Parallel()
	first := platform(t)
	acme, globex := putTenant(t, first), putTenant(t, first)
	own := acme.ownKey(t)
	holder, _ := mintAccess(t, acme.Client, nil)
	var streams []*harness.Stream
	var unused []string
	for _, client := range []*harness.Client{own, holder, acme.Client} {
		streams, unused = append(streams, client.Stream(t, globalStream)), append(unused, newToken(t, client))
	}
	survivor := globex.Stream(t, globalStream)

	first.Delete(t, "/v1/organizations/"+acme.id).Want(202)
	own.Get(t, "/v1/events").WantError(401)
	holder.Get(t, "/v1/events").WantError(401)
	acme.Get(t, "/v1/events").WantError(404)
	first.Post(t, "/v1/events", object{"type": "a", "organization": acme.id}).WantError(404)
	first.Get(t, "/v1/organizations/"+acme.id).WantError(404)
	for i, stream := range streams {
		first.WithKey("").Get(t, globalStream+"?token="+unused[i]).WantError(401)
		wantEqual(t, "the rest of the stream", stream.Rest(t), nil)
	}
	survivor.Want(t, globex.Publish(t, ofType("a")))
}
