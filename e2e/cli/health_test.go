package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

var anID = regexp.MustCompile(`(?m)^(?:\{"id":")?((?:sub|evt)_\w+)`)

// wantRows checks which subscriptions or events begin the lines of text, and their order.
func wantRows(t *testing.T, text string, want ...string) {
	t.Helper()
	var got []string
	for _, match := range anID.FindAllStringSubmatch(text, -1) {
		got = append(got, match[1])
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got the rows %q, want %q:\n%.2000s", got, want, text)
	}
}

func recordedAt(e harness.Event) string { return e.RecordedAt.Format(time.RFC3339Nano) }

func TestABlockedSubscriptionIsFoundAndExplained(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{RetrySchedule: "1h"})
	platform := newShell(t).with("EVENTAIL_URL="+server.URL(), "EVENTAIL_API_KEY="+harness.AdminKey)
	platform.ok("organizations put acme")
	sh, admin := platform.with("EVENTAIL_ORGANIZATION=acme"), server.Client(harness.AdminKey).WithHeader("Eventail-Organization", "acme")
	hook := harness.NewReceiver(t, harness.Statuses(http.StatusNoContent, http.StatusBadGateway)).URL
	off := admin.Subscribe(t, hook, harness.Object{"active": false, "description": "Billing"}).ID
	sub := admin.Subscribe(t, hook, harness.Object{"ordered": true, "events": []string{"job.*"}}).ID
	publish := func(eventType string) harness.Event { return admin.Publish(t, harness.Object{"type": eventType}) }
	accepted, refused, behind, other := publish("job.started"), publish("job.failed"), publish("job.done"), publish("other")
	harness.Eventually(t, "both attempts", func() bool {
		stats := sh.ok("subscriptions stats --json " + sub)
		return strings.Contains(stats, `"attempts":{"succeeded":1,"failed":1}`) && strings.Contains(stats, `"blockedOn"`) &&
			strings.Contains(sh.ok("subscriptions list"), "blocked")
	})

	table := sh.ok("subscriptions list", "502", " ago)", "switched off by a user", "Unhealthy: 1 of 2")
	wantRows(t, table, sub, off)
	if released := []string{"ID", "STATE", "TYPES", "URL", "DESCRIPTION"}; !slices.Equal(strings.Fields(table)[:len(released)], released) {
		t.Errorf("a released column has moved:\n%s", table)
	}
	wantRows(t, sh.ok("subscriptions list --json"), off, sub)
	wantRows(t, sh.ok("subscriptions list --json --order health"), sub, off)
	wantRows(t, sh.ok("subscriptions list --unhealthy", "502"), sub)
	wantRows(t, sh.ok("subscriptions list --health disabled,healthy"), off)
	wantRows(t, sh.ok("subscriptions list --search billing --owner admin"), off)
	sh.ok("subscriptions list --owner nobody", "No subscription matches")
	sh.with("EVENTAIL_ORGANIZATION=default").ok("subscriptions list --unhealthy", "No subscription is unhealthy")
	wantLines(t, sh.ok("subscriptions list --all-tenants", "acme  ", sub, "502"), 2)
	sh.fails(2, "subscriptions list --all-tenants --search billing")
	sh.ok("doctor", "warn  subscriptions     1 unhealthy subscription\n", "--unhealthy --organization acme")
	platform.ok("doctor", "warn  tenants", "--all-tenants")

	sh.ok("subscriptions show "+sub, "blocked since", "502", "2 events, the oldest from", "blocked on "+refused.ID, "etag")
	sh.ok("subscriptions show --json "+sub, `"health":{"state":"blocked"`, `"backlog":{"events":2`, `"etag":"`)
	sh.ok("subscriptions stats --since 1h --buckets "+sub, "succeeded  1\n", "failed     1\n", "Each row covers", "blocked on")
	sh.ok("subscriptions stats --until 1h "+sub, "failed     0\n", "2 events")

	sh.ok("deliveries explain "+sub+" "+refused.ID, "pending: ", hook)
	sh.ok("deliveries explain "+sub+" "+other.ID, "not_selected: ", "job.*")
	sh.ok("events show "+behind.ID, sub+"  waiting", "behind "+refused.ID)
	sh.ok("events show --json "+behind.ID, `"deliveries":[]`, `"blockedOn":"`+refused.ID)
	wantRows(t, sh.ok("deliveries list --limit 1 "+sub), refused.ID)
	wantRows(t, sh.ok("deliveries list --type *.started "+sub), accepted.ID)
	wantRows(t, sh.ok("deliveries list --until "+recordedAt(refused)+" "+sub), accepted.ID)
	wantRows(t, sh.ok("deliveries list --attempts --since "+recordedAt(refused)+" "+sub, hook, "502"), refused.ID)
	sh.fails(2, "deliveries list --since 1h --until 2h "+sub, "is earlier than --since")
}

func TestARecoveryIsCountedStartedAndAwaited(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	receiver := harness.NewReceiver(t, harness.Hold)
	publish := func() harness.Event { return admin.Publish(t, harness.Object{"type": "t"}) }
	publish()
	sub := admin.Subscribe(t, receiver.URL, harness.Object{"active": false}).ID
	missed, tooLate := publish(), publish()
	command := "subscriptions recover " + sub
	sh.ok(command+" --dry-run", "would send 2 events", "--since "+recordedAt(missed))
	sh.ok(command+" --dry-run --since 1h --json", `"events":3`)
	sh.ok("subscriptions enable " + sub)
	between := " --since " + recordedAt(missed) + " --until " + recordedAt(tooLate)
	sh.ok(command+" --dry-run"+between, "would send 1 event,", between)
	sh.fails(2, command, "--since is required")
	sh.fails(2, command+" --since 1h --until=", "--until is empty")
	sh.fails(2, command+" --since "+recordedAt(missed)+" --until 1ms --idempotency-key k", "needs a time in --until")
	sh.ok("recoveries list "+sub, "No recoveries")

	waiting := sh.start(command + " --wait" + between)
	waiting.await("1 waiting")
	receiver.Request(t, 1).Answer(http.StatusNoContent)
	waiting.want(0, "is done, with 1 event: 1 succeeded")
	if got := receiver.Events(t, 1)[0].ID; got != missed.ID {
		t.Errorf("recovered %s, want %s", got, missed.ID)
	}
	sh.ok("recoveries show --json "+sub+" "+sh.field("recoveries list "+sub, "id"), `"status":"done"`)

	slow := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL, harness.Object{"rateLimit": 0.01}).ID
	show := "recoveries show --wait " + slow + " " + sh.field("subscriptions recover --since 1h "+slow, "id")
	interrupted := sh.start(show)
	interrupted.await("3 events")
	must(t, interrupted.cmd.Process.Signal(os.Interrupt))
	interrupted.want(1, "goes on")
	sh.ok("subscriptions disable " + slow)
	sh.fails(1, show, "is stopped", "switched off")
}

// A real count stops early only after seconds of reading, so a proxy says that these did.
func TestALowerBoundSaysSo(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	target, err := url.Parse(harness.Shared(t).URL())
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		response.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"more":false`, `"more":true `)))
		return err
	}
	front := httptest.NewServer(proxy)
	defer front.Close()
	sh = sh.with("EVENTAIL_URL=" + front.URL)
	sub := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL).ID
	sh.ok("subscriptions show "+sub, "at least 0 events")
	sh.ok("subscriptions stats --buckets "+sub, "failed     at least 0", "at least 0 events", "lower bounds")
	sh.ok("subscriptions recover --dry-run "+sub, "at least 0 events")
	sh.ok("subscriptions recover --since 1h --wait "+sub, "at least 0 events")
}

func TestTheFeedIsSearchedInBothDirections(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	publish := func(n int, note string) harness.Event {
		return admin.Publish(t, harness.Object{"type": "t", "data": harness.Object{"n": n, "note": note}})
	}
	a, b, c, d := publish(0, "x,y"), publish(1, "z"), publish(2, "X,Y"), publish(3, "z")
	between := " --since " + recordedAt(b) + " --until " + recordedAt(d)
	wantRows(t, sh.ok("events"+between), b.ID, c.ID)
	wantRows(t, sh.ok("events --last 3"+between), b.ID, c.ID)
	wantRows(t, sh.ok("events --reverse --limit 3"), d.ID, c.ID, b.ID)
	wantRows(t, sh.ok("events --reverse --before "+c.ID), b.ID, a.ID)
	wantRows(t, sh.ok("events --search x,y"), a.ID, c.ID)
	wantRows(t, sh.ok("events --filter data.n>1 --json"), c.ID, d.ID)
	sh.fails(1, "events --filter data.n>>1", "\n  data.n>>1\n", "^")
	sh.fails(2, "events --search=", "--search is empty")
	sh.fails(2, "events --reverse --consumer job")

	wantRows(t, sh.ok("events --consumer job --advance --until "+recordedAt(c)), a.ID, b.ID)
	wantRows(t, sh.ok("events --consumer job"), c.ID, d.ID)
	reader := sh.with("EVENTAIL_API_KEY=" + admin.NewPrincipal(t, "reader", harness.Allow("events:read")).Key)
	reader.ok("consumers put export --cursor " + c.ID)
	wantLines(t, sh.ok("consumers list --all", "reader     export  1 event", "admin      job     2 events"), 3)
	reader.fails(1, "consumers list --all", "principals:manage")
}

func TestLastGoesOnPastAShortPage(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	var ids []string
	for n := range 25 { // a page ends at about 4 MB
		ids = append(ids, admin.Publish(t, harness.Object{"type": fmt.Sprint("t", n), "data": strings.Repeat("x", 250_000)}).ID)
	}
	if page := admin.Page(t, "/v1/events?latest=true&limit=24"); len(page.Events) == 24 {
		t.Fatal("one page holds them all")
	}
	wantRows(t, sh.ok("events --last 24"), ids[1:]...)
}
