package integration_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

type countedTables struct {
	port.Tables
	reads atomic.Int64
}

func (t *countedTables) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	t.reads.Add(1)
	time.Sleep(time.Millisecond)
	return t.Tables.BatchGet(ctx, keys)
}

// otherProcess returns a second log on the fixture's storage.
func otherProcess(f *servicetest.Fixture) (*eventlog.Log, *countedTables) {
	backend := f.Store.Backend()
	tables := &countedTables{Tables: backend.Tables}
	backend.Tables, backend.Shared = tables, true
	return eventlog.New(backend, f.Clock, day, budget.Default()), tables
}

func TestReadersOfOneCommitShareARead(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		id := f.Publish(`{"type":"a"}`).ID
		log, tables := otherProcess(f)
		var readers sync.WaitGroup
		for range 20 {
			readers.Go(func() {
				if e, err := log.Kept(t.Context(), org, id); err != nil || e.ID != id {
					t.Errorf("got %q and %v, want %q", e.ID, err, id)
				}
			})
		}
		if readers.Wait(); tables.reads.Load() != 1 {
			t.Errorf("got %d reads, want 1", tables.reads.Load())
		}
	})
}

func TestASoleWriterReadsNoHeadUntilAnotherWrites(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		log, tables := otherProcess(f)
		var events []event.Event
		readsFor := func(commits int) int64 {
			for range commits {
				request := eventlog.Request{Drafts: []event.Draft{{Meta: event.Meta{Type: "a"}, Data: []byte("1")}}}
				events = append(events, servicetest.Must(log.Append(t.Context(), org, request))(t)...)
			}
			return tables.reads.Swap(0)
		}
		readsFor(40)
		if reads := readsFor(5); reads != 0 {
			t.Errorf("alone: got %d reads, want none", reads)
		}
		for range 3 {
			events = append(events, f.Publish(`{"type":"b"}`))
			if reads := readsFor(1); reads != 1 {
				t.Errorf("after another writer: got %d reads, want 1", reads)
			}
		}
		wantFeed(t, f, "", events...)
	})
}

func TestPublishersWhoComeBackShareACommit(t *testing.T) {
	const rounds, syncTime = 20, 100 * time.Microsecond
	for _, test := range []struct {
		publishers, dataBytes int
		lingers               bool
	}{{8, 1, true}, {3, 1, false}, {8, 70 << 10, false}, {80, 1, false}} {
		servicetest.InBubble(t, func(t *testing.T) {
			f := servicetest.New(t, service.Config{})
			f.Tables.OnWrite = func(apply func() error) error {
				time.Sleep(syncTime)
				return apply()
			}
			draft := event.Draft{Meta: event.Meta{Type: "a"}, Data: []byte(strings.Repeat("1", test.dataBytes))}
			var publishers sync.WaitGroup
			for i := range test.publishers {
				publishers.Go(func() {
					for range rounds {
						time.Sleep(time.Duration(1+i) * 10 * time.Microsecond)
						servicetest.Must(f.Log.Append(t.Context(), org, eventlog.Request{Drafts: []event.Draft{draft}}))(t)
					}
				})
			}
			publishers.Wait()
			// The first publisher has the first commit to itself.
			if commits := len(f.Tables.TakeCommits()); (commits <= rounds+1) != test.lingers {
				t.Errorf("%+v: %d rounds took %d commits", test, rounds, commits)
			}
		})
	}
}

func TestACachedCommitHoldsNoRoomForRepeatedEvents(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		draft := func(key int, data string) event.Draft {
			return event.Draft{Meta: event.Meta{Type: "a"}, Data: []byte(data), IdempotencyKey: strconv.Itoa(key)}
		}
		repeated := draft(-1, `"`+strings.Repeat("x", 250<<10)+`"`)
		heapAfter := func(from, to int) int64 {
			for key := from; key < to; key++ {
				request := eventlog.Request{Drafts: []event.Draft{repeated, draft(key, "1")}}
				servicetest.Must(f.Log.Append(t.Context(), org, request))(t)
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			return int64(memory.HeapAlloc)
		}
		before := heapAfter(0, 1)
		if grown := heapAfter(1, 201) - before; grown > 20<<20 {
			t.Errorf("200 commits of one small event hold %d MiB", grown>>20)
		}
	})
}

func TestOverloadRefusesOnlyWholeRequests(t *testing.T) {
	servicetest.InBubble(t, func(t *testing.T) {
		f := servicetest.New(t, service.Config{})
		f.Tables.OnWrite = func(apply func() error) error {
			time.Sleep(time.Second)
			return apply()
		}
		log := eventlog.New(port.Backend{Tables: f.Tables}, port.SystemClock{}, day, budget.Default())
		large := event.Draft{Meta: event.Meta{Type: "a"}, Data: []byte(`"` + strings.Repeat("x", 200<<10) + `"`)}
		var publishers sync.WaitGroup
		var refused atomic.Int64
		for range 10 {
			publishers.Go(func() {
				_, err := log.Append(t.Context(), org, eventlog.Request{Drafts: []event.Draft{large, large, large}})
				if problem.Is(err, problem.CodeRateLimited) {
					refused.Add(1)
				} else if err != nil {
					t.Errorf("got %v, want success or a clean refusal", err)
				}
			})
		}
		if publishers.Wait(); refused.Load() == 0 {
			t.Error("nothing was refused")
		}
	})
}
