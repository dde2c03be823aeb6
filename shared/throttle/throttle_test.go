package throttle

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// slowTable holds one item, and answers as slowly as DynamoDB.
type slowTable struct {
	port.Tables
	latency       time.Duration
	reads, writes atomic.Int64

	mu   sync.Mutex
	item port.Item
}

func (s *slowTable) Get(context.Context, port.Key) (port.Item, error) {
	s.reads.Add(1)
	defer time.Sleep(s.latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.item, nil
}

func (s *slowTable) Write(_ context.Context, writes ...port.Write) error {
	s.writes.Add(1)
	time.Sleep(s.latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	if writes[0].Expect != s.item.Version {
		return port.ErrConditionFailed
	}
	s.item = writes[0].Item
	return nil
}

// seededClock gives each process a jitter of its own, the same in every run.
type seededClock struct {
	random *rand.Rand
	skew   time.Duration
}

func (c seededClock) Now() time.Time { return time.Now().Add(c.skew) }

func (c seededClock) Jitter(limit time.Duration) time.Duration {
	return time.Duration(c.random.Int64N(int64(limit) + 1))
}

// process returns the throttle of one of the processes that share a table, or of a lone one if that is nil.
func process(table *slowTable, seed int) *Throttle {
	clock := seededClock{rand.New(rand.NewPCG(uint64(seed), 1)), time.Duration(seed%5) * 10 * time.Millisecond}
	return New(port.Backend{Tables: table, Shared: table != nil}, clock)
}

func wantWait(t *testing.T, throttle *Throttle, rate Rate, n int, want time.Duration) {
	t.Helper()
	got, err := throttle.Take(t.Context(), rate, n)
	if got != want || err != nil {
		t.Fatalf("taking %d: got a wait of %s and %v, want %s", n, got, err, want)
	}
}

func onBothBackends(t *testing.T, test func(*testing.T, *Throttle)) {
	for name, table := range map[string]*slowTable{"alone": nil, "shared": {}} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, process(table, 0)) }) })
	}
}

func TestASecondsWorthComesAtOnceAndTheWaitIsTrue(t *testing.T) {
	onBothBackends(t, func(t *testing.T, throttle *Throttle) {
		rate := Rate{"a", 4}
		for range 4 {
			wantWait(t, throttle, rate, 1, 0)
		}
		wantWait(t, throttle, rate, 2, 500*time.Millisecond)
		time.Sleep(499 * time.Millisecond)
		wantWait(t, throttle, rate, 2, time.Millisecond)
		time.Sleep(time.Millisecond)
		wantWait(t, throttle, rate, 2, 0)

		time.Sleep(time.Hour)
		wantWait(t, throttle, rate, 4, 0)
		wantWait(t, throttle, rate, 3, 750*time.Millisecond)
	})
}

func TestMoreThanASecondsWorthIsPaidForAfterwards(t *testing.T) {
	onBothBackends(t, func(t *testing.T, throttle *Throttle) {
		rate := Rate{"a", 10}
		wantWait(t, throttle, rate, 5, 0)
		wantWait(t, throttle, rate, 500, 500*time.Millisecond)
		time.Sleep(500 * time.Millisecond)
		wantWait(t, throttle, rate, 500, 0)
		wantWait(t, throttle, rate, 10, 50*time.Second)
		time.Sleep(50 * time.Second)
		wantWait(t, throttle, rate, 10, 0)
	})
}

func TestALargeRefundReachesOtherProcesses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, rate := new(slowTable), Rate{"a", 10}
		first, second := process(table, 0), process(table, 5)
		wantWait(t, first, rate, 500, 0)
		wantWait(t, second, rate, 10, 50*time.Second)
		first.Refund(t.Context(), rate, 500)
		time.Sleep(maxRefusal)
		wantWait(t, second, rate, 10, 0)
		wantWait(t, first, rate, 10, time.Second)
	})
}

func TestManyProcessesShareOneRate(t *testing.T) {
	const seconds = 10
	for _, test := range []struct {
		name                     string
		rate, processes, offered int
		least, most, calls       int
	}{
		// most is the rate over the time, two seconds' worth, and a request for each process.
		{name: "a flood", rate: 100, processes: 300, offered: 3000, least: 900, most: 1500, calls: 300 * 4 * seconds},
		{name: "a flood at a low rate", rate: 5, processes: 300, offered: 3000, least: 45, most: 360, calls: 300 * 3 * seconds},
		{name: "most of the rate", rate: 100, processes: 20, offered: 80, least: 800, most: 800, calls: 20 * 4 * seconds},
		{name: "most of a high rate", rate: 5000, processes: 100, offered: 4000, least: 40_000, most: 40_000, calls: 100 * 4 * seconds},
		{name: "one busy process", rate: 1000, processes: 1, offered: 500, least: 5000, most: 5000, calls: 5 * seconds},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				table := &slowTable{latency: 4 * time.Millisecond}
				var admitted atomic.Int64
				var all sync.WaitGroup
				start, gap := time.Now(), time.Second*time.Duration(test.processes)/time.Duration(test.offered)
				for i := range test.processes {
					all.Go(func() {
						throttle := process(table, i)
						// The offsets keep any two processes from acting at the same instant.
						next := start.Add(throttle.clock.Jitter(gap))
						for range seconds * test.offered / test.processes {
							time.Sleep(time.Until(next))
							next = next.Add(gap)
							wait, err := throttle.Take(t.Context(), Rate{"a", test.rate}, 1)
							if err != nil {
								t.Error(err)
							}
							if wait == 0 {
								admitted.Add(1)
							}
						}
					})
				}
				all.Wait()
				got, calls := int(admitted.Load()), int(table.reads.Load()+table.writes.Load())
				t.Logf("admitted %d in %s, with %d reads and %d writes", got, time.Since(start), table.reads.Load(), table.writes.Load())
				if got < test.least || got > test.most || calls > test.calls {
					t.Errorf("admitted %d with %d calls, want %d to %d with up to %d", got, calls, test.least, test.most, test.calls)
				}
			})
		})
	}
}

func TestABurstWithinTheRateIsAdmittedWithoutQueueing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, start := &slowTable{latency: 4 * time.Millisecond}, time.Now()
		var all sync.WaitGroup
		for i := range 100 {
			all.Go(func() {
				wait, err := process(table, i).Take(t.Context(), Rate{"a", 100}, 1)
				if wait != 0 || err != nil {
					t.Errorf("got a wait of %s and %v", wait, err)
				}
			})
		}
		all.Wait()
		if took := time.Since(start); took != 2*table.latency {
			t.Errorf("took %s, want one read and one write", took)
		}
	})
}
