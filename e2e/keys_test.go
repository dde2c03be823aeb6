package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

type keyRecord struct {
	ID         string    `json:"id"`
	Label      string    `json:"label"`
	LastFour   string    `json:"lastFour"`
	ExpiresAt  time.Time `json:"expiresAt"`
	LastUsedAt time.Time `json:"lastUsedAt"`
}

func TestAKeyShowsItsLabelExpiryEndingAndLastUse(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	admin.PutPrincipal(t, "p", harness.Allow())
	const path = "/v1/principals/p/keys"
	var key harness.Key
	admin.Post(t, path, object{"label": "Zoë's <laptop>", "expiresAt": "2999-01-01 01:00:00+01:00"}).Want(201).Into(&key)
	plain := admin.NewKey(t, "p")
	want := []keyRecord{
		{ID: key.ID, Label: "Zoë's <laptop>", LastFour: key.Key[len(key.Key)-4:], ExpiresAt: time.Date(2999, 1, 1, 0, 0, 0, 0, time.UTC)},
		{ID: plain.ID, LastFour: plain.Key[len(plain.Key)-4:]},
	}
	wantEqual(t, "the keys", harness.List[keyRecord](t, admin, path+"?limit=100", "keys"), want)

	before := time.Now().Truncate(time.Second)
	whoAmI(t, admin.WithKey(key.Key))
	got := harness.List[keyRecord](t, admin, path+"?limit=100", "keys")
	if got[0].LastUsedAt.Before(before) || got[0].LastUsedAt.After(time.Now()) || !got[1].LastUsedAt.IsZero() {
		t.Errorf("after the first key was used at %s, the keys are %+v", before, got)
	}

	for body, field := range map[string]string{
		`{"expiresAt":""}`:                             "expiresAt",
		`{"expiresAt":"2999-01-01T00:00:00"}`:          "offset",
		`{"expiresAt":"2020-01-01T00:00:00Z"}`:         "future",
		`{"expiresAt":"0001-01-01T00:00:00Z"}`:         "future",
		`{"expires_at":"2999-01-01T00:00:00Z"}`:        "expires_at",
		`{"label":"a\nb"}`:                             "label",
		`{"label":"` + strings.Repeat("é", 201) + `"}`: "label",
	} {
		admin.Post(t, path, body).WantError(400, field)
	}
	wantEqual(t, "the keys after the refusals", len(admin.Keys(t, "p")), 2)
}

func TestAnOrganizationKeepsAnAdminKeyThatDoesNotExpire(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	permanent := admin.Keys(t, "admin")[0]
	admin.Post(t, "/v1/principals/admin/keys", object{"expiresAt": "2999-01-01T00:00:00Z"}).Want(201)
	admin.Delete(t, "/v1/principals/admin/keys/"+permanent.ID).WantError(409, "expire")
}

func repairAdmin(t *testing.T, server *harness.Server, args ...string) *harness.Client {
	t.Helper()
	var repaired harness.Key
	if err := harness.Decode([]byte(server.Run(t, append([]string{"repair-admin", "--json"}, args...)...).Want()), &repaired); err != nil {
		t.Fatal(err)
	}
	return server.Client(repaired.Key)
}

func TestLostAccessIsRepairedFromTheStorageAlone(t *testing.T) {
	t.Parallel()
	server := harness.Start(t, harness.Options{})
	admin := server.Client(harness.AdminKey)
	admin.Post(t, "/v1/organizations", object{"id": "acme"}).Want(201) // its answer is lost
	own := admin.Keys(t, "admin")[0]
	admin.NewKey(t, "admin") // nobody copies it
	admin.PutPrincipal(t, "admin", harness.Allow("*"))
	admin.Delete(t, "/v1/principals/admin/keys/"+own.ID).Want(204)
	admin.Get(t, "/v1/me").WantError(401)

	admin = repairAdmin(t, server)
	admin.Post(t, "/v1/organizations", object{"id": "globex"}).Want(201)

	server.Stop(t, syscall.SIGTERM)
	acme := repairAdmin(t, server, "--org=acme")
	server.Run(t, "repair-admin", "--org=nobody").WantRefusal("nobody")
	server.Run(t, "repair-admin", "--org=").WantUsageError("--org")
	server.Restart(t)
	wantEqual(t, "the repaired key's organization", whoAmI(t, acme).Organization, "acme")
	acme.Post(t, "/v1/organizations", object{"id": "initech"}).WantError(403)

	heir := acme.NewPrincipal(t, "heir", harness.Allow("*"))
	heir.PutPrincipal(t, "admin", harness.Allow("events:read").Under("a/"))
	repairAdmin(t, server, "--org=acme").Publish(t, ofType("a"))
	heir.Delete(t, "/v1/principals/admin").Want(204)
	repaired := repairAdmin(t, server, "--org=acme")
	repaired.Publish(t, ofType("a"))
	acme.Get(t, "/v1/me").WantError(401)
	wantAbsent(t, "the server's output", server.Stdout()+server.Logs(), repaired.Key)
}

func TestARepairReplacesTheKeyThatCommandsFind(t *testing.T) {
	t.Parallel()
	server := harness.StartEmbedded(t, t.TempDir(), harness.Options{GenerateAdminKey: true})
	printed := server.Run(t, "repair-admin").Want("organizations:manage")
	kept, err := os.ReadFile(filepath.Join(server.DataDir(), "admin.key"))
	if err != nil || !strings.HasSuffix(printed, "Admin key: "+string(kept)) {
		t.Fatalf("printed %q, and admin.key holds %q (%v)", printed, kept, err)
	}
	wantEqual(t, "the key's principal", whoAmI(t, server.Client(strings.TrimSpace(string(kept)))).PrincipalID, "admin")
}
