package service_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const lambdaMemory = 256 << 20

// readCounter counts the items that are asked for.
type readCounter struct {
	port.Tables
	items atomic.Int64
}

func (c *readCounter) Get(ctx context.Context, key port.Key) (port.Item, error) {
	c.items.Add(1)
	return c.Tables.Get(ctx, key)
}

func (c *readCounter) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	c.items.Add(int64(len(keys)))
	return c.Tables.BatchGet(ctx, keys)
}

func (c *readCounter) Query(ctx context.Context, query port.Query) (port.Page, error) {
	page, err := c.Tables.Query(ctx, query)
	c.items.Add(int64(len(page.Items)))
	return page, err
}

// A largeOrg is a service with a Lambda's memory, and an organization of many customers.
type largeOrg struct {
	*servicetest.Fixture
	t     *testing.T
	reads *readCounter
}

func newLargeOrg(t *testing.T) *largeOrg {
	guard := webhook.SystemGuard()
	guard.AllowLoopback = true
	f := servicetest.New(t, service.Config{Guard: guard, Budget: budget.New(lambdaMemory, 1024)})
	reads := &readCounter{Tables: f.Tables.Tables}
	f.Tables.Tables = reads
	return &largeOrg{f, t, reads}
}

// store writes a roster's members as another process would, many at a time and past any limit.
func store[T any](o *largeOrg, table port.Table, name string, count int, member func(i int) (id string, value *T)) {
	const perEdit = 95
	r := roster.New[T](o.Tables, o.Clock, roster.NewCache(1<<30, o.Clock), table, name)
	for first := 0; first < count; first += perEdit {
		servicetest.Check(o.t, r.Update(o.t.Context(), o.Admin.Org, func(e *roster.Edit[T]) error {
			for i := first; i < min(first+perEdit, count); i++ {
				e.Put(member(i))
			}
			return nil
		}))
	}
}

func customerID(i int) string { return fmt.Sprintf("customer-%08d", i) }

func customerRef(i int) access.Ref { return access.Ref(customerID(i) + "~ABCDEFGHIJKL") }

func customerSubscription(i int) string { return fmt.Sprintf("sub_%024d", i) }

func customerGrant(i int) access.Grant {
	return access.Grant{Permissions: []string{access.ReadEvents, access.ManageSubscriptions}, Scope: access.Scope{NamespacePrefix: customerID(i) + "/"}}
}

// addPrincipals adds scoped ones with a key each, and with more permissions if any are given.
func (o *largeOrg) addPrincipals(count int, more ...string) {
	now := o.Clock.Now().UTC()
	store(o, port.Access, "principals", count, func(i int) (string, *access.Principal) {
		key := access.Key{ID: fmt.Sprintf("key_%016d", i), Hash: fmt.Sprintf("%064d", i), CreatedAt: now}
		p := &access.Principal{Ref: customerRef(i), Grant: customerGrant(i), Keys: []access.Key{key}, HasLimitsField: true, CreatedAt: now, UpdatedAt: now}
		p.Permissions = append(p.Permissions, more...)
		return p.ID(), p
	})
}

// addSubscriptions gives each of that many customers one, which relies on its owner's scope.
func (o *largeOrg) addSubscriptions(count int, description string) {
	const sealedOnAWS = 250
	now := o.Clock.Now().UTC()
	store(o, port.State, "subscriptions", count, func(i int) (string, *subscription.Subscription) {
		selection := subscription.Selection{Events: []string{"order.*", "invoice.paid", "invoice.payment_failed"}}
		return customerSubscription(i), &subscription.Subscription{
			ID: customerSubscription(i), Owner: customerRef(i), Description: customerID(i) + description,
			URL: "https://hooks." + customerID(i) + ".example.com/webhooks/eventail", Secret: make([]byte, sealedOnAWS),
			Periods: []subscription.Period{{Active: true, Selection: selection}}, CreatedAt: now, UpdatedAt: now,
		}
	})
}

func (o *largeOrg) customer(i int) *access.Caller {
	return servicetest.Must(o.Directory.Named(o.t.Context(), o.Admin.Org, customerID(i)))(o.t)
}

func (o *largeOrg) publishFor(i int) event.Event {
	return o.Publish(`{"type":"order.paid","namespace":"` + customerID(i) + `/live"}`)
}

// dispatchFor publishes an event for a customer, and checks that it leads to one message.
func (o *largeOrg) dispatchFor(i int) {
	o.publishFor(i)
	servicetest.Check(o.t, o.Deliveries.Dispatch(o.t.Context(), o.Tables.TakeCommits()))
	if queued := len(o.Drain(port.FirstAttempts)); queued != 1 {
		o.t.Fatalf("one event for one customer led to %d messages", queued)
	}
}

func (o *largeOrg) describe(id, description string) error {
	_, err := o.Subscriptions.Update(o.t.Context(), o.Admin, id, subscription.Settings{Description: subscription.Set(description)}, etag.Always)
	return err
}

func (o *largeOrg) subscribe(owner *access.Caller, events ...string) error {
	_, err := o.Subscriptions.Create(o.t.Context(), owner, subscription.Settings{Events: subscription.Set(events)}, "")
	return err
}

type cost struct{ items, bytes int64 }

// costOf is the least of several runs, which leaves out a first run's loading and the store's own work.
func (o *largeOrg) costOf(work func(i int)) cost {
	least := cost{1 << 62, 1 << 62}
	for i := range 8 {
		var before, after runtime.MemStats
		o.reads.items.Store(0)
		runtime.ReadMemStats(&before)
		work(i)
		runtime.ReadMemStats(&after)
		least = cost{min(least.items, o.reads.items.Load()), min(least.bytes, int64(after.TotalAlloc-before.TotalAlloc))}
	}
	return least
}

func liveHeap() int64 {
	synctest.Wait()
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only ages what pools hold
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAFullOrganizationStaysCachedInALambdaAtItsRealSize(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		o := newLargeOrg(t)
		o.addPrincipals(9998)
		o.addSubscriptions(9999, "'s production webhook")
		last := servicetest.Must(o.Principals.Put(t.Context(), o.Admin, "last", customerGrant(-1), etag.Always))(t)
		servicetest.Check(t, o.subscribe(&access.Caller{Org: o.Admin.Org, Principal: last}, "a"))
		if read := o.costOf(o.dispatchFor).items; read > 10 {
			t.Errorf("a publish and its dispatch read %d items", read)
		}

		counted, with := o.Core.Rosters.Bytes(), liveHeap()
		o.Restart(0)
		freed := with - liveHeap()
		t.Logf("the cache counted %d bytes, and held %d", counted, freed)
		if freed > counted*11/10 || freed < counted*3/4 {
			t.Error("the cache's count is not its real size")
		}
	})
}

func wantNoRoom(t *testing.T, err error, what string) {
	t.Helper()
	if !problem.Is(err, problem.CodeConflict) || !strings.Contains(err.Error(), what) {
		t.Fatalf("got %v, want a refusal for the %s", err, what)
	}
}

func TestSubscriptionsPastTheirBytesWorkAndCanShrink(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		o, ctx := newLargeOrg(t), t.Context()
		o.addPrincipals(500)
		o.addSubscriptions(500, strings.Repeat("x", 40_000))
		o.dispatchFor(0)
		wantNoRoom(t, o.subscribe(o.Admin, "a"), "bytes for all subscriptions")

		servicetest.Check(t, o.Subscriptions.Disable(ctx, o.Admin, customerSubscription(1), etag.Always))
		failing := servicetest.Must(o.Core.Subscriptions.Load(ctx, o.Admin.Org, customerSubscription(2)))(t)
		servicetest.Must(o.Core.Subscriptions.Disable(ctx, failing, subscription.ReasonFailing))(t)
		servicetest.Check(t, o.describe(customerSubscription(3), "short"))
		wantNoRoom(t, o.describe(customerSubscription(3), strings.Repeat("x", 1000)), "bytes for all subscriptions")

		// A deleted principal's subscription gives up its bytes.
		servicetest.Check(t, o.Principals.Delete(ctx, o.Admin, customerID(4), etag.Always))
		servicetest.Check(t, o.subscribe(o.Admin, "a"))
		wantNoRoom(t, o.subscribe(o.Admin, "a"), "bytes for all subscriptions")

		for i := 400; i < 500; i++ {
			servicetest.Check(t, o.Core.Subscriptions.Purge(ctx, o.Admin, customerSubscription(i), etag.Always))
		}
		servicetest.Check(t, o.subscribe(o.Admin, "a"))
	})
}

func TestASecretCanBeReplacedWhenNoBytesAreLeft(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		o := newLargeOrg(t)
		o.addPrincipals(500)
		o.addSubscriptions(500, strings.Repeat("x", 40_000))
		rotate := func(overlap time.Duration) error {
			longer := subscription.Rotation{Secret: strings.Repeat("s", 256), Overlap: overlap}
			_, err := o.Core.Subscriptions.RotateSecret(t.Context(), o.Admin, customerSubscription(0), longer, etag.Always, idempotency.Key{})
			return err
		}
		servicetest.Check(t, rotate(0))
		wantNoRoom(t, rotate(time.Hour), "bytes for all subscriptions")
	})
}

func TestPrincipalsPastTheirBytesCanLoseAccess(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		o, ctx := newLargeOrg(t), t.Context()
		var workflows []string
		for i := range 190 {
			workflows = append(workflows, fmt.Sprintf("workflows:%0200d", i))
		}
		o.addPrincipals(300, workflows...)
		_, err := o.Principals.Put(ctx, o.Admin, "new", customerGrant(0), etag.Always)
		wantNoRoom(t, err, "bytes for all principals")
		_, _, err = o.Credentials.CreateKey(ctx, o.Admin, customerID(0), access.KeyOptions{})
		wantNoRoom(t, err, "bytes for all principals")

		servicetest.Must(o.Organizations.RepairAdmin(ctx, o.Admin.Org))(t)
		servicetest.Check(t, o.Credentials.RevokeKey(ctx, o.Admin, customerID(0), o.customer(0).Keys[0].ID))
		servicetest.Must(o.Principals.Put(ctx, o.Admin, customerID(1), customerGrant(1), etag.Always))(t)
		for i := 150; i < 300; i++ {
			servicetest.Check(t, o.Principals.Delete(ctx, o.Admin, customerID(i), etag.Always))
		}
		servicetest.Must(o.Principals.Put(ctx, o.Admin, "new", customerGrant(0), etag.Always))(t)
	})
}

func TestAPrincipalWithALimitTakesOnlyItsShareOfTheBytes(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		o := newLargeOrg(t)
		o.addPrincipals(2)
		greedy := o.customer(0)
		greedy.Principal = new(*greedy.Principal)
		greedy.Limits.Subscriptions = new(100)
		var types []string
		for i := range 100 {
			types = append(types, fmt.Sprintf("t%0199d", i))
		}
		var err error
		for err == nil {
			o.Clock.Advance(time.Millisecond)
			err = o.subscribe(greedy, types...)
		}
		wantNoRoom(t, err, "1000000 bytes for this principal's subscriptions")
		servicetest.Check(t, o.subscribe(o.customer(1), types...))
	})
}
