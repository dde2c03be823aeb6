package e2e_test

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

type limits = map[string]int

type organization struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Limits limits `json:"limits"`
}

func platform(t *testing.T) *harness.Client { return harness.Shared(t).Client(harness.AdminKey) }

// limitedPrincipal returns a client of a scoped principal that may publish, read and subscribe.
func limitedPrincipal(t *testing.T, admin *harness.Client, id string, own limits) *harness.Client {
	t.Helper()
	permissions := []string{"events:publish", "events:read", "subscriptions:manage"}
	admin.Put(t, "/v1/principals/"+id, object{"permissions": permissions, "namespacePrefix": "acme/", "limits": own}).Want(200)
	return admin.WithKey(admin.NewKey(t, id).Key)
}

func TestPutCreatesAnOrganizationOrChangesTheFieldsGiven(t *testing.T) {
	t.Parallel()
	first, id := platform(t), "put-"+strings.ToLower(rand.Text())
	path := "/v1/organizations/" + id
	read := func(answer harness.Response) (org organization) {
		answer.Want(200).Into(&org)
		return org
	}
	first.Get(t, path).WantError(404)
	first.WithHeader("If-Match", "*").Put(t, path, object{}).WantError(412)

	created := first.Put(t, path, object{"name": "Acme"})
	wantEqual(t, "a new one", read(created), organization{id, "Acme", limits{"subscriptions": 100, "streams": 1000, "requestsPerSecond": 100}})
	first.Post(t, "/v1/organizations", object{"id": id}).WantError(409)
	first.WithHeader("If-None-Match", "*").Put(t, path, object{}).WantError(412)

	asCreated := first.WithHeader("If-Match", created.Header.Get("ETag"))
	asCreated.Put(t, path, object{"limits": object{"streams": nil, "eventsPerSecond": 5}}).Want(200)
	asCreated.Put(t, path, object{"name": "Stale"}).WantError(412)
	changed := limits{"subscriptions": 100, "requestsPerSecond": 100, "eventsPerSecond": 5}
	wantEqual(t, "after a change", read(first.Get(t, path)), organization{id, "Acme", changed})
	wantEqual(t, "a new name", read(first.Put(t, path, object{"name": "Ajax"})), organization{id, "Ajax", changed})
	wantEqual(t, "no limits", read(first.Put(t, path, object{"limits": nil})), organization{id, "Ajax", nil})

	for name, value := range (object{"subscriptions": -1, "streams": 1.5, "requestsPerSecond": 0, "eventsPerSecond": "9", "typo": 1}) {
		first.Put(t, path, object{"limits": object{name: value}}).WantError(400, "limits."+name)
	}

	admin := harness.NewOrg(t)
	own := whoAmI(t, admin).Organization
	posted := first.Put(t, "/v1/organizations/"+own, object{"name": "Posted"})
	wantEqual(t, "one that POST made", read(posted), organization{own, "Posted", nil})
	admin.Put(t, "/v1/organizations/"+own, object{"limits": nil}).WantError(403)
	admin.Get(t, path).WantError(403)
	admin.Get(t, "/v1/organizations").WantError(403)
}

func TestOrganizationsAreListedByPrefix(t *testing.T) {
	t.Parallel()
	first, stem := platform(t), strings.ToLower(rand.Text())
	for _, end := range []string{"az", "b", "b0", "bz", "c"} {
		first.Put(t, "/v1/organizations/"+stem+end, object{}).Want(200)
	}
	var ends []string
	for _, org := range harness.List[organization](t, first, "/v1/organizations?limit=2&prefix="+stem+"b", "organizations") {
		ends = append(ends, strings.TrimPrefix(org.ID, stem))
	}
	wantEqual(t, "the list", ends, []string{"b", "b0", "bz"})
}

func TestAKeyReadsItsOwnLimits(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	platform(t).Put(t, "/v1/organizations/"+whoAmI(t, admin).Organization, object{"limits": limits{"streams": 9}}).Want(200)
	client := limitedPrincipal(t, admin, "p", limits{"streams": 2})
	admin.PutPrincipal(t, "p", harness.Allow())

	var me struct {
		Own    limits `json:"limits"`
		Shared limits `json:"organizationLimits"`
	}
	// On AWS another process may answer, which learns of an organization's limits within seconds.
	harness.Eventually(t, "the organization's limits", func() bool {
		client.Get(t, "/v1/me").Want(200).Into(&me)
		return me.Shared != nil
	})
	wantEqual(t, "the key's limits", []limits{me.Own, me.Shared}, []limits{{"streams": 2}, {"streams": 9}})
	var org organization
	client.Get(t, "/v1/organization").Want(200).Into(&org)
	wantEqual(t, "the organization's limits", org.Limits, limits{"streams": 9})
}

func TestAPurgeForgetsASubscriptionAndFreesItsPlace(t *testing.T) {
	t.Parallel()
	admin, receiver := harness.NewOrg(t), harness.NewReceiver(t, harness.Accept)
	client := limitedPrincipal(t, admin, "customer", limits{"subscriptions": 1})
	sub := client.Subscribe(t, receiver.URL)
	event := client.Publish(t, object{"type": "a", "namespace": "acme/a"})
	namesIt := func() bool {
		return strings.Contains(string(admin.Get(t, "/v1/events/"+event.ID).Want(200).Body), sub.ID)
	}
	harness.Eventually(t, "the delivery's record", namesIt)

	before := client.Get(t, sub.Path()).Want(200).Header.Get("ETag")
	client.Delete(t, sub.Path()).Want(204)
	client.Post(t, "/v1/subscriptions", object{"events": []string{"*"}}).WantError(409, "limits.subscriptions")
	others := admin.Subscribe(t, receiver.URL)

	client.Delete(t, others.Path()+"?purge=true").WantError(404)
	client.WithHeader("If-Match", before).Delete(t, sub.Path()+"?purge=true").WantError(412)
	client.Delete(t, sub.Path()+"?purge=true").Want(204)
	client.Delete(t, sub.Path()+"?purge=true").WantError(404)
	for _, path := range []string{sub.Path(), sub.Path() + "/deliveries", "/v1/events?subscription=" + sub.ID} {
		admin.Get(t, path).WantError(404)
	}
	if namesIt() {
		t.Error("the event still shows its delivery to the purged subscription")
	}
	client.Subscribe(t, receiver.URL)
}

func TestABatchOverTheRateIsPaidForAfterwards(t *testing.T) {
	t.Parallel()
	admin, event := harness.NewOrg(t), object{"type": "a", "namespace": "acme/a"}
	client := limitedPrincipal(t, admin, "customer", limits{"eventsPerSecond": 1})
	once, batch := client.WithHeader("Idempotency-Key", "once"), slices.Repeat([]object{event}, 300)
	recorded := once.PublishBatch(t, batch...)

	refusal := client.Post(t, "/v1/events", event)
	refusal.WantError(429, "limits.eventsPerSecond")
	wait, _ := strconv.Atoi(refusal.Header.Get("Retry-After"))
	if wait > 300 || wait < 300-int(harness.Patience.Seconds()) {
		t.Errorf("Retry-After is %d, want what is left of 300 s", wait)
	}
	harness.WantEvents(t, "the repeat", once.PublishBatch(t, batch...), recorded...)
	harness.WantEvents(t, "the feed", admin.Feed(t, ""), recorded...)
	admin.Publish(t, event)
}

func TestRequestsPastTheRateAreRefusedForAWhile(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	client := limitedPrincipal(t, admin, "customer", limits{"requestsPerSecond": 1})
	var answer harness.Response
	harness.Eventually(t, "a refusal", func() bool {
		answer = client.Get(t, "/v1/me")
		return answer.Status != http.StatusOK
	})
	answer.WantError(429, "limits.requestsPerSecond")
	wantEqual(t, "Retry-After", answer.Header.Get("Retry-After"), "1")
	admin.Get(t, "/v1/me").Want(200)
	harness.Eventually(t, "an answer", func() bool { return client.Get(t, "/v1/me").Status == http.StatusOK })
}
