package erasure_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

func inEitherOrder(t *testing.T, test func(r *rig, sub string)) {
	deliverytest.InEitherOrder(t, func(r *deliverytest.Rig, sub string) { test(listStored(r), sub) })
}

// echoes has the receiver answer with a status, and repeat the secret.
func (r *rig) echoes(status int) {
	r.Answers(status)
	r.Answer.Response = "got " + secret
}

func (r *rig) wantReason(sub, want string) {
	r.T.Helper()
	if records := r.Records(sub); len(records) != 1 || records[0].Status != record.Failed || records[0].FailureReason != want {
		r.T.Errorf("got %+v, want one delivery that failed with %s", records, want)
	}
}

func TestAnErasedEventIsNotSentAgain(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		r.echoes(http.StatusInternalServerError)
		e := r.Publish(leak)
		r.Work()
		r.wantHolders(secret, "commit", "delivery", "execution")
		r.erase(byIDs(e.ID))
		r.wantHolders(secret)
		r.wantReason(sub, "event_erased")

		r.Answers(http.StatusOK)
		r.wantProblem(r.Deliveries.Redeliver(r.T.Context(), r.Admin, sub, e.ID, ""), "event_erased")
		check(r.T, r.Deliveries.Recover(r.T.Context(), r.Admin, sub, time.Time{}, ""))
		check(r.T, r.Deliveries.Redispatch(r.T.Context(), "default", time.Time{}, time.Time{}))
		r.Pass(2*time.Minute, time.Minute)
		r.wantReason(sub, "event_erased")
		next := r.Publish(harmless)
		r.Pass(time.Minute, time.Minute)
		r.WantSent(e.ID, next.ID)
	})
}

func TestAnEventThatIsErasedBeforeItsDispatchIsNeverSent(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		r.erase(byIDs(r.Publish(leak).ID))
		r.Work() // the change stream still has the bytes
		r.WantSent()
		r.wantReason(sub, "event_erased")
	})
}

func TestAnErasedEventsDeadLetterIsDropped(t *testing.T) {
	withRig(t, func(r *rig) {
		r.Subscribe("a")
		r.echoes(http.StatusInternalServerError)
		events := r.publishAs(r.Admin, "", leak, harmless)
		r.Pass(2*time.Minute, time.Minute)
		r.erase(byIDs(events[0].ID))
		r.Pass(5*time.Minute, time.Minute)
		if dead := r.Drain(port.Exhausted); len(dead) != 1 || !strings.Contains(dead[0].Body, events[1].ID) {
			r.T.Errorf("the dead letters are %+v, want only that of %s", dead, events[1].ID)
		}
	})
}

func TestAResponseThatComesAfterTheErasureIsNotStored(t *testing.T) {
	inEitherOrder(t, func(r *rig, sub string) {
		r.echoes(http.StatusOK)
		e := r.Publish(leak)
		r.OnRequest = func() {
			job := r.start(r.Admin, byIDs(e.ID))
			r.Clock.Advance(31 * time.Second) // as if this process stood still, with its timers
			r.finish(job)
		}
		r.Work()
		r.WantOnly(sub, record.Succeeded, 1)
		r.wantHolders(secret)
	})
}

func TestAnErrorThatQuotesTheReceiverLosesTheQuote(t *testing.T) {
	withRig(t, func(r *rig) {
		sub := r.Subscribe("a")
		r.Answer = webhook.Result{Stage: webhook.StageResponse, Error: `malformed HTTP response "` + secret + `"`}
		e := r.Publish(leak)
		r.Work()
		r.wantHolders(secret, "commit", "delivery", "execution")
		r.erase(byIDs(e.ID))
		if got := r.Records(sub)[0].History[0].Error; !strings.HasSuffix(got, "malformed HTTP response") {
			r.T.Errorf("the error is now %q", got)
		}
	})
}

func TestResponsesToABatchGoFromAllOfItsRecords(t *testing.T) {
	withRig(t, func(r *rig) {
		sub := servicetest.Must(r.Subscriptions.Create(r.T.Context(), r.Admin, subscription.Settings{
			URL: subscription.Set("http://127.0.0.1/hook"), Events: subscription.Set([]string{"a"}),
			Secret: signingSecret, Ordered: subscription.Set(true), MaxBatch: subscription.Set(new(3)),
		}, ""))(r.T).ID
		send := func(response string, bodies ...string) []event.Event {
			r.Answer.Response = response
			defer r.Work()
			return r.publishAs(r.Admin, "", bodies...)
		}
		three := slices.Repeat([]string{harmless}, 3)
		send("first", three...)
		e := send(secret, harmless, leak, harmless)[1]
		send("last", three...)
		r.erase(byIDs(e.ID))
		var got []string
		for _, delivery := range r.Records(sub) {
			got = append(got, delivery.History[0].Response)
		}
		// Two events on either side could have shared a request with it.
		if want := []string{"last", "last", "", "", "", "", "", "first", "first"}; !slices.Equal(got, want) {
			r.T.Errorf("the responses are %q, want %q", got, want)
		}
	})
}

func TestResponsesGoWhateverBecameOfTheSubscription(t *testing.T) {
	withRig(t, func(r *rig) {
		var subs []string
		for range 250 { // more than one step
			subs = append(subs, r.Subscribe("a"))
		}
		r.echoes(http.StatusOK)
		r.Clock.Advance(time.Hour)
		e := r.Publish(leak)
		r.Work()
		r.Clock.Advance(time.Hour)
		r.Change(subs[0], subscription.Settings{Events: subscription.Set([]string{"b"})})
		r.Change(subs[1], subscription.Settings{Active: subscription.Set(new(false))})
		check(r.T, r.Core.Subscriptions.Purge(r.T.Context(), r.Admin, subs[2], etag.Always))
		r.erase(byIDs(e.ID))
		r.wantHolders(secret)
	})
}
