package roster_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/roster"
)

// fill adds the members from 0 up to n, each with the value "old".
func fill(t *testing.T, r *roster.Roster[string], n int) {
	t.Helper()
	const perEdit = 50
	for first := 0; first < n; first += perEdit {
		update(t, r, func(e *edit) {
			for i := first; i < min(first+perEdit, n); i++ {
				e.Put(idOf(i), new("old"))
			}
		})
	}
}

// idOf is as long as a subscription's id.
func idOf(i int) string { return fmt.Sprintf("sub_%024d", i) }

func all(t *testing.T, r *roster.Roster[string]) *roster.Snapshot[string] {
	t.Helper()
	snapshot, err := r.All(t.Context(), "org")
	must(t, err)
	return snapshot
}

func wantValue(t *testing.T, snapshot *roster.Snapshot[string], id, want string) {
	t.Helper()
	if got, ok := snapshot.Get(id); !ok || *got != want {
		t.Errorf("%s is missing, or is not %q", id, want)
	}
}

func wantRead(t *testing.T, tables *testTables, want int64) {
	t.Helper()
	if got := tables.membersRead.Swap(0); got != want {
		t.Errorf("%d members were read, want %d", got, want)
	}
}

func TestAProcessThatIsBehindReadsOnlyWhatChanged(t *testing.T) {
	first, second, tables := twoRosters(t)
	fill(t, first, 500)
	all(t, second)
	wantRead(t, tables, 500)

	update(t, first, func(e *edit) { e.Put("added", new("new")); e.Delete(idOf(1)) })
	for i := range 100 {
		update(t, first, func(e *edit) { e.Put(idOf(2+i%10), new(fmt.Sprint(i))) })
	}
	snapshot := all(t, second)
	wantRead(t, tables, 11)
	wantValue(t, snapshot, "added", "new")
	wantValue(t, snapshot, idOf(11), "99")
	if _, ok := snapshot.Get(idOf(1)); ok || snapshot.Len() != 500 {
		t.Errorf("there are %d members, want 500 without the deleted one", snapshot.Len())
	}
}

func TestAProcessThatIsFarBehindReadsAll(t *testing.T) {
	first, second, tables := twoRosters(t)
	fill(t, first, 100)
	all(t, second)
	wantRead(t, tables, 100)
	for i := range 40 {
		update(t, first, func(e *edit) { e.Delete(idOf(i)) })
	}
	if got := all(t, second).Len(); got != 60 {
		t.Errorf("there are %d members, want 60", got)
	}
	wantRead(t, tables, 60)
}

var digestKey = port.Key{Table: port.Access, Partition: "names-digest/org", Sort: port.Only}

func TestAChangeByTheLastReleaseIsSeen(t *testing.T) {
	first, second, tables := twoRosters(t)
	fill(t, first, 3)
	all(t, second)

	type releasedDigest struct {
		XOR port.Version `json:"xor,string"`
	}
	digest, version, err := port.GetJSON[releasedDigest](t.Context(), tables, digestKey)
	must(t, err)
	put := port.PutJSON(port.Key{Table: port.Access, Partition: "names/org", Sort: "a"}, "ant")
	digest.XOR ^= put.Version
	must(t, tables.Write(t.Context(), put, port.PutJSON(digestKey, digest).If(version)))

	update(t, first, func(e *edit) { e.Put("b", new("bee")) })
	wantMembers(t, second, "ant bee old old old")
}

func TestTheDigestFitsOneWriteUnit(t *testing.T) {
	first, _, tables := twoRosters(t)
	for _, idLength := range []int{1, 30, 200, 1000} {
		update(t, first, func(e *edit) {
			for i := range 90 {
				e.Put(strings.Repeat("x", idLength)+fmt.Sprint(i), new("old"))
			}
		})
		item, err := tables.Get(t.Context(), digestKey)
		must(t, err)
		if item.Size() > 1024 {
			t.Errorf("with ids of %d bytes, the digest takes %d", idLength, item.Size())
		}
	}
}

func TestConcurrentReadersShareOneReload(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, tables := twoRosters(t)
		fill(t, first, 200)
		tables.stall = make(chan struct{})
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() { wantValue(t, all(t, second), idOf(199), "old") })
		}
		synctest.Wait()
		close(tables.stall)
		readers.Wait()
		wantRead(t, tables, 200)
	})
}

func TestAReaderDoesNotShareAReloadThatBeganBeforeAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, tables := twoRosters(t)
		fill(t, first, 3)
		tables.stall = make(chan struct{})
		var readers sync.WaitGroup
		readers.Go(func() { all(t, second) })
		synctest.Wait()
		update(t, first, func(e *edit) { e.Put(idOf(0), new("new")) })
		readers.Go(func() { wantValue(t, all(t, second), idOf(0), "new") })
		synctest.Wait()
		close(tables.stall)
		readers.Wait()
	})
}

func TestAReaderThatGivesUpFailsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, second, tables := twoRosters(t)
		fill(t, first, 3)
		tables.stall = make(chan struct{})
		impatient, giveUp := context.WithCancel(t.Context())
		var readers sync.WaitGroup
		for range 2 { // one reloads, and one waits for it
			readers.Go(func() {
				if _, err := second.All(impatient, "org"); !errors.Is(err, context.Canceled) {
					t.Errorf("a reader that gave up got %v", err)
				}
			})
		}
		synctest.Wait()
		readers.Go(func() { wantMembers(t, second, "old old old") })
		synctest.Wait()
		giveUp()
		synctest.Wait()
		close(tables.stall)
		readers.Wait()
	})
}

func TestAChangeHoldsUpNoOtherOrganization(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first, _, _ := twoRosters(t)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		update(t, first, func(*edit) {
			for i := range 100 {
				must(t, first.Update(ctx, fmt.Sprint("other", i), func(e *edit) error {
					e.Put("a", new("ant"))
					return nil
				}))
			}
		})
	})
}
