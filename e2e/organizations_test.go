package e2e_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

type identity struct {
	Organization    string   `json:"organization"`
	PrincipalID     string   `json:"principalId"`
	Permissions     []string `json:"permissions"`
	NamespacePrefix string   `json:"namespacePrefix"`
}

func whoAmI(t *testing.T, client *harness.Client) (me identity) {
	t.Helper()
	client.Get(t, "/v1/me").Want(200).Into(&me)
	return me
}

func TestOnlyTheFirstAdminCreatesOrganizations(t *testing.T) {
	t.Parallel()
	first := harness.Shared(t).Client(harness.AdminKey)
	wantEqual(t, "the first admin", whoAmI(t, first), identity{"default", "admin", []string{"*", "organizations:manage", "organizations:act", "events:erase"}, ""})

	id := "acme-" + strings.ToLower(rand.Text())
	var created harness.Key
	first.Post(t, "/v1/organizations", object{"id": id}).Want(201).Into(&created)
	admin := first.WithKey(created.Key)
	wantEqual(t, "id", created.ID, id)
	wantEqual(t, "the new admin", whoAmI(t, admin), identity{id, "admin", []string{"*"}, ""})

	first.Post(t, "/v1/organizations", object{"id": id}).WantError(409)
	first.Post(t, "/v1/organizations", object{}).WantError(400, "id")
	admin.Post(t, "/v1/organizations", object{"id": "never-made"}).WantError(403)
	admin.Put(t, "/v1/principals/founder", harness.Allow("organizations:manage")).WantError(403)
}

func TestNothingCrossesOrganizations(t *testing.T) {
	t.Parallel()
	admin, stranger := harness.NewOrg(t), harness.NewOrg(t)
	admin.NewPrincipal(t, "reader", harness.Allow("events:read"))
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
	strangers := stranger.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)
	event := admin.Publish(t, inExecution("run"))
	// The same position in another log.
	if twin := stranger.Publish(t, inExecution("another")); twin.ID == event.ID {
		t.Errorf("two organizations share the id %s", event.ID)
	}

	for _, path := range []string{
		"/v1/events/" + event.ID, harness.ExecutionPath("run"), "/v1/events?subscription=" + subscription.ID,
		"/v1/principals/reader", "/v1/principals/reader/keys", subscription.Path(), subscription.Path() + "/deliveries",
	} {
		stranger.Get(t, path).WantError(404)
	}
	stranger.Delete(t, subscription.Path()).WantError(404)
	stranger.Delete(t, "/v1/principals/admin/keys/"+admin.Keys(t, "admin")[0].ID).WantError(404)
	stranger.Post(t, strangers.Path()+"/redeliver/"+event.ID, nil).WantError(404)

	for _, cursor := range []string{event.ID, admin.Page(t, "/v1/events").NextCursor} {
		stranger.Get(t, "/v1/events?cursor="+cursor).WantReason("cursor_invalid")
		stranger.Get(t, globalStream+"?lastEventId="+cursor).WantReason("cursor_invalid")
	}
	wantEqual(t, "the stranger's subscriptions", stranger.Subscriptions(t), []harness.Subscription{strangers})
	wantEqual(t, "the stranger's principals", principalIDs(t, stranger), []string{"admin"})
}
