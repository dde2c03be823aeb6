package eventail_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func errorOf[T any](_ T, err error) error { return err }

func TestALostAnswerIsRetriedAndActsOnce(t *testing.T) {
	t.Parallel()
	ctx, proxy, receiver := t.Context(), harness.Shared(t).NewLossyProxy(t), harness.NewReceiver(t, harness.Accept)
	client := eventail.New(proxy.URL, harness.NewOrg(t).Key)

	proxy.LoseNextWrite.Store(true)
	sub, err := client.Subscriptions.Create(ctx, eventail.NewSubscription{URL: receiver.URL, Secret: harness.Secret, Events: []string{"a"}})
	check(t, err)
	all, err := eventail.Collect(client.Subscriptions.List(ctx))
	check(t, err)
	wantEqual(t, all, []eventail.Subscription{sub})

	proxy.LoseNextWrite.Store(true)
	check(t, errorOf(client.Subscriptions.RotateSecret(ctx, sub.ID, "the second secret of the receiver", time.Hour)))
	proxy.LoseNextWrite.Store(true)
	testID, err := client.Subscriptions.Test(ctx, sub.ID)
	check(t, err)
	// A second rotation would have ended the first secret's overlap, and a second test send would have another id.
	wantEqual(t, receiver.Request(t, 1).Event(t, harness.Secret).ID, testID)
}

func TestEachCallKeepsOneKeyAcrossItsRetriesOrSendsTheCallers(t *testing.T) {
	type calls struct {
		eventail.Subscriptions
		deliveries eventail.Deliveries
	}
	for name, call := range map[string]func(context.Context, calls) error{
		"create":    func(ctx context.Context, c calls) error { return errorOf(c.Create(ctx, eventail.NewSubscription{})) },
		"rotate":    func(ctx context.Context, c calls) error { return errorOf(c.RotateSecret(ctx, "s", "secret", 0)) },
		"test":      func(ctx context.Context, c calls) error { return errorOf(c.Test(ctx, "s")) },
		"recover":   func(ctx context.Context, c calls) error { return c.Recover(ctx, "s", time.Now()) },
		"redeliver": func(ctx context.Context, c calls) error { return c.deliveries.Redeliver(ctx, "s", "e") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := script{replies: []reply{{}, {status: 200, body: "{}"}}}
				client := s.client()
				keyed := func(key string) calls {
					return calls{client.Subscriptions.WithIdempotencyKey(key), client.Deliveries.WithIdempotencyKey(key)}
				}
				check(t, call(t.Context(), calls{client.Subscriptions, client.Deliveries}))
				check(t, call(t.Context(), calls{client.Subscriptions, client.Deliveries}))
				check(t, call(t.Context(), keyed("mine")))
				wantMention(t, call(t.Context(), keyed("")), "idempotency key is empty")
				keys := s.sent("Idempotency-Key")
				wantEqual(t, keys, []string{keys[0], keys[0], keys[2], "mine"})
				wantEqual(t, keys[0] != keys[2], true)
			})
		})
	}
}

func TestAPublishWithABlankKeyStillRecordsOnce(t *testing.T) {
	t.Parallel()
	proxy := harness.Shared(t).NewLossyProxy(t)
	client := eventail.New(proxy.URL, harness.NewOrg(t).Key)
	proxy.LoseNextWrite.Store(true)
	event, err := client.Events.Publish(t.Context(), eventail.Draft{Type: "a", ExecutionID: "run/1"}, eventail.WithIdempotencyKey(" "))
	check(t, err)
	recorded, err := eventail.Collect(client.Executions.Events(t.Context(), "run/1"))
	check(t, err)
	wantEqual(t, recorded, []eventail.Event{event})
	for streamed, err := range client.Executions.Stream("run/1", "").All(t.Context()) {
		check(t, err)
		wantEqual(t, streamed, event)
		break
	}
}

func TestAChangeWithAnOldETagIsRefused(t *testing.T) {
	t.Parallel()
	client := newClient(t)
	events := publish(t, client, "a", "a")
	var etag string
	ctx := eventail.CaptureETag(t.Context(), &etag)
	// changeTwice returns the ETag that the first change made old.
	changeTwice := func(change func(etag string) error) string {
		t.Helper()
		old := etag
		wantMention(t, change(""), "ETag is empty")
		check(t, change(old))
		wantError(t, change(old), eventail.ErrPreconditionFailed)
		return old
	}

	narrow := eventail.Grant{NamespacePrefix: "acme/"}
	check(t, errorOf(client.Principals.CreateOnly().Put(ctx, "p", eventail.Grant{})))
	old := changeTwice(func(etag string) error { return errorOf(client.Principals.IfMatch(etag).Put(ctx, "p", narrow)) })
	wantError(t, errorOf(client.Principals.CreateOnly().Put(ctx, "p", narrow)), eventail.ErrPreconditionFailed)
	wantError(t, client.Principals.IfMatch(old).Delete(ctx, "p"), eventail.ErrPreconditionFailed)
	check(t, client.Principals.IfMatch(etag).Delete(ctx, "p"))

	check(t, errorOf(client.Consumers.CreateOnly().Put(ctx, "c", events[0].ID)))
	old = changeTwice(func(etag string) error { return errorOf(client.Consumers.IfMatch(etag).Put(ctx, "c", events[1].ID)) })
	wantError(t, errorOf(client.Consumers.CreateOnly().Put(ctx, "c", events[0].ID)), eventail.ErrPreconditionFailed)
	wantError(t, client.Consumers.IfMatch(old).Delete(ctx, "c"), eventail.ErrPreconditionFailed)

	retired := eventail.TypeDefinition{Status: eventail.TypeRetired}
	check(t, errorOf(client.EventTypes.CreateOnly().Put(ctx, "t", eventail.TypeDefinition{})))
	changeTwice(func(etag string) error { return errorOf(client.EventTypes.IfMatch(etag).Put(ctx, "t", retired)) })
	wantError(t, errorOf(client.EventTypes.CreateOnly().Put(ctx, "t", retired)), eventail.ErrPreconditionFailed)

	url := harness.NewReceiver(t, harness.Accept).URL
	sub, err := client.Subscriptions.Create(ctx, eventail.NewSubscription{URL: url, Secret: harness.Secret, Events: []string{"a"}})
	check(t, err)
	old = changeTwice(func(etag string) error {
		return errorOf(client.Subscriptions.IfMatch(etag).Update(ctx, sub.ID, eventail.SubscriptionChange{Description: new("mine")}))
	})
	wantError(t, errorOf(client.Subscriptions.IfMatch(old).RotateSecret(ctx, sub.ID, harness.Secret, 0)), eventail.ErrPreconditionFailed)
	wantError(t, client.Subscriptions.IfMatch(old).Disable(ctx, sub.ID), eventail.ErrPreconditionFailed)

	check(t, errorOf(client.Organizations.Current(ctx)))
	changeTwice(func(etag string) error {
		return errorOf(client.Organizations.IfMatch(etag).Update(ctx, eventail.OrganizationSettings{StrictEventTypes: new(true)}))
	})
}

func TestAChangeThatMayHaveBeenMadeIsNotReportedAsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script{replies: []reply{{}, {status: 412}, {status: 429}, {status: 412}}}
		put := func() error {
			return errorOf(s.client().Principals.CreateOnly().Put(t.Context(), "p", eventail.Grant{}))
		}
		wantError(t, put(), io.ErrUnexpectedEOF)
		wantError(t, put(), eventail.ErrPreconditionFailed)
	})
}

func TestAnEmptyValueNeedNotWiden(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newClient(t)
	wantMention(t, errorOf(client.Principals.PutScoped(ctx, "p", eventail.Grant{})), "both empty")
	scoped, err := client.Principals.PutScoped(ctx, "p", eventail.Grant{NamespacePrefix: "acme/"})
	check(t, err)
	wantEqual(t, scoped.NamespacePrefix, "acme/")

	all := []string{"*"}
	wantMention(t, errorOf(client.Subscriptions.Create(ctx, eventail.NewSubscription{Events: all, Workflows: []string{}})), "workflows")
	wantMention(t, errorOf(client.Subscriptions.CreateWith(ctx, eventail.SubscriptionChange{Events: all, NamespacePrefix: new("")})), "namespacePrefix")
	wantMention(t, errorOf(client.Subscriptions.CreateWith(ctx, eventail.SubscriptionChange{Events: all, Filter: new("")})), "filter")
	check(t, errorOf(client.Subscriptions.CreateWith(ctx, eventail.SubscriptionChange{Events: all, NamespacePrefix: new("acme/")})))
	wantMention(t, errorOf(client.Keys.CreateWith(ctx, "p", eventail.KeySettings{ExpiresAt: new(time.Time{})})), "expiresAt")
}

func TestAKeyHasALabelAndAnExpiry(t *testing.T) {
	t.Parallel()
	client, expiry := newClient(t), time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)
	issued, err := client.Keys.CreateWith(t.Context(), "admin", eventail.KeySettings{Label: "ci", ExpiresAt: &expiry})
	check(t, err)
	keys, err := eventail.Collect(client.Keys.List(t.Context(), "admin"))
	check(t, err)
	wantEqual(t, []any{keys[1].Label, keys[1].ExpiresAt, keys[1].LastFour}, []any{"ci", expiry, issued.Key[len(issued.Key)-4:]})
}

func TestAControlFramesIDIsACursorAndNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script{replies: []reply{
			{status: 200, body: "event: stream-open\ndata: {}\n\nid: 1\nevent: eventail.checkpoint\ndata: {}\n\n"},
			{status: 200, body: "id: 2\n\n"},
			{status: 200, body: "id: 3\nevent: unheard-of\ndata: text\n\n"},
			{status: 200, body: "id: 4\nevent: eventail.delivery.failed\ndata: {\"id\":\"4\"}\n\n"},
			{status: 401},
		}}
		events, err := eventail.Collect(s.client().Events.Stream(eventail.StreamQuery{}).All(t.Context()))
		wantError(t, err, eventail.ErrUnauthorized)
		wantEqual(t, len(events), 1)
		wantEqual(t, s.sent("Last-Event-ID"), []string{"", "1", "2", "3", "4"})
	})
}

func TestAStreamAsksForCheckpointsUnlessTheServerIsTooOld(t *testing.T) {
	const unknown = `{"error":{"code":"invalid_request","message":"\"checkpoints\": unknown query parameter"}}`
	s := script{replies: slices.Repeat([]reply{{status: 400, body: unknown}, {status: 401}}, 2)}
	var queries []string
	client := eventail.New("http://127.0.0.1", "key", eventail.WithHTTPClient(&http.Client{Transport: transport(func(r *http.Request) (*http.Response, error) {
		queries = append(queries, r.URL.RawQuery)
		return s.RoundTrip(r)
	})}))
	for _, stream := range []*eventail.Stream{client.Events.Stream(eventail.StreamQuery{}), client.Executions.Stream("run", "")} {
		wantError(t, errorOf(eventail.Collect(stream.All(t.Context()))), eventail.ErrUnauthorized)
	}
	wantEqual(t, queries, []string{"checkpoints=true", "", "checkpoints=true", ""})
}
