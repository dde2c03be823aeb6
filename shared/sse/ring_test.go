package sse

import (
	"testing"

	"github.com/eventail-dev/eventail/shared/eventlog"
)

func TestAFloodTakesNothingFromASmallerRing(t *testing.T) {
	all := newRings(1000)
	var quiet, flooded ring
	commit := func(position uint64) *framed { return &framed{end: eventlog.Cursor{Position: position}, memory: 100} }
	for position := range uint64(50) {
		all.add(&flooded, commit(position+1))
	}
	for position := range uint64(4) {
		all.add(&quiet, commit(position+1))
	}
	for position := range uint64(50) {
		all.add(&flooded, commit(position+51))
	}
	has := func(r *ring, position uint64) int { return len(all.read(r, position, make([]*framed, 0, 100))) }
	if has(&quiet, 1) != 4 || has(&flooded, 95) != 6 || has(&flooded, 94) != 0 {
		t.Errorf("the quiet ring has %d commits and the flooded one %d, want all 4 and the newest 6", len(quiet.commits), len(flooded.commits))
	}
}
