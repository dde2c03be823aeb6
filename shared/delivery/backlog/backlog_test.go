package backlog_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/deliverytest"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A rig has one subscription, which is limited to a request a second.
type rig struct {
	*deliverytest.Rig
	sub string
	// handled counts messages, and lose, unless nil, picks those that are never handled.
	handled int
	lose    func(*schedule.Message) bool
	workers sync.WaitGroup
	// requests is how many have been made so far.
	requests atomic.Int64
}

func run(t *testing.T, name string, test func(r *rig)) {
	t.Run(name, func(t *testing.T) {
		servicetest.InBubble(t, func(t *testing.T) {
			r := &rig{Rig: deliverytest.New(t, time.Second)}
			r.OnRequest = func() { r.requests.Add(1) }
			r.sub = r.Subscribe("a")
			r.limit(1)
			test(r)
			r.workers.Wait()
		})
	})
}

func (r *rig) limit(rate float64) {
	r.Change(r.sub, subscription.Settings{RateLimit: subscription.Set(&rate)})
}

func (r *rig) clearLimit() {
	r.Change(r.sub, subscription.Settings{RateLimit: subscription.Set[*float64](nil)})
}

// pass handles messages side by side while the bubble's time passes, and returns how many requests were made meanwhile.
func (r *rig) pass(total time.Duration) (requests int) {
	const step = 100 * time.Millisecond
	before := r.requests.Load()
	for ; total > 0; total -= step {
		servicetest.Check(r.T, r.Deliveries.Dispatch(r.T.Context(), r.Tables.TakeCommits()))
		for _, received := range append(r.Drain(port.FirstAttempts), r.Drain(port.Retries)...) {
			m := servicetest.Must(schedule.Decode(received.Body))(r.T)
			if r.lose != nil && r.lose(&m) {
				continue
			}
			r.handled++
			r.workers.Go(func() {
				if err := r.Deliveries.Deliver(r.T.Context(), []port.Received{received})[0]; err != nil {
					r.T.Error(err)
				}
			})
		}
		time.Sleep(step)
	}
	return int(r.requests.Load() - before)
}

func (r *rig) wantRequests(within time.Duration, least, most int) {
	r.T.Helper()
	if got := r.pass(within); got < least || got > most {
		r.T.Errorf("%d requests came in %s, want %d to %d", got, within, least, most)
	}
}

// queue leaves a backlog of events, and returns their ids.
func (r *rig) queue(count int) []string {
	ids := r.PublishMany(count)
	r.pass(3 * time.Second)
	return ids
}

// finish lets all messages come whose time is within an hour.
func (r *rig) finish() {
	r.workers.Wait()
	r.Pass(time.Hour, time.Minute)
}

func TestABacklogFollowsAClearedOrRaisedLimitAndIsSentOnce(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"cleared":               (*rig).clearLimit,
		"raised":                func(r *rig) { r.limit(500) },
		"changed several times": func(r *rig) { r.limit(2); r.pass(time.Second); r.limit(0.01); r.limit(1); r.limit(500) },
		"cleared while it was off": func(r *rig) {
			r.Change(r.sub, subscription.Settings{Active: subscription.Set(new(false))})
			r.clearLimit()
			r.Change(r.sub, subscription.Settings{Active: subscription.Set(new(true))})
		},
	} {
		run(t, name, func(r *rig) {
			ids := r.queue(1000) // the last of them wait in the due index
			r.workers.Wait()
			change(r)
			r.pass(10 * time.Second)
			r.workers.Wait()
			r.WantSent(ids...)
			r.finish()
			r.WantSent(ids...)
		})
	}
}

// A batch comes as messages of ten tasks, which each need a new receiver's whole window.
func TestABatchFollowsAClearedLimitWheneverThatComes(t *testing.T) {
	for _, after := range []time.Duration{time.Second, 10 * time.Second, 40 * time.Second} {
		run(t, after.String(), func(r *rig) {
			draft := servicetest.Must(event.ParseDraft([]byte(`{"type":"a"}`)))(r.T)
			servicetest.Must(r.Events.Publish(r.T.Context(), r.Admin, "", slices.Repeat([]event.Draft{draft}, 300)...))(r.T)
			left := 300 - r.pass(after)
			r.clearLimit()
			r.wantRequests(10*time.Second, left, left)
		})
	}
}

func TestABacklogKeepsToItsNewRate(t *testing.T) {
	run(t, "raised", func(r *rig) {
		r.queue(300)
		r.limit(5)
		r.pass(10 * time.Second)
		r.wantRequests(21*time.Second, 95, 101)
	})
	run(t, "lowered", func(r *rig) {
		r.limit(20)
		ids := r.queue(300)
		r.limit(2)
		r.pass(10 * time.Second)
		r.wantRequests(21*time.Second, 38, 41)
		r.clearLimit()
		r.pass(10 * time.Second)
		r.finish()
		r.WantSent(ids...)
	})
}

func TestRetriesAndRecoveriesFollowANewLimitToo(t *testing.T) {
	run(t, "retries", func(r *rig) {
		r.clearLimit()
		r.Answers(http.StatusInternalServerError)
		ids := r.PublishMany(100)
		r.Work()
		r.limit(1)
		r.pass(3 * time.Second)
		r.clearLimit()
		r.pass(10 * time.Second)
		r.WantStatus(r.sub, record.Failed, 100)
		r.finish()
		r.WantSent(slices.Concat(ids, ids)...)
		r.WantDeadLetters(100)

		r.Answers(http.StatusOK)
		r.limit(1)
		recovery := schedule.ForRange(r.Load(r.sub).Key(), schedule.Range{Through: 100, Round: "recovery"})
		servicetest.Check(r.T, r.Core.Queue.Send(r.T.Context(), port.Retries, recovery))
		r.wantRequests(3*time.Second, 1, 3)
		r.clearLimit()
		r.pass(10 * time.Second)
		r.WantStatus(r.sub, record.Succeeded, 100)
	})
}

func TestNewEventsDoNotWaitBehindABacklogThatIsGone(t *testing.T) {
	run(t, "the same limit again", func(r *rig) {
		r.queue(300)
		r.clearLimit()
		r.pass(10 * time.Second)
		r.limit(1)
		r.PublishMany(3)
		r.wantRequests(3*time.Second, 3, 3)
	})
}

func TestAChangeCostsOnlyTheWorkThatIsDone(t *testing.T) {
	run(t, "a change every five seconds", func(r *rig) {
		r.queue(1000)
		r.handled = 0
		requests := 0
		for i := range 12 {
			r.limit(float64(2 + i%2))
			requests += r.pass(5 * time.Second)
		}
		r.T.Logf("%d messages for %d requests", r.handled, requests)
		if requests < 120 || r.handled > 3*requests {
			r.T.Errorf("%d messages were handled for %d requests, want at most three for each of 120 or more", r.handled, requests)
		}
	})
}

func TestABacklogIsRescheduledThoughTheMessageOfTheChangeIsLost(t *testing.T) {
	run(t, "cleared", func(r *rig) {
		ids := r.queue(300)
		r.clearLimit()
		r.Drain(port.FirstAttempts)
		r.pass(10 * time.Second)
		r.WantSent(ids...)
	})
}

func TestAChainDoesNotForkWhenItsMessagesComeTwice(t *testing.T) {
	run(t, "each of them", func(r *rig) {
		r.queue(300)
		r.limit(2)
		steps, repeated := 0, map[schedule.Chain]int{}
		r.lose = func(m *schedule.Message) bool {
			if m.Kind() == schedule.KindReschedule {
				steps++
				repeated[m.Chain]++
				if repeated[m.Chain]%2 == 1 {
					servicetest.Check(r.T, r.Core.Queue.Send(r.T.Context(), port.Retries, *m))
				}
			}
			return false
		}
		r.wantRequests(20*time.Second, 30, 41)
		// Every two seconds, a message and its twin each come twice.
		if steps > 4*11 {
			r.T.Errorf("%d messages of the chain were handled in 20 s", steps)
		}
	})
}

// The last release drops the messages of a chain.
func TestABacklogThatIsNeverRescheduledIsStillSent(t *testing.T) {
	run(t, "cleared", func(r *rig) {
		ids := r.queue(30)
		r.lose = func(m *schedule.Message) bool { return m.Kind() == schedule.KindReschedule }
		r.clearLimit()
		r.pass(35 * time.Second)
		r.WantSent(ids...)
	})
}

// noDeletes is storage in which a process dies whenever it comes to a delete.
type noDeletes struct{ port.Tables }

func (n noDeletes) Write(ctx context.Context, writes ...port.Write) error {
	if writes[0].Action == port.ActionDelete {
		return errors.New("killed")
	}
	return n.Tables.Write(ctx, writes...)
}

func TestACrashInTheMiddleOfAStepLosesNothing(t *testing.T) {
	run(t, "before the copies are deleted", func(r *rig) {
		ids := r.queue(30)
		r.clearLimit()
		r.lose = func(m *schedule.Message) bool { return m.Kind() == schedule.KindAttempt && m.Reservation.Rate == 0 }
		r.workers.Wait()
		servicetest.Check(r.T, r.Deliveries.Deliver(r.T.Context(), r.Drain(port.FirstAttempts))[0])
		time.Sleep(time.Second)
		healthy := r.Tables.Tables
		r.Tables.Tables = noDeletes{healthy}
		if errors.Join(r.Deliveries.Deliver(r.T.Context(), r.Drain(port.Retries))...) == nil {
			r.T.Fatal("the step did not fail")
		}
		r.Tables.Tables = healthy
		r.pass(35 * time.Second)
		r.WantSent(ids...)
	})
}

func TestAnOrderedSubscriptionStopsWaitingForASlotWhenItsLimitIsRaised(t *testing.T) {
	run(t, "from a request in 105 s", func(r *rig) {
		r.Change(r.sub, subscription.Settings{Ordered: subscription.Set(true), RateLimit: subscription.Set(new(0.01))})
		r.PublishMany(10)
		r.wantRequests(3*time.Second, 1, 1)
		r.limit(100)
		r.wantRequests(time.Second, 9, 9)
	})
	run(t, "but not for a retry", func(r *rig) {
		r.Change(r.sub, subscription.Settings{Ordered: subscription.Set(true), RateLimit: subscription.Set(new(0.01))})
		r.PublishMany(2)
		r.wantRequests(3*time.Second, 1, 1)
		r.Answers(http.StatusInternalServerError)
		r.Answer.RetryAfter = time.Hour
		r.wantRequests(105*time.Second, 1, 1)
		r.limit(100)
		r.wantRequests(5*time.Second, 0, 0)
	})
}
