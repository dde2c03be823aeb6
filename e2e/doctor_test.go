package e2e_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

var verdictLine = regexp.MustCompile(`(?m)^(ok|skip|FAIL) `)

// doctor returns the verdict of each check, in order.
func doctor(t *testing.T, baseURL, key string, args ...string) string {
	verdicts, _ := doctorSays(t, baseURL, key, args...)
	return verdicts
}

// doctorSays also returns all that the command printed.
func doctorSays(t *testing.T, baseURL, key string, args ...string) (verdicts, printed string) {
	command := exec.CommandContext(t.Context(), harness.Binary(t), append([]string{"doctor"}, args...)...)
	command.Env = []string{"EVENTAIL_URL=" + baseURL, "EVENTAIL_API_KEY=" + key}
	output, err := command.CombinedOutput()
	t.Logf("%s", output)
	verdicts = strings.TrimSpace(strings.Join(verdictLine.FindAllString(string(output), -1), ""))
	wantEqual(t, "whether it exits with an error", err != nil, strings.Contains(verdicts, "FAIL") || strings.Contains(string(output), "this key lacks the permission"))
	return verdicts, string(output)
}

func TestDoctorNamesThePartThatIsBroken(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	key := server.NewOrg(t).Key
	receiver := harness.NewReceiver(t, harness.Accept)
	wantEqual(t, "when all is well", doctor(t, server.URL(), key, "--webhook-url", receiver.URL, "--webhook-secret", harness.Secret), "ok ok ok ok ok ok ok ok ok")
	wantEqual(t, "the first webhook", receiver.Request(t, 1).Event(t, harness.Secret).Type, "webhook.test")

	wantEqual(t, "with a wrong key", doctor(t, server.URL(), "wrong"), "ok FAIL skip skip skip skip skip skip skip")

	failing := harness.NewReceiver(t, harness.Statuses(http.StatusInternalServerError))
	wantEqual(t, "with a failing receiver", doctor(t, server.URL(), key, "--webhook-url", failing.URL), "ok ok ok ok ok ok ok FAIL skip")

	target, err := url.Parse(server.URL())
	if err != nil {
		t.Fatal(err)
	}
	decoding := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		r.Out.URL.RawPath = ""
	}})
	defer decoding.Close()
	wantEqual(t, "behind a proxy that decodes paths", doctor(t, decoding.URL, key), "ok ok ok ok FAIL ok FAIL skip skip")
}

func wantDiagnosis(t *testing.T, baseURL, key, webhookURL, wantVerdicts, mention string) {
	t.Helper()
	verdicts, printed := doctorSays(t, baseURL, key, "--webhook-url", webhookURL)
	if verdicts != wantVerdicts || !strings.Contains(printed, mention) {
		t.Errorf("got %q, want %q and a mention of %q", verdicts, wantVerdicts, mention)
	}
}

func TestDoctorFindsNoFaultInWhatTheCatalogRefuses(t *testing.T) {
	t.Parallel()
	const command = `echo '{"type":"doctor.check"}' | eventail types import -`
	base, admin, hook := harness.Shared(t).URL(), harness.NewOrg(t), harness.NewReceiver(t, harness.Accept).URL
	admin.Patch(t, "/v1/organization", harness.Object{"strictEventTypes": true}).Want(200)
	user := admin.NewPrincipal(t, "user", harness.Allow("events:publish", "events:read", "subscriptions:manage"))
	wantDiagnosis(t, base, user.Key, hook, "ok ok skip skip skip skip skip ok skip", command)
	wantDiagnosis(t, base, admin.Key, hook, "ok ok ok ok ok ok ok ok ok", "Added doctor.check")
	admin.Post(t, "/v1/events", harness.Object{"type": "unlisted"}).WantReason("type_unknown")

	admin.Put(t, "/v1/event-types/doctor.check", harness.Object{"schema": false}).Want(200)
	wantDiagnosis(t, base, admin.Key, hook, "ok ok skip skip skip skip skip ok skip", "has a schema")
	admin.Put(t, "/v1/event-types/doctor.check", harness.Object{"status": "retired"}).Want(200)
	wantDiagnosis(t, base, admin.Key, hook, "ok ok skip skip skip skip skip skip skip", "is retired")
}

func TestDoctorChecksWhatANarrowKeyAllows(t *testing.T) {
	t.Parallel()
	const publish, subscribe = "events:publish", "subscriptions:manage"
	for name, c := range map[string]struct {
		grant             harness.Grant
		verdicts, mention string
	}{
		"one workflow":   {harness.Allow(publish, subscribe, "workflows:certs").Under("acme/"), "ok ok ok ok ok ok ok ok ok", ""},
		"only workflows": {harness.Allow(publish, "workflows:*").In("acme"), "ok ok ok ok ok ok ok skip skip", subscribe},
		"no reading":     {harness.Allow(publish, subscribe), "ok ok ok skip skip skip skip ok skip", "events:read"},
		"no publishing":  {harness.Allow("events:read"), "ok ok skip skip skip skip skip skip skip", publish},
	} {
		t.Run(name, func(t *testing.T) {
			key := harness.NewOrg(t).NewPrincipal(t, "narrow", c.grant).Key
			wantDiagnosis(t, harness.Shared(t).URL(), key, harness.NewReceiver(t, harness.Accept).URL, c.verdicts, c.mention)
		})
	}
}

func TestDoctorsHintsFitTheCause(t *testing.T) {
	t.Parallel()
	const unreachable, noWebhook = "FAIL skip skip skip skip skip skip skip skip", "ok ok ok ok ok ok ok FAIL skip"
	key, base := harness.NewOrg(t).Key, harness.Shared(t).NewLossyProxy(t).URL
	refusing := harness.NewReceiver(t, harness.Statuses(http.StatusUnauthorized)).URL
	wantDiagnosis(t, base, key, refusing, noWebhook, "Look at the receiver; one that verifies needs --webhook-secret")
	wantDiagnosis(t, base, key, "ftp://127.0.0.1/hook", noWebhook, "Look at --webhook-url")
	wantDiagnosis(t, base, "wrong", refusing, "ok FAIL skip skip skip skip skip skip skip", "Look at the API key")
	wantDiagnosis(t, strings.TrimSuffix(base, "ev/"), key, refusing, unreachable, "path prefix")

	redirecting := httptest.NewServer(http.RedirectHandler(base+"healthz", http.StatusMovedPermanently))
	defer redirecting.Close()
	wantDiagnosis(t, redirecting.URL, key, refusing, unreachable, "follow no redirect")
}
