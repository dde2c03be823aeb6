package cli_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

// newPlatform returns a shell with the key of the server's first admin, who may act for tenants.
func newPlatform(t *testing.T, server *harness.Server) shell {
	return newShell(t).with("EVENTAIL_URL="+server.URL(), "EVENTAIL_API_KEY="+harness.AdminKey)
}

// newTenant creates one, and returns its id and a shell that acts in it.
func (s shell) newTenant() (id string, tenant shell) {
	s.t.Helper()
	id = "cli-" + strings.ToLower(rand.Text())
	tenant = s.with("EVENTAIL_ORGANIZATION=" + id)
	tenant.ok("organizations put " + id)
	return id, tenant
}

func TestCommandsActInATenant(t *testing.T) {
	t.Parallel()
	platform := newPlatform(t, harness.Shared(t))
	id, acme := platform.newTenant()
	_, other := platform.newTenant()
	event := platform.field("publish invoice.paid --organization "+id, "id")
	acme.ok("events", event)
	wantLines(t, other.ok("events --json"), 0)
	other.ok("--organization "+id+" events", event)
	acme.ok("whoami --json", `"organization":"`+id+`"`, `"homeOrganization":"default"`)
	acme.ok("doctor", "ok")

	acme.ok("principals put team --permission events:read,subscriptions:manage")
	acme.ok("subscriptions create --type a --owner team --json", `"principalId":"team"`)
	acme.ok("subscriptions create --type a --json", `"principalId":"admin"`)

	// A file's keys are the same in each tenant, and must not make it a repeat in the second.
	for _, tenant := range []shell{acme, other} {
		tenant.piping(`{"type":"filed"}`).ok("publish --file -")
		wantLines(t, tenant.ok("events --type filed --json"), 1)
	}

	platform.fails(2, "organizations delete "+id+" --organization other", "doesn't apply")
	platform.fails(1, "events --organization nobody", "nobody")
	for _, command := range []string{
		"publish a", "doctor", "types generate --lang go", "erasures create --namespace-prefix a", "repair-admin", "redispatch --since 1h", "dlq list",
	} {
		platform.fails(2, command+" --organization=", "--org", "is empty")
		platform.with("EVENTAIL_ORGANIZATION=").fails(2, command, "EVENTAIL_ORGANIZATION is empty")
	}
	acme.fails(2, "dlq redrive exhausted", "every organization")
}

func TestAGrowingFileThatMixesTenantsRecordsEachEventOnce(t *testing.T) {
	t.Parallel()
	platform := newPlatform(t, harness.Shared(t))
	a, inA := platform.newTenant()
	b, inB := platform.newTenant()
	named := func(id string) string {
		return fmt.Sprintf(`{"type":"a","organization":%q,"idempotencyKey":""}`+"\n", id)
	}
	own := fmt.Sprintf(`{"type":"own","executionId":%q}`+"\n", a)

	// Three lines go in two requests and four in one, whose share for a is the same as before.
	for _, third := range []string{named(b), own} {
		publish, file := "publish --file - --idempotency-key "+rand.Text(), named(a)+named(a)+third
		platform.piping(file).ok(publish, "3 events")
		platform.piping(file+third).ok(publish, "4 events")
	}
	wantLines(t, inA.ok("events --json"), 4)
	wantLines(t, inB.ok("events --json"), 2)
	wantLines(t, platform.ok("execution --json "+a), 2)
	platform.piping(named(b)+named("nobody")).fails(1, "publish --file -", `no organization "nobody"`, "Nothing was recorded")
	wantLines(t, inB.ok("events --json"), 2)
}

func TestAccessTokensAndStreamTokens(t *testing.T) {
	t.Parallel()
	server := harness.Shared(t)
	_, acme := newPlatform(t, server).newTenant()
	holding := func(token string) shell { return newPlatform(t, server).with("EVENTAIL_API_KEY=" + token) }
	var token struct {
		ID    string `json:"id"`
		Token string `json:"token"`
	}
	must(t, harness.Decode([]byte(acme.ok("access-tokens create --expires 2d --read-only --json", server.URL()+"/portal/#token=eva_")), &token))
	viewer, customer := holding(token.Token), holding(acme.field("access-tokens create", "token"))
	viewer.fails(1, "subscriptions create --type a")
	viewer.ok("subscriptions list", customer.field("subscriptions create --type a", "id"))
	acme.ok("access-tokens revoke " + token.ID)
	viewer.fails(1, "events", "token")
	acme.ok("access-tokens revoke-all")
	customer.fails(1, "events", "token")
	acme.fails(2, "access-tokens create --expires 0s", "--expires")
	acme.fails(2, "access-tokens create --principal=", "--principal is empty")

	stream := server.Client("").Stream(t, "/v1/streams/events?token="+acme.field("stream-token --execution exe_81", "token"))
	acme.ok("publish a --execution exe_82")
	if want, got := acme.field("publish a --execution exe_81", "id"), stream.Events(t, 1)[0].ID; got != want {
		t.Errorf("the stream sent %s first, want %s", got, want)
	}
	acme.fails(2, "stream-token --execution=", "--execution is empty")
}

func TestPortalUpdateChangesOnlyWhatIsGiven(t *testing.T) {
	t.Parallel()
	platform := newPlatform(t, harness.Start(t, harness.Options{}))
	blank := platform.field("portal show", "etag")
	platform.ok("portal update --name Pay --color #0b5fff --frame-origin https://app.example.com --logo-url https://example.com/l.png")
	platform.ok("portal update --color= --logo-url= --base-url https://example.com/ev --json",
		`{"name":"Pay","frameOrigins":["https://app.example.com"],"baseUrl":"https://example.com/ev","etag":`)
	platform.ok("access-tokens create", "https://example.com/ev/portal/#token=")
	platform.fails(1, "portal update --name Other --if-match "+blank, "nothing was updated")
	platform.fails(1, "portal update --color blue", "color")
	platform.fails(2, "portal update", "nothing to change")
	platform.fails(2, "portal update --name Acme --organization acme", "doesn't apply")
	platform.with("EVENTAIL_ORGANIZATION=acme").ok("portal show", "Pay")
}

func TestAnErasedEventIsShownAsSuchAndNotSentOn(t *testing.T) {
	t.Parallel()
	platform := newPlatform(t, harness.Start(t, harness.Options{RetrySchedule: "1s,1s,2s,4s,8s,1h"}))
	id, acme := platform.newTenant()
	failing := harness.NewReceiver(t, harness.Statuses(http.StatusInternalServerError))
	sub := acme.field("subscriptions create --type leaked --url "+failing.URL, "id")
	leaked := acme.field("publish leaked --data 81", "id")
	harness.Eventually(t, "an attempt", func() bool { return strings.Contains(acme.ok("deliveries list "+sub+" --json"), "lastAttempt") })
	acme.ok("publish kept")
	acme.ok("erasures show "+acme.field("erasures create --event "+leaked, "id"), "status")
	acme.ok("events", "(erased)")
	acme.ok("events show "+leaked+" --json", `"data":null,"erased":true`)
	harness.Eventually(t, "the delivery's end", func() bool { return strings.Contains(acme.ok("deliveries list "+sub), "event_erased") })
	acme.fails(1, "deliveries redeliver "+sub+" "+leaked, "erased")
	acme.fails(1, "listen --event "+leaked+" --forward-to "+harness.NewReceiver(t, harness.Accept).URL, "erased")
	acme.fails(2, "erasures create", "event", "namespace-prefix")
	acme.fails(2, "erasures create --namespace-prefix=", "--namespace-prefix is empty")

	_, other := platform.newTenant()
	other.piping(acme.ok("events --json")).ok("publish --file -", "Left out 1 event", "Published 1 event")

	acme.ok("erasures show "+acme.field("erasures create --namespace-prefix users/81/", "id"), "users/81/")
	deletion := acme.field("organizations delete "+id, "id")
	acme.fails(1, "events", id)
	platform.ok("erasures show "+deletion, id)
	waiting := platform.start("erasures show --wait " + deletion)
	waiting.await("Waiting for " + deletion)
	must(t, waiting.cmd.Process.Signal(os.Interrupt))
	waiting.want(1, "goes on")
}

func TestOperatorsCommandsTakeATenant(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{RetrySchedule: "1s"})
	id, acme := newPlatform(t, server).newTenant()
	acme.ok("subscriptions create --type a --url " + harness.NewReceiver(t, harness.Statuses(http.StatusInternalServerError)).URL)
	event := acme.field("publish a", "id")
	harness.Eventually(t, "the dead letter", func() bool {
		return strings.Contains(server.Run(t, "dlq", "list", "--organization", id).Want(), event)
	})
	server.Run(t, "dlq", "list", "--organization", "default").Want("No dead letters")
	server.Run(t, "redispatch", "--since=1h", "--organization", id).Want(id)
	server.Run(t, "repair-admin", "--organization", id).Want("The admin of " + id)
}
