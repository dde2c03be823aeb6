package cli_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestARunWithTheSameIdempotencyKeyActsOnce(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	proxy, receiver := harness.Shared(t).NewLossyProxy(t), harness.NewReceiver(t, harness.Accept)
	sh = sh.with("EVENTAIL_URL=" + proxy.URL)
	create := "subscriptions create --type a --idempotency-key create --url " + receiver.URL
	sh.fails(2, create, "needs --secret")
	proxy.LoseNextWrite.Store(true)
	id := sh.field(create+" --secret "+harness.Secret, "id")
	sh.ok(create+" --secret "+harness.Secret, id)
	wantLines(t, sh.ok("subscriptions list --json"), 1)

	rotate := "subscriptions rotate-secret --overlap 1h --idempotency-key rotate " + id
	sh.fails(2, rotate, "needs --secret")
	sh.ok(rotate + " --secret the-second-secret-of-the-receiver")
	sh.ok(rotate + " --secret the-second-secret-of-the-receiver")
	test := "subscriptions test --idempotency-key test " + id
	sh.ok(test, sh.field(test, "eventId"))
	receiver.Request(t, 1).Event(t, harness.Secret)

	// The server refuses a key that comes again with another request, which shows that it was sent.
	first, second := sh.field("publish a", "id"), sh.field("publish a", "id")
	redeliver := "deliveries redeliver --idempotency-key redeliver " + id + " "
	sh.ok(redeliver + first)
	sh.fails(1, redeliver+second, "409")
	recoverSince := "subscriptions recover --idempotency-key recover " + id + " --since "
	sh.fails(2, recoverSince+"1h", "needs a time")
	sh.ok(recoverSince + time.Now().Add(-time.Hour).Format(time.RFC3339))
	sh.fails(1, recoverSince+time.Now().Add(-2*time.Hour).Format(time.RFC3339), "409")
}

func TestIfMatchRefusesAChangeToWhatHasChanged(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	first, second := sh.field("publish a", "id"), sh.field("publish a", "id")
	sub := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL).ID
	sh.ok("principals put p --permission events:read --create-only", "etag")
	sh.ok("consumers put c --create-only --cursor " + first)
	sh.fails(1, "principals put p --permission events:read --create-only", "412")
	sh.fails(1, "consumers put c --now --create-only", "412")
	for show, changes := range map[string][]string{
		"principals show p": {"principals put p --permission events:publish", "principals delete p"},
		"consumers show c":  {"consumers put c --cursor " + second, "consumers delete c"},
		"types strict":      {"types strict on"},
		"subscriptions show " + sub: {
			"subscriptions update --description mine " + sub, "subscriptions enable " + sub,
			"subscriptions disable " + sub, "subscriptions rotate-secret " + sub,
		},
	} {
		etag := sh.field(show, "etag")
		sh.ok(changes[0] + " --if-match " + strings.Trim(etag, `"`))
		for _, change := range changes {
			sh.fails(1, change+" --if-match "+etag, "412")
			sh.fails(2, change+" --if-match=", "--if-match is empty")
		}
	}
}

func TestAnImportOfAShownTypeDoesNotUndoItsRetirement(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	sh.piping(`{"type":"a"}`).ok("types import - --create-only")
	show := sh.start("types show a --json")
	shown := sh.piping(show.want(0, "ETag: "))
	etag := strings.TrimSpace(strings.TrimPrefix(show.read(show.stderr), "ETag: "))
	sh.ok("types show a", etag)

	sh.piping(`{"type":"a","status":"retired"}`).ok("types import - --if-match " + etag)
	shown.fails(1, "types import - --if-match "+etag, "412")
	shown.fails(1, "types import - --create-only", "412")
	sh.piping(`{"type":"a"}{"type":"b"}`).fails(2, "types import - --if-match "+etag, "one type")
	sh.ok("types show a", "retired")
}

// interfering returns a shell whose writes each come just after those of edit.
func (s shell) interfering(edit func()) shell {
	target, err := url.Parse(harness.Shared(s.t).URL())
	must(s.t, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.In.Method != http.MethodGet {
			edit()
		}
		r.SetURL(target)
	}})
	s.t.Cleanup(proxy.Close)
	return s.with("EVENTAIL_URL=" + proxy.URL)
}

func TestACommandThatReadsAndThenWritesKeepsAnothersEdit(t *testing.T) {
	t.Parallel()
	sh, admin := newOrg(t)
	events := []string{sh.field("publish a", "id"), sh.field("publish a", "id"), sh.field("publish a", "id")}
	for i, cursor := range events[:2] { // the first creates the consumer, and the second moves it
		racing := sh.interfering(func() { admin.Put(t, "/v1/consumers/job", harness.Object{"cursor": cursor}) })
		racing.fails(1, "events --consumer job --advance", "was not advanced")
		wantLines(t, sh.ok("events --consumer job --json"), 2-i)
	}

	receiver := harness.NewReceiver(t, harness.Accept)
	sub := admin.Subscribe(t, receiver.URL)
	racing := sh.interfering(func() { admin.Patch(t, sub.Path(), harness.Object{"headers": harness.Object{"X-Team": "billing"}}) })
	racing.fails(1, "subscriptions update --url "+receiver.URL+"/moved "+sub.ID, "nothing was updated")
}

func TestAnAdvanceWhoseAnswerIsLostSucceeds(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	proxy := harness.Shared(t).NewLossyProxy(t)
	event := sh.field("publish a", "id")
	proxy.LoseNextWrite.Store(true)
	sh.with("EVENTAIL_URL="+proxy.URL).ok("events --consumer job --advance", event)
	sh.ok("consumers list", "caught up")
}

func TestAKeyTakesALabelAndAnExpiry(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	key := sh.field("keys create admin --label staging --expires 2100-01-01T00:00:00Z", "key")
	sh.ok("keys list admin", "staging", "2100-01-01T00:00:00Z", key[len(key)-4:])
	sh.ok("keys create admin --expires 90d")
	sh.fails(2, "keys create admin --expires=", "--expires is empty")
	sh.fails(2, "keys create admin --expires soon", "is not a time")
}

func TestWhatSelectsMoreOrLessThanWasMeantIsPointedOut(t *testing.T) {
	t.Parallel()
	sh, _ := newOrg(t)
	sh.ok("types strict on")
	sh.ok("subscriptions create --type job.complted", "Warning: ")
	id := sh.field("subscriptions create --type a --namespace-prefix acme/", "id")
	sh.ok("subscriptions update --type job.faild "+id, "Warning: ")
	sh.ok("subscriptions update --namespace-prefix= "+id, "--namespace-prefix is empty")
	for _, line := range []string{
		"principals put p --permission events:read --namespace-prefix=", "principals put p --permission events:read --namespace=",
		"subscriptions create --type a --namespace-prefix=", "subscriptions create --type a --workflow=,", "subscriptions test --idempotency-key= " + id,
	} {
		sh.fails(2, line, "is empty")
	}
}
