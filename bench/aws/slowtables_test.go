//go:build bench && standins

package aws

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// maxItemReads is how many consistent reads of 4 KB DynamoDB serves from one item in a second.
const maxItemReads = 3000

// slowTables makes each call take callLatency, and has writes clash as DynamoDB's
// do: a write holds its items for half of that time, and cancels any other that names one.
type slowTables struct {
	port.Tables
	bill bill

	mu   sync.Mutex
	held map[port.Key]bool
	// reads has the times at which each item was read in the last second.
	reads map[port.Key][]time.Time
	// peakReads is the most reads that any item has had in one second.
	peakReads int
}

func newSlowTables(tables port.Tables) *slowTables {
	return &slowTables{Tables: tables, held: map[port.Key]bool{}, reads: map[port.Key][]time.Time{}}
}

func (t *slowTables) countReads(keys ...port.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for _, key := range keys {
		recent := append(t.reads[key], now)
		for now.Sub(recent[0]) >= time.Second {
			recent = recent[1:]
		}
		t.reads[key] = recent
		t.peakReads = max(t.peakReads, len(recent))
	}
}

// halfway reads in the middle of a call.
func halfway[T any](read func() (T, error)) (T, error) {
	time.Sleep(callLatency / 2)
	defer time.Sleep(callLatency / 2)
	return read()
}

func (t *slowTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	t.countReads(key)
	return halfway(func() (port.Item, error) { return t.Tables.Get(ctx, key) })
}

func (t *slowTables) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	t.countReads(keys...)
	return halfway(func() (map[port.Key]port.Item, error) { return t.Tables.BatchGet(ctx, keys) })
}

func (t *slowTables) Query(ctx context.Context, query port.Query) (port.Page, error) {
	return halfway(func() (port.Page, error) { return t.Tables.Query(ctx, query) })
}

func (t *slowTables) Write(ctx context.Context, writes ...port.Write) error {
	for _, write := range writes {
		t.bill.add(writeUnit, float64(writeUnits(write.Size())*min(len(writes), transactionFactor)))
	}
	time.Sleep(callLatency / 4)
	defer time.Sleep(callLatency / 4)
	err := t.prepare(ctx, writes)
	if time.Sleep(callLatency / 2); err != nil {
		return err
	}
	defer t.release(writes)
	return t.Tables.Write(ctx, writes...)
}

func (t *slowTables) prepare(ctx context.Context, writes []port.Write) error {
	keys := make([]port.Key, len(writes))
	for i, write := range writes {
		keys[i] = write.Key
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(keys, func(key port.Key) bool { return t.held[key] }) {
		return port.ErrBusy
	}
	stored, err := t.Tables.BatchGet(ctx, keys)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(writes, func(w port.Write) bool { return w.Conditional && stored[w.Key].Version != w.Expect }) {
		return port.ErrConditionFailed
	}
	for _, key := range keys {
		t.held[key] = true
	}
	return nil
}

func (t *slowTables) release(writes []port.Write) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, write := range writes {
		delete(t.held, write.Key)
	}
}
