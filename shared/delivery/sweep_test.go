package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// meter counts the items that are read and written, by the word that their partition begins with.
type meter struct {
	port.Tables
	mu            sync.Mutex
	reads, writes map[string]int
}

func (m *meter) count(counts map[string]int, key port.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	kind, _, _ := strings.Cut(key.Partition, "/")
	if key.Table == port.Log {
		kind = "commit"
	}
	counts[kind]++
}

func (m *meter) Get(ctx context.Context, key port.Key) (port.Item, error) {
	m.count(m.reads, key)
	return m.Tables.Get(ctx, key)
}

func (m *meter) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	for _, key := range keys {
		m.count(m.reads, key)
	}
	return m.Tables.BatchGet(ctx, keys)
}

func (m *meter) Query(ctx context.Context, query port.Query) (port.Page, error) {
	m.count(m.reads, port.Key{Partition: query.Partition})
	return m.Tables.Query(ctx, query)
}

func (m *meter) Write(ctx context.Context, writes ...port.Write) error {
	for _, write := range writes {
		m.count(m.writes, write.Key)
	}
	return m.Tables.Write(ctx, writes...)
}

type sweepRig struct {
	*deliverytest.Rig
	meter *meter
}

func inSweepRig(t *testing.T, test func(r sweepRig)) {
	servicetest.InBubble(t, func(t *testing.T) {
		r := sweepRig{Rig: deliverytest.New(t)}
		r.meter = &meter{Tables: r.Tables.Tables, reads: map[string]int{}, writes: map[string]int{}}
		r.Tables.Tables = r.meter
		r.Work() // the process's first sweep
		test(r)
	})
}

func (r sweepRig) subscribeInOrder(eventType string) string {
	return r.subscribeInOrderAs(r.Admin, eventType)
}

func (r sweepRig) subscribeInOrderAs(owner *access.Caller, eventType string) string {
	return servicetest.Must(r.Subscriptions.Create(r.T.Context(), owner, subscription.Settings{
		URL: subscription.Set("http://127.0.0.1/hook"), Secret: subscription.Set("0123456789abcdef"),
		Events: subscription.Set([]string{eventType}), Ordered: subscription.Set(true),
	}, ""))(r.T).ID
}

// publishUnwanted records batches of 500 events that no subscription wants.
func (r sweepRig) publishUnwanted(batches int) {
	draft := servicetest.Must(event.ParseDraft([]byte(`{"type":"unwanted"}`)))(r.T)
	for range batches {
		servicetest.Must(r.Events.Publish(r.T.Context(), r.Admin, "", slices.Repeat([]event.Draft{draft}, 500)...))(r.T)
	}
	servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), r.Tables.TakeCommits()))
}

// sweep sweeps after a time, and leaves the meter with what that took.
func (r sweepRig) sweep(after time.Duration) {
	r.Clock.Advance(after)
	clear(r.meter.reads)
	clear(r.meter.writes)
	servicetest.Must(r.Deliveries.Sweep(r.T.Context()))(r.T)
}

// settle sweeps until the index knows that there is nothing to do.
func (r sweepRig) settle() {
	r.Pass(5*time.Minute, time.Minute)
}

// wantSweepToRead checks what a sweep reads besides its own indexes, and that it writes nothing.
func (r sweepRig) wantSweepToRead(want map[string]int) {
	r.T.Helper()
	r.sweep(time.Minute)
	got := r.meter.reads
	for _, own := range []string{"due", "sweep", "sweep-pass", "prune-dead-letters"} {
		delete(got, own)
	}
	if !maps.Equal(got, want) || len(r.meter.writes) > 0 {
		r.T.Errorf("the sweep read %v and wrote %v, want it only to read %v", got, r.meter.writes, want)
	}
}

func TestOrderedSubscriptionsThatWantNothingShareOneScan(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		const subscriptions = 300
		for i := range subscriptions {
			r.subscribeInOrder(fmt.Sprintf("rare.n%d", i))
		}
		r.publishUnwanted(40)
		commits := int(servicetest.Must(r.Log.End(r.T.Context(), r.Admin.Org))(r.T).Position)
		r.Restart(0)
		r.sweep(time.Minute)
		r.T.Logf("for %d commits, the sweep read %v and wrote %v", commits, r.meter.reads, r.meter.writes)
		if woken := len(r.Drain(port.Retries)); woken > 0 || r.meter.reads["commit"] > 2*commits || r.meter.writes["line"] != subscriptions {
			r.T.Errorf("it woke %d cursors, want it to wake none, to read the log once, and to write each cursor once", woken)
		}

		wanted := r.Publish(`{"type":"rare.n7"}`)
		r.Restart(0)
		clear(r.meter.reads)
		r.Work()
		r.WantSent(wanted.ID)
		if got := r.meter.reads["commit"]; got > 5 {
			r.T.Errorf("%d commits were read for one new event", got)
		}

		r.settle()
		r.wantSweepToRead(map[string]int{})
	})
}

func TestTheSweepReadsNothingOfAnOrganizationWithoutOrderedSubscriptions(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		sub := r.subscribeInOrder("a")
		r.Change(sub, subscription.Settings{Ordered: subscription.Set(false)})
		r.settle()
		r.PublishMany(1)
		servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), r.Tables.TakeCommits()))
		r.wantSweepToRead(map[string]int{})
	})
}

func TestDispatchListsAnOrganizationOnceAMinute(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.subscribeInOrder("a")
		r.settle()
		clear(r.meter.writes)
		for range 12 {
			r.publishUnwanted(1)
			r.Clock.Advance(10 * time.Second)
		}
		if got := r.meter.writes["sweep"]; got != 2 {
			r.T.Errorf("two minutes of commits wrote the sweep's index %d times, want 2", got)
		}
	})
}

func TestADispatchThatCannotListItsOrganizationComesAgain(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.subscribeInOrder("a")
		r.settle()
		id := r.Publish(`{"type":"a"}`).ID
		commits := r.Tables.TakeCommits()
		r.Tables.OnWrite = func(func() error) error { return errors.New("no answer") }
		if r.Deliveries.Dispatch(r.T.Context(), commits) == nil {
			r.T.Fatal("the dispatch succeeded")
		}
		r.Tables.OnWrite = nil
		servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), commits))
		r.Drain(port.FirstAttempts)
		r.Work()
		r.WantSent(id)
	})
}

// Dispatch has just found no ordered subscription, and won't look again for a minute.
func TestTheSweepReplacesTheLostWakeOfANewSubscription(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.publishUnwanted(1)
		r.subscribeInOrder("a")
		r.sweep(59 * time.Second)
		id := r.Publish(`{"type":"a"}`).ID
		servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), r.Tables.TakeCommits()))
		r.Drain(port.FirstAttempts)
		r.Clock.Advance(10 * time.Minute)
		r.Work()
		r.WantSent(id)
	})
}

func TestTheSweepReplacesALostWake(t *testing.T) {
	for name, lose := range map[string]func(r sweepRig, sub string) (eventID string){
		"of a new event": func(r sweepRig, _ string) string {
			r.publishUnwanted(5)
			id := r.Publish(`{"type":"a"}`).ID
			r.Tables.TakeCommits()
			r.publishUnwanted(30)
			return id
		},
		"of a redispatch": func(r sweepRig, _ string) string {
			id := r.Publish(`{"type":"a"}`).ID
			r.Tables.TakeCommits()
			servicetest.Check(r.T, r.Deliveries.Redispatch(r.T.Context(), r.Admin.Org, time.Time{}, time.Time{}))
			servicetest.Check(r.T, r.Deliveries.Deliver(r.T.Context(), r.Drain(port.FirstAttempts))[0])
			r.Drain(port.Retries)
			return id
		},
		"of a retry": func(r sweepRig, _ string) string {
			r.Answers(http.StatusInternalServerError)
			id := r.Publish(`{"type":"a"}`).ID
			r.Work()
			r.Answers(http.StatusOK)
			r.Clock.Advance(time.Minute)
			r.Drain(port.Retries)
			return id
		},
		"of a reactivation": func(r sweepRig, sub string) string {
			id := r.Publish(`{"type":"a"}`).ID
			r.Change(sub, subscription.Settings{Active: subscription.Set(new(false))})
			r.settle()
			r.Change(sub, subscription.Settings{Active: subscription.Set(new(true))})
			r.Drain(port.FirstAttempts)
			return id
		},
		"of a test send": func(r sweepRig, sub string) string {
			id := servicetest.Must(r.Deliveries.SendTest(r.T.Context(), r.Admin, sub, ""))(r.T)
			stored := r.meter.writes["line"]
			r.Tables.OnWrite = func(apply func() error) error {
				if r.meter.writes["line"] > stored {
					return errors.New("killed")
				}
				return apply()
			}
			if r.Deliveries.Deliver(r.T.Context(), r.Drain(port.FirstAttempts))[0] == nil {
				r.T.Fatal("the process did not die")
			}
			r.Tables.OnWrite = nil
			return id
		},
	} {
		t.Run(name, func(t *testing.T) {
			inSweepRig(t, func(r sweepRig) {
				sub := r.subscribeInOrder("a")
				r.settle()
				id := lose(r, sub)
				r.Sent = nil
				r.Work()
				r.WantSent(id)
			})
		})
	}
}

// The last release adds nothing to the sweep's index.
func TestTheSweepFindsACursorThatIsNotInItsIndex(t *testing.T) {
	for name, wait := range map[string]func(r sweepRig){
		"at a start":    func(r sweepRig) { r.Restart(0) },
		"after an hour": func(r sweepRig) { r.Clock.Advance(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			inSweepRig(t, func(r sweepRig) {
				draft := servicetest.Must(subscription.NewDraft(r.Load(r.Subscribe("a")), subscription.Settings{Ordered: subscription.Set(true)}))(r.T)
				servicetest.Must(r.Core.Subscriptions.Save(r.T.Context(), draft, etag.Always, nil))(r.T)
				id := r.Publish(`{"type":"a"}`).ID
				r.Tables.TakeCommits()
				r.Work()
				r.WantSent()
				wait(r)
				r.Work()
				r.WantSent(id)
			})
		})
	}
}

func TestACursorThatHasNotMovedSinceItsCommitsExpiredLosesNothing(t *testing.T) {
	inSweepRig(t, func(r sweepRig) {
		r.subscribeInOrder("a")
		r.publishUnwanted(1)
		r.settle()
		r.Clock.Advance(2 * r.Log.Lifetime())
		ids := r.PublishMany(2)
		r.Tables.TakeCommits()
		r.Work()
		r.WantSent(ids...)
	})
}
