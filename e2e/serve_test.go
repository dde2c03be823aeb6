package e2e_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestEverythingSurvivesARestart(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGTERM, os.Kill} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			server := harness.Start(t, harness.Options{})
			admin := server.NewOrg(t)
			keyed := admin.WithHeader("Idempotency-Key", "once")
			receiver := harness.NewReceiver(t, harness.Accept)
			subscription := admin.Subscribe(t, receiver.URL, object{"events": []string{"step.*"}})
			cursor := admin.Page(t, "/v1/events").NextCursor
			delivered := keyed.Publish(t, inExecution("run"))
			admin.AwaitDelivery(t, subscription, delivered.ID, "succeeded", 1)
			last := admin.Publish(t, object{"type": "last.words", "executionId": "run"})

			server.Stop(t, signal)
			server.Restart(t)

			keyed.Publish(t, inExecution("run"))
			next := admin.Publish(t, inExecution("run"))
			harness.WantEvents(t, "the feed", admin.Feed(t, "cursor="+cursor), delivered, last, next)
			harness.WantEvents(t, "readback", admin.Readback(t, "run"), delivered, last, next)
			admin.WithHeader("Last-Event-ID", delivered.ID).Stream(t, globalStream).Want(t, last, next)
			admin.AwaitDelivery(t, subscription, next.ID, "succeeded", 1)
			harness.WantEvents(t, "the webhooks", receiver.Events(t, 2), delivered, next)
			wantEqual(t, "deliveries", len(admin.Deliveries(t, subscription, "status=succeeded")), 2)
		})
	}
}

func TestARetryThatIsOwedSurvivesARestart(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{RetrySchedule: "5s"})
	admin := server.NewOrg(t)
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(500, 200)).URL)
	event := admin.Publish(t, ofType("a"))
	admin.AwaitDelivery(t, subscription, event.ID, "pending", 1)

	server.Stop(t, syscall.SIGTERM)
	server.Restart(t)
	admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 2)
}

func TestAGracefulStopTellsTheStreams(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	admin := server.NewOrg(t)
	streams := []*harness.Stream{admin.Stream(t, globalStream), admin.Stream(t, harness.ExecutionPath("run"))}
	server.Stop(t, os.Interrupt)
	for _, stream := range streams {
		wantEndedBy(t, stream.Rest(t), "server-shutdown")
	}
}

func TestAGeneratedAdminKeyIsPrintedAndKept(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{GenerateAdminKey: true})
	path := filepath.Join(server.DataDir(), "admin.key")
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("admin.key is %v (%v), want it readable by its owner alone", info, err)
	}
	key := strings.TrimSpace(string(content))

	wantKeyInUse := func() {
		wantEqual(t, "the key's principal", whoAmI(t, server.Client(key)).PrincipalID, "admin")
		server.Stop(t, syscall.SIGTERM)
		if !strings.Contains(server.Stdout(), key) {
			t.Errorf("the key was not printed:\n%s", server.Stdout())
		}
		wantAbsent(t, "the logs", server.Logs(), key)
	}
	wantKeyInUse()
	server.Restart(t)
	wantKeyInUse()
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for _, bad := range []struct{ adminKey, flag, mention string }{
		{strings.Repeat("k", 23), "--retention=1h", "24"},
		{harness.AdminKey, "--backend=floppy", "backend"},
		{harness.AdminKey, "--memory=plenty", "512MiB"},
		{harness.AdminKey, "--memory=64MiB", "192MiB"},
		{harness.AdminKey, "--retention=soon", "retention"},
		{harness.AdminKey, "--retention=-1h", "retention"},
		{harness.AdminKey, "--retry-schedule=5s,never", "retry-schedule"},
		{harness.AdminKey, "--retry-schedule=-5s", "retry-schedule"},
	} {
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		serve := exec.CommandContext(ctx, harness.Binary(t), "serve", "--listen=127.0.0.1:0", "--data", t.TempDir(), bad.flag)
		serve.Env = append(os.Environ(), "EVENTAIL_ADMIN_KEY="+bad.adminKey)
		output, err := serve.CombinedOutput()
		cancel()
		if serve.ProcessState.ExitCode() <= 0 || !strings.Contains(string(output), bad.mention) {
			t.Errorf("%+v: got %v, want a failure that mentions %q:\n%s", bad, err, bad.mention, output)
		}
	}
}
