package unordered_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"testing"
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

// A slowReceiver takes 900 ms over each request.
type slowReceiver struct {
	mu                   sync.Mutex
	inFlight, peak, done int
}

func (s *slowReceiver) Send(context.Context, webhook.Request) webhook.Result {
	const latency = 900 * time.Millisecond
	s.mu.Lock()
	s.inFlight++
	s.peak = max(s.peak, s.inFlight)
	s.mu.Unlock()
	time.Sleep(latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	s.done++
	return webhook.Result{StatusCode: http.StatusOK, Latency: latency}
}

func TestTheCapOnConcurrencyHoldsAcrossProcesses(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r, receiver := deliverytest.New(t), new(slowReceiver)
		r.Subscribe("a")
		backend := r.Store.Backend()
		backend.Shared = true
		for _, want := range []int{10, 20, 50, 50} {
			r.PublishMany(100)
			servicetest.Check(t, r.Deliveries.Dispatch(t.Context(), r.Tables.TakeCommits()))
			receiver.peak = 0
			var lambdas sync.WaitGroup
			for _, message := range r.Drain(port.FirstAttempts) {
				lambda := service.New(backend, service.Config{Sender: receiver, Clock: r.Clock})
				lambdas.Go(func() { servicetest.Check(t, lambda.Deliveries.Deliver(t.Context(), []port.Received{message})[0]) })
			}
			lambdas.Wait()
			if receiver.peak != want {
				t.Errorf("after %d answers, %d requests were in flight, want %d", receiver.done, receiver.peak, want)
			}
			r.Clock.Advance(time.Hour)
		}
	})
}

func TestAProcessWithoutDescriptorsUsesUpNoAttempt(t *testing.T) {
	causes := []error{
		&net.OpError{Op: "dial", Err: os.NewSyscallError("socket", syscall.EMFILE)},
		&net.DNSError{Err: "dial udp: socket: " + syscall.EMFILE.Error()},
	}
	for _, cause := range causes {
		deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
			r.Answer = webhook.Result{Stage: webhook.StageConnect, Cause: cause}
			r.PublishMany(1)
			r.Pass(time.Minute, 5*time.Second)
			if len(r.Sent) < 3 || len(r.Sent) > 13 {
				r.T.Errorf("it was tried %d times in a minute", len(r.Sent))
			}
			r.Answers(http.StatusOK)
			r.Pass(3*time.Minute, time.Minute)
			r.WantOnly(sub, record.Succeeded, 1)
		})
	}
}

func TestALongShortageOfDescriptorsIsNotOutlastedByMinutes(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		r.Answer = webhook.Result{Stage: webhook.StageConnect, Cause: os.NewSyscallError("socket", syscall.EMFILE)}
		r.PublishMany(1)
		r.Pass(30*time.Minute, 10*time.Second)
		if len(r.Sent) < 25 {
			r.T.Errorf("it was tried %d times in half an hour, want about once a minute at least", len(r.Sent))
		}
		r.Answers(http.StatusOK)
		r.Pass(70*time.Second, 10*time.Second)
		r.WantOnly(sub, record.Succeeded, 1)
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
