package roster_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/eventail-dev/eventail/shared/roster"
)

func TestSnapshotsNeverChangeAndKnowHowTheyDiffer(t *testing.T) {
	type state struct {
		snapshot *roster.Snapshot[string]
		want     map[string]string
	}
	const ids, values = 60, 5
	first, second, _ := twoRosters(t)
	random := rand.New(rand.NewPCG(1, 2))
	want := map[string]string{}
	var states []state
	for range 400 {
		id, value := idOf(random.IntN(ids)), fmt.Sprint(random.IntN(values))
		if random.IntN(4) == 0 {
			delete(want, id)
			update(t, first, func(e *edit) { e.Delete(id) })
		} else {
			want[id] = value
			update(t, first, func(e *edit) { e.Put(id, &value) })
		}
		if random.IntN(8) == 0 {
			states = append(states, state{all(t, second), maps.Clone(want)})
		}
	}
	if got, want := all(t, second).Bytes(), all(t, first).Bytes(); got != want {
		t.Errorf("the reader counts %d bytes, and the writer %d", got, want)
	}
	for i, s := range states {
		counts := map[string]int{}
		for id, value := range s.want {
			wantValue(t, s.snapshot, id, value)
			counts[value]++
		}
		for value, count := range counts {
			if got := len(slices.Collect(s.snapshot.Under(byValue, value))); got != count || s.snapshot.Len() != len(s.want) {
				t.Fatalf("snapshot %d has %d members and %d under %q, want %d and %d", i, s.snapshot.Len(), got, value, len(s.want), count)
			}
		}
		for j, other := range states {
			diff, ok := s.snapshot.Revision().Diff(other.snapshot.Revision())
			if !ok && max(i-j, j-i) <= 1 {
				t.Fatalf("snapshots %d and %d are too far apart", i, j)
			}
			for n := range ids {
				if id := idOf(n); ok && s.want[id] != other.want[id] && !slices.Contains(diff, id) {
					t.Fatalf("the difference of snapshots %d and %d lacks %s", i, j, id)
				}
			}
		}
	}
}
