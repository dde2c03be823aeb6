// Under the race detector, Pebble keeps a 15 KB stack trace for each read of a file. Only the
// larger organization's items have left memory for files, so the bytes would be Pebble's own.
//go:build !race

package service_test

import (
	"testing"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func costsWith(t *testing.T, customers int) map[string]cost {
	o := newLargeOrg(t)
	o.addPrincipals(customers)
	o.addSubscriptions(customers, "")
	ctx, e := t.Context(), o.publishFor(100)
	o.Tables.TakeCommits()
	costs := map[string]cost{}
	measure := func(name string, work func(i int)) { costs[name] = o.costOf(work) }
	measure("reading an event's deliveries", func(int) { servicetest.Must(o.Deliveries.OfEvent(ctx, o.Admin, &e))(t) })
	measure("a dispatch", o.dispatchFor)
	measure("listing one's subscriptions", func(i int) { servicetest.Must(o.Subscriptions.List(ctx, o.customer(i)))(t) })
	measure("creating a subscription", func(i int) { servicetest.Check(t, o.subscribe(o.customer(i), "a")) })
	measure("creating a key", func(i int) {
		_, _, err := o.Credentials.CreateKey(ctx, o.Admin, customerID(i), access.KeyOptions{})
		servicetest.Check(t, err)
	})
	measure("creating a principal", func(i int) {
		servicetest.Must(o.Principals.Put(ctx, o.Admin, customerID(customers+i), customerGrant(customers+i), etag.Always))(t)
	})
	measure("a dispatch after a subscription's change", func(i int) {
		servicetest.Check(t, o.describe(customerSubscription(i), "changed"))
		o.dispatchFor(i)
	})
	measure("a dispatch after a scope's change", func(i int) {
		servicetest.Must(o.Principals.Put(ctx, o.Admin, customerID(i), customerGrant(2*customers+i), etag.Always))(t)
		o.dispatchFor(2*customers + i)
	})
	return costs
}

func TestTenTimesThePrincipalsCostLessThanTwiceAsMuch(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		few, many := costsWith(t, 990), costsWith(t, 9900)
		for name := range few {
			t.Logf("%s: %+v, then %+v", name, few[name], many[name])
			if many[name].items > few[name].items || many[name].bytes > 2*few[name].bytes {
				t.Errorf("%s grows with the organization", name)
			}
		}
	})
}
