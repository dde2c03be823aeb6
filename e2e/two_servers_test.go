//go:build standins

package e2e_test

import (
	"slices"
	"testing"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestTwoServersMakeOneOrder(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{})
	admin := first.NewOrg(t)
	wantOneOrder(t, admin, first.StartPeer(t).Client(admin.Key))
}

func TestOneServersChangesHoldAtOnceOnAnother(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{})
	second := first.StartPeer(t)
	admin := first.NewOrg(t)
	reader := second.Client(admin.NewPrincipal(t, "reader", harness.Allow("events:read")).Key)

	event := admin.WithHeader("Idempotency-Key", "once").Publish(t, ofType("a"))
	second.Client(admin.Key).WithHeader("Idempotency-Key", "once").Publish(t, ofType("a"))
	harness.WantEvents(t, "the second server's feed", reader.Feed(t, ""), event)

	token := newToken(t, admin)
	second.Client("").Stream(t, globalStream+"?token="+token)
	first.Client("").Get(t, globalStream+"?token="+token).WantError(401)

	admin.PutPrincipal(t, "reader", harness.Allow())
	harness.WantEvents(t, "the feed without the permission", reader.Feed(t, ""))
	admin.Delete(t, "/v1/principals/reader").Want(204)
	reader.Get(t, "/v1/me").WantError(401)
}

func TestTwoServersShareOneRate(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{})
	second := first.StartPeer(t)
	client := limitedPrincipal(t, first.NewOrg(t), "customer", limits{"eventsPerSecond": 1})
	event := object{"type": "a", "namespace": "acme/a"}
	client.PublishBatch(t, slices.Repeat([]object{event}, 300)...)
	second.Client(client.Key).Post(t, "/v1/events", event).WantError(429, "limits.eventsPerSecond")
}

func TestAnErasureOnOneServerReachesAnothersCachesAndStreams(t *testing.T) {
	t.Parallel()
	first := harness.Start(t, harness.Options{})
	admin, peer := first.Client(harness.AdminKey), first.StartPeer(t).Client(harness.AdminKey)
	stream := peer.Stream(t, globalStream)
	events := admin.PublishBatch(t, inExecution("run"), inExecution("run"))
	stream.Want(t, events...)
	harness.WantEvents(t, "the second server's feed", peer.Feed(t, ""), events...)

	awaitErasure(t, admin, startErasure(t, admin.Post(t, "/v1/erasures", object{"eventIds": []string{events[1].ID}})), 1)
	erased := asErased(events[1])
	harness.WantEvents(t, "the second server's feed", peer.Feed(t, ""), events[0], erased)
	harness.WantEvents(t, "the second server's readback", peer.Readback(t, "run"), events[0], erased)
	peer.WithHeader("Last-Event-ID", events[0].ID).Stream(t, globalStream).Want(t, erased)
	stream.WantNothingWaiting(t)
}
