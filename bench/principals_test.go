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

const (
	// maxPrincipalsRatio is how much more anything may cost with ten times the principals.
	maxPrincipalsRatio = 2
	// An operation is measured in batches, each of perBatch.
	batches, perBatch = 5, 100
	operations        = batches * perBatch
)

func BenchmarkPrincipals(b *testing.B) {
	few, many := startScopedServer(b, 1000), startScopedServer(b, 10_000)
	t := table.Start("Scoped principals", "The server's CPU time for", "With 1,000", "With 10,000", "Ratio")
	// The servers take turns, since the machine's speed drifts. The median leaves out
	// the batches into which a garbage collection or one of the store's compactions fell.
	compare := func(name string, do func(s *scopedServer, i int)) {
		var ofFew, ofMany []float64
		for batch := range batches {
			ofFew, ofMany = append(ofFew, few.cost(batch, do)), append(ofMany, many.cost(batch, do))
		}
		row(t, name, " µs", median(ofFew), median(ofMany))
		if median(ofMany) > maxPrincipalsRatio*median(ofFew) {
			b.Errorf("%s costs over %d times as much", name, maxPrincipalsRatio)
		}
	}

	compare("Creating a principal", (*scopedServer).create)
	for i := range operations {
		few.subscribe(i)
		many.subscribe(i)
	}
	compare("Publishing and delivering an event", (*scopedServer).publish)
	few.awaitDeliveries()
	many.awaitDeliveries()
	compare("An admin's `GET /v1/events/{id}`", func(s *scopedServer, i int) { s.deliveriesOf(i) })
}

// A scopedServer gives each principal but the admin one subscription to "*", which only its scope narrows.
type scopedServer struct {
	eventail
	b         *testing.B
	customers int
	receiver  string
	arrivals  *load.Arrivals

	ids  []string
	sent []time.Time
}

// startScopedServer leaves out the first customers, whose creation is measured.
func startScopedServer(b *testing.B, principals int) *scopedServer {
	s := &scopedServer{eventail: startEventail(b, harness.Options{}), b: b, customers: principals - 1}
	s.receiver, s.arrivals = load.Receive(b, operations, nil)
	for i := operations; i < s.customers; i++ {
		s.create(i)
		s.subscribe(i)
	}
	return s
}

func customerName(i int) string { return fmt.Sprint("customer", i) }

func (s *scopedServer) create(i int) {
	s.admin.PutPrincipal(s.b, customerName(i), harness.Allow("events:read", "subscriptions:manage").Under(customerName(i)+"/"))
}

func (s *scopedServer) subscribe(i int) {
	s.admin.WithKey(s.admin.NewKey(s.b, customerName(i)).Key).Subscribe(s.b, s.receiver)
}

func (s *scopedServer) publish(i int) {
	s.sent = append(s.sent, time.Now())
	namespace := customerName(i*s.customers/operations) + "/live"
	s.ids = append(s.ids, s.admin.Publish(s.b, harness.Object{"type": "a", "namespace": namespace, "data": jsontext.Value(load.Data(i))}).ID)
}

func (s *scopedServer) awaitDeliveries() {
	s.arrivals.Await(s.b, s.sent)
	for i := range s.ids {
		harness.Eventually(s.b, "an event's one delivery", func() bool { return s.deliveriesOf(i) == 1 })
	}
}

func (s *scopedServer) deliveriesOf(i int) int {
	var detail struct {
		Deliveries []harness.Object `json:"deliveries"`
	}
	s.admin.Get(s.b, "/v1/events/"+s.ids[i]).Want(http.StatusOK).Into(&detail)
	return len(detail.Deliveries)
}

// cost is the server's CPU time for one operation of a batch, in microseconds.
func (s *scopedServer) cost(batch int, do func(s *scopedServer, i int)) float64 {
	before := threadsTime(s.b, s.PID())
	for i := range perBatch {
		do(s, batch*perBatch+i)
	}
	return float64((threadsTime(s.b, s.PID()) - before).Microseconds()) / perBatch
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
