package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// wantWarnings checks that an answer has one warning for each mention, in that order.
func wantWarnings(t *testing.T, response harness.Response, mentions ...string) (subscription harness.Subscription) {
	t.Helper()
	response.Into(&subscription)
	ok := response.Status/100 == 2 && len(subscription.Warnings) == len(mentions)
	for i, mention := range mentions {
		ok = ok && strings.Contains(fmt.Sprint(subscription.Warnings[i]), mention)
	}
	if !ok {
		t.Errorf("got %d %s, want warnings about %q", response.Status, response.Body, mentions)
	}
	return subscription
}

func TestAStrictOrganizationWarnsOfTypesThatMatchNothing(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	admin.Put(t, "/v1/event-types/invoice.paid.v2", object{}).Want(200)
	admin.Put(t, "/v1/event-types/order.placed", object{"status": "retired"}).Want(200)
	subscribe := func(events ...string) harness.Response {
		return admin.Post(t, "/v1/subscriptions", object{"events": events})
	}
	wantWarnings(t, subscribe("invoice.payed"))

	admin.Patch(t, "/v1/organization", object{"strictEventTypes": true}).Want(200)
	good := wantWarnings(t, subscribe("*", "invoice.*", "invoice.paid.v2", "eventail.delivery.failed", "eventail.*"))
	wantWarnings(t, subscribe("invoice.payed", "invoice.paid.v2", "invoices.*", "order.*"), `"invoice.payed"`, `"invoices.*"`, `"order.*"`)
	wantWarnings(t, subscribe("invoice.paid", "Invoice.Paid.v2"), `did you mean "invoice.paid.v2"`, `did you mean "invoice.paid.v2"`)
	wantWarnings(t, admin.Patch(t, good.Path(), object{"events": []string{"invoice.payed"}}), `"invoice.payed"`)
	wantWarnings(t, admin.Get(t, good.Path()))
}

func TestASelectionOutsideItsOwnersReachIsWarnedOf(t *testing.T) {
	t.Parallel()
	owner := harness.NewOrg(t).NewPrincipal(t, "owner", harness.Allow("subscriptions:manage", "workflows:billing").Under("acme/prod/"))
	subscribe := func(prefix string, workflows ...string) harness.Response {
		return owner.Post(t, "/v1/subscriptions", object{"events": []string{"*"}, "namespacePrefix": prefix, "workflows": workflows})
	}
	wantWarnings(t, subscribe("acme/", "billing"))
	wantWarnings(t, subscribe("acme/prod/eu", "billing"))
	wantWarnings(t, subscribe("acme/pord/", "billing", "biling"), `"acme/pord/"`, `"biling"`)
}
