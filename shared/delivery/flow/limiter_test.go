package flow

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/subscription"
	"golang.org/x/sync/errgroup"
)

// A limiterTest has a limiter with 100 connections, whose stored standings are in stored.
type limiterTest struct {
	*testing.T
	*Limiter
	stored map[subscription.Key]Standing
}

func withLimiter(t *testing.T, test func(limiterTest)) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(budget.DefaultMemory, 4096)
		b.Receivers, b.Workers = budget.NewPoolWithOverdraft(100, 0.75), budget.NewPoolWithOverdraft(128, 0.75)
		stored := map[subscription.Key]Standing{}
		read := func(_ context.Context, sub subscription.Key) (Standing, error) { return stored[sub], nil }
		test(limiterTest{t, NewLimiter(b, read), stored})
	})
}

func (l limiterTest) want(sub subscription.Key, n int, wantRoom bool, wantWait time.Duration) *Room {
	l.Helper()
	started := time.Now()
	room, err := l.Acquire(l.Context(), sub, n, false)
	if err != nil || (room != nil) != wantRoom || time.Since(started) != wantWait {
		l.Fatalf("%d for %v: got %t after %s (%v), want %t after %s", n, sub, room != nil, time.Since(started), err, wantRoom, wantWait)
	}
	return room
}

var someone = subscription.Key{Org: "acme", ID: "sub"}

func TestAPromptReceiverIsWaitedForAndAnIdleOneLeavesNothingHeld(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.stored[someone] = Standing{Prompt, 50}
		time.AfterFunc(12*time.Second, l.want(someone, 50, true, 0).Release)
		l.want(someone, 1, false, 10*time.Second)
		l.want(someone, 1, true, 2*time.Second).Release()
		synctest.Wait()
		if len(l.windows) != 0 || l.budget.Receivers.Held() != 0 || l.budget.Workers.Held() != 0 {
			t.Errorf("it still holds %v, %d connections and %d workers", l.windows, l.budget.Receivers.Held(), l.budget.Workers.Held())
		}
	})
}

func TestAnUntriedReceiverGetsTenRequestsUntilItAnswers(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.want(someone, 10, true, 0)
		l.want(someone, 1, false, 250*time.Millisecond)
		l.want(someone, 1, false, 0)
		if test, _ := l.Acquire(l.Context(), someone, 1, true); test == nil {
			t.Error("a test send found no room")
		}
		l.Note(someone, Standing{Prompt, 20})
		l.want(someone, 9, true, 0)
		l.want(someone, 1, false, 10*time.Second)
	})
}

func TestAWindowShrinksAsRequestsEnd(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.Note(someone, Standing{Prompt, 50})
		room := l.want(someone, 50, true, 0)
		l.Note(someone, Standing{Stalling, 12})
		room.Keep(11)
		l.want(someone, 2, false, 0)
		l.want(someone, 1, true, 0)
	})
}

func TestHangingReceiversLeaveConnectionsToPromptOnesAndToOtherOrganizations(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		for i := range 2000 {
			sub := subscription.Key{Org: someone.Org, ID: fmt.Sprint(i)}
			l.stored[sub] = Standing{Speed: []Speed{Untried, Stalling}[i%2]}
			if _, err := l.Acquire(l.Context(), sub, 1, false); err != nil {
				t.Fatal(err)
			}
		}
		l.stored[someone] = Standing{Prompt, 50}
		l.want(someone, 5, true, 0)
		l.want(subscription.Key{Org: "neighbour", ID: "new"}, 10, true, 0)
	})
}

func TestLargeBodiesOfHangingReceiversLeaveMemoryToPromptOnes(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		held := 0
		for ok := true; ok; held++ {
			_, ok = l.HoldBody(subscription.Key{Org: someone.Org, ID: fmt.Sprint(held)}, 1<<20)
		}
		l.Note(someone, Standing{Prompt, 50})
		if _, ok := l.HoldBody(someone, 1<<20); !ok || held > 100 {
			t.Errorf("the others hold %d MiB, and the prompt one got room: %t", held, ok)
		}
	})
}

func TestASlowReceiverWaitsForItsWindow(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.Note(someone, Standing{Slow, 50})
		l.want(someone, 50, true, 0)
		l.want(someone, 1, false, limiterWait)
	})
}

// keepBusy has each of that many subscriptions ask for n requests of about 100 ms, again and again until stop.
func (l limiterTest) keepBusy(subscriptions, n int, speed Speed) (stop func()) {
	ctx, cancel := context.WithCancel(l.Context())
	var backlog sync.WaitGroup
	for i := range subscriptions {
		sub := subscription.Key{Org: someone.Org, ID: fmt.Sprint(i)}
		l.Note(sub, Standing{speed, 50})
		backlog.Go(func() {
			for ctx.Err() == nil {
				room, _ := l.Acquire(ctx, sub, n, false) // its standing is known, so nothing is read
				time.Sleep(100*time.Millisecond + time.Duration(i)*time.Microsecond)
				if room != nil {
					room.Release()
				}
			}
		})
	}
	synctest.Wait()
	return func() {
		cancel()
		backlog.Wait()
	}
}

func TestEveryReceiverGetsATurnBesideItsOrganizationsBacklog(t *testing.T) {
	backlogs := []struct {
		subscriptions, requests int
		speed                   Speed
		others                  []Speed
	}{
		{14, 10, Prompt, []Speed{Untried, Prompt, Slow, Stalling}},
		{140, 1, Prompt, []Speed{Untried, Prompt, Slow, Stalling}},
		{140, 1, Slow, []Speed{Untried, Prompt, Stalling}},
		{140, 1, Stalling, []Speed{Untried, Prompt, Slow}},
	}
	for _, backlog := range backlogs {
		for _, speed := range backlog.others {
			withLimiter(t, func(l limiterTest) {
				defer l.keepBusy(backlog.subscriptions, backlog.requests, backlog.speed)()
				l.Note(someone, Standing{Speed: speed})
				started := time.Now()
				room, err := l.Acquire(l.Context(), someone, 10, false)
				if waited := time.Since(started); room == nil || waited > 300*time.Millisecond {
					t.Errorf("speed %d beside %+v: got %t after %s (%v), want room once the others have had a turn", speed, backlog, room != nil, waited, err)
				}
			})
		}
	}
}

func TestFewMessagesOfNewSlowOrStallingReceiversWaitForAConnection(t *testing.T) {
	for speed, mayWait := range map[Speed]int{Untried: 50, Slow: 50, Stalling: 10} {
		withLimiter(t, func(l limiterTest) {
			l.budget.Receivers.TryAcquire(budget.Holder{Org: "crowd"}, 100)
			var waiting errgroup.Group
			for i := range mayWait {
				sub := subscription.Key{Org: someone.Org, ID: fmt.Sprint(i)}
				l.Note(sub, Standing{Speed: speed})
				waiting.Go(func() error {
					_, err := l.Acquire(l.Context(), sub, 1, false)
					return err
				})
			}
			synctest.Wait()
			l.Note(someone, Standing{Speed: speed})
			l.want(someone, 1, false, 0)

			time.AfterFunc(time.Second, func() { l.budget.Receivers.Release(budget.Holder{Org: "crowd"}, 100) })
			if test, _ := l.Acquire(l.Context(), someone, 1, true); test == nil {
				t.Error("a test send didn't wait")
			}
			if err := waiting.Wait(); err != nil || l.budget.Receivers.Held() != int64(mayWait+1) || len(l.waiting) > 0 {
				t.Errorf("%d got a connection (%v) and %v wait, want the %d and the test send", l.budget.Receivers.Held(), err, l.waiting, mayWait)
			}
		})
	}
}

func TestAFirstAnswerDuringTheWaitDoesNotLengthenIt(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.budget.Receivers.TryAcquire(budget.Holder{Org: "crowd"}, 100)
		time.AfterFunc(time.Second, func() { l.Note(someone, Standing{Prompt, 20}) })
		l.want(someone, 1, false, 10*time.Second)
	})
}

func TestTheBackoffWithoutRoomGrowsLongOnlyForAStallingReceiver(t *testing.T) {
	cases := []struct {
		speed        Speed
		waited, want time.Duration
	}{
		{Untried, 0, 32 * time.Second},
		{Prompt, 0, 32 * time.Second},
		{Slow, 9 * time.Second, 32 * time.Second},
		{Slow, 10 * time.Second, time.Second},
		{Stalling, 0, 5 * time.Minute},
		{Stalling, 10 * time.Second, 5 * time.Minute},
	}
	withLimiter(t, func(l limiterTest) {
		for _, c := range cases {
			l.Note(someone, Standing{Speed: c.speed})
			if got := l.DeferralsWithoutRoom(someone, 10, c.waited).Backoff(); got != c.want {
				l.Errorf("%+v: got %s", c, got)
			}
		}
	})
}

func TestFewOfAnOrganizationsMessagesAreQueuedAgainAtOnce(t *testing.T) {
	withLimiter(t, func(l limiterTest) {
		l.budget.Requeues = budget.NewPool(16, 0.5)
		write := func() error {
			time.Sleep(time.Second)
			return nil
		}
		started := time.Now()
		var noisy errgroup.Group
		for range 40 {
			noisy.Go(func() error { return l.InTurn(l.Context(), "noisy", write) })
		}
		synctest.Wait()
		if err := l.InTurn(l.Context(), "quiet", write); err != nil || time.Since(started) != time.Second {
			t.Errorf("the quiet one took %s (%v)", time.Since(started), err)
		}
		if err := noisy.Wait(); err != nil || time.Since(started) != 10*time.Second {
			t.Errorf("40 messages took %s (%v), want 10 s at four a time", time.Since(started), err)
		}
	})
}
