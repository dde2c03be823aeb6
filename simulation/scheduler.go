package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing/synctest"
	"time"
)

// maxSteps is far more than a run takes, unless it would never end.
const maxSteps = 200_000

// A scheduler lets one thing happen at a time. Every call parks; once all
// goroutines are blocked, the scheduler picks one call by the seed and answers it.
//
// The pick is among calls sorted by name, so a name must hold nothing random.
// Calls with one name can't be told apart. They are answered together, and with the same random numbers.
type scheduler struct {
	seed    uint64
	source  *rand.PCG
	random  *rand.Rand
	trace   []step
	failure error
	spawned int
	// maxLatency is the most time that passes between two steps.
	maxLatency time.Duration

	arrived chan struct{}
	mu      sync.Mutex
	parked  []*call
	actors  int
}

type call struct {
	name     string
	perform  func()
	answered chan struct{}
}

// A step is a call that was answered.
type step struct {
	at   time.Time
	name string
}

func (s step) String() string { return timeOfDay(s.at) + " " + s.name }

func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05.000000") }

func newScheduler(seed uint64) *scheduler {
	source := rand.NewPCG(seed, 0)
	return &scheduler{seed: seed, source: source, random: rand.New(source), maxLatency: 2 * time.Millisecond, arrived: make(chan struct{}, 1)}
}

// park waits until the scheduler has run perform.
func (s *scheduler) park(name string, perform func()) {
	c := &call{name, perform, make(chan struct{})}
	s.announce(func() { s.parked = append(s.parked, c) })
	<-c.answered
}

func (s *scheduler) announce(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

// runUntilQuiet answers calls until no actor is left, nor any goroutine that a killed process left behind.
func (s *scheduler) runUntilQuiet() {
	for {
		synctest.Wait()
		calls, actors := s.pick()
		switch {
		case len(calls) > 0:
			latency := time.Microsecond + s.upTo(s.maxLatency) // drawn first, since an answer gives the world to its caller
			s.answer(calls)
			time.Sleep(latency)
		case actors > 0:
			<-s.arrived
		default:
			select {
			case <-s.arrived:
			case <-time.After(time.Minute):
				return
			}
		}
	}
}

func (s *scheduler) pick() (calls []*call, actors int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.parked) == 0 {
		return nil, s.actors
	}
	slices.SortFunc(s.parked, func(a, b *call) int { return strings.Compare(a.name, b.name) })
	name := oneOf(s, s.parked...).name
	s.parked = slices.DeleteFunc(s.parked, func(c *call) bool {
		if c.name == name {
			calls = append(calls, c)
		}
		return c.name == name
	})
	return calls, s.actors
}

func (s *scheduler) answer(calls []*call) {
	if s.failure == nil {
		s.trace = append(s.trace, step{time.Now(), calls[0].name})
	}
	if len(s.trace) == maxSteps {
		s.failf("the system never becomes quiet")
	}
	state := *s.source
	for _, c := range calls {
		*s.source = state
		c.perform()
	}
	for _, c := range calls {
		close(c.answered)
	}
}

type actorKey struct{}

func actorOf(ctx context.Context) string {
	name, _ := ctx.Value(actorKey{}).(string)
	return name
}

// spawn starts an actor after a delay. It has the world to itself until it
// calls the product, after which it must call resume.
func (s *scheduler) spawn(name string, delay time.Duration, act func(context.Context)) {
	s.spawned++
	ctx := context.WithValue(context.Background(), actorKey{}, name+" "+strconv.Itoa(s.spawned))
	s.announce(func() { s.actors++ })
	go func() {
		defer s.announce(func() { s.actors-- })
		s.sleep(ctx, delay)
		act(ctx)
	}()
}

// resume waits until the actor has the world to itself. After a failure it ends the actor instead.
func (s *scheduler) resume(ctx context.Context) {
	var failed bool
	s.park(actorOf(ctx), func() { failed = s.failure != nil })
	if failed {
		runtime.Goexit()
	}
}

func (s *scheduler) sleep(ctx context.Context, d time.Duration) {
	time.Sleep(d)
	s.resume(ctx)
}

// failf ends the run with a broken promise.
func (s *scheduler) failf(format string, args ...any) {
	if s.failure == nil {
		s.failure = fmt.Errorf(format, args...)
	}
}

func (s *scheduler) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func (s *scheduler) upTo(limit time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(limit) + 1))
}

func oneOf[T any](s *scheduler, choices ...T) T { return choices[s.random.IntN(len(choices))] }
