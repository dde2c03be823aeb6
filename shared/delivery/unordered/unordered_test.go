package unordered_test

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

func TestACrashBetweenRecordingAFailureAndSchedulingItsRetryLosesNothing(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Hour)
		r.Answers(http.StatusBadGateway)
		r.Subscribe("a")
		e := r.Publish(`{"type":"a"}`)
		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		messages := r.Drain(port.FirstAttempts)
		r.Tables.OnWrite = func(apply func() error) error { return errors.Join(apply(), errors.New("killed")) }
		if r.Deliveries.Deliver(t.Context(), messages)[0] == nil {
			t.Fatal("the message was acknowledged")
		}
		r.Tables.OnWrite = nil
		servicetest.Check(t, r.Deliveries.Deliver(t.Context(), messages)[0])
		r.Pass(time.Hour, time.Hour)
		r.WantSent(e.ID, e.ID)
	})
}

func TestAHangingEndpointIsHeldBackAndProbed(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		r.Answer = webhook.Result{Stage: webhook.StageTimeout, Latency: webhook.Timeout}
		sub := r.Subscribe("a")
		r.PublishMany(200)
		r.Pass(time.Minute, time.Second)
		// The first message's ten attempts open the breaker. Probes follow at 5 s, 25 s and 46 s.
		if len(r.Sent) != 13 {
			t.Errorf("%d requests in the first minute, want 13", len(r.Sent))
		}
		test := servicetest.Must(r.Deliveries.SendTest(t.Context(), r.Admin, sub, ""))(t)
		if r.Work(); r.Sent[len(r.Sent)-1].ID != test {
			t.Error("a test send was held back")
		}
		r.Answers(http.StatusOK)
		r.Pass(time.Minute, time.Second)
		r.WantStatus(sub, record.Succeeded, 201)
	})
}

func TestPromptErrorsKeepTheirSchedule(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Second, time.Second)
		r.Answers(http.StatusInternalServerError)
		sub := r.Subscribe("a")
		r.PublishMany(100)
		r.Pass(2*time.Second, time.Second)
		r.WantStatus(sub, record.Failed, 100)
	})
}

// A slowReceiver takes ten seconds over each request.
type slowReceiver struct{ inFlight atomic.Int32 }

func (s *slowReceiver) Send(context.Context, webhook.Request) webhook.Result {
	s.inFlight.Add(1)
	defer s.inFlight.Add(-1)
	time.Sleep(10 * time.Second)
	return webhook.Result{StatusCode: http.StatusOK}
}

func TestTheCapOnConcurrencyHoldsAcrossProcesses(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r, receiver := deliverytest.New(t), new(slowReceiver)
		r.Subscribe("a")
		r.PublishMany(200)
		servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
		backend := r.Store.Backend()
		backend.Shared = true
		var lambdas sync.WaitGroup
		for i, message := range r.Drain(port.FirstAttempts) {
			lambda := service.New(backend, service.Config{Sender: receiver, Clock: r.Clock})
			lambdas.Go(func() { servicetest.Check(t, lambda.Deliveries.Deliver(t.Context(), []port.Received{message})[0]) })
			if synctest.Wait(); i == 0 {
				time.Sleep(2 * time.Second) // until it is known to be slow
			}
		}
		if got := receiver.inFlight.Load(); got != 50 {
			t.Errorf("%d requests are in flight, want 50", got)
		}
		lambdas.Wait()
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
			r, receiver := deliverytest.New(t), new(stopwatch)
			sub := r.Subscribe("a")
			r.Change(sub, subscription.Settings{RateLimit: subscription.Set(new(float64(rate)))})
			r.PublishMany(20 * rate)
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
			runLambdas(r, receiver, 25*time.Second)
			for i := range receiver.times[rate:] {
				if window := receiver.times[i+rate].Sub(receiver.times[i]); window < time.Second {
					t.Fatalf("at a rate of %d, %d requests came within %s", rate, rate+1, window)
				}
			}
			if len(receiver.times) != 20*rate {
				t.Errorf("at a rate of %d, %d requests came in 25 s, want %d", rate, len(receiver.times), 20*rate)
			}
			r.WantStatus(sub, record.Succeeded, 20*rate)
		})
	}
}

// runLambdas gives each message a process of its own, while the bubble's time passes.
func runLambdas(r *deliverytest.Rig, sender webhook.Poster, total time.Duration) {
	const step = 100 * time.Millisecond
	backend := r.Store.Backend()
	backend.Shared = true
	var lambdas sync.WaitGroup
	for ; total > 0; total -= step {
		for _, message := range append(r.Drain(port.FirstAttempts), r.Drain(port.Retries)...) {
			lambda := service.New(backend, service.Config{Sender: sender})
			lambdas.Go(func() { servicetest.Check(r.T, lambda.Deliveries.Deliver(r.T.Context(), []port.Received{message})[0]) })
		}
		time.Sleep(step)
	}
	lambdas.Wait()
}
