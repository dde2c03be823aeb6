package coalesce

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	ms      = time.Millisecond
	latency = 10 * ms
)

var hot = port.Key{Table: port.Access, Partition: "hot", Sort: port.Only}

// storage answers with the time at which the call began, which is the stalest that its contract allows.
type storage struct {
	port.Tables
	started time.Time
	calls   atomic.Int64
	// stall is added to the first call's latency.
	stall time.Duration
	err   error
}

func (s *storage) Get(ctx context.Context, key port.Key) (port.Item, error) {
	began, wait := time.Since(s.started), latency
	if s.calls.Add(1) == 1 {
		wait += s.stall
	}
	if err := port.Sleep(ctx, wait); err != nil {
		return port.Item{}, err
	}
	if s.err != nil {
		return port.Item{}, s.err
	}
	return port.Item{Key: key, Value: []byte(began.String())}, nil
}

// A caller's times are counted from the start of the test.
type caller struct {
	arrives time.Duration
	// givesUp, unless zero, is when its context ends.
	givesUp time.Duration
	// partition, if set, names another item than the hot one.
	partition string

	wantReadOf, wantAnswerAt time.Duration
	wantErr                  error
}

func TestCallersShareOnlyReadsThatBeginAfterThem(t *testing.T) {
	for _, test := range []struct {
		name      string
		stall     time.Duration
		err       error
		callers   []caller
		wantCalls int64
	}{
		{name: "callers who are alone don't wait", wantCalls: 3, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: 10 * ms},
			{arrives: 1 * ms, partition: "other", wantReadOf: 1 * ms, wantAnswerAt: 11 * ms},
			{arrives: 12 * ms, wantReadOf: 12 * ms, wantAnswerAt: 22 * ms},
		}},
		{name: "those who come during a read share the next", wantCalls: 3, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: 10 * ms},
			{arrives: 1 * ms, wantReadOf: 6 * ms, wantAnswerAt: 16 * ms},
			{arrives: 5 * ms, wantReadOf: 6 * ms, wantAnswerAt: 16 * ms},
			{arrives: 7 * ms, wantReadOf: 12 * ms, wantAnswerAt: 22 * ms},
			{arrives: 11 * ms, wantReadOf: 12 * ms, wantAnswerAt: 22 * ms},
		}},
		{name: "a follower gives up", wantCalls: 2, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: 10 * ms},
			{arrives: 1 * ms, wantReadOf: 6 * ms, wantAnswerAt: 16 * ms},
			{arrives: 2 * ms, givesUp: 15 * ms, wantAnswerAt: 15 * ms, wantErr: context.DeadlineExceeded},
		}},
		{name: "a leader gives up before its read", wantCalls: 2, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: 10 * ms},
			{arrives: 1 * ms, givesUp: 5 * ms, wantAnswerAt: 5 * ms, wantErr: context.DeadlineExceeded},
			{arrives: 2 * ms, wantReadOf: 5 * ms, wantAnswerAt: 15 * ms},
		}},
		{name: "a leader gives up during its read", wantCalls: 3, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: 10 * ms},
			{arrives: 1 * ms, givesUp: 15 * ms, wantAnswerAt: 15 * ms, wantErr: context.DeadlineExceeded},
			{arrives: 2 * ms, wantReadOf: 15 * ms, wantAnswerAt: 25 * ms},
		}},
		{name: "a stalled read holds up no other", stall: time.Minute, wantCalls: 2, callers: []caller{
			{arrives: 0, wantReadOf: 0, wantAnswerAt: time.Minute + 10*ms},
			{arrives: 1 * ms, wantReadOf: 6 * ms, wantAnswerAt: 16 * ms},
		}},
		{name: "storage's own error is shared", err: port.ErrNotFound, wantCalls: 2, callers: []caller{
			{arrives: 0, wantAnswerAt: 10 * ms, wantErr: port.ErrNotFound},
			{arrives: 1 * ms, wantAnswerAt: 16 * ms, wantErr: port.ErrNotFound},
			{arrives: 2 * ms, wantAnswerAt: 16 * ms, wantErr: port.ErrNotFound},
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &storage{started: time.Now(), stall: test.stall, err: test.err}
				tables := New(s)
				var callers sync.WaitGroup
				for _, c := range test.callers {
					callers.Go(func() { c.check(t, tables, s.started) })
				}
				callers.Wait()
				if calls := s.calls.Load(); calls != test.wantCalls {
					t.Errorf("storage got %d calls, want %d", calls, test.wantCalls)
				}
				if len(tables.latest) > 0 {
					t.Errorf("%d reads are kept after their end", len(tables.latest))
				}
			})
		})
	}
}

func (c caller) check(t *testing.T, tables *Tables, started time.Time) {
	ctx, key := t.Context(), hot
	if c.givesUp > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.givesUp)
		defer cancel()
	}
	if c.partition != "" {
		key.Partition = c.partition
	}
	time.Sleep(c.arrives)
	item, err := tables.Get(ctx, key)
	if at := time.Since(started); at != c.wantAnswerAt || !errors.Is(err, c.wantErr) {
		t.Errorf("the caller of %s got the error %v at %s, want %v at %s", c.arrives, err, at, c.wantErr, c.wantAnswerAt)
	}
	if err == nil && (item.Key != key || string(item.Value) != c.wantReadOf.String()) {
		t.Errorf("the caller of %s got %v as of %s, want %v as of %s", c.arrives, item.Key, item.Value, key, c.wantReadOf)
	}
	clear(item.Value) // no other caller may notice
}

// counter is an item that is counted up while it is read.
type counter struct {
	port.Tables
	value, calls atomic.Int64
}

func (c *counter) Get(ctx context.Context, _ port.Key) (port.Item, error) {
	c.calls.Add(1)
	item := port.Item{Value: strconv.AppendInt(nil, c.value.Load(), 10)}
	return item, port.Sleep(ctx, latency)
}

func TestRacingCallersSeeTheirOwnWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const racers, rounds = 200, 20
		stored, started := &counter{}, time.Now()
		tables := New(stored)
		var callers sync.WaitGroup
		for range racers {
			callers.Go(func() {
				for range rounds {
					written := stored.value.Add(1)
					item, err := tables.Get(t.Context(), hot)
					seen, _ := strconv.ParseInt(string(item.Value), 10, 64)
					if err != nil || seen < written {
						t.Errorf("read %q, %v after writing %d", item.Value, err, written)
						return
					}
				}
			})
		}
		callers.Wait()
		if calls, most := stored.calls.Load(), int64(time.Since(started)/(5*ms)); calls > most {
			t.Errorf("storage got %d calls, want at most %d: 200 a second", calls, most)
		}
	})
}
