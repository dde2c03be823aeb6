package budget

import (
	"runtime/metrics"
	"slices"
	"sync"
	"time"
)

const (
	// A server takes on under a megabyte of requests in memoryInterval.
	memoryInterval = 5 * time.Millisecond
	// loadInterval outlasts a garbage collection, between two of which a busy process would seem to have recovered.
	loadInterval = 250 * time.Millisecond
	// longWait is for the processor. A publish and its webhook wait for it about twenty times.
	longWait = 8 * time.Millisecond
)

// A gauge keeps a measurement for a while. It measures only when asked, so it costs nothing in an idle process.
type gauge struct {
	interval time.Duration
	measure  func() (short bool)

	mu         sync.Mutex
	measuredAt time.Time
	short      bool
}

func (g *gauge) isShort() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.measuredAt) >= g.interval {
		g.measuredAt, g.short = time.Now(), g.measure()
	}
	return g.short
}

// memoryGauge is short while the stacks, and what the last garbage collection found in use, are over the limit.
func memoryGauge(limit int64) *gauge {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	return &gauge{interval: memoryInterval, measure: func() bool {
		metrics.Read(samples)
		return samples[0].Value.Uint64()+samples[1].Value.Uint64() > uint64(limit)
	}}
}

// loadGauge is short if, since it last measured, goroutines have often waited long for the processor.
func loadGauge() *gauge {
	samples := []metrics.Sample{{Name: "/sched/latencies:seconds"}}
	var earlier []uint64
	return &gauge{interval: loadInterval, measure: func() bool {
		metrics.Read(samples)
		waits := samples[0].Value.Float64Histogram()
		short := earlier != nil && oftenLong(waits, earlier)
		earlier = slices.Clone(waits.Counts)
		return short
	}}
}

// oftenLong reports whether over a quarter of the waits since the earlier counts were long.
func oftenLong(waits *metrics.Float64Histogram, earlier []uint64) bool {
	var all, long uint64
	for i, count := range waits.Counts {
		all += count - earlier[i]
		if waits.Buckets[i] >= longWait.Seconds() {
			long += count - earlier[i]
		}
	}
	return 4*long > all
}
