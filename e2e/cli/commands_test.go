package cli_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestExitCodes(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	sh.ok("--version", "eventail version")
	sh.ok("completion bash", "eventail")
	for _, line := range []string{
		"nonsense", "events --nonsense", "events nonsense", "events show", "events --since noon", "events --type=", "keys nonsense",
		"publish", "publish a --file f", "publish a --data {", "publish --file f --namespace n", "listen", "listen --forward-to ftp://localhost",
	} {
		sh.fails(2, line, "--help")
	}
	sh.fails(2, "subscriptions create", "--type is required")
	sh.fails(1, "execution absent")
	sh.fails(1, "publish --file absent", "absent")
	sh.fails(1, "tail --cursor nonsense", "cursor")
	sh.with("EVENTAIL_API_KEY=wrong").fails(1, "events")
}

func TestTablesHoldNoControlSequences(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	event := admin.Publish(t, harness.Object{"type": "t", "data": "\u009b2J\u202e"})
	sub := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL, harness.Object{"description": "\x1b[2J\t\u009b"})
	for _, line := range []string{"events", "events show " + event.ID, "subscriptions list", "subscriptions show " + sub.ID} {
		if table := sh.ok(line, `\u009b`); strings.ContainsAny(table, "\x1b\u009b\u202e\t") {
			t.Errorf("%s printed %q", line, table)
		}
	}
}

func TestSubscriptionsAndDeliveries(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	receiver := harness.NewReceiver(t, harness.Accept)
	created := sh.ok("subscriptions create --type job.* --json --url " + receiver.URL)
	var sub struct {
		ID     string `json:"id"`
		Secret string `json:"secret"`
	}
	must(t, harness.Decode([]byte(created), &sub))
	sh.ok("subscriptions test " + sub.ID)
	receiver.Request(t, 1).Event(t, sub.Secret)

	secret := sh.field("subscriptions rotate-secret "+sub.ID, "secret")
	event := sh.field("publish job.done", "id")
	receiver.Request(t, 2).Event(t, secret)
	harness.Eventually(t, "the delivery", func() bool {
		return strings.Contains(sh.ok("deliveries list --status succeeded "+sub.ID), "job.done")
	})
	sh.ok("deliveries redeliver " + sub.ID + " " + event)
	receiver.Await(t, 3)

	sh.ok("subscriptions update --description mine --rate-limit 50 --json "+sub.ID, `"mine"`, `"job.*"`, `"rateLimit":50`)
	if cleared := sh.ok("subscriptions update --rate-limit 0 --json "+sub.ID, `"mine"`); strings.Contains(cleared, "rateLimit") {
		t.Errorf("the rate limit stayed: %s", cleared)
	}
	sh.ok("subscriptions disable " + sub.ID)
	missed := sh.field("publish job.missed", "id")
	sh.ok("subscriptions enable " + sub.ID)
	sh.ok("subscriptions recover --since 1h " + sub.ID)
	if got := receiver.Request(t, 4).Event(t, secret).ID; got != missed {
		t.Errorf("recovered %s, want %s", got, missed)
	}
}

func TestAccess(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	sh = sh.with("EVENTAIL_API_KEY=" + harness.AdminKey)
	org := "cli-" + strings.ToLower(rand.Text()[:12])
	sh = sh.with("EVENTAIL_API_KEY=" + sh.field("organizations create "+org, "key"))
	sh.ok("principals put reader --permission events:read --namespace-prefix acme/")
	sh.ok("principals list", "admin", "reader", "acme/")
	reader := sh.with("EVENTAIL_API_KEY=" + sh.field("keys create reader", "key"))
	reader.ok("whoami", org, "reader")
	sh.ok("keys revoke reader " + sh.field("keys list reader", "id"))
	reader.fails(1, "whoami")
	sh.ok("principals delete reader")
	sh.fails(1, "principals show reader")
}

func TestLimitsAndPurge(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	platform, org := sh.with("EVENTAIL_API_KEY="+harness.AdminKey), sh.field("whoami", "organization")
	platform.ok("organizations put "+org+" --name Acme --max-subscriptions 1 --max-streams 77", `{"subscriptions":1,"streams":77}`)
	platform.ok("organizations list --prefix "+org, "Acme", "77")
	platform.ok("organizations put " + org + " --max-streams none")
	platform.ok("organizations show "+org, "Acme", `{"subscriptions":1}`)
	platform.fails(2, "organizations put "+org+" --max-streams=", "--max-streams")

	sh.ok("principals put p --permission events:publish --max-events-per-second 5 --max-requests-per-second 6")
	sh.ok("principals put p --permission events:read", `{"requestsPerSecond":6,"eventsPerSecond":5}`)

	id := sh.field("subscriptions create --type a", "id")
	sh.fails(1, "subscriptions create --type a", "limits.subscriptions")
	sh.ok("subscriptions purge "+id, "Purged")
	sh.ok("subscriptions create --type a")
}
