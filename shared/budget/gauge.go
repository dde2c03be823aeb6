package budget

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"
)

// A Shortage is how often an organization's ration of a pool has been halved: not at all at 0.
type Shortage uint

// WorstShortage leaves an organization a thirty-second of a pool.
const WorstShortage Shortage = 5

const (
	// A server takes on under a megabyte of requests in memoryInterval.
	memoryInterval = 5 * time.Millisecond

	probeInterval = 20 * time.Millisecond
	// longWait is for the processor. A publish and its webhook wait for it about ten times.
	longWait = 30 * time.Millisecond
	// recoveryTime outlasts the lull between two garbage collections.
	recoveryTime = 300 * time.Millisecond
)

// The gauges measure only when they are asked, so they cost nothing in an idle process.

// A memoryGauge compares the stacks, and what the last garbage collection found in use, with a limit.
type memoryGauge struct {
	limit int64

	mu         sync.Mutex
	measuredAt time.Time
	inUse      int64
}

func (g *memoryGauge) shortage() Shortage {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.measuredAt) >= memoryInterval {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		metrics.Read(samples)
		g.measuredAt, g.inUse = time.Now(), int64(samples[0].Value.Uint64()+samples[1].Value.Uint64())
	}
	if g.inUse > g.limit {
		return WorstShortage
	}
	return 0
}

// A processorGauge sends a probe to the back of the scheduler's queue, where a new request begins too.
// The shortage grows by one with each long wait, and shrinks by one with each recoveryTime that has none.
type processorGauge struct {
	// wait returns once the goroutine has been through the queue.
	wait func()

	mu       sync.Mutex
	probing  bool
	probedAt time.Time
	// peak is the shortage as it was at peakAt.
	peak   Shortage
	peakAt time.Time
}

func newProcessorGauge() *processorGauge { return &processorGauge{wait: runtime.Gosched} }

func (g *processorGauge) shortage() Shortage {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if !g.probing && now.Sub(g.probedAt) >= probeInterval {
		g.probing, g.probedAt = true, now
		go g.probe(now)
	}
	return g.at(now)
}

func (g *processorGauge) at(now time.Time) Shortage {
	return g.peak - min(Shortage(now.Sub(g.peakAt)/recoveryTime), g.peak)
}

func (g *processorGauge) probe(started time.Time) {
	g.wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.probing = false
	if now := time.Now(); now.Sub(started) >= longWait {
		g.peak, g.peakAt = min(g.at(started)+1, WorstShortage), now
	}
}
