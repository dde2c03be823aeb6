package roster_test

import (
	"cmp"
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/eventail-dev/eventail/shared/backend/embedded"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/roster"
)

type edit = roster.Edit[string]

const cacheBytes = 1 << 20

var byValue = roster.NewIndex(func(value *string) (string, bool) { return *value, *value != "" })

// testTables counts the members that are read, and can disturb those reads.
type testTables struct {
	port.Tables
	membersRead atomic.Int64
	// tears is how many reads will lack one member, as one that races a transaction may.
	tears int
	// stall, unless nil, holds back the answer to each of those reads until it is closed.
	stall chan struct{}
}

func (t *testTables) Query(ctx context.Context, query port.Query) (port.Page, error) {
	page, err := t.Tables.Query(ctx, query)
	t.membersRead.Add(int64(len(page.Items)))
	if t.tears > 0 && len(page.Items) > 0 {
		t.tears, page.Items = t.tears-1, page.Items[:len(page.Items)-1]
	}
	return page, cmp.Or(err, t.wait(ctx))
}

func (t *testTables) wait(ctx context.Context) error {
	if t.stall == nil {
		return nil
	}
	select {
	case <-t.stall:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *testTables) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	items, err := t.Tables.BatchGet(ctx, keys)
	t.membersRead.Add(int64(len(items)))
	if t.tears > 0 {
		t.tears--
		delete(items, keys[0])
	}
	return items, cmp.Or(err, t.wait(ctx))
}

func twoRosters(t *testing.T) (first, second *roster.Roster[string], tables *testTables) {
	store, err := embedded.Open("data", embedded.Options{FS: vfs.NewMem()})
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	tables = &testTables{Tables: store.Backend().Tables}
	return open(tables, cacheBytes), open(tables, cacheBytes), tables
}

// open returns the roster of a new process.
func open(tables port.Tables, cacheBytes int64) *roster.Roster[string] {
	clock := port.SystemClock{}
	return roster.New(tables, clock, roster.NewCache(cacheBytes, clock), port.Access, "names", byValue)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func update(t *testing.T, r *roster.Roster[string], change func(*edit)) {
	t.Helper()
	must(t, r.Update(t.Context(), "org", func(e *edit) error { change(e); return nil }))
}

func wantMembers(t *testing.T, r *roster.Roster[string], want string) {
	t.Helper()
	snapshot, err := r.All(t.Context(), "org")
	must(t, err)
	var members []string
	for _, member := range snapshot.Members() {
		members = append(members, *member)
	}
	if got := strings.Join(members, " "); got != want {
		t.Fatalf("the members are %q, want %q", got, want)
	}
}

func TestInstancesSeeEachOthersChanges(t *testing.T) {
	first, second, _ := twoRosters(t)
	wantMembers(t, second, "")
	update(t, first, func(e *edit) { e.Put("a", new("ant")); e.Put("b", new("bee")) })
	wantMembers(t, second, "ant bee")
	update(t, second, func(e *edit) { e.Put("a", new("ape")) })
	wantMembers(t, first, "ape bee")
	update(t, first, func(e *edit) { e.Delete("b") })
	wantMembers(t, second, "ape")
}

func TestHalfVisibleChangeIsNeverCurrent(t *testing.T) {
	first, second, tables := twoRosters(t)
	update(t, first, func(e *edit) { e.Put("a", new("ant")); e.Put("b", new("bee")) })
	tables.tears = 1
	_, err := second.All(t.Context(), "org")
	must(t, err)
	wantMembers(t, second, "ant bee")

	update(t, first, func(e *edit) { e.Put("c", new("cat")); e.Put("d", new("dog")) })
	tables.tears = 2
	update(t, second, func(e *edit) {
		if e.Len() != 4 {
			t.Errorf("an edit saw %d of 4 members", e.Len())
		}
	})
}
