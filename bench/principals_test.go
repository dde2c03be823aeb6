//go:build bench

package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/eventail-dev/eventail/bench/load"
	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/e2e/harness"
)

// maxPrincipalsRatio is how much more anything may cost with ten times the principals.
const maxPrincipalsRatio = 2

// principalCosts are the server's CPU time for one operation, in microseconds.
type principalCosts struct{ create, deliver, read float64 }

func BenchmarkPrincipals(b *testing.B) {
	costs := grown(b, "principals", 1000, serveScopedPrincipals)
	t := table.Start("Scoped principals", "The server's CPU time for", "With 1,000", "With 10,000", "Ratio")
	compare := func(name string, few, many float64) {
		row(t, name, " µs", few, many)
		if many > maxPrincipalsRatio*few {
			b.Errorf("%s costs over %d times as much", name, maxPrincipalsRatio)
		}
	}
	compare("Creating a principal", costs[0].create, costs[1].create)
	compare("Publishing and delivering an event", costs[0].deliver, costs[1].deliver)
	compare("An admin's `GET /v1/events/{id}`", costs[0].read, costs[1].read)
}

// serveScopedPrincipals gives each principal but the admin one subscription to "*", which only its scope narrows.
func serveScopedPrincipals(b *testing.B, principals int) (costs principalCosts) {
	const batches, perBatch = 5, 100
	e := startEventail(b, harness.Options{})
	receiver, arrivals := load.Receive(b, batches*perBatch, nil)
	name := func(i int) string { return fmt.Sprint("customer", i) }
	create := func(i int) {
		e.admin.PutPrincipal(b, name(i), harness.Allow("events:read", "subscriptions:manage").Under(name(i)+"/"))
	}
	subscribe := func(i int) { e.admin.WithKey(e.admin.NewKey(b, name(i)).Key).Subscribe(b, receiver) }
	// cost is the median of the batches, since the garbage collector and the store's compactions fall into some of them.
	cost := func(do func(i int)) float64 {
		taken := make([]float64, batches)
		for batch := range taken {
			before := threadsTime(b, e.PID())
			for i := range perBatch {
				do(batch*perBatch + i)
			}
			taken[batch] = float64((threadsTime(b, e.PID()) - before).Microseconds()) / perBatch
		}
		return median(taken)
	}

	customers := principals - 1
	unmeasured := customers - batches*perBatch
	for i := range unmeasured {
		create(i)
		subscribe(i)
	}
	costs.create = cost(func(i int) { create(unmeasured + i) })
	for i := unmeasured; i < customers; i++ {
		subscribe(i)
	}

	var ids []string
	var sent []time.Time
	costs.deliver = cost(func(i int) {
		sent = append(sent, time.Now())
		namespace := name(i*customers/(batches*perBatch)) + "/live"
		ids = append(ids, e.admin.Publish(b, harness.Object{"type": "a", "namespace": namespace, "data": jsontext.Value(load.Data(i))}).ID)
	})
	arrivals.Await(b, sent)

	deliveriesOf := func(i int) int {
		var detail struct {
			Deliveries []harness.Object `json:"deliveries"`
		}
		e.admin.Get(b, "/v1/events/"+ids[i]).Want(http.StatusOK).Into(&detail)
		return len(detail.Deliveries)
	}
	for i := range ids {
		harness.Eventually(b, "an event's one delivery", func() bool { return deliveriesOf(i) == 1 })
	}
	costs.read = cost(func(i int) { deliveriesOf(i) })
	return costs
}

// threadsTime is the CPU time of a process's threads. The process's own figure is in ticks of 10 ms, which are too coarse.
func threadsTime(b *testing.B, pid int) (total time.Duration) {
	files, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	check(b, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		check(b, err)
		var running time.Duration
		_, err = fmt.Sscan(string(text), &running)
		check(b, err)
		total += running
	}
	if total == 0 {
		b.Fatal("the kernel keeps no schedstat for the server's threads")
	}
	return total
}
