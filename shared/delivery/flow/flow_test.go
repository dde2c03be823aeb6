package flow

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/eventail-dev/eventail/shared/destination"
)

var start = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

var (
	success      = &destination.Outcome{Verdict: destination.Accepted, Latency: 10 * time.Second}
	quickFailure = &destination.Outcome{At: start, Latency: 2999 * time.Millisecond}
	stall        = &destination.Outcome{At: start, Latency: 3 * time.Second}
)

func stalls(n int) []*destination.Outcome { return slices.Repeat([]*destination.Outcome{stall}, n) }

func wantAllowed(t *testing.T, s *State, demand Demand, now time.Time, want int) *Grant {
	t.Helper()
	grant, _ := s.Acquire(demand, now)
	if grant.Allowed != want {
		t.Fatalf("at %s, %d of %+v are allowed, want %d", now.Sub(start), grant.Allowed, demand, want)
	}
	return &grant
}

func answers(n int, latency time.Duration) []*destination.Outcome {
	return slices.Repeat([]*destination.Outcome{{Verdict: destination.Accepted, Latency: latency}}, n)
}

// after returns the state of a receiver that has answered five messages of ten requests, from any process.
func after(latency time.Duration) *State {
	s := new(State)
	for range 5 {
		grant, _ := s.Acquire(Demand{ID: "earlier", Count: 10, Shared: true}, start)
		s.Release(&grant, answers(10, latency), start)
	}
	return s
}

func TestAQuickReceiverNeedsNoWrite(t *testing.T) {
	s := after(249 * time.Millisecond)
	grant, changed := s.Acquire(Demand{ID: "a", Count: 10, Shared: true}, start)
	if grant.Allowed != 10 || changed || s.Release(&grant, answers(10, 0), start) {
		t.Errorf("got %+v and the state %+v", grant, s)
	}
}

func TestAWindowGrowsWithAnswersAndShrinksWithStalls(t *testing.T) {
	var s State
	for i, step := range []struct {
		outcomes []*destination.Outcome
		want     Standing
	}{
		{stalls(1), Standing{Stalling, 10}},
		{[]*destination.Outcome{quickFailure}, Standing{Prompt, 20}},
		{[]*destination.Outcome{stall, success}, Standing{Slow, 40}},
		{answers(1, time.Second), Standing{Prompt, 50}},
		{stalls(1), Standing{Slow, 25}},
		{stalls(1), Standing{Stalling, 12}},
	} {
		s.Observe(step.outcomes, start)
		if s.Standing != step.want {
			t.Fatalf("after step %d the standing is %+v, want %+v", i, s.Standing, step.want)
		}
	}
}

func TestProcessesShareAWindowFromTheFirstRequest(t *testing.T) {
	var s State
	wantAllowed(t, &s, Demand{ID: "a", Count: 7, Shared: true}, start, 7)
	wantAllowed(t, &s, Demand{ID: "b", Count: 7, Shared: true}, start, 3)
	wantAllowed(t, &s, Demand{ID: "test", Count: 1, Shared: true, Manual: true}, start, 1)
}

func TestAReceiverThatTakes900MillisecondsNeverHasMoreThan50(t *testing.T) {
	s, allowed := after(900*time.Millisecond), 0
	for i := range 500 {
		grant, _ := s.Acquire(Demand{ID: fmt.Sprint(i), Count: 10 - 9*(i%2), Shared: true, Manual: i%2 == 1}, at(3600))
		allowed += grant.Allowed
	}
	if allowed != 50 {
		t.Errorf("a burst after an idle hour has %d in flight", allowed)
	}
}

func TestASlowReceiversRequestsLeaveTheQueueOfFirstAttempts(t *testing.T) {
	s := after(3 * time.Second)
	if grant := wantAllowed(t, s, Demand{Count: 10, Shared: true, FirstAttempts: true}, start, 0); grant.Deferred != 10 || grant.Wait != 0 {
		t.Errorf("got %+v, want all passed on at once", grant)
	}
	wantAllowed(t, s, Demand{Count: 10, Shared: true}, start, 10)
	wantAllowed(t, s, Demand{Count: 10, FirstAttempts: true}, start, 10)
}

func TestOnlyFiveStallsInARowOpenTheBreaker(t *testing.T) {
	for name, test := range map[string]struct {
		observed [][]*destination.Outcome
		want     breakerState
	}{
		"four stalls":              {[][]*destination.Outcome{stalls(4)}, closed},
		"five stalls":              {[][]*destination.Outcome{stalls(2), stalls(3)}, open},
		"a quick failure between":  {[][]*destination.Outcome{stalls(4), {quickFailure}, stalls(4)}, closed},
		"a slow success alongside": {[][]*destination.Outcome{append(stalls(9), success)}, closed},
		"a quick failure after":    {[][]*destination.Outcome{stalls(5), {quickFailure}}, closed},
	} {
		var s State
		for _, outcomes := range test.observed {
			s.Observe(outcomes, start)
		}
		if got := s.Breaker.state(start); got != test.want {
			t.Errorf("%s: the state is %d, want %d", name, got, test.want)
		}
	}
}

func TestAnOpenBreakerLetsOneProbeThroughAtATime(t *testing.T) {
	var s State
	s.Observe(stalls(5), start)
	ten := Demand{Count: 10}
	if grant := wantAllowed(t, &s, ten, at(4.9), 0); grant.Deferred != 10 || grant.Wait != 5*time.Second {
		t.Errorf("got %+v, want all deferred for 5 s", grant)
	}
	wantAllowed(t, &s, Demand{Count: 1, Manual: true}, at(4.9), 1)

	probe := wantAllowed(t, &s, ten, at(5), 1)
	s.Release(probe, stalls(1), at(20))
	wantAllowed(t, &s, ten, at(24.9), 0)

	unused := wantAllowed(t, &s, ten, at(25), 1)
	s.Release(unused, nil, at(26))
	probe = wantAllowed(t, &s, ten, at(26), 1)
	s.Release(probe, []*destination.Outcome{success}, at(27))
	wantAllowed(t, &s, ten, at(27), 10)
}

func TestThePauseIsAQuarterOfTheOutageWithinLimits(t *testing.T) {
	b := breaker{OpenedAt: start}
	for outage, want := range map[time.Duration]time.Duration{time.Second: 5 * time.Second, 4 * time.Minute: time.Minute, time.Hour: 5 * time.Minute} {
		if got := b.pause(start.Add(outage)); got != want {
			t.Errorf("after %s the pause is %s, want %s", outage, got, want)
		}
	}
}

func TestAReceiverThatSlowsDownIsCappedUntilRequestsEndOrExpire(t *testing.T) {
	s := after(0)
	first := wantAllowed(t, s, Demand{ID: "first", Count: 45, Shared: true}, start, 45)
	s.StartCounting(first, at(1))
	if grant := wantAllowed(t, s, Demand{ID: "second", Count: 10, Deferrals: 3, Shared: true}, at(2), 5); grant.Deferred != 5 || grant.Wait != 8*time.Second {
		t.Errorf("got %+v, want five deferred for 8 s", grant)
	}
	wantAllowed(t, s, Demand{ID: "third", Count: 1, Shared: true}, at(3), 0)
	s.Release(first, nil, at(4))
	wantAllowed(t, s, Demand{ID: "fourth", Count: 50, Shared: true}, at(5), 45)
	fifth := wantAllowed(t, s, Demand{ID: "fifth", Count: 50, Shared: true}, at(22), 5) // the second's process has died
	s.Release(fifth, answers(20, 0), at(22))
	wantAllowed(t, s, Demand{ID: "sixth", Count: 60, Shared: true}, at(22), 60) // it is quick again
}

func TestTheRateLimitGivesSlotsAndThenReservations(t *testing.T) {
	var s State
	const rate = 2.1 // a slot every half second
	grant := wantAllowed(t, &s, Demand{Count: 10, Rate: rate}, start, 3)
	want := Grant{
		Allowed: 3, Slots: []time.Time{at(0.05), at(0.55), at(1.05)},
		Reserved: []Reserved{{3, Reservation{Rate: rate, At: at(1.55)}}, {3, Reservation{Rate: rate, At: at(3.05)}}, {1, Reservation{Rate: rate, At: at(4.55)}}},
	}
	if diff := cmp.Diff(want, *grant, cmp.AllowUnexported(Grant{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	wantAllowed(t, &s, Demand{Count: 1, Rate: rate}, at(1.5), 0) // a newcomer must not take reserved slots
	wantAllowed(t, &s, Demand{Count: 3, Rate: rate, Reservation: want.Reserved[0].Reservation}, at(1.5), 3)
	wantAllowed(t, &s, Demand{Count: 1, Rate: rate, Manual: true}, at(1.5), 1)
	wantAllowed(t, &s, Demand{Count: 5, Rate: 100, Version: 1}, at(3.1), 5) // a change voids the reservations
	if late := wantAllowed(t, &s, Demand{Count: 2, Rate: rate}, at(3.1), 0); late.Deferred != 2 {
		t.Errorf("a demand from before the change got %+v, want it deferred", late)
	}
}

func TestALoneSenderGetsASlotOrATimeToAskAgain(t *testing.T) {
	var s State
	const rate = 0.105 // a slot every ten seconds
	for _, test := range []struct {
		now, want float64
		ok        bool
	}{{0, 0.05, true}, {1, 9.05, false}, {9.05, 10.05, true}} {
		got, ok := s.AcquireSlot(rate, 0, at(test.now))
		if ok != test.ok || got.Sub(at(test.want)).Abs() > time.Microsecond {
			t.Errorf("at %g s: got %s and %t, want %g s and %t", test.now, got.Sub(start), ok, test.want, test.ok)
		}
	}
}

func TestANewEpochForgetsAllButTheRateLimit(t *testing.T) {
	s := State{Epoch: "0/0"}
	s.Acquire(Demand{Count: 1, Rate: 1}, start)
	s.Observe(stalls(5), start)
	limit := s.RateLimit
	s.enter(s.sub, "0/1")
	if s.Breaker.tripped() || !s.FailingSince.IsZero() || s.RateLimit != limit {
		t.Errorf("got %+v", s)
	}
}

func TestAChainKeepsAJobThatNoOtherHasTaken(t *testing.T) {
	var s State
	for _, step := range []struct {
		id, previous string
		version      Version
		seconds      float64
		want         Claim
	}{
		{"a1", "", 1, 0, ClaimTaken},
		{"b1", "", 1, 1, ClaimRefused},
		{"a2", "a1", 1, 600, ClaimKept}, // its message was late
		{"a2", "a1", 1, 601, ClaimKept}, // and came twice
		{"b1", "", 1, 601, ClaimRefused},
		{"a3", "a2", 1, 602, ClaimKept},
		{"twin of a3", "a2", 1, 602, ClaimRefused},
		{"a2", "a1", 1, 602, ClaimRefused},
		{"a4", "a3", 2, 602, ClaimTaken}, // it must start again for a change
		{"a4", "a3", 2, 603, ClaimTaken}, // and so must its repeat
		{"c1", "", 2, 1200, ClaimTaken},
		{"a5", "a4", 2, 1201, ClaimRefused},
	} {
		if got := s.ClaimRescheduling(step.id, step.previous, step.version, at(step.seconds)); got != step.want {
			t.Errorf("%+v: got %d", step, got)
		}
	}
}
