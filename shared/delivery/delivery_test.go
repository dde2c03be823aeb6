package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// A rig is a fixture whose webhooks go to a function.
type rig struct {
	*servicetest.Fixture
	t *testing.T

	mu     sync.Mutex
	answer webhook.Result
	sent   []webhook.Request
	times  []time.Time
}

func newRig(t *testing.T, schedule ...time.Duration) *rig {
	r := &rig{t: t}
	guard := webhook.SystemGuard()
	guard.AllowLoopback = true
	r.Fixture = servicetest.New(t, service.Config{Sender: r, Guard: guard, RetrySchedule: schedule})
	r.answers(http.StatusOK)
	return r
}

func (r *rig) answers(status int) {
	if r.answer = (webhook.Result{StatusCode: status}); status != http.StatusOK {
		r.answer.Stage = webhook.StageStatus
	}
}

func (r *rig) Send(_ context.Context, request webhook.Request) webhook.Result {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := r.answer
	result.At = r.Clock.Now()
	r.sent, r.times = append(r.sent, request), append(r.times, result.At)
	return result
}

func (r *rig) subscribe(events ...string) string {
	return servicetest.Must(r.Subscriptions.Create(r.t.Context(), r.Admin, subscription.Settings{
		URL: subscription.Set("http://127.0.0.1/hook"), Secret: subscription.Set("0123456789abcdef"), Events: subscription.Set(events),
	}, ""))(r.t).ID
}

func (r *rig) change(id string, settings subscription.Settings) {
	servicetest.Must(r.Subscriptions.Update(r.t.Context(), r.Admin, id, settings, etag.Always))(r.t)
}

func (r *rig) deliveries(id string) []record.Record {
	records, _, err := r.Deliveries.List(r.t.Context(), r.Admin, id, record.Query{Limit: 1000})
	servicetest.Check(r.t, err)
	return records
}

// pass lets time go by in steps, working at each.
func (r *rig) pass(total, step time.Duration) {
	for r.Work(); total > 0; total -= step {
		r.Clock.Advance(step)
		r.Work()
	}
}

func (r *rig) wantSent(want ...string) {
	r.t.Helper()
	got := map[string]int{}
	for _, request := range r.sent {
		got[request.ID]++
	}
	wanted := map[string]int{}
	for _, id := range want {
		wanted[id]++
	}
	if diff := cmp.Diff(wanted, got); diff != "" {
		r.t.Errorf("requests for each event (-want +got):\n%s", diff)
	}
}

func TestTheWholeScheduleEndsInTheDeadLetterQueue(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.answers(http.StatusInternalServerError)
		sub := r.subscribe("a")
		r.Publish(`{"type":"a"}`)
		r.Work()
		for i, wait := range record.DefaultSchedule {
			r.pass(wait-time.Millisecond, wait-time.Millisecond)
			if got := r.deliveries(sub)[0]; got.Status != record.Pending || got.Attempts != i+1 {
				t.Fatalf("just before retry %d: %s after %d attempts", i+1, got.Status, got.Attempts)
			}
			r.pass(time.Millisecond, time.Millisecond)
		}
		if got := r.deliveries(sub)[0]; got.Status != record.Failed || got.Attempts != 11 || len(r.sent) != 11 {
			t.Errorf("got %s after %d attempts and %d requests, want failed after 11", got.Status, got.Attempts, len(r.sent))
		}
		if dead := r.Drain(port.Exhausted); len(dead) != 1 {
			t.Errorf("got %d dead letters, want 1", len(dead))
		}
	})
}

func TestALateDispatchUsesTheSelectionOfItsTime(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.Publish(`{"type":"a"}`)
		sub := r.subscribe("a")
		first := r.Publish(`{"type":"a"}`)
		r.Publish(`{"type":"b"}`)
		r.change(sub, subscription.Settings{Events: subscription.Set([]string{"b"})})
		r.Publish(`{"type":"a"}`)
		second := r.Publish(`{"type":"b"}`)
		r.change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		r.Publish(`{"type":"b"}`)
		r.change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		r.Work()
		r.wantSent(first.ID, second.ID)
	})
}

func TestARepeatedDispatchSendsNothingAgain(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.subscribe("a")
		e := r.Publish(`{"type":"a"}`)
		commits := r.Tables.TakeCommits()
		for range 2 {
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), append(commits, commits...)))
			r.Work()
		}
		r.wantSent(e.ID)
	})
}

func TestACrashBetweenRecordingAFailureAndSchedulingItsRetryLosesNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Hour)
		r.answers(http.StatusBadGateway)
		r.subscribe("a")
		e := r.Publish(`{"type":"a"}`)
		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		messages := r.Drain(port.FirstAttempts)
		r.Tables.OnWrite = func(apply func() error) error { return errors.Join(apply(), errors.New("killed")) }
		if r.Deliveries.Deliver(t.Context(), messages)[0] == nil {
			t.Fatal("the message was acknowledged")
		}
		r.Tables.OnWrite = nil
		servicetest.Check(t, r.Deliveries.Deliver(t.Context(), messages)[0])
		r.pass(time.Hour, time.Hour)
		r.wantSent(e.ID, e.ID)
	})
}

func TestAMessageThatCannotBeReadFailsAlone(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.subscribe("a")
		e := r.Publish(`{"type":"a"}`)
		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		errs := r.Deliveries.Deliver(t.Context(), append(r.Drain(port.FirstAttempts), port.Received{Body: "{"}, port.Received{Body: `{"v":2}`}))
		if errs[0] != nil || errs[1] == nil || errs[2] == nil {
			t.Errorf("got %v, want errors for the last two only", errs)
		}
		r.wantSent(e.ID)
	})
}

func TestDeliveriesPageNewestFirstAcrossShards(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		sub := r.subscribe("a")
		var want, got []string
		for i := range 50 {
			want = append([]string{r.Publish(fmt.Sprintf(`{"type":"a","data":%d}`, i)).ID}, want...)
		}
		r.Work()
		for query := (record.Query{Limit: 7}); ; {
			records, next, err := r.Deliveries.List(t.Context(), r.Admin, sub, query)
			servicetest.Check(t, err)
			for _, record := range records {
				got = append(got, record.EventID)
			}
			if query.After = next; next == "" {
				break
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})
}

func TestAnEventThatTheOwnerMayNoLongerSeeIsNeitherSentNorListed(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		admin := r.Admin
		grant := func(permissions ...string) *access.Principal {
			return servicetest.Must(r.Directory.Put(t.Context(), admin, "owner", access.Grant{Permissions: permissions}, etag.Always))(t)
		}
		r.Admin = &access.Caller{Org: admin.Org, Principal: grant(access.ManageSubscriptions, access.ReadEvents)}
		sub := r.subscribe("a")
		r.Admin = admin
		e := r.Publish(`{"type":"a"}`)
		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		grant(access.ManageSubscriptions)
		r.Work()
		r.wantSent()
		if listed := len(r.deliveries(sub)) + len(servicetest.Must(r.Deliveries.OfEvent(t.Context(), admin, e.ID))(t)); listed > 0 {
			t.Errorf("%d deliveries are listed", listed)
		}
	})
}
