//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eventail-dev/eventail/bench/table"
	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/backend/embedded"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/service"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/service/servicetest"
)

var longLogEvents = flag.Int("long-log", 200_000, "the events in the shorter of BenchmarkLongLog's logs; a multiple of 20,000")

// A logShape is what a long log is made of.
type logShape struct{ batch, namespaces, types int }

func (s logShape) String() string {
	return fmt.Sprintf("%d a commit, %s namespaces, %s types", s.batch, table.Number(float64(s.namespaces)), table.Number(float64(s.types)))
}

// A readCost is what one page takes, by these measures. A process is cold unless the measure says warm.
type readCost [measures]float64

const (
	embeddedCPU = iota
	warmCPU
	awsCPU
	readUnits
	warmUnits
	calls
	measures
)

// BenchmarkLongLog reads through the use cases, from a store on disk. The AWS backend is the same store, read as DynamoDB
// is and with its units counted, so that CPU time leaves out the SDK's, which goes by the calls.
func BenchmarkLongLog(b *testing.B) {
	events, worst := *longLogEvents, readCost{}
	var reads, writes [][]string
	for _, shape := range []logShape{{100, 10, 10}, {100, 10_000, 2000}, {1, 10, 10}, {1, 10_000, 2000}} {
		b.Run(shape.String(), func(b *testing.B) {
			l := newLongLog(b, shape)
			short, long := l.growTo(events), l.growTo(10*events)
			for _, name := range slices.Sorted(maps.Keys(short)) {
				cells := []string{shape.String(), name}
				for m := range measures {
					worst[m] = max(worst[m], long[name][m]/short[name][m])
					cells = append(cells, table.Number(short[name][m])+" → "+table.Number(long[name][m]))
				}
				reads = append(reads, cells)
			}
			each := func(total float64) string { return fmt.Sprintf("%.3f", total/float64(l.commits)) }
			writes = append(writes, []string{shape.String(), each(l.summarizing.readUnits), each(l.summarizing.writeUnits), each(float64(l.summarizingCPU.Microseconds()))})
		})
	}
	t := table.Start(fmt.Sprintf("A page of a log of %s events, and of ten times that", table.Number(float64(events))),
		"Log", "Read", "CPU ms, embedded", "Warm", "CPU ms, as on AWS", "Read units", "Warm", "Calls")
	for _, cells := range reads {
		t.Row(cells...)
	}
	t = table.Start("Writing the summaries, for each commit that is cached", "Log", "Read units", "Write units", "CPU µs")
	for _, cells := range writes {
		t.Row(cells...)
	}
	cpu, units := max(worst[embeddedCPU], worst[warmCPU], worst[awsCPU]), max(worst[readUnits], worst[warmUnits])
	table.LongLog.Report(b, len(reads) > 0 && max(cpu, units) <= 2, "at worst %.2f times the CPU and %.2f times the read units", cpu, units)
}

// A longLog is published in the benchmark's own process, and dispatched as it grows.
type longLog struct {
	b *testing.B
	logShape
	backend port.Backend
	loader  *loader
	writer  *core.Core
	random  *rand.Rand
	names   []string

	events, commits int
	// marked has the ids of the events in each of the rare namespaces, which is also their type.
	marked map[string][]string

	summarizing    meter
	summarizingCPU time.Duration
}

type pastClock struct{ port.SystemClock }

func (pastClock) Now() time.Time { return time.Now().Add(-2 * core.DefaultRetention) }

// newLongLog begins with commits that have expired, so a reader must search for the oldest, which is at the start of no run.
func newLongLog(b *testing.B, shape logShape) *longLog {
	store := servicetest.Must(embedded.Open(b.TempDir(), embedded.Options{Logger: slog.New(slog.DiscardHandler)}))(b)
	b.Cleanup(func() { check(b, store.Close()) })
	l := &longLog{b: b, logShape: shape, backend: store.Backend(), random: rand.New(rand.NewPCG(1, 0)), marked: map[string][]string{}}
	for range shape.namespaces {
		l.names = append(l.names, l.newNamespace())
	}
	l.loader = &loader{Tables: l.backend.Tables, pending: map[port.Key]port.Write{}}
	l.summarizing.Tables = l.loader
	loading := l.backend
	loading.Tables = l.loader
	l.writer = core.New(loading, core.Config{Clock: pastClock{}})
	for range 1234 {
		l.publish(event.Meta{Type: "expired"})
	}
	l.loader.commits = nil
	loading.Tables = &l.summarizing
	l.writer = core.New(loading, core.Config{})
	return l
}

func (l *longLog) newNamespace() string {
	return fmt.Sprintf("customers/%016x%016x/production", l.random.Uint64(), l.random.Uint64())
}

func (l *longLog) publish(metas ...event.Meta) []event.Event {
	drafts := make([]event.Draft, len(metas))
	for i, meta := range metas {
		meta.PrincipalID = "publisher"
		drafts[i] = event.Draft{Meta: meta, Data: fmt.Appendf(nil, `{"number":%d}`, l.events+i)}
	}
	return servicetest.Must(l.writer.Log.Append(l.b.Context(), access.DefaultOrg, eventlog.Request{Drafts: drafts}))(l.b)
}

func typeOfMark(namespace string) string {
	return "domain7.t" + namespace[len("customers/"):][:8] + ".done"
}

func (l *longLog) mark(namespace string) {
	l.marked[namespace] = append(l.marked[namespace], l.publish(event.Meta{Type: typeOfMark(namespace), Namespace: namespace})[0].ID)
}

func (l *longLog) fill(events int) {
	for metas := make([]event.Meta, l.batch); l.events < events; l.events += l.batch {
		for i := range metas {
			kind := l.random.IntN(l.types)
			metas[i] = event.Meta{Type: fmt.Sprintf("domain%d.thing%d.changed", kind%40, kind), Namespace: l.names[l.random.IntN(l.namespaces)]}
		}
		l.publish(metas...)
		if len(l.loader.commits) >= 64 {
			l.dispatch()
		}
	}
}

// dispatch passes the new commits to the handlers, and counts what the messages that come of them take.
func (l *longLog) dispatch() {
	ctx, counted := l.b.Context(), &l.summarizing
	l.commits += len(l.loader.commits)
	check(l.b, l.writer.Deliveries.Dispatch(ctx, l.loader.commits))
	l.loader.commits = nil
	for _, queue := range port.WorkQueues {
		for {
			messages := servicetest.Must(l.backend.Queues.Receive(ctx, queue, 0))(l.b)
			if len(messages) == 0 {
				break
			}
			counted.on = true
			for i := range messages {
				l.summarizingCPU += threadTime(func() { check(l.b, l.writer.Deliveries.Deliver(ctx, messages[i:i+1])[0]) })
			}
			counted.on = false
			check(l.b, l.backend.Queues.Ack(ctx, queue, messages...))
		}
	}
}

// growTo returns the cost of each kind of read. That depends on how the log's length divides into
// runs, so it is the mean of eight lengths, from 65% of the events to all of them.
func (l *longLog) growTo(events int) map[string]readCost {
	const lengths = 8
	rare, oldest := l.newNamespace(), l.names[0][:len("customers/")]+"00000000oldest"
	if l.events == 0 {
		l.mark(oldest)
	}
	// Five events, spread over the part that is new, have the rare namespace.
	for i := range 5 {
		l.fill(events * (i + 2) / 10)
		l.mark(rare)
	}
	costs := map[string]readCost{}
	for i := range lengths {
		l.fill(events * (20 - lengths + 1 + i) / 20)
		newest := l.newNamespace()
		l.mark(newest)
		l.dispatch()
		check(l.b, l.loader.flush(l.b.Context()))
		resume := service.FeedQuery{Cursor: l.marked[rare][0]}
		for name, r := range map[string]struct {
			namespace string
			query     service.FeedQuery
			want      []string
		}{
			"first page, absent":     {l.newNamespace(), service.FeedQuery{}, nil},
			"first page, rare":       {rare, service.FeedQuery{}, l.marked[rare]},
			"first page, at the end": {newest, service.FeedQuery{}, l.marked[newest]},
			"latest, rare":           {rare, service.FeedQuery{Latest: true}, l.marked[rare]},
			"latest, at the start":   {oldest, service.FeedQuery{Latest: true}, l.marked[oldest]},
			"resume, rare":           {rare, resume, l.marked[rare][1:]},
		} {
			add := func(name string, scope access.Scope, filter event.Filter) {
				r.query.Filter, r.query.Limit = filter, 100
				sum := costs[name]
				for m, least := range l.leastCost(scope, r.query, r.want) {
					sum[m] += least / lengths
				}
				costs[name] = sum
			}
			add("A scope: "+name, access.Scope{Namespace: r.namespace}, event.Filter{})
			add("A type: "+name, access.Scope{}, event.Filter{Types: []string{typeOfMark(r.namespace)}})
		}
	}
	return costs
}

// leastCost is of four reads, since one that meets a compaction or a collection would sway the mean.
func (l *longLog) leastCost(scope access.Scope, query service.FeedQuery, want []string) readCost {
	least := l.read(scope, query, want)
	for range 3 {
		for m, cost := range l.read(scope, query, want) {
			least[m] = min(least[m], cost)
		}
	}
	return least
}

// read has a new process of each kind read a page twice, which must hold exactly the wanted events.
func (l *longLog) read(scope access.Scope, query service.FeedQuery, want []string) (cost readCost) {
	caller := &access.Caller{Org: access.DefaultOrg, Principal: &access.Principal{Ref: "reader", Grant: access.Grant{Permissions: []string{access.ReadEvents}, Scope: scope}}}
	for _, shared := range []bool{false, true} {
		backend, counted := l.backend, new(meter)
		backend.Tables, backend.Shared = counted, shared
		events := service.New(backend, service.Config{}).Events
		readPage := func() (cpu, units, calls float64) {
			*counted = meter{Tables: l.backend.Tables, on: true}
			var page service.Page
			taken := threadTime(func() { page = servicetest.Must(events.Feed(l.b.Context(), caller, query))(l.b) })
			same := slices.EqualFunc(page.Events, want, func(e event.Event, id string) bool { return e.ID == id })
			if !same || page.More || page.Previous != "" {
				l.b.Fatalf("%+v in %+v: got %d events, want %d and the end", query, scope, len(page.Events), len(want))
			}
			return milliseconds(taken), counted.readUnits, counted.calls
		}
		if shared {
			cost[awsCPU], cost[readUnits], cost[calls] = readPage()
			_, cost[warmUnits], _ = readPage()
		} else {
			cost[embeddedCPU], _, _ = readPage()
			cost[warmCPU], _, _ = readPage()
		}
	}
	return cost
}

// threadTime is the CPU time of do's own goroutine, which leaves out the store's compactions.
func threadTime(do func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before) // it fails only for a clock that doesn't exist
	do()
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}

// A meter counts DynamoDB's units, while it is on, for calls that come one at a time.
type meter struct {
	port.Tables
	on                           bool
	calls, readUnits, writeUnits float64
}

func (m *meter) Get(ctx context.Context, key port.Key) (port.Item, error) {
	items, err := m.BatchGet(ctx, []port.Key{key})
	if err == nil && len(items) == 0 {
		err = port.ErrNotFound
	}
	return items[key], err
}

func (m *meter) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	items, err := m.Tables.BatchGet(ctx, keys)
	if m.on {
		m.calls++
		for _, key := range keys {
			m.readUnits += float64((items[key].Size() + 4095) / 4096)
		}
	}
	return items, err
}

func (m *meter) Write(ctx context.Context, writes ...port.Write) error {
	for _, write := range writes {
		if m.on {
			m.writeUnits += float64((write.Size() + 1023) / 1024)
		}
	}
	return m.Tables.Write(ctx, writes...)
}

// A loader stores one writer's items many at a time, since a sync for each of two million commits would take an hour. It checks no condition.
type loader struct {
	port.Tables
	pending map[port.Key]port.Write
	// commits stands in for the change stream.
	commits []port.Item
}

func (l *loader) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	items, err := l.Tables.BatchGet(ctx, keys)
	for _, key := range keys {
		if write, found := l.pending[key]; found && err == nil {
			items[key] = write.Item
		}
	}
	return items, err
}

// Write leaves a summary, which comes alone, for a commit to flush, so that the store's time doesn't count as the summary's.
func (l *loader) Write(ctx context.Context, writes ...port.Write) error {
	for _, write := range writes {
		write.Conditional, write.Quiet = false, true
		l.pending[write.Key] = write
		if write.Table == port.Log {
			l.commits = append(l.commits, write.Item)
		}
	}
	if len(l.pending) < 64 || len(writes) == 1 {
		return nil
	}
	return l.flush(ctx)
}

func (l *loader) flush(ctx context.Context) error {
	defer clear(l.pending)
	for writes := range slices.Chunk(slices.Collect(maps.Values(l.pending)), 64) {
		if err := l.Tables.Write(ctx, writes...); err != nil {
			return err
		}
	}
	return nil
}
