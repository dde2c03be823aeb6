package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

const day = 24 * time.Hour

func (r *rig) logged(eventType string) []event.Event {
	match := eventlog.Match{Meta: func(e *event.Meta) bool { return e.Type == eventType }}
	return servicetest.Must(r.Log.Read(r.t.Context(), r.Admin.Org, r.Log.Beginning(), match, 1000))(r.t).Events
}

func (r *rig) load(id string) subscription.Owned {
	return servicetest.Must(r.Core.Subscriptions.Get(r.t.Context(), r.Admin, id))(r.t)
}

func TestFiveDaysOfFailuresDisable(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Second)
		sub := r.subscribe("a")
		attemptAfter := func(wait time.Duration, status int, wantActive bool) {
			t.Helper()
			r.Clock.Advance(wait)
			r.answers(status)
			r.publish(1)
			if r.Work(); r.load(sub).Active() != wantActive {
				t.Fatalf("active is %t, want %t", !wantActive, wantActive)
			}
		}
		attemptAfter(0, 500, true)
		attemptAfter(4*day, 200, true) // a success starts the count again
		attemptAfter(4*day, 500, true)
		attemptAfter(5*day-time.Second, 500, true)
		attemptAfter(time.Second, 500, false)
		if got := r.logged(event.TypeSubscriptionDisabled); len(got) != 1 || !strings.Contains(string(got[0].JSON), `"reason":"failing"`) {
			t.Errorf("got %d events about the disabling, want 1 with the reason failing", len(got))
		}
		r.change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		attemptAfter(0, 500, true) // and so does reactivating
	})
}

func TestADisablingIsAnnouncedOnceWhereverTheProcessDies(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		for writes := range 4 {
			r := newRig(t)
			r.answers(http.StatusGone)
			sub := r.subscribe("a")
			r.publish(1)
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
			messages := r.Drain(port.FirstAttempts)
			r.Tables.OnWrite = func(apply func() error) error {
				if writes--; writes < 0 {
					return errors.New("killed")
				}
				return apply()
			}
			if r.Deliveries.Deliver(t.Context(), messages)[0] == nil {
				t.Fatal("the message was acknowledged")
			}
			r.Tables.OnWrite = nil
			servicetest.Check(t, r.Deliveries.Deliver(t.Context(), messages)[0])
			if got := len(r.logged(event.TypeSubscriptionDisabled)); got != 1 || r.load(sub).DisabledReason != subscription.ReasonGone {
				t.Errorf("got %d events and the reason %q, want 1 and gone", got, r.load(sub).DisabledReason)
			}
			r.wantStatus(sub, record.Failed, 1)
		}
	})
}

func TestFailingToDeliverANoticeRecordsNoOther(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Second)
		r.answers(http.StatusInternalServerError)
		sub := r.subscribe("*")
		r.publish(1)
		r.pass(10*time.Second, time.Second)
		r.wantStatus(sub, record.Failed, 2)
		if got := len(r.logged(event.TypeDeliveryFailed)); got != 1 {
			t.Errorf("got %d notices, want 1", got)
		}
	})
}

func TestALargeRecoveryRunsInStepsThatCanBeRepeated(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		start := r.Clock.Now()
		sub := r.subscribe("a")
		want := []string{r.Publish(`{"type":"a"}`).ID}
		r.Work()
		r.change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		for range 10 {
			drafts := slices.Repeat([]event.Draft{{Meta: event.Meta{Type: "a"}, Data: []byte("1")}}, 450)
			for _, e := range servicetest.Must(r.Events.Publish(t.Context(), r.Admin, "", drafts...))(t) {
				want = append(want, e.ID)
			}
		}
		r.change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		servicetest.Check(t, r.Deliveries.Recover(t.Context(), r.Admin, sub, start, ""))
		firstStep := r.Drain(port.FirstAttempts)
		servicetest.Check(t, errors.Join(r.Deliveries.Deliver(t.Context(), slices.Repeat(firstStep, 2))...))
		r.Work()
		r.wantSent(want...)
	})
}

// A stopwatch is a receiver that notes when each request came.
type stopwatch struct {
	mu    sync.Mutex
	times []time.Time
}

func (s *stopwatch) Send(context.Context, webhook.Request) webhook.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.times = append(s.times, time.Now())
	return webhook.Result{At: time.Now(), StatusCode: http.StatusOK}
}

func TestTheRateLimitHoldsAcrossProcessesAndUsesNoAttempt(t *testing.T) {
	for _, rate := range []int{1, 7, 40} {
		servicetest.InBubble(t, func(t *testing.T) {
			r, receiver := newRig(t), new(stopwatch)
			sub := r.subscribe("a")
			r.change(sub, subscription.Settings{RateLimit: subscription.Set(new(float64(rate)))})
			r.publish(20 * rate)
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
			r.runLambdas(receiver, 25*time.Second)
			for i := range receiver.times[rate:] {
				if window := receiver.times[i+rate].Sub(receiver.times[i]); window < time.Second {
					t.Fatalf("at a rate of %d, %d requests came within %s", rate, rate+1, window)
				}
			}
			if len(receiver.times) != 20*rate {
				t.Errorf("at a rate of %d, %d requests came in 25 s, want %d", rate, len(receiver.times), 20*rate)
			}
			r.wantStatus(sub, record.Succeeded, 20*rate)
		})
	}
}

// runLambdas gives each message a process of its own, while the bubble's time passes.
func (r *rig) runLambdas(sender webhook.Poster, total time.Duration) {
	const step = 100 * time.Millisecond
	backend := r.Store.Backend()
	backend.Shared = true
	var lambdas sync.WaitGroup
	for ; total > 0; total -= step {
		for _, message := range append(r.Drain(port.FirstAttempts), r.Drain(port.Retries)...) {
			lambda := service.New(backend, service.Config{Sender: sender})
			lambdas.Go(func() { servicetest.Check(r.t, lambda.Deliveries.Deliver(r.t.Context(), []port.Received{message})[0]) })
		}
		time.Sleep(step)
	}
	lambdas.Wait()
}

func TestOldFailuresDoNotReturnWithAnOldURL(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Second)
		sub := r.subscribe("a")
		for i, status := range []int{500, 200, 500} {
			r.change(sub, subscription.Settings{URL: subscription.Set(fmt.Sprint("http://127.0.0.1/", i%2))})
			r.answers(status)
			r.publish(1)
			r.pass(time.Second, time.Second)
			r.Clock.Advance(7 * day)
		}
		if !r.load(sub).Active() {
			t.Error("one failure disabled the subscription")
		}
	})
}

func TestRedriveLeavesTheLettersOfAnInactiveSubscription(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Second)
		r.answers(http.StatusInternalServerError)
		sub := r.subscribe("a")
		r.publish(1)
		r.pass(time.Second, time.Second)
		for wantMoved, active := range []bool{false, true} {
			r.change(sub, subscription.Settings{Active: subscription.Set(&active)})
			if moved, left, err := r.Deliveries.Redrive(t.Context(), port.Exhausted, ""); err != nil || moved != wantMoved || left != 1-wantMoved {
				t.Errorf("with active %t: moved %d and left %d (%v)", active, moved, left, err)
			}
		}
	})
}
