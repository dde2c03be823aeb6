package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func serve(sh shell, address string) (server job, url string) {
	server = sh.start("serve --listen " + address)
	server.await("Publish an event")
	return server, harness.ReadyLine.FindStringSubmatch(server.printed())[1]
}

func TestFindingTheServer(t *testing.T) {
	t.Parallel()
	project := newShell(t)
	project.fails(1, "whoami", "found no server")
	server, url := serve(project, "127.0.0.1:0")

	below, elsewhere := project.with("EVENTAIL_CACHE_DIR="+t.TempDir()), project
	below.dir, elsewhere.dir = filepath.Join(project.dir, "src"), t.TempDir()
	must(t, os.Mkdir(below.dir, 0o700))
	for _, sh := range []shell{project, below, elsewhere, elsewhere.with("EVENTAIL_URL=" + url + "/")} {
		sh.ok("whoami", "admin")
	}
	elsewhere.ok("doctor")
	project.with("EVENTAIL_API_KEY=wrong").fails(1, "whoami")
	project.with("EVENTAIL_API_KEY=").ok("whoami", "admin", "EVENTAIL_API_KEY is empty")

	other := harness.NewReceiver(t, harness.Accept)
	for _, line := range []string{"whoami", "doctor"} {
		project.with("EVENTAIL_URL="+other.URL).fails(1, line, "EVENTAIL_API_KEY")
	}
	if got := other.Received(); len(got) > 0 {
		t.Errorf("another server got %d requests", len(got))
	}

	must(t, server.cmd.Process.Kill())
	server.want(-1)
	project.fails(1, "whoami", "no server is running")
}

func TestTailResumesAfterARestart(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	server, url := serve(sh, "127.0.0.1:0")
	sh.ok("publish job.earlier")
	tail := sh.start("tail --type job.*")
	tail.await("Ready")
	sh.ok("publish other")
	tail.await(sh.field("publish job.before", "id"))
	server.interrupt()
	serve(sh, strings.TrimPrefix(url, "http://"))
	tail.await(sh.field("publish job.after", "id"))
	wantLines(t, tail.interrupt(), 2)
}

func TestListenSendsSignedWebhooks(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	receiver := harness.NewReceiver(t, harness.Statuses(500, 200))
	secret := strings.TrimSpace(sh.ok("listen --print-secret", "whsec_"))
	listen := sh.start("listen --forward-to " + strings.Replace(receiver.URL, "http://127.0.0.1", "localhost", 1))
	listen.await(secret)
	listen.await("Ready")
	for i := range 2 {
		event := admin.Publish(t, harness.Object{"type": "job.done", "data": int64(9007199254740993)})
		harness.WantEvents(t, "the webhook", []harness.Event{receiver.Request(t, i+1).Event(t, secret)}, event)
		listen.await(event.ID)
	}
	listen.await("500 Internal Server Error")
	listen.await("--event evt_")
	wantLines(t, listen.interrupt(), 2)
}

func TestListenSendsOneEventAgain(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	receiver := harness.NewReceiver(t, harness.Statuses(500, 200))
	again := "listen --forward-to " + receiver.URL + " --event " + sh.field("publish job.done", "id")
	sh.fails(1, again, "500 Internal Server Error")
	sh.ok(again, "200 OK")
}
