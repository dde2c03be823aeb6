package budget

import (
	"math"
	"runtime"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheMemoryGaugeFollowsWhatIsInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := memoryGauge(64 << 20)
		isShort := func() bool {
			runtime.GC()
			time.Sleep(memoryInterval)
			return g.isShort()
		}
		before := isShort()
		held := make([]byte, 64<<20)
		during := isShort()
		runtime.KeepAlive(held)
		if after := isShort(); before || !during || after {
			t.Errorf("short before, while and after 64 MiB was held: %t, %t, %t", before, during, after)
		}
	})
}

func TestTheProcessorIsShortWhenOverAQuarterOfRecentWaitsAreLong(t *testing.T) {
	buckets, earlier := []float64{math.Inf(-1), 0.001, 0.01, math.Inf(1)}, []uint64{0, 0, 1000}
	for counts, want := range map[[3]uint64]bool{{0, 0, 1000}: false, {10, 20, 1010}: false, {10, 20, 1011}: true} {
		if got := oftenLong(&metrics.Float64Histogram{Counts: counts[:], Buckets: buckets}, earlier); got != want {
			t.Errorf("after %v, %v gave %t", earlier, counts, got)
		}
	}
}
