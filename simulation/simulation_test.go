package simulation

import (
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

var (
	seeds    = flag.Uint64("seeds", defaultSeeds, "how many seeds to run")
	onlySeed = flag.Uint64("seed", 0, "run this seed alone, and print its whole trace")
	symptom  = flag.String("symptom", "", "go on past the failures that don't match this regular expression")
)

// prepare readies the log for bubbles. One thing happens at a time, so more threads would only wake each other.
func prepare(t *testing.T) {
	servicetest.InBubble(t, func(*testing.T) {})
	threads, growth := runtime.GOMAXPROCS(1), debug.SetGCPercent(800)
	t.Cleanup(func() {
		runtime.GOMAXPROCS(threads)
		debug.SetGCPercent(growth)
	})
}

func TestNothingIsLost(t *testing.T) {
	prepare(t)
	if *onlySeed != 0 {
		result := simulate(t, *onlySeed)
		t.Log(format(result.trace))
		requireSuccess(t, *onlySeed, result)
		return
	}
	seen, steps, wanted := map[occurrence]int{}, 0, regexp.MustCompile(*symptom)
	for seed := uint64(1); seed <= *seeds; seed++ {
		result := simulate(t, seed)
		if result.failure != nil && !wanted.MatchString(result.failure.Error()) {
			t.Errorf("another failure at seed %d", seed)
			continue
		}
		requireSuccess(t, seed, result)
		for what, count := range result.seen {
			seen[what] += count
		}
		steps += len(result.trace)
	}
	t.Logf("%d seeds, %d steps", *seeds, steps)
	expected := consequences
	for _, f := range faultOdds {
		expected = append(expected, f.fault)
	}
	for _, what := range expected {
		if t.Logf("%9d times %s", seen[what], what); seen[what] == 0 {
			t.Errorf("it never happened that %s", what)
		}
	}
}

func TestASeedRepeatsItsRun(t *testing.T) {
	prepare(t)
	for seed := uint64(1); seed <= max(*seeds/15, 1); seed++ {
		runtime.GOMAXPROCS(1)
		first := simulate(t, seed).trace
		runtime.GOMAXPROCS(4) // so that goroutines do race
		second := simulate(t, seed).trace
		for i := range max(len(first), len(second)) {
			if i >= min(len(first), len(second)) || first[i].name != second[i].name || !first[i].at.Equal(second[i].at) {
				t.Fatalf("seed %d ran in two ways:%s\nand:%s", seed, around(first, i), around(second, i))
			}
		}
	}
}

func requireSuccess(t *testing.T, seed uint64, result outcome) {
	t.Helper()
	if result.failure != nil {
		t.Fatalf("seed %d: %v\nRepeat it with: make simulate SEED=%d\nIts last steps:%s", seed, result.failure, seed, around(result.trace, len(result.trace)))
	}
}

func around(trace []step, i int) string { return format(trace[max(i-12, 0):min(i+2, len(trace))]) }

func format(trace []step) string {
	var text strings.Builder
	for _, s := range trace {
		fmt.Fprint(&text, "\n", s)
	}
	return text.String()
}
