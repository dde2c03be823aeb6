package e2e_test

import (
	"net/http"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

var inOrder = object{"ordered": true}

func inArrivalOrder(t *testing.T, webhooks []*harness.Webhook) []harness.Event {
	t.Helper()
	return pluck(webhooks, func(w *harness.Webhook) harness.Event { return w.Event(t, harness.Secret) })
}

func TestAnOrderedSubscriptionGetsOneRequestAtATimeAndAFailureHoldsBackTheRest(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Hold)
	admin.Publish(t, ofType("before"))
	subscription := admin.Subscribe(t, receiver.URL, inOrder, object{"events": []string{"a", "before"}})
	events := admin.PublishBatch(t, ofType("a"), ofType("b"), ofType("a"))
	events = append(events, admin.Publish(t, ofType("a")))

	for i, status := range []int{200, 500, 200, 200} {
		request := receiver.Request(t, i+1)
		wantEqual(t, "the requests so far", len(receiver.Received()), i+1)
		request.Answer(status)
	}
	harness.WantEvents(t, "the webhooks", inArrivalOrder(t, receiver.Exactly(t, 4)), pick(events, 0, 2, 2, 3)...)
	admin.AwaitDelivery(t, subscription, events[2].ID, "succeeded", 2)
}

func TestARetryRepeatsTheSameBatch(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Hold)
	subscription := admin.Subscribe(t, receiver.URL, inOrder, object{"maxBatch": 3})
	first := admin.PublishBatch(t, ofType("a"), ofType("b"))
	failing := receiver.Request(t, 1)
	later := admin.PublishBatch(t, times(4, ofType("c"))...)
	failing.Answer(http.StatusBadGateway)

	for i, want := range [][]harness.Event{first, later[:3], later[3:]} {
		request := receiver.Request(t, i+2)
		harness.WantEvents(t, "the batch", request.Batch(t, harness.Secret), want...)
		request.Answer(http.StatusOK)
	}
	admin.AwaitDelivery(t, subscription, first[0].ID, "succeeded", 2)

	admin.Post(t, subscription.Path()+"/test", nil).Want(202)
	wantEqual(t, "the test's type", receiver.Request(t, 5).Batch(t, harness.Secret)[0].Type, "webhook.test")
}

func TestAnOrderedSubscriptionStopsWhereItRanOutOfRetriesAndResumesThere(t *testing.T) {
	t.Parallel()
	admin := harness.Start(t, harness.Options{RetrySchedule: "10ms"}).NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Statuses(200, 500, 500, 200))
	subscription := admin.Subscribe(t, receiver.URL, inOrder, object{"events": []string{"a"}})
	events := admin.PublishBatch(t, times(3, ofType("a"))...)
	harness.Eventually(t, "the disabling", func() bool { return len(admin.Feed(t, "types=eventail.*")) == 2 })
	wantEqual(t, "disabledReason", admin.Subscription(t, subscription).DisabledReason, "retries_exhausted")
	events = append(events, admin.Publish(t, ofType("a")))

	admin.Patch(t, subscription.Path(), object{"active": true}).Want(200)
	harness.WantEvents(t, "the webhooks", inArrivalOrder(t, receiver.Exactly(t, 6)), pick(events, 0, 1, 1, 1, 2, 3)...)
}

func TestRecoveryKeepsTheOrder(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Accept)
	subscription := admin.Subscribe(t, receiver.URL, inOrder)
	sent := admin.Publish(t, ofType("a"))
	admin.AwaitDelivery(t, subscription, sent.ID, "succeeded", 1)
	admin.Delete(t, subscription.Path()).Want(204)
	missed := admin.PublishBatch(t, times(12, ofType("a"))...)
	admin.Patch(t, subscription.Path(), object{"active": true}).Want(200)

	admin.Post(t, subscription.Path()+"/recover", object{"since": sent.RecordedAt}).Want(202)
	harness.WantEvents(t, "the webhooks", inArrivalOrder(t, receiver.Exactly(t, 13)[1:]), missed...)
}

func TestSwitchingOrderOffSendsTheBacklog(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	receiver := harness.NewReceiver(t, harness.Hold)
	subscription := admin.Subscribe(t, receiver.URL, inOrder, object{"maxBatch": 1})
	events := admin.PublishBatch(t, times(3, ofType("a"))...)
	inFlight := receiver.Request(t, 1)
	admin.Patch(t, subscription.Path(), object{"ordered": false}).Want(200)
	inFlight.Answer(http.StatusOK)

	harness.WantEvents(t, "the rest, side by side", harness.SortByID(inArrivalOrder(t, receiver.Exactly(t, 3)[1:])), events[1:]...)
	wantEqual(t, "maxBatch", admin.Subscription(t, subscription).MaxBatch, 0)
}

func TestBadOrderingOptionsAreRefused(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	subscription := admin.Subscribe(t, harness.NewReceiver(t, harness.Accept).URL)

	admin.Patch(t, subscription.Path(), object{"maxBatch": 10}).WantError(400, "maxBatch", "ordered")
	for _, bad := range []any{0, 1001, 1.5, "10"} {
		admin.Patch(t, subscription.Path(), object{"ordered": true, "maxBatch": bad}).WantError(400, "maxBatch")
	}
	admin.Post(t, "/v1/subscriptions", object{"events": []string{"*"}, "ordered": true}).WantError(400, "url")
}
