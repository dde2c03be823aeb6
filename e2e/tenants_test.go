package e2e_test

import (
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	organizationHeader = "Eventail-Organization"
	actInOrganizations = "organizations:act"
)

// supportRole reads any tenant's events and deliveries, and changes nothing.
var supportRole = []string{actInOrganizations, "events:read", "workflows:*", "subscriptions:read"}

// A tenant is an organization that PUT made, with a client of the platform's that acts in it.
type tenant struct {
	id string
	*harness.Client
}

func uniqueID(stem string) string { return stem + "-" + strings.ToLower(rand.Text()[:12]) }

func actingIn(c *harness.Client, id string) *harness.Client {
	return c.WithHeader(organizationHeader, id)
}

// putTenant makes a tenant with no rate of requests, which a quick test would reach.
func putTenant(t *testing.T, first *harness.Client) tenant {
	t.Helper()
	id := uniqueID("tenant")
	first.Put(t, "/v1/organizations/"+id, object{"limits": object{"requestsPerSecond": nil}}).Want(200)
	return tenant{id, actingIn(first, id)}
}

// ownKey returns a client with a new key of the tenant's admin.
func (o tenant) ownKey(t *testing.T) *harness.Client {
	t.Helper()
	return o.WithKey(o.NewKey(t, "admin").Key)
}

// staff returns a client of a new principal of the default organization.
func staff(t *testing.T, first *harness.Client, permissions ...string) *harness.Client {
	t.Helper()
	return first.NewPrincipal(t, uniqueID("staff"), harness.Allow(permissions...))
}

type accessToken struct {
	ID        string    `json:"id"`
	Token     string    `json:"token"`
	PortalURL string    `json:"portalUrl"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// mintAccess returns a new access token, and a client that sends it.
func mintAccess(t *testing.T, minter *harness.Client, body any) (holder *harness.Client, token accessToken) {
	t.Helper()
	minter.Post(t, "/v1/access-tokens", body).Want(201).Into(&token)
	return minter.WithKey(token.Token), token
}

// boundToken returns a stream token for those filters.
func boundToken(t *testing.T, minter *harness.Client, filters any) string {
	t.Helper()
	var minted streamToken
	minter.Post(t, "/v1/streams/token", filters).Want(201).Into(&minted)
	return minted.Token
}
