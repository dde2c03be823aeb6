package e2e_test

import (
	"path/filepath"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestAnEmptyScopeIsRefusedAndWidensNobody(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	customer := admin.NewPrincipal(t, "customer", harness.Allow("events:read").Under("acme/"))
	admin.Publish(t, object{"type": "a", "namespace": "globex/prod"})
	for body, field := range map[string]string{
		`{"permissions":["events:read"],"namespacePrefix":""}`:                  "namespacePrefix",
		`{"permissions":["events:read"],"namespace":""}`:                        "namespace",
		`{"permissions":["events:read"],"namespace":"","namespacePrefix":""}`:   "namespace",
		`{"permissions":["events:read"],"namespace":"","namespacePrefix":null}`: "namespace",
	} {
		admin.Put(t, "/v1/principals/new", body).WantError(400, field, "empty")
		admin.Put(t, "/v1/principals/customer", body).WantError(400, field, "empty")
	}
	admin.Get(t, "/v1/principals/new").WantError(404)
	harness.WantEvents(t, "the customer's feed", customer.Feed(t, ""))

	for body, want := range map[string]harness.Grant{
		`{"permissions":[],"namespace":"","namespacePrefix":"acme/"}`: harness.Allow().Under("acme/"),
		`{"permissions":[],"namespace":"acme","namespacePrefix":""}`:  harness.Allow().In("acme"),
		`{"permissions":[],"namespace":null,"namespacePrefix":null}`:  harness.Allow(),
	} {
		var got harness.Grant
		admin.Put(t, "/v1/principals/other", body).Want(200).Into(&got)
		wantEqual(t, body, got, want)
	}
}

func TestAnEmptySelectionIsRefusedAtCreationAndClearsInAChange(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	for _, test := range []struct {
		field string
		value any
	}{{"namespacePrefix", ""}, {"workflows", []string{}}, {"filter", ""}, {"filter", " \n"}} {
		admin.Post(t, "/v1/subscriptions", object{"events": []string{"*"}, test.field: test.value}).WantError(400, test.field, "empty")
	}
	wantEqual(t, "the subscriptions", len(admin.Subscriptions(t)), 0)
	admin.Post(t, "/v1/subscriptions", `{"events":["*"],"namespacePrefix":null,"workflows":null,"filter":null,"description":""}`).Want(201)

	var subscription harness.Subscription
	admin.Post(t, "/v1/subscriptions", `{"events":["*"],"namespacePrefix":"a/","workflows":["w"],"filter":"data.n > 1"}`).Want(201).Into(&subscription)
	admin.Patch(t, subscription.Path(), `{"namespacePrefix":"","workflows":[],"filter":""}`).Want(200)
	event := admin.Publish(t, ofType("a"))
	harness.WantEvents(t, "the cleared selection", admin.Feed(t, "namespace_prefix=&subscription="+subscription.ID), event)
}

func TestAnEmptyAddressOrFolderIsRefused(t *testing.T) {
	t.Parallel()
	// The backend is wrong too, so that nothing would listen even if the address were let through.
	harness.Run(t, "serve", "--listen=", "--backend=none", "--data", filepath.Join(t.TempDir(), "data")).WantUsageError("--listen is empty")
	harness.Run(t, "serve", "--listen=127.0.0.1:0", "--backend=none", "--data=").WantUsageError("--data is empty")
	harness.Run(t, "dlq", "list", "--data=").WantUsageError("--data is empty")
}
