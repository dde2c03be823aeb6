package service_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

type fixture struct {
	*servicetest.Fixture
	t *testing.T
}

// newFixture's subscriptions may name a loopback URL. Nothing is sent to it.
func newFixture(t *testing.T) fixture {
	guard := webhook.SystemGuard()
	guard.AllowLoopback = true
	return fixture{servicetest.New(t, service.Config{Guard: guard}), t}
}

// caller adds a principal with that grant.
func (f fixture) caller(id string, grant access.Grant) *access.Caller {
	principal := servicetest.Must(f.Principals.Put(f.t.Context(), f.Admin, id, grant, etag.Always))(f.t)
	return &access.Caller{Org: f.Admin.Org, Principal: principal}
}

// reader adds a principal that sees only the events of the namespace "mine".
func (f fixture) reader() *access.Caller {
	return f.caller("reader", access.Grant{Permissions: []string{access.ReadEvents}, Scope: access.Scope{Namespace: "mine"}})
}

func (f fixture) subscribe(settings subscription.Settings) subscription.Saved {
	f.t.Helper()
	return servicetest.Must(f.Subscriptions.Create(f.t.Context(), f.Admin, settings, ""))(f.t)
}

func types(names ...string) subscription.Settings {
	return subscription.Settings{Events: subscription.Set(names)}
}

// outcome spells an error as a client sees it.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	if p, ok := errors.AsType[*problem.Error](err); ok {
		return fmt.Sprintf("%s: %s", p.Reason, p.Message)
	}
	return err.Error()
}
