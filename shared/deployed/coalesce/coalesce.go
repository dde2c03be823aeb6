// Package coalesce lets a process's concurrent reads of one item share their
// calls to storage. Every request reads its principal, every publish the
// catalog's digest, and DynamoDB serves one item only 3,000 times a second.
//
// It keeps the contract of port.Tables: a caller is only ever given a read that
// began after it arrived, so nothing is staler than without it. That rules out
// singleflight, which joins a read that has begun. A caller that gives up fails
// no other.
//
// A caller who is alone reads at once. One who finds the item being read waits
// a moment, and then reads for all who came meanwhile. There is no goroutine to
// be frozen with a Lambda, and nothing is kept once a read is over.
package coalesce

import (
	"bytes"
	"context"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// window holds a busy process to 200 reads a second of an item, so that the stack's ten
// tasks stay within DynamoDB's limit. Waiting for the read under way instead would allow
// more whenever storage is quick, and hold everyone up whenever one call stalls.
const window = 5 * time.Millisecond

// Tables coalesces Get, and passes every other call on.
type Tables struct {
	port.Tables

	mu sync.Mutex
	// latest has the newest read of each item that is being read.
	latest map[port.Key]*read
}

// New wraps tables.
func New(tables port.Tables) *Tables {
	return &Tables{Tables: tables, latest: map[port.Key]*read{}}
}

// A read is one call to storage. One caller leads it, and any number follow.
type read struct {
	// begun is guarded by Tables.mu. Once it is set, nobody may join.
	begun bool

	// done is closed once the fields below are final.
	done chan struct{}
	// answered is false if the leader gave up, so that its followers must read again.
	answered bool
	item     port.Item
	err      error
}

// Get implements port.Tables.
func (t *Tables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	for {
		r, wait, leads := t.join(key)
		if leads {
			return t.lead(ctx, key, r, wait)
		}
		select {
		case <-r.done:
		case <-ctx.Done():
			return port.Item{}, ctx.Err()
		}
		if r.answered {
			return copyOf(r.item), r.err
		}
	}
}

// join returns a read that has not begun. If it is new, the caller leads it, after that wait.
func (t *Tables) join(key port.Key) (r *read, wait time.Duration, leads bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	latest := t.latest[key]
	if latest != nil && !latest.begun {
		return latest, 0, false
	}
	if latest != nil {
		wait = window
	}
	r = &read{done: make(chan struct{})}
	t.latest[key] = r
	return r, wait, true
}

func (t *Tables) lead(ctx context.Context, key port.Key, r *read, wait time.Duration) (port.Item, error) {
	defer t.finish(key, r)
	if wait > 0 {
		if err := port.Sleep(ctx, wait); err != nil {
			return port.Item{}, err
		}
	}
	t.begin(r)
	r.item, r.err = t.Tables.Get(ctx, key)
	r.answered = r.err == nil || ctx.Err() == nil
	return copyOf(r.item), r.err
}

func (t *Tables) begin(r *read) {
	t.mu.Lock()
	defer t.mu.Unlock()
	r.begun = true
}

func (t *Tables) finish(key port.Key, r *read) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.latest[key] == r {
		delete(t.latest, key)
	}
	close(r.done)
}

// copyOf gives each caller bytes of its own, as storage would.
func copyOf(item port.Item) port.Item {
	item.Value = bytes.Clone(item.Value)
	return item
}
