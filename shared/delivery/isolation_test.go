package delivery_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/webhook"
)

func (r *rig) publish(count int) {
	for i := range count {
		r.Publish(fmt.Sprintf(`{"type":"a","data":%d}`, i))
	}
}

func (r *rig) wantStatus(sub string, status record.Status, count int) {
	r.t.Helper()
	got := 0
	for _, delivered := range r.deliveries(sub) {
		if delivered.Status == status {
			got++
		}
	}
	if got != count {
		r.t.Errorf("%d deliveries are %s, want %d", got, status, count)
	}
}

func TestAHangingEndpointIsParkedAndProbed(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t)
		r.answer = webhook.Result{Stage: webhook.StageTimeout, Latency: webhook.Timeout}
		sub := r.subscribe("a")
		r.publish(200)
		r.pass(time.Minute, time.Second)
		// The first message's ten attempts open the breaker. Probes follow at 5 s, 25 s and 46 s.
		if len(r.sent) != 13 {
			t.Errorf("%d requests in the first minute, want 13", len(r.sent))
		}
		test := servicetest.Must(r.Deliveries.SendTest(t.Context(), r.Admin, sub, ""))(t)
		if r.Work(); r.sent[len(r.sent)-1].ID != test {
			t.Error("a test send was parked")
		}
		r.answers(http.StatusOK)
		r.pass(time.Minute, time.Second)
		r.wantStatus(sub, record.Succeeded, 201)
	})
}

func TestPromptErrorsKeepTheirSchedule(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := newRig(t, time.Second, time.Second)
		r.answers(http.StatusInternalServerError)
		sub := r.subscribe("a")
		r.publish(100)
		r.pass(2*time.Second, time.Second)
		r.wantStatus(sub, record.Failed, 100)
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
		r, receiver := newRig(t), new(slowReceiver)
		r.subscribe("a")
		r.publish(200)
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
