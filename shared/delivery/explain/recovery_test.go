package explain_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/explain"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// miss publishes events while the subscription is off.
func miss(r *deliverytest.Rig, sub string, count int) []string {
	r.Change(sub, off)
	ids := publishApart(r, count)
	r.Work()
	r.Change(sub, on)
	return ids
}

func recoverAll(r *deliverytest.Rig, sub string) string {
	return servicetest.Must(r.Deliveries.Recover(r.T.Context(), r.Admin, sub, time.Time{}, time.Time{}, ""))(r.T)
}

func wantProgress(r *deliverytest.Rig, sub, id string, status explain.RecoveryStatus, succeeded, failed, waiting int) {
	r.T.Helper()
	for range 2 { // the second begins where the first has got to
		got := servicetest.Must(r.Deliveries.Progress(r.T.Context(), r.Admin, sub, id))(r.T)
		if got.Status != status || got.Succeeded != succeeded || got.Failed != failed || got.Waiting != waiting || got.More {
			r.T.Errorf("got %s, %+v and %d waiting; want %s, %d, %d and %d", got.Status, got.Results, got.Waiting, status, succeeded, failed, waiting)
		}
	}
}

func TestARecoveryDoesNotCountAnEventThatWasAcceptedBeforeItAndStoredAfter(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		sub := r.Subscribe("a")
		var id string
		recoverFirst := func(apply func() error) error {
			r.Tables.OnWrite = nil
			r.Clock.Advance(time.Second)
			id = recoverAll(r, sub)
			r.Work()
			return apply()
		}
		r.OnRequest = func() {
			r.OnRequest, r.Tables.OnWrite = nil, recoverFirst
		}
		r.PublishMany(1)
		r.Work()
		if history := r.Records(sub)[0].History; len(history) != 2 || !history[1].At.Before(history[0].At) {
			t.Fatalf("the attempts are not stored out of order: %+v", history)
		}
		wantProgress(r, sub, id, explain.Done, 0, 0, 0)
	})
}

func TestARecoveryEndsThoughTheFirstSelectionIsReplacedAfterIt(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t)
		r.PublishMany(1)
		r.Publish(`{"type":"b"}`)
		sub := r.Subscribe("a")
		id := recoverAll(r, sub)
		r.Change(sub, selecting("a", "b"))
		wantProgress(r, sub, id, explain.Running, 0, 0, 1)
		r.Change(sub, selecting("a"))
		r.Work()
		r.Change(sub, selecting("a", "b"))
		wantProgress(r, sub, id, explain.Done, 1, 0, 0)
	})
}

func TestADryRunCountsWhatTheRecoveryThenSends(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		publishApart(r, 2)
		r.Work()
		missed := miss(r, sub, 6)
		r.Publish(`{"type":"other"}`)
		r.Redeliver(sub, missed[2])
		r.Work()
		r.Sent = nil
		r.Clock.Advance(time.Millisecond) // an attempt at the very moment of a recovery counts as its own

		since, until := r.Load(sub).CreatedAt, recordedAt(r, missed[4])
		counted := servicetest.Must(r.Deliveries.CountMissed(r.T.Context(), r.Admin, sub, since, until))(r.T)
		if counted.Events != 3 || counted.More || !counted.Oldest.Equal(recordedAt(r, missed[0])) {
			r.T.Errorf("got %+v", counted)
		}
		r.Work()
		r.WantSent()

		id := servicetest.Must(r.Deliveries.Recover(r.T.Context(), r.Admin, sub, since, until, ""))(r.T)
		wantProgress(r, sub, id, explain.Running, 0, 0, 3)
		r.Work()
		r.WantSent(missed[0], missed[1], missed[3])
		wantProgress(r, sub, id, explain.Done, 3, 0, 0)
	})
}

func TestProgressFollowsARecoveryToItsEndOrItsStop(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := deliverytest.New(t, time.Hour)
		sub := r.Subscribe("a")
		miss(r, sub, 12)
		r.Change(sub, subscription.Settings{RateLimit: subscription.Set(new(0.1))})
		id := recoverAll(r, sub)
		r.Answers(http.StatusBadGateway)
		r.Pass(15*time.Second, time.Second)
		failed := len(r.Sent)
		r.Answers(http.StatusOK)
		for range 3 {
			r.Pass(15*time.Second, time.Second)
			wantProgress(r, sub, id, explain.Running, len(r.Sent)-failed, failed, 12-len(r.Sent))
		}
		r.Change(sub, off)
		r.Pass(5*time.Minute, time.Minute)
		wantProgress(r, sub, id, explain.Stopped, len(r.Sent)-failed, failed, 12-len(r.Sent))

		r.Change(sub, subscription.Settings{Active: on.Active, RateLimit: subscription.Set[*float64](nil)})
		left := 12 - len(r.Sent) + failed
		second := recoverAll(r, sub)
		r.Work()
		wantProgress(r, sub, second, explain.Done, left, 0, 0)
	})
}

func TestARepeatedRecoveryHasTheFirstOnesID(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		var ids []string
		for _, key := range []string{"one", "one", "two"} {
			ids = append(ids, servicetest.Must(r.Deliveries.Recover(r.T.Context(), r.Admin, sub, time.Time{}, time.Time{}, key))(r.T))
			r.Clock.Advance(time.Second)
		}
		newest, next, err := r.Deliveries.Recoveries(r.T.Context(), r.Admin, sub, "", 1)
		servicetest.Check(r.T, err)
		rest, end, err := r.Deliveries.Recoveries(r.T.Context(), r.Admin, sub, next, 5)
		servicetest.Check(r.T, err)
		if ids[0] != ids[1] || newest[0].ID != ids[2] || len(rest) != 1 || rest[0].ID != ids[0] || end != "" {
			r.T.Errorf("the answers were %v, and the list is %+v, %+v", ids, newest, rest)
		}
	})
}

func TestARecoveryThatWasDroppedBeforeItBeganHasStopped(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		miss(r, sub, 3)
		id := recoverAll(r, sub)
		r.Change(sub, off)
		r.Work()
		r.Change(sub, on)
		r.Work()
		wantProgress(r, sub, id, explain.Stopped, 0, 0, 3)

		id = recoverAll(r, sub)
		r.Change(sub, subscription.Settings{URL: subscription.Set(""), Ordered: subscription.Set(false)})
		r.Work()
		r.Change(sub, subscription.Settings{URL: subscription.Set("http://127.0.0.1/b"), Secret: subscription.Set("0123456789abcdef")})
		r.Work()
		wantProgress(r, sub, id, explain.Stopped, 0, 0, 3)
	})
}

func TestTheCountsOfARecoveryWhoseEventsHaveExpiredAreLowerBounds(t *testing.T) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) {
		miss(r, sub, 3)
		r.Clock.Advance(r.Log.Retention() - time.Hour)
		id := recoverAll(r, sub)
		r.Work()
		r.Clock.Advance(2 * time.Hour)
		for range 2 {
			if got := servicetest.Must(r.Deliveries.Progress(r.T.Context(), r.Admin, sub, id))(r.T); got.Status != explain.Done || !got.More {
				r.T.Errorf("got %+v", got)
			}
		}
	})
}
