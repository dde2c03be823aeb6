//go:build crash

package e2e_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/e2e/harness"
)

const (
	kills           = 50
	crashPublishers = 8
	// Nothing that a crash cuts off may wait for a retry, and this one never comes.
	neverRetry = "24h"
	// shortestTimeout is an attempt's. A sweep, a failed message and a lease all take longer.
	shortestTimeout = 15 * time.Second
)

// A stubbornPublisher sends one batch at a time, and repeats it with its key until it is acknowledged.
type stubbornPublisher struct {
	name         string
	batches      int
	acknowledged []harness.Event
}

// publish reports whether the current batch was acknowledged.
func (p *stubbornPublisher) publish(t *testing.T, client *harness.Client) bool {
	key := fmt.Sprintf("%s-%d", p.name, p.batches)
	events := times(1+p.batches%3, object{"type": "job.done", "executionId": p.name, "data": key})
	answer, err := client.WithHeader("Idempotency-Key", key).Send(t.Context(), http.MethodPost, "/v1/events/batch", object{"events": events})
	if err != nil {
		return false
	}
	var page harness.Page
	if answer.Status != http.StatusCreated || harness.Decode(answer.Body, &page) != nil || len(page.Events) != len(events) {
		t.Errorf("the batch %s got %d %s", key, answer.Status, answer.Body)
		return false
	}
	p.batches, p.acknowledged = p.batches+1, append(p.acknowledged, page.Events...)
	return true
}

// killUnderLoad kills the server once it has acknowledged that many batches, while it works on more.
func killUnderLoad(t *testing.T, server *harness.Server, publishers []*stubbornPublisher, batches int64) {
	t.Helper()
	due, kill := context.WithCancel(t.Context())
	defer kill()
	var acknowledged atomic.Int64
	var load sync.WaitGroup
	for _, p := range publishers {
		load.Go(func() {
			defer kill()
			for p.publish(t, server.Client(harness.AdminKey)) {
				if acknowledged.Add(1) == batches {
					kill()
				}
			}
		})
	}
	<-due.Done()
	server.Stop(t, os.Kill)
	load.Wait()
	if acknowledged.Load() < batches {
		t.Fatalf("the server failed before it was killed:\n%s", server.Logs())
	}
}

func TestCrashesLoseAndDuplicateNothing(t *testing.T) {
	dir, options := t.TempDir(), harness.Options{RetrySchedule: neverRetry}
	server := harness.StartEmbedded(t, dir, options)
	receiver := harness.NewReceiver(t, harness.Accept)
	subscription := server.Client(harness.AdminKey).Subscribe(t, receiver.URL, onlyJobs)
	var publishers []*stubbornPublisher
	for i := range crashPublishers {
		publishers = append(publishers, &stubbornPublisher{name: fmt.Sprint("publisher", i)})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range kills {
		killUnderLoad(t, server, publishers, 1+random.Int64N(40))
		server = harness.StartEmbedded(t, dir, options)
	}

	admin := server.Client(harness.AdminKey)
	var all []harness.Event
	for _, p := range publishers {
		if !p.publish(t, admin) {
			t.Fatalf("the last retry of %s failed", p.name)
		}
		harness.WantEvents(t, "the feed of "+p.name, admin.Feed(t, "limit=1000&executionId="+p.name), p.acknowledged...)
		harness.WantEvents(t, "the readback of "+p.name, admin.Readback(t, p.name), p.acknowledged...)
		all = append(all, p.acknowledged...)
	}
	harness.WantEvents(t, "the feed", admin.Feed(t, "limit=1000"), harness.SortByID(all)...)

	harness.Eventually(t, "every delivery to succeed", func() bool {
		return len(admin.Deliveries(t, subscription, "status=succeeded&limit=100")) == len(all)
	})
	// A crash between a request and its record repeats the request, so their number is not known.
	webhooks := harness.SortByID(inArrivalOrder(t, receiver.Received()))
	t.Logf("%d kills, %d events, %d webhooks", kills, len(all), len(webhooks))
	distinct := slices.CompactFunc(webhooks, func(a, b harness.Event) bool { return a.ID == b.ID })
	harness.WantEvents(t, "the webhooks", distinct, all...)
}

func TestCrashedAttemptsResumeWithoutATimeout(t *testing.T) {
	dir, options := t.TempDir(), harness.Options{RetrySchedule: neverRetry}
	server := harness.StartEmbedded(t, dir, options)
	receiver := harness.NewReceiver(t, harness.Hold)
	admin := server.Client(harness.AdminKey)
	subscription := admin.Subscribe(t, receiver.URL, onlyJobs)
	event := admin.Publish(t, ofType("job.done"))
	receiver.Await(t, 1)
	// A later write makes it durable that the event was dispatched, so that only the queue can bring it back.
	admin.Publish(t, ofType("other"))

	// More crashes than the ten receives after which a message is poisoned.
	const crashes = 12
	for i := range crashes {
		server.Stop(t, os.Kill)
		server = harness.StartEmbedded(t, dir, options)
		started := time.Now()
		if receiver.Await(t, i+2); time.Since(started) >= shortestTimeout {
			t.Fatalf("the attempt resumed after %s", time.Since(started))
		}
	}
	receiver.Request(t, crashes+1).Answer(http.StatusOK)
	server.Client(harness.AdminKey).AwaitDelivery(t, subscription, event.ID, "succeeded", 1)
}
