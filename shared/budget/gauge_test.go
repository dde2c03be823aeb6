package budget

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheMemoryGaugeFollowsWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &memoryGauge{limit: 64 << 20}
		measure := func() Shortage {
			runtime.GC()
			time.Sleep(memoryInterval)
			return g.shortage()
		}
		before := measure()
		held := make([]byte, 64<<20)
		during := measure()
		runtime.KeepAlive(held)
		if after := measure(); before != 0 || during != WorstShortage || after != 0 {
			t.Errorf("the shortage before, while and after 64 MiB was held: %d, %d, %d", before, during, after)
		}
	})
}

func TestAShortageOfTheProcessorGrowsWithLongWaitsAndPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := new(processorGauge)
		for _, step := range []struct {
			pause, wait time.Duration
			probes      int
			want        Shortage
		}{
			{0, 29 * time.Millisecond, 3, 0},
			{0, 30 * time.Millisecond, 2, 2},
			{0, time.Second, 10, 5},
			{650 * time.Millisecond, 0, 1, 3},
			{0, 30 * time.Millisecond, 1, 4},
			{time.Hour, 0, 1, 0},
		} {
			time.Sleep(step.pause)
			g.wait = func() { time.Sleep(step.wait) }
			for range step.probes {
				g.shortage()
				time.Sleep(max(step.wait, probeInterval))
				synctest.Wait()
			}
			if got := g.at(time.Now()); got != step.want {
				t.Errorf("%+v: got %d", step, got)
			}
		}
	})
}

func TestAnOrganizationsLongJobsRestWhileTheProcessorIsShort(t *testing.T) {
	for shortage, want := range map[Shortage]time.Duration{0: 0, 3: 6 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			b := New(DefaultMemory, 4096)
			b.CPU = NewPool(1, 1)
			b.RationBy(func() Shortage { return 0 }, func() Shortage { return shortage })
			slicer := b.Slicer(Holder{Org: "acme"})
			defer slicer.Stop()
			first := slicer.Yield(t.Context())
			time.Sleep(sliceTime)
			slicer.Stop()
			started := time.Now()
			if !b.CPU.TryAcquire(Holder{Org: "neighbour"}, 1) {
				t.Fatal("a neighbour has to rest too")
			}
			b.CPU.Release(Holder{Org: "neighbour"}, 1)
			if second := slicer.Yield(t.Context()); first != nil || second != nil || time.Since(started) != want {
				t.Errorf("at %d it rested for %s (%v, %v), want %s", shortage, time.Since(started), first, second, want)
			}
		})
	}
}
