package integration_test

import (
	"context"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

type limitsFixture struct {
	*servicetest.Fixture
	t *testing.T
}

func withLimitsFixture(t *testing.T, test func(limitsFixture)) {
	servicetest.InBubble(t, func(t *testing.T) { test(limitsFixture{servicetest.New(t, service.Config{}), t}) })
}

func (f limitsFixture) change(text string) (change access.LimitsChange) {
	servicetest.Check(f.t, json.Unmarshal([]byte(text), &change))
	return change
}

func (f limitsFixture) put(by *access.Caller, id, limits string) (*access.Principal, error) {
	grant := access.Grant{Permissions: []string{access.Everything, access.ManageOrganizations}}
	return f.Directory.PutWithLimits(f.t.Context(), by, id, grant, f.change(limits), etag.Always)
}

// key puts a principal, and returns a new key of it.
func (f limitsFixture) key(id, limits string) string {
	servicetest.Must(f.put(f.Admin, id, limits))(f.t)
	_, secret, err := f.Directory.CreateKey(f.t.Context(), f.Admin, id, access.KeyOptions{})
	servicetest.Check(f.t, err)
	return secret
}

func (f limitsFixture) holder(key string) *access.Caller {
	return servicetest.Must(f.Directory.Authenticate(f.t.Context(), key))(f.t)
}

func (f limitsFixture) putOrganization(by *access.Caller, id, limits string) (access.Organization, error) {
	return f.Directory.PutOrganization(f.t.Context(), by, id, access.OrganizationChange{Limits: f.change(limits)}, etag.Always)
}

func (f limitsFixture) want(what string, got access.Limits, want string) {
	f.t.Helper()
	if text := servicetest.Must(json.Marshal(got))(f.t); string(text) != want {
		f.t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

// rewriteAsTheLastRelease stores a principal again, with only the fields that that version knows.
func (f limitsFixture) rewriteAsTheLastRelease(id string) {
	type record = map[string]jsontext.Value
	principals := roster.New[record](f.Tables, f.Clock, f.Core.Rosters, port.Access, "principals")
	servicetest.Check(f.t, principals.Update(f.t.Context(), access.DefaultOrg, func(e *roster.Edit[record]) error {
		stored, _ := e.Get(id)
		known := record{}
		for _, field := range []string{"ref", "permissions", "keys", "createdAt", "updatedAt"} {
			known[field] = (*stored)[field]
		}
		e.Put(id, &known)
		return nil
	}))
}

func TestLimitsOutlastTheLastRelease(t *testing.T) {
	withLimitsFixture(t, func(f limitsFixture) {
		key := f.key("p", `{}`)
		for _, step := range []struct{ change, want string }{
			{`{"streams":3}`, `{"streams":3}`},
			{`{}`, `{"streams":3}`},
			{`{"subscriptions":0}`, `{"subscriptions":0,"streams":3}`},
			{`{"subscriptions":null,"streams":null}`, `{}`},
		} {
			servicetest.Must(f.put(f.Admin, "p", step.change))(f.t)
			f.rewriteAsTheLastRelease("p")
			f.want("the caller after "+step.change, f.holder(key).Limits, step.want)
			f.want("the record after "+step.change, servicetest.Must(f.Directory.Get(f.t.Context(), f.Admin, "p"))(f.t).Limits, step.want)
			f.want("the list after "+step.change, servicetest.Must(f.Directory.List(f.t.Context(), f.Admin))(f.t)[1].Limits, step.want)
		}
	})
}

type countingTables struct {
	port.Tables
	gets int
}

func (c *countingTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	c.gets++
	return c.Tables.Get(ctx, key)
}

func TestLimitsAddNoReadToARequest(t *testing.T) {
	withLimitsFixture(t, func(f limitsFixture) {
		keys := []string{f.key("new", `{"streams":3}`), f.key("old", `{"streams":3}`)}
		f.rewriteAsTheLastRelease("old")
		counted := &countingTables{Tables: f.Tables.Tables}
		f.Tables.Tables = counted
		for _, key := range keys {
			f.holder(key)
			counted.gets = 0
			f.holder(key)
			if counted.gets != 1 {
				f.t.Errorf("got %d reads, want only the principal's", counted.gets)
			}
		}
	})
}

func TestAnOrganizationsLimitsHoldAtOnceHereAndSoonElsewhere(t *testing.T) {
	withLimitsFixture(t, func(f limitsFixture) {
		elsewhere := f.Directory
		f.Restart(0)
		f.holder(servicetest.AdminKey)
		servicetest.Must(f.putOrganization(f.Admin, access.DefaultOrg, `{"streams":3}`))(f.t)
		f.want("here", f.holder(servicetest.AdminKey).OrgLimits, `{"streams":3}`)
		time.Sleep(5 * time.Second)
		f.Directory = elsewhere
		f.want("elsewhere", f.holder(servicetest.AdminKey).OrgLimits, `{"streams":3}`)
	})
}

func TestNobodySetsLimitsLooserThanTheirOwn(t *testing.T) {
	withLimitsFixture(t, func(f limitsFixture) {
		t, ctx := f.t, f.t.Context()
		limited := f.holder(f.key("limited", `{"streams":5}`))
		f.key("loose", `{"streams":9}`)
		for _, id := range []string{"limited", "loose", "new"} {
			for _, limits := range []string{`{"streams":6}`, `{"streams":null}`} {
				if _, err := f.put(limited, id, limits); !problem.Is(err, problem.CodeForbidden) {
					t.Errorf("setting %s on the principal %s: got %v", limits, id, err)
				}
				if _, err := f.putOrganization(limited, id, limits); !problem.Is(err, problem.CodeForbidden) {
					t.Errorf("setting %s on the organization %s: got %v", limits, id, err)
				}
			}
		}
		for _, id := range []string{"loose", "admin"} {
			if _, _, err := f.Directory.CreateKey(ctx, limited, id, access.KeyOptions{}); !problem.Is(err, problem.CodeForbidden) {
				t.Errorf("creating a key of %s: got %v", id, err)
			}
		}
		f.want("a new principal", servicetest.Must(f.put(limited, "new", `{}`))(t).Limits, `{"streams":5}`)
		f.want("one that is sent back", servicetest.Must(f.put(limited, "loose", `{"streams":9}`))(t).Limits, `{"streams":9}`)
		f.want("one that is tightened", servicetest.Must(f.put(limited, "loose", `{"streams":4}`))(t).Limits, `{"streams":4}`)
		f.want("a new tenant", servicetest.Must(f.putOrganization(limited, "tenant", `{}`))(t).Limits, `{"subscriptions":100,"streams":5,"requestsPerSecond":100}`)
		key := servicetest.Must(f.Directory.CreateOrganization(ctx, limited, "posted"))(t)
		f.want("a new organization", f.holder(key).OrgLimits, `{"streams":5}`)
	})
}

func TestARepairFreesAnAdminThatLimitedItself(t *testing.T) {
	withLimitsFixture(t, func(f limitsFixture) {
		servicetest.Must(f.put(f.Admin, "admin", `{"subscriptions":0}`))(f.t)
		repair := servicetest.Must(f.Directory.RepairAdmin(f.t.Context(), access.DefaultOrg))(f.t)
		f.rewriteAsTheLastRelease("admin")
		f.want("the admin", f.holder(repair.Secret).Limits, `{}`)
		if !repair.Widened {
			f.t.Error("the repair doesn't say that it widened the admin's other keys")
		}
	})
}
