package e2e_test

import (
	"encoding/base64"
	"strings"
	"syscall"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func withKey(c *harness.Client, idempotencyKey string) *harness.Client {
	return c.WithHeader("Idempotency-Key", idempotencyKey)
}

// wantOneAnswer races repeats of a request, and returns the body that all of them must get.
func wantOneAnswer(t *testing.T, c *harness.Client, path string, body any, status int) string {
	t.Helper()
	answers := race(t, 5, c, "POST", path, body)
	for _, answer := range answers {
		if answer.Status != status || string(answer.Body) != string(answers[0].Body) || answer.Header.Get("ETag") != answers[0].Header.Get("ETag") {
			t.Fatalf("POST %s: got %d %s after %s, want %d and one answer", path, answer.Status, answer.Body, answers[0].Body, status)
		}
	}
	return string(answers[0].Body)
}

func TestARepeatedCreationMakesOneSubscriptionAndGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	admin := harness.NewOrg(t)
	admin.Patch(t, "/v1/organization", object{"strictEventTypes": true}).Want(200)
	first := wantOneAnswer(t, withKey(admin, "k"), "/v1/subscriptions", `{"events":["typo"],"description":"one"}`, 201)
	subscriptions := admin.Subscriptions(t)
	wantEqual(t, "the subscriptions", len(subscriptions), 1)

	admin.Patch(t, subscriptions[0].Path(), object{"description": "changed"}).Want(200)
	admin.Put(t, "/v1/event-types/typo", object{"status": "retired"}).Want(200)
	respelled := "\uFEFF{ \"description\": \"one\",\r\n\"events\": [\"typo\"] }"
	wantEqual(t, "a late repeat's answer", string(withKey(admin, "k").Post(t, "/v1/subscriptions", respelled).Want(201).Body), first)

	withKey(admin, "k").Post(t, "/v1/subscriptions", `{"events":["*"]}`).WantError(409, "idempotency key")
	withKey(admin, "k").Post(t, subscriptions[0].Path()+"/test", nil).WantError(409, "idempotency key")
	withKey(admin, strings.Repeat("k", 257)).Post(t, "/v1/subscriptions", `{"events":["*"]}`).WantError(400, "Idempotency-Key")
	wantEqual(t, "the subscriptions", len(admin.Subscriptions(t)), 1)

	withKey(admin, "refused").Post(t, "/v1/subscriptions/%ff/test", nil).WantError(404)
	withKey(admin, "refused").Post(t, "/v1/subscriptions", `{"events":[]}`).WantError(400)
	withKey(admin, "refused").Post(t, "/v1/subscriptions", `{"events":["*"]}`).Want(201)
	other := admin.NewPrincipal(t, "other", harness.Allow("subscriptions:manage"))
	withKey(other, "k").Post(t, "/v1/subscriptions", `{"events":["*"]}`).Want(201)
	wantEqual(t, "the subscriptions", len(admin.Subscriptions(t)), 3)
}

func TestARepeatedRotationKeepsTheLiveSecret(t *testing.T) {
	t.Parallel()
	const rotated = "the-secret-after-rotation"
	for name, key := range map[string]string{"with a key": "k", "without one": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			admin, receiver := harness.NewOrg(t), harness.NewReceiver(t, harness.Accept)
			subscription := admin.Subscribe(t, receiver.URL)
			for range 3 {
				withKey(admin, key).Post(t, subscription.Path()+"/secret", object{"secret": rotated, "overlapSeconds": 3600}).Want(200)
			}
			admin.Publish(t, ofType("a"))
			webhook := receiver.Request(t, 1)
			webhook.Event(t, harness.Secret)
			webhook.Event(t, rotated)
			wantEqual(t, "the signatures", len(strings.Fields(webhook.Header.Get("webhook-signature"))), 2)
		})
	}
}

func TestALateRepeatOfARotationUndoesNoLaterOne(t *testing.T) {
	t.Parallel()
	const second, third = "the-second-of-three-secrets", "the-third-of-three-secrets"
	server := harness.Start(t, harness.Options{})
	admin, receiver := server.NewOrg(t), harness.NewReceiver(t, harness.Accept)
	subscription := withKey(admin, "create").Subscribe(t, receiver.URL, object{"headers": object{"Authorization": "a-custom-credential"}})
	path := subscription.Path() + "/secret"
	// The repeats' If-Match is stale by the first one's own doing.
	rotator := withKey(admin, "a-key-that-is-not-stored").WithHeader("If-Match", admin.Get(t, subscription.Path()).Header.Get("ETag"))
	first := wantOneAnswer(t, rotator, path, object{"secret": second}, 200)
	admin.Post(t, path, object{"secret": third}).Want(200)

	server.Stop(t, syscall.SIGTERM)
	for _, secret := range []string{harness.Secret, second, "a-custom-credential", "a-key-that-is-not-stored"} {
		wantAbsent(t, "the store", server.Stored(t), secret, base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	server.Restart(t)
	wantEqual(t, "the repeat's answer", string(rotator.Post(t, path, object{"secret": second}).Want(200).Body), first)
	rotator.Post(t, path, object{"secret": third}).WantError(409, "idempotency key")
	admin.Publish(t, ofType("a"))
	receiver.Request(t, 1).Event(t, third)
}

func TestRepeatedTestsRedeliveriesAndRecoveriesSendOnce(t *testing.T) {
	t.Parallel()
	admin, receiver := harness.NewOrg(t), harness.NewReceiver(t, harness.Accept)
	missed := admin.Publish(t, ofType("a"))
	subscription := admin.Subscribe(t, receiver.URL)
	event := admin.Publish(t, ofType("a"))
	admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 1)

	requests := []struct {
		key, path string
		body      any
		answer    string
	}{
		{key: "test", path: subscription.Path() + "/test"},
		{key: "again", path: subscription.Path() + "/redeliver/" + event.ID},
		{key: "again", path: "/v1/events/" + event.ID + "/redeliver", body: object{"endpoint": subscription.ID}},
		{key: "recover", path: subscription.Path() + "/recover", body: object{"since": "2020-01-01T00:00:00Z"}},
	}
	for i, r := range requests {
		requests[i].answer = wantOneAnswer(t, withKey(admin, r.key), r.path, r.body, 202)
	}
	admin.AwaitDelivery(t, subscription, event.ID, "succeeded", 2)
	admin.AwaitDelivery(t, subscription, missed.ID, "succeeded", 1)
	admin.AwaitDelivery(t, subscription, admin.Publish(t, ofType("last")).ID, "succeeded", 1)
	receiver.Exactly(t, 5)

	admin.Delete(t, subscription.Path()).Want(204)
	for _, r := range requests {
		wantEqual(t, "the answer once inactive", string(withKey(admin, r.key).Post(t, r.path, r.body).Want(202).Body), r.answer)
	}
	withKey(admin, "again").Post(t, subscription.Path()+"/redeliver/"+missed.ID, nil).WantError(409, "idempotency key")
	withKey(admin, "recover").Post(t, subscription.Path()+"/recover", object{"since": "2021-01-01T00:00:00Z"}).WantError(409, "idempotency key")
}
