package service_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

func (f fixture) putTenant(id string, limits access.LimitsChange) {
	servicetest.Must(f.Organizations.PutOrganization(f.t.Context(), f.Admin, id, access.OrganizationChange{Limits: limits}, etag.Always))(f.t)
}

// publishMixed publishes a batch of events that are each given as ORGANIZATION/TYPE.
func (f fixture) publishMixed(caller *access.Caller, key, events string) error {
	var texts []string
	for word := range strings.FieldsSeq(events) {
		org, kind, _ := strings.Cut(word, "/")
		texts = append(texts, fmt.Sprintf(`{"organization":%q,"type":%q}`, org, kind))
	}
	drafts := servicetest.Must(event.ParseBatch([]byte(`{"events":[` + strings.Join(texts, ",") + `]}`)))(f.t)
	_, err := f.Events.Publish(f.t.Context(), caller, key, drafts...)
	return err
}

// logsOf spells the types that each of the organizations has recorded.
func (f fixture) logsOf(ids ...string) string {
	var logs []string
	for _, id := range ids {
		caller := servicetest.Must(f.Credentials.ActIn(f.t.Context(), f.Admin, id))(f.t)
		logs = append(logs, shown(f.Events.Feed(f.t.Context(), caller, service.FeedQuery{Limit: 1000})))
	}
	return strings.Join(logs, ", ")
}

func (f fixture) wantLogs(want string, ids ...string) {
	f.t.Helper()
	if got := f.logsOf(ids...); got != want {
		f.t.Errorf("%v have recorded %q, want %q", ids, got, want)
	}
}

func TestARetryFinishesAMixedBatch(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.putTenant("acme", access.LimitsChange{})
		f.putTenant("globex", access.LimitsChange{})
		const batch = "acme/a globex/b acme/c globex/d"
		var writes atomic.Int32
		f.Tables.OnWrite = func(apply func() error) error {
			if writes.Add(1) > 1 {
				return port.ErrFull
			}
			return apply()
		}
		err := f.publishMixed(f.Admin, "key", batch)
		f.Tables.OnWrite = nil
		partial := f.logsOf("acme", "globex")
		if !problem.Is(err, problem.CodeUnavailable) || partial != "a c, " && partial != ", b d" {
			t.Errorf("got %s and the logs %q, want a 503 and one tenant's events", outcome(err), partial)
		}

		f.Restart(0)
		servicetest.Check(t, f.publishMixed(f.Admin, "key", batch))
		f.wantLogs("a c, b d", "acme", "globex")
	})
}

func TestAMixedBatchTakesItsPublishersRateOnce(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.putTenant("acme", access.LimitsChange{})
		f.putTenant("globex", access.LimitsChange{})
		grant := access.Grant{Permissions: []string{access.PublishEvents, access.ActInOrganizations}}
		servicetest.Must(f.Principals.PutWithLimits(t.Context(), f.Admin, "p", grant, access.LimitsChange{EventsPerSecond: limit(2)}, etag.Always))(t)
		caller := servicetest.Must(f.Directory.Named(t.Context(), f.Admin.Org, "p"))(t)

		const batch = "acme/a globex/b acme/c globex/d"
		servicetest.Check(t, f.publishMixed(caller, "large", batch))
		servicetest.Check(t, f.publishMixed(caller, "large", batch)) // a repeat, with nothing left
		wantRetryAfter(t, f.publishMixed(caller, "next", "acme/e globex/f"), 2*time.Second)
		time.Sleep(2 * time.Second)
		servicetest.Check(t, f.publishMixed(caller, "next", "acme/e globex/f"))
		f.wantLogs("a c e, b d f", "acme", "globex")
	})
}

func TestOneTenantsRateRefusesAllOfAMixedBatch(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := newFixture(t)
		f.putTenant("acme", access.LimitsChange{EventsPerSecond: limit(1)})
		f.putTenant("globex", access.LimitsChange{EventsPerSecond: limit(1)})
		servicetest.Check(t, f.publishMixed(f.Admin, "", "globex/a"))

		const want = "too_many_events: events[1]: limits.eventsPerSecond: the organization's limit of 1 a second is reached"
		if got := outcome(f.publishMixed(f.Admin, "", "acme/b globex/c")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		servicetest.Check(t, f.publishMixed(f.Admin, "", "acme/d")) // the refused batch took nothing of its rate
		f.wantLogs("d, a", "acme", "globex")
	})
}
