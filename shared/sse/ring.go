package sse

import "sync"

// maxRingBytes holds about what a stalled client may fall behind, with the frames' overhead.
const maxRingBytes = 2 * maxBehind

// A ring is an organization's newest commits, with no gap. It only saves work: what it lacks, a stream reads from the log.
type ring struct {
	commits []*framed
	memory  int64
}

// rings keeps all of a process's rings within one limit. When they pass it, the largest
// loses its oldest commit, so a flood takes nothing from a ring that holds less.
type rings struct {
	limit int64

	// mu also guards each ring.
	mu     sync.Mutex
	inUse  map[*ring]struct{}
	memory int64
}

func newRings(limit int64) *rings { return &rings{limit: limit, inUse: map[*ring]struct{}{}} }

// add appends the commit that follows r's newest.
func (all *rings) add(r *ring, commit *framed) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.inUse[r] = struct{}{}
	r.commits = append(r.commits, commit)
	r.memory += commit.memory
	all.memory += commit.memory
	for r.memory > maxRingBytes {
		all.dropOldest(r)
	}
	for all.memory > all.limit {
		all.dropOldest(all.largest())
	}
}

// empty drops all of r's commits.
func (all *rings) empty(r *ring) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.memory -= r.memory
	all.forget(r)
}

// read fills into with r's commits from a position on, as far as its capacity allows. The result is empty if r lacks that position.
func (all *rings) read(r *ring, position uint64, into []*framed) []*framed {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(r.commits) == 0 || position < r.commits[0].end.Position {
		return into[:0]
	}
	rest := r.commits[position-r.commits[0].end.Position:]
	return into[:copy(into[:cap(into)], rest)]
}

func (all *rings) largest() (largest *ring) {
	for r := range all.inUse {
		if largest == nil || r.memory > largest.memory {
			largest = r
		}
	}
	return largest
}

func (all *rings) dropOldest(r *ring) {
	r.memory -= r.commits[0].memory
	all.memory -= r.commits[0].memory
	r.commits[0] = nil // or the array would keep it
	r.commits = r.commits[1:]
	if len(r.commits) == 0 {
		all.forget(r)
	}
}

func (all *rings) forget(r *ring) {
	*r = ring{}
	delete(all.inUse, r)
}
