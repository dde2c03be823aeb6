package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// onlyJobs leaves out the events that the service records about failures.
var onlyJobs = object{"events": []string{"job.*"}}

// deadEventIDs lists the events of a subscription's dead letters, in order.
func deadEventIDs(t *testing.T, server *harness.Server, subscription harness.Subscription) (ids []string) {
	t.Helper()
	var letters []struct {
		SubscriptionID string   `json:"subscriptionId"`
		EventIDs       []string `json:"eventIds"`
	}
	if err := harness.Decode([]byte(server.Run(t, "dlq", "list", "exhausted", "--json").Want()), &letters); err != nil {
		t.Fatal(err)
	}
	for _, letter := range letters {
		if letter.SubscriptionID == subscription.ID {
			ids = append(ids, letter.EventIDs...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

func TestDeadLettersAreListedAndRedriven(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{RetrySchedule: "1s"})
	admin := server.NewOrg(t)
	var fixed atomic.Bool
	receiver := harness.NewReceiver(t, func(w http.ResponseWriter, _ *harness.Webhook) {
		if !fixed.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	first, second := admin.Subscribe(t, receiver.URL, onlyJobs), admin.Subscribe(t, receiver.URL, onlyJobs)
	event := admin.Publish(t, ofType("job.done"))
	for _, subscription := range []harness.Subscription{first, second} {
		admin.AwaitDelivery(t, subscription, event.ID, "failed", 2)
		harness.Eventually(t, "the dead letter", func() bool {
			return slices.Equal(deadEventIDs(t, server, subscription), []string{event.ID})
		})
	}
	wantEqual(t, "lines with --limit 1", strings.Count(server.Run(t, "dlq", "list", "--limit=1").Want(event.ID), "\n"), 2)

	fixed.Store(true)
	server.Run(t, "dlq", "redrive", "exhausted", "--subscription", first.ID).Want("Redrove 1", "left 1")
	admin.AwaitDelivery(t, first, event.ID, "succeeded", 3)
	admin.AwaitDelivery(t, second, event.ID, "failed", 2)

	server.Stop(t, syscall.SIGTERM)
	wantAbsent(t, "the list", server.Run(t, "dlq", "list").Want(second.ID), first.ID)
	server.Run(t, "dlq", "redrive", "exhausted").Want("Redrove 1", "left 0")
	server.Run(t, "dlq", "redrive", "poisoned").Want("Redrove 0")
	server.Restart(t)
	admin.AwaitDelivery(t, second, event.ID, "succeeded", 3)
	wantEqual(t, "the empty list", server.Run(t, "dlq", "list", "--json").Want(), "[]\n")
}

// No client can make a dispatch go missing: shared/repair tests that case.
func TestRedispatchRepeatsNoDelivery(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	admin := server.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Accept)
	subscription := admin.Subscribe(t, receiver.URL)
	before := admin.Publish(t, ofType("a"))
	admin.AwaitDelivery(t, subscription, before.ID, "succeeded", 1)

	server.Run(t, "redispatch", "--since=1h").Want("default", "org-")
	wantAbsent(t, "the answer", server.Run(t, "redispatch", "--since=2020-01-01T00:00:00Z", "--org=default").Want("default"), "org-")
	server.Run(t, "redispatch", "--since=1h", "--org=nobody").WantRefusal("nobody")

	after := admin.Publish(t, ofType("b"))
	admin.AwaitDelivery(t, subscription, after.ID, "succeeded", 1)
	harness.WantEvents(t, "the webhooks", receiver.Events(t, 2), before, after)
}

func TestBadRepairsAreRefusedAndCreateNothing(t *testing.T) {
	t.Parallel()
	absent := filepath.Join(t.TempDir(), "absent")
	for command, mention := range map[string]string{
		"dlq list retries":                      "retries",
		"dlq list --limit=0":                    "--limit",
		"dlq list --backend=floppy":             "--backend",
		"dlq redrive":                           "1 arg",
		"dlq redrive exhausted --subscription=": "--subscription",
		"redispatch":                            "--since",
		"redispatch --since=1h --until=2h":      "before",
		"redispatch --since=1h --until=noon":    "--until",
		"redispatch --since=1h --org=":          "--org",
	} {
		harness.Run(t, append(strings.Fields(command), "--data", absent)...).WantUsageError(mention)
	}
	harness.Run(t, "dlq", "list", "--data", absent).WantRefusal("no store")
	harness.Run(t, "redispatch", "--since=1h", "--data", absent).WantRefusal("no store")
	harness.Run(t, "backup", absent, "--data", absent).WantRefusal("no store")
	harness.Run(t, "restore", t.TempDir(), "--data", absent).WantRefusal("not a backup")
	if _, err := os.Stat(absent); err == nil {
		t.Error("a refused command created the folder")
	}
}

func TestTheControlFileIsPrivateAndLastsAsLongAsItsServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	path := filepath.Join(dir, "control.json")
	harness.StartEmbedded(t, dir, harness.Options{}).Stop(t, os.Kill)
	harness.Run(t, "dlq", "list", "--data", dir).Want("No dead letters") // in spite of the stale file

	server := harness.StartEmbedded(t, dir, harness.Options{})
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("control.json is %v (%v), want it readable by its owner alone", info, err)
	}
	text, err := os.ReadFile(path)
	var contact map[string]string
	if err != nil || harness.Decode(text, &contact) != nil {
		t.Fatalf("control.json holds %s (%v)", text, err)
	}
	wantEqual(t, "the base URL", contact["url"], server.URL())
	wantAbsent(t, "the server's output", server.Logs()+server.Stdout(), contact["token"])

	if err := os.WriteFile(path, []byte(strings.Replace(string(text), contact["token"], "", 1)), 0o600); err != nil {
		t.Fatal(err)
	}
	server.Run(t, "dlq", "list").WantRefusal("token")
	server.Stop(t, syscall.SIGTERM)
	if _, err := os.Stat(path); err == nil {
		t.Error("control.json outlived a clean stop")
	}
}

func TestASecondServerOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	server := harness.StartEmbedded(t, t.TempDir(), harness.Options{})
	server.Run(t, "serve", "--listen=127.0.0.1:0").WantRefusal("in use by another server")
	server.NewOrg(t).Publish(t, ofType("a"))
	server.Run(t, "dlq", "list").Want("No dead letters")
}

func TestOnlyAFailureThatStandsIsADeadLetter(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{RetrySchedule: "1s"})
	admin := server.NewOrg(t)
	subscribe := func(statuses ...int) harness.Subscription {
		return admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(statuses...)).URL, onlyJobs)
	}
	failing, laterFixed, laterBroken := subscribe(500), subscribe(500, 500, 200), subscribe(200, 500)
	event := admin.Publish(t, ofType("job.done"))
	var test harness.Delivery
	admin.Post(t, failing.Path()+"/test", nil).Want(202).Into(&test)
	admin.AwaitDelivery(t, laterBroken, event.ID, "succeeded", 1)
	admin.Post(t, laterBroken.Path()+"/redeliver/"+event.ID, nil).Want(202)
	admin.AwaitDelivery(t, failing, test.EventID, "failed", 2)
	harness.Eventually(t, "the dead letter", func() bool { return len(deadEventIDs(t, server, laterFixed)) == 1 })
	admin.Post(t, laterFixed.Path()+"/redeliver/"+event.ID, nil).Want(202)
	admin.AwaitDelivery(t, laterFixed, event.ID, "succeeded", 3)

	delivery := admin.AwaitDelivery(t, laterBroken, event.ID, "succeeded", 3)
	wantEqual(t, "the history", pluck(delivery.History, func(a harness.Attempt) int { return a.StatusCode }), []int{200, 500, 500})
	wantEqual(t, "the failure's reason", delivery.FailureReason, "")
	for _, notice := range admin.Feed(t, "types=eventail.*") {
		wantAbsent(t, "a notice", string(notice.Raw), laterBroken.ID)
	}

	// A start sweeps at once, so on the stack this also shows what pruning needs.
	server.Stop(t, syscall.SIGTERM)
	server.Restart(t)
	harness.Eventually(t, "the one dead letter", func() bool {
		list := server.Run(t, "dlq", "list", "exhausted").Want()
		wantAbsent(t, "the dead letters", list, laterFixed.ID, laterBroken.ID, test.EventID)
		return strings.Contains(list, failing.ID)
	})
}
