package delivery_test

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// inEitherOrder runs a test with an unordered and an ordered subscription to "a", which retry once, after a second.
func inEitherOrder(t *testing.T, test func(r *rig, sub string)) {
	for name, ordered := range map[string]bool{"unordered": false, "ordered": true} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				r := newRig(t, time.Second)
				sub := r.subscribe("a")
				r.change(sub, subscription.Settings{Ordered: subscription.Set(ordered)})
				test(r, sub)
			})
		})
	}
}

func (r *rig) redeliver(sub, eventID string) {
	servicetest.Check(r.t, r.Deliveries.Redeliver(r.t.Context(), r.Admin, sub, eventID, ""))
}

func (r *rig) wantDeadLetters(want int) {
	r.t.Helper()
	if dead := r.Drain(port.Exhausted); len(dead) != want {
		r.t.Errorf("the queue holds %d dead letters, want %d", len(dead), want)
	}
}

func (r *rig) wantOnly(sub string, status record.Status, attempts int) {
	r.t.Helper()
	records := r.deliveries(sub)
	if len(records) != 1 || records[0].Status != status || len(records[0].History) != attempts || (records[0].FailureReason != "") != (status == record.Failed) {
		r.t.Errorf("got %+v, want one delivery that is %s after %d attempts", records, status, attempts)
	}
}

func TestADeliveryThatOnceSucceededEndsAsSucceeded(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		id := r.Publish(`{"type":"a"}`).ID
		r.Work()
		r.answers(http.StatusInternalServerError)
		r.redeliver(sub, id)
		r.pass(time.Minute, time.Second)
		r.wantOnly(sub, record.Succeeded, 3)
		r.wantDeadLetters(0)
		if end := servicetest.Must(r.Log.End(r.t.Context(), r.Admin.Org))(r.t); end.Position != 1 {
			r.t.Errorf("the log has %d commits, want no notice after the event", end.Position)
		}

		r.redeliver(sub, id)
		r.Work()
		r.wantOnly(sub, record.Pending, 4)
		r.change(sub, subscription.Settings{Active: subscription.Set(new(false))})
		r.wantOnly(sub, record.Succeeded, 4)
		r.pass(time.Minute, time.Second)
		r.wantOnly(sub, record.Succeeded, 4)
	})
}

func TestAFailedTestIsNoDeadLetter(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		r.answers(http.StatusInternalServerError)
		servicetest.Must(r.Deliveries.SendTest(r.t.Context(), r.Admin, sub, ""))(r.t)
		r.pass(time.Minute, time.Second)
		r.wantOnly(sub, record.Failed, 2)
		r.wantDeadLetters(0)
	})
}

func TestTheSweepDropsTheDeadLettersOfWhatHasSinceSucceeded(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		r.subscribe("b")
		r.answers(http.StatusInternalServerError)
		for range 25 {
			r.Publish(`{"type":"a"}`)
		}
		r.Publish(`{"type":"b"}`)
		r.pass(time.Minute, time.Second)

		// The success comes only with a retry of the recovery, after the record has stopped saying "failed".
		r.change(sub, subscription.Settings{Active: subscription.Set(new(true))})
		servicetest.Check(r.t, r.Deliveries.Recover(r.t.Context(), r.Admin, sub, time.Time{}, ""))
		r.Work()
		r.answers(http.StatusOK)
		r.pass(5*time.Minute, 10*time.Second)
		r.wantDeadLetters(1)

		// Once the queue was found empty, sweeps leave it alone.
		r.pass(time.Minute, time.Minute)
		test := `{"v":1,"org":"default","subscription":"` + sub + `","tasks":[{"event":"evt_1","type":"webhook.test","step":1,"test":"{}"}]}`
		queueTest := func() {
			servicetest.Check(r.t, r.Core.Backend.Queues.Send(r.t.Context(), port.Exhausted, port.Message{Body: test, Group: sub}))
		}
		queueTest()
		r.pass(time.Minute, time.Minute)
		r.wantDeadLetters(1)

		// A listing drops what an older version left there.
		queueTest()
		if listed := servicetest.Must(r.Deliveries.DeadLetters(r.t.Context(), port.Exhausted, 10))(r.t); len(listed) != 0 {
			r.t.Errorf("listed %v", listed)
		}
		r.wantDeadLetters(0)
	})
}

func TestARequestWithAKeyActsOnceWhicheverWriteFails(t *testing.T) {
	errLost := errors.New("no answer")
	for name, test := range map[string]struct {
		write   int
		applied bool
	}{
		"the marker is not written": {1, false}, "the marker's answer is lost": {1, true}, "the due entry stays": {2, false},
	} {
		t.Run(name, func(t *testing.T) {
			servicetest.InBubble(t, func(t *testing.T) {
				r := newRig(t)
				sub, writes := r.subscribe("a"), 0
				r.Tables.OnWrite = func(apply func() error) error {
					if writes++; writes != test.write {
						return apply()
					}
					if test.applied {
						servicetest.Check(t, apply())
					}
					return errLost
				}
				send := func() (string, error) { return r.Deliveries.SendTest(t.Context(), r.Admin, sub, "k") }
				if _, err := send(); (err != nil) != (test.write == 1 && !test.applied) {
					t.Errorf("the first try returned %v", err)
				}
				r.Tables.OnWrite = nil
				id := servicetest.Must(send())(t)
				r.pass(2*time.Minute, 10*time.Second)
				r.wantSent(id)

				r.Clock.Advance(7*24*time.Hour - 2*time.Minute - time.Second)
				if again := servicetest.Must(send())(t); again != id {
					t.Error("the key was forgotten within 7 days")
				}
				r.Clock.Advance(time.Second)
				if again := servicetest.Must(send())(t); again == id {
					t.Error("the key was still in force after 7 days")
				}
			})
		})
	}
}
