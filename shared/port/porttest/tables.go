package porttest

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// Tables tests an implementation of port.Tables.
func Tables(t *testing.T, tables port.Tables) {
	s := tableSuite{tables}
	t.Run("RoundTrip", s.roundTrip)
	t.Run("Expires", s.expires)
	t.Run("Conditions", s.conditions)
	t.Run("Atomicity", s.atomicity)
	t.Run("CompareAndSwap", s.compareAndSwap)
	t.Run("BatchGet", s.batchGet)
	t.Run("AtTheLimits", s.atTheLimits)
	t.Run("PastTheLimits", s.pastTheLimits)
	t.Run("QueryRanges", s.queryRanges)
	t.Run("QueryPages", s.queryPages)
	t.Run("PartitionsAreApart", s.partitionsAreApart)
}

type tableSuite struct{ port.Tables }

func (s tableSuite) write(t *testing.T, writes ...port.Write) {
	t.Helper()
	must(t, s.Write(t.Context(), writes...))
}

func (s tableSuite) wantStored(t *testing.T, want port.Item) {
	t.Helper()
	got, err := s.Get(t.Context(), want.Key)
	must(t, err)
	wantItem(t, got, want)
}

func (s tableSuite) wantAbsent(t *testing.T, key port.Key) {
	t.Helper()
	_, err := s.Get(t.Context(), key)
	wantError(t, "get an absent item", err, port.ErrNotFound)
}

func wantItem(t *testing.T, got, want port.Item) {
	t.Helper()
	if got.Key != want.Key || got.Version != want.Version ||
		!bytes.Equal(got.Value, want.Value) || !got.Expires.Equal(want.Expires) {
		t.Errorf("got item %s, want %s", describe(got), describe(want))
	}
}

func describe(item port.Item) string {
	return fmt.Sprintf("%.40q version %d value %.40q expires %s", item.Key, item.Version, item.Value, item.Expires)
}

func (s tableSuite) roundTrip(t *testing.T) {
	key := newKey(port.Log)
	// One key serves every table, so finding it absent shows that they are apart.
	for _, key.Table = range port.AllTables {
		s.wantAbsent(t, key)
		for _, value := range [][]byte{nil, {}, {0, 0xff, '\n'}, []byte("text")} {
			put := port.Put(key, value)
			s.write(t, put)
			s.wantStored(t, put.Item)
		}
	}
	s.write(t, port.Delete(key))
	s.wantAbsent(t, key)
	s.write(t, port.Delete(key))
}

func (s tableSuite) expires(t *testing.T) {
	key := newKey(port.State)
	whole := time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct{ given, kept time.Time }{
		{whole, whole},
		{whole.Add(time.Nanosecond), whole.Add(time.Second)},
		{time.Time{}, time.Time{}},
	} {
		put := port.Put(key, []byte("v"))
		s.write(t, put.Until(c.given))
		s.wantStored(t, put.Until(c.kept).Item)
	}
}

func (s tableSuite) conditions(t *testing.T) {
	actions := map[string]port.Action{"put": port.ActionPut, "delete": port.ActionDelete, "check": port.ActionCheck}
	// The top bit and the low bits are both set, which a float or an int64 would lose.
	const stored, other port.Version = 1<<64 - 1, 1<<64 - 3
	for name, action := range actions {
		for _, have := range []port.Version{port.Absent, stored} {
			for _, expect := range []port.Version{port.Absent, stored, other} {
				t.Run(fmt.Sprintf("%s have %x expect %x", name, have, expect), func(t *testing.T) {
					s.condition(t, action, have, expect)
				})
			}
		}
	}
}

func (s tableSuite) condition(t *testing.T, action port.Action, have, expect port.Version) {
	key := newKey(port.State)
	want := port.Item{Key: key, Version: have, Value: []byte("old")}
	if have != port.Absent {
		s.write(t, port.Write{Item: want})
	}
	write := map[port.Action]port.Write{
		port.ActionPut:    port.Put(key, []byte("new")).If(expect),
		port.ActionDelete: port.Delete(key).If(expect),
		port.ActionCheck:  port.Check(key, expect),
	}[action]

	if have != expect {
		wantError(t, "write", s.Write(t.Context(), write), port.ErrConditionFailed)
	} else {
		s.write(t, write)
		if action != port.ActionCheck {
			want = write.Item
		}
	}
	if want.Version == port.Absent {
		s.wantAbsent(t, key)
	} else {
		s.wantStored(t, want)
	}
}

func (s tableSuite) atomicity(t *testing.T) {
	guard, doomed := port.Put(newKey(port.Access), []byte("guard")), port.Put(newKey(port.Deliveries), []byte("doomed"))
	s.write(t, guard, doomed)
	first, last := port.Put(newKey(port.Log), []byte("first")), port.Put(newKey(port.State), []byte("last"))

	for _, failing := range []port.Write{port.Check(guard.Key, port.Absent), port.Put(guard.Key, nil).If(port.NewVersion())} {
		err := s.Write(t.Context(), first, port.Delete(doomed.Key), failing, last)
		wantError(t, "transaction", err, port.ErrConditionFailed)
		s.wantAbsent(t, first.Key)
		s.wantAbsent(t, last.Key)
		s.wantStored(t, doomed.Item)
	}

	s.write(t, first, port.Delete(doomed.Key), port.Check(guard.Key, guard.Version), last)
	s.wantAbsent(t, doomed.Key)
	for _, put := range []port.Write{first, guard, last} {
		s.wantStored(t, put.Item)
	}
}

func (s tableSuite) compareAndSwap(t *testing.T) {
	const writers, rounds = 8, 5
	key := newKey(port.State)
	increment := func() error {
		count, version, err := port.GetJSON[int](t.Context(), s, key)
		if err != nil {
			return err
		}
		return s.Write(t.Context(), port.PutJSON(key, count+1).If(version), port.Put(newKey(port.Deliveries), nil))
	}
	var group sync.WaitGroup
	for range writers {
		group.Go(func() {
			for range rounds {
				if err := port.RetryConflicts(t.Context(), port.SystemClock{}, increment); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	count, _, err := port.GetJSON[int](t.Context(), s, key)
	must(t, err)
	if count != writers*rounds {
		t.Errorf("counted to %d, want %d", count, writers*rounds)
	}
}

func (s tableSuite) batchGet(t *testing.T) {
	var puts []port.Write
	var keys []port.Key
	for i := range 130 {
		put := port.Put(newKey(port.AllTables[i%len(port.AllTables)]), []byte(strconv.Itoa(i)))
		puts = append(puts, put)
		keys = append(keys, put.Key, newKey(port.State), put.Key, puts[0].Key)
	}
	s.write(t, puts[:port.MaxTransactionItems]...)
	s.write(t, puts[port.MaxTransactionItems:]...)

	found, err := s.BatchGet(t.Context(), keys)
	must(t, err)
	if len(found) != len(puts) {
		t.Errorf("found %d items, want %d", len(found), len(puts))
	}
	for _, put := range puts {
		wantItem(t, found[put.Key], put.Item)
	}
	found, err = s.BatchGet(t.Context(), nil)
	if err != nil || len(found) != 0 {
		t.Errorf("no keys gave %d items and error %v", len(found), err)
	}
}

// largest returns a put of exactly port.MaxItemBytes.
func largest(key port.Key) port.Write {
	put := port.Put(key, nil)
	put.Value = bytes.Repeat([]byte{0xa5}, port.MaxItemBytes-put.Size())
	return put
}

func (s tableSuite) atTheLimits(t *testing.T) {
	key := newKey(port.State)
	key.Partition += strings.Repeat("p", port.MaxPartitionBytes-len(key.Partition))
	key.Sort = strings.Repeat("s", port.MaxSortBytes)
	put := largest(key).Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))
	s.write(t, put)
	s.wantStored(t, put.Item)
}

func (s tableSuite) pastTheLimits(t *testing.T) {
	bystander := port.Put(newKey(port.State), nil)
	tooLarge := largest(newKey(port.State))
	tooLarge.Value = append(tooLarge.Value, 0)
	refused := map[string][]port.Write{"large item": {tooLarge}, "same item twice": {port.Delete(bystander.Key)}}
	for range port.MaxTransactionItems {
		refused["many items"] = append(refused["many items"], port.Put(newKey(port.State), nil))
	}
	for range port.MaxTransactionBytes/port.MaxItemBytes + 1 {
		refused["many bytes"] = append(refused["many bytes"], largest(newKey(port.State)))
	}
	for name, key := range map[string]port.Key{
		"empty partition": {Sort: "s"},
		"empty sort key":  {Partition: "p"},
		"long partition":  {Partition: strings.Repeat("p", port.MaxPartitionBytes+1), Sort: "s"},
		"long sort key":   {Partition: "p", Sort: strings.Repeat("s", port.MaxSortBytes+1)},
		"not UTF-8":       {Partition: "p\xff", Sort: "s"},
	} {
		key.Table = port.State
		refused[name] = []port.Write{port.Put(key, nil)}
		_, err := s.Get(t.Context(), key)
		wantError(t, "get: "+name, err, port.ErrLimit)
		_, err = s.BatchGet(t.Context(), []port.Key{bystander.Key, key})
		wantError(t, "batch get: "+name, err, port.ErrLimit)
	}

	for name, writes := range refused {
		wantError(t, "write: "+name, s.Write(t.Context(), append(writes, bystander)...), port.ErrLimit)
	}
	s.wantAbsent(t, bystander.Key)
	wantError(t, "write nothing", s.Write(t.Context()), port.ErrLimit)
	_, err := s.Query(t.Context(), port.Query{Table: port.State})
	wantError(t, "query an empty partition", err, port.ErrLimit)
}
