package e2e_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func statusCodes(delivery harness.Delivery) []int {
	return pluck(delivery.History, func(a harness.Attempt) int { return a.StatusCode })
}

func TestAFailureIsRetriedAndSignedAnew(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Statuses(500, 404, 200))
	subscription := admin.Subscribe(t, receiver.URL)
	event := admin.Publish(t, ofType("a"))

	delivery := admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 3)
	wantEqual(t, "the history", statusCodes(delivery), []int{500, 404, 200})
	wantEqual(t, "lastAttempt", delivery.LastAttempt, delivery.History[2])
	harness.WantEvents(t, "the webhooks", receiver.Events(t, 3), event, event, event)
	// Two waits of about a second lie between these.
	if first := receiver.Request(t, 1).Header.Get("webhook-timestamp"); first == receiver.Request(t, 3).Header.Get("webhook-timestamp") {
		t.Errorf("the first and third attempts are both signed at %s", first)
	}
}

func TestADeliveryThatRunsOutOfRetriesFailsAndCanBeSentAgain(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(500, 500, 500, 200)).URL)
	event := admin.Publish(t, ofType("a"))

	failed := admin.AwaitDelivery(t, subscription, event.ID, "failed", harness.Attempts)
	wantEqual(t, "nextAttemptAt", failed.NextAttemptAt, time.Time{})

	admin.Post(t, subscription.Path()+"/redeliver/"+event.ID, nil).Want(202)
	wantEqual(t, "the history", statusCodes(admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 4)), []int{500, 500, 500, 200})
}

func TestRedirectsAreFailuresAndNeverFollowed(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	target := harness.NewReceiver(t, harness.Accept)
	subscriptions := map[int]harness.Subscription{}
	for _, status := range []int{301, 302, 307} {
		subscriptions[status] = admin.Subscribe(t, harness.NewReceiver(t, func(w http.ResponseWriter, _ *harness.Webhook) {
			w.Header().Set("Location", target.URL)
			w.WriteHeader(status)
		}).URL)
	}
	event := admin.Publish(t, ofType("a"))

	for status, subscription := range subscriptions {
		delivery := admin.AwaitDelivery(t, subscription, event.ID, "failed", harness.Attempts)
		wantEqual(t, "the history", statusCodes(delivery), []int{status, status, status})
	}
	target.Exactly(t, 0)
}

func TestFailuresWithNoAnswerAreRetried(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	untrusted := httptest.NewUnstartedServer(http.NotFoundHandler())
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	t.Cleanup(untrusted.Close)
	hangsUp := harness.NewReceiver(t, func(http.ResponseWriter, *harness.Webhook) { panic(http.ErrAbortHandler) })
	subscriptions := []harness.Subscription{admin.Subscribe(t, untrusted.URL), admin.Subscribe(t, hangsUp.URL)}
	event := admin.Publish(t, ofType("a"))

	for _, subscription := range subscriptions {
		last := admin.AwaitDelivery(t, subscription, event.ID, "failed", harness.Attempts).LastAttempt
		if last.StatusCode != 0 || last.Error == "" {
			t.Errorf("%s: the last attempt is %+v, want an error and no status", subscription.URL, last)
		}
	}
}

func TestAnAttemptTimesOutAfterFifteenSeconds(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Hold)
	subscription := admin.Subscribe(t, receiver.URL)
	event := admin.Publish(t, ofType("a"))

	receiver.Request(t, 2).Answer(200)
	if first := admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 2).History[0]; first.Error == "" || first.LatencyMs < 14_900 {
		t.Errorf("the first attempt is %+v, want an error after 15 s", first)
	}
}

func TestARetryUsesTheCurrentSecretAndURL(t *testing.T) {
	t.Parallel()
	const rotated = "the-secret-after-rotation"
	admin := harness.NewOrg(t)
	old, moved := harness.NewReceiver(t, harness.Hold), harness.NewReceiver(t, harness.Accept)
	subscription := admin.Subscribe(t, old.URL)
	event := admin.Publish(t, ofType("a"))
	first := old.Request(t, 1)

	var record harness.Subscription
	admin.Post(t, subscription.Path()+"/secret", object{"secret": rotated}).Want(200).Into(&record)
	wantEqual(t, "the id in the answer", record.ID, subscription.ID)
	admin.Patch(t, subscription.Path(), object{"url": moved.URL}).Want(200)
	first.Answer(500)

	retry := moved.Request(t, 1)
	harness.WantEvents(t, "the attempts", []harness.Event{first.Event(t, harness.Secret), retry.Event(t, rotated)}, event, event)
	wantNotSignedWith(t, retry, harness.Secret)
}

func TestRetriesStopWhenTheyAreNoLongerOwed(t *testing.T) {
	t.Parallel()
	for name, withdraw := range map[string]func(*testing.T, *harness.Client, harness.Subscription){
		"the subscription is deleted": func(t *testing.T, admin *harness.Client, s harness.Subscription) {
			admin.Delete(t, s.Path()).Want(204)
		},
		"its owner loses the permission": func(t *testing.T, admin *harness.Client, _ harness.Subscription) {
			admin.PutPrincipal(t, "owner", harness.Allow("subscriptions:manage"))
		},
		"its owner is deleted": func(t *testing.T, admin *harness.Client, _ harness.Subscription) {
			admin.Delete(t, "/v1/principals/owner").Want(204)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin := harness.NewOrg(t)
			receiver := harness.NewReceiver(t, harness.Hold)
			subscription := admin.NewPrincipal(t, "owner", harness.Allow("events:read", "subscriptions:manage")).Subscribe(t, receiver.URL)
			admin.Publish(t, ofType("a"))
			first := receiver.Request(t, 1)
			withdraw(t, admin, subscription)
			first.Answer(500)

			// Once a later delivery has been through the whole schedule, the retry is overdue.
			clock := admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(500)).URL)
			admin.AwaitDelivery(t, clock, admin.Publish(t, ofType("b")).ID, "failed", harness.Attempts)
			receiver.Exactly(t, 1)
			wantEqual(t, "pending deliveries", admin.Deliveries(t, subscription, "status=pending"), nil)
		})
	}
}

func TestAPendingRetry(t *testing.T) {
	t.Parallel()
	admin := harness.Start(t, harness.Options{RetrySchedule: "2h"}).NewOrg(t)
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Statuses(500, 500, 200)).URL)
	events := admin.PublishBatch(t, ofType("a"), ofType("b"))
	for _, event := range events {
		pending := admin.AwaitDelivery(t, subscription, event.ID, "pending", 1)
		if wait := pending.NextAttemptAt.Sub(pending.LastAttempt.At); wait < 90*time.Minute || wait > 150*time.Minute {
			t.Errorf("the next attempt is %s after the first, want about 2h", wait)
		}
	}

	admin.Post(t, subscription.Path()+"/redeliver/"+events[0].ID, nil).Want(202)
	redelivered := admin.AwaitDelivery(t, subscription, events[0].ID, "succeeded", 2)
	wantEqual(t, "nextAttemptAt after a successful redelivery", redelivered.NextAttemptAt, time.Time{})

	admin.Delete(t, subscription.Path()).Want(204)
	stopped := admin.AwaitDelivery(t, subscription, events[1].ID, "failed", 1)
	wantEqual(t, "nextAttemptAt after DELETE", stopped.NextAttemptAt, time.Time{})
	wantEqual(t, "the failed deliveries", admin.Deliveries(t, subscription, "status=failed"), []harness.Delivery{stopped})
}
