package integration_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// fill has another organization take all of a pool.
func (r *rig) fill(pool *budget.Pool) (release func()) {
	other := budget.Holder{Org: "other"}
	servicetest.Check(r.T, pool.Acquire(r.T.Context(), other, pool.Size()))
	return func() { pool.Release(other, pool.Size()) }
}

func TestALongScanWaitsForItsTurnAndAShortOneDoesNot(t *testing.T) {
	for name, pool := range map[string]func(*budget.Budget) *budget.Pool{
		"the processor": func(b *budget.Budget) *budget.Pool { return b.CPU },
		"a chunk":       func(b *budget.Budget) *budget.Pool { return b.Ranges },
	} {
		for events, test := range map[string]struct {
			filter string
			waits  bool
		}{"a": {"", false}, "abcdefgh": {"", true}, "b": {`data != ""`, true}} {
			run(t, name+" for "+events, 10, func(r *rig) {
				r.Change(r.sub, subscription.Settings{Filter: subscription.Set(test.filter)})
				wake := r.Drain(port.FirstAttempts)
				r.publish(events)
				release := r.fill(pool(r.Core.Budget))
				delivered := make(chan error, 1)
				go func() { delivered <- r.Deliveries.Deliver(r.T.Context(), wake)[0] }()
				time.Sleep(time.Second)
				synctest.Wait()
				if waits := len(delivered) == 0; waits != test.waits {
					r.T.Errorf("waiting is %t, want %t", waits, test.waits)
				}
				time.Sleep(5 * time.Second) // until a wait has given up
				release()
				servicetest.Check(r.T, <-delivered)
				r.wantRequests(events)
			})
		}
	}
}

func TestWhatIsReadAheadIsCountedOrDropped(t *testing.T) {
	run(t, "with room", 1, func(r *rig) {
		r.publish("abcdefgh")
		var held []int64
		r.OnRequest = func() { held = append(held, r.Core.Budget.Work.Held()) }
		r.deliver()
		r.wantRequests("a", "b", "c", "d", "e", "f", "g", "h")
		if held[0] == 0 || held[7] != 0 {
			r.T.Errorf("%v bytes were held at the requests, want some at the first and none at the last", held)
		}
	})
	run(t, "without", 3, func(r *rig) {
		r.publish("abcdefghijklmnopqrst")
		defer r.fill(r.Core.Budget.Work)()
		r.deliver()
		r.wantRequests("abc", "def", "ghi", "jkl", "mno", "pqr", "st")
	})
}
