//go:build !standins

// On the stand-ins, the time that it takes to get through 2,000 queued tasks rivals an attempt's timeout,
// so the order would depend on the machine's load. TestAHangingReceiverHoldsUpNobodyElse runs there too.

package e2e_test

import (
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

func TestABacklogAtAHangingReceiverDelaysNobodyElse(t *testing.T) {
	t.Parallel()
	admin := harness.Start(t, harness.Options{}).NewOrg(t)
	hanging, healthy := harness.NewReceiver(t, harness.Hold), harness.NewReceiver(t, harness.Accept)
	admin.Subscribe(t, hanging.URL, object{"events": []string{"stuck"}})
	admin.Subscribe(t, healthy.URL, object{"events": []string{"urgent"}})
	for range 4 {
		admin.PublishBatch(t, times(500, ofType("stuck"))...)
	}
	const firstWindow = 10 // a receiver that has never answered gets no more
	hanging.Await(t, firstWindow)

	started := time.Now()
	urgent := admin.Publish(t, ofType("urgent"))
	harness.WantEvents(t, "the healthy receiver's webhooks", healthy.Events(t, 1), urgent)
	t.Logf("from publishing to arrival: %s", time.Since(started))

	hung := hanging.Received()
	wantEqual(t, "requests to the hanging receiver", len(hung), firstWindow)
	for i, request := range hung {
		if !request.InFlight() {
			t.Fatalf("the event came only after hung request %d had timed out", i+1)
		}
	}
}
