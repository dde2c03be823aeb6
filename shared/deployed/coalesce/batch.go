package coalesce

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/stack"
)

const (
	// Up to fewCalls of a kind are under way by themselves, so that a process with little to do waits for nothing.
	fewCalls = 3
	// A process counts as busy for this long after it had more. Otherwise, as a batch's callers went on together, the first would go alone.
	busyTime = 50 * time.Millisecond
	// A batch gathers for one window, and on while an earlier one is under way, up to longestWindow.
	longestWindow = 5 * window
	// maxBatch is what DynamoDB takes in one call.
	maxBatch = port.MaxTransactionItems
	// batchTimeout only ends a batch that all of its callers have long given up on.
	batchTimeout = 30 * time.Second
	// maxBatchedBytes keeps a transaction within its limit, and what is billed twice to one write unit.
	maxBatchedBytes = 1 << 10
)

// errAlone tells a batch's callers that it had no effect, and that each is to make its own call.
var errAlone = errors.New("call alone")

// Batches joins a busy process's calls for different items, since the SDK takes more of the processor for one call
// than a server does for the rest of opening a stream. A batch begins after all of its callers have arrived.
//
// It joins Get, and the Access table's BatchGet and single writes: those that authenticate a request. The writes go
// into one transaction, at twice the price. If that is refused, each is made by itself and gets its own answer.
//
// It is not for a Lambda, since a batch outlives a caller that gives up.
type Batches struct {
	port.Tables
	reads  batcher[port.Key, map[port.Key]port.Item]
	writes batcher[port.Write, struct{}]
}

// NewBatches wraps tables.
func NewBatches(tables port.Tables) *Batches {
	b := &Batches{Tables: tables}
	b.reads.run, b.writes.run = b.readAll, b.writeAll
	return b
}

// Get implements port.Tables.
func (b *Batches) Get(ctx context.Context, key port.Key) (item port.Item, err error) {
	defer b.reads.enter()()
	items, err := b.reads.join(ctx, key)
	if errors.Is(err, errAlone) {
		return b.Tables.Get(ctx, key)
	}
	item, found := items[key]
	if err == nil && !found {
		err = port.ErrNotFound
	}
	return copyOf(item), err
}

// BatchGet implements port.Tables.
func (b *Batches) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	if len(keys) == 0 || len(keys) > maxBatch/10 || keys[0].Table != port.Access {
		return b.Tables.BatchGet(ctx, keys)
	}
	defer b.reads.enter()()
	items, err := b.reads.join(ctx, keys...)
	if errors.Is(err, errAlone) {
		return b.Tables.BatchGet(ctx, keys)
	}
	if err != nil {
		return nil, err
	}
	own := make(map[port.Key]port.Item, len(keys))
	for _, key := range keys {
		item, found := items[key]
		if found {
			own[key] = copyOf(item)
		}
	}
	return own, nil
}

func (b *Batches) readAll(keys []port.Key) (map[port.Key]port.Item, error) {
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	items, err := b.Tables.BatchGet(ctx, keys)
	// Only these can be one item's fault. If storage or the process is slow, a hundred calls in place of one would make it worse.
	if errors.Is(err, port.ErrBusy) || errors.Is(err, port.ErrLimit) {
		return nil, errAlone
	}
	return items, err
}

// Write implements port.Tables.
func (b *Batches) Write(ctx context.Context, writes ...port.Write) error {
	if len(writes) != 1 || writes[0].Table != port.Access || writes[0].Size() > maxBatchedBytes {
		return b.Tables.Write(ctx, writes...)
	}
	defer b.writes.enter()()
	_, err := b.writes.join(ctx, writes[0])
	if errors.Is(err, errAlone) {
		return b.Tables.Write(ctx, writes...)
	}
	return err
}

func (b *Batches) writeAll(writes []port.Write) (none struct{}, _ error) {
	ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
	defer cancel()
	err := b.Tables.Write(ctx, writes...)
	// ErrLimit is for two writes of one item. After any error but these, the writes may have been applied.
	if port.IsConflict(err) || errors.Is(err, port.ErrLimit) || errors.Is(err, port.ErrFull) {
		return none, errAlone
	}
	return none, err
}

// A batcher gathers inputs for one window, and runs them together.
type batcher[In, Out any] struct {
	run func([]In) (Out, error)

	mu        sync.Mutex
	callers   int
	busyUntil time.Time
	// underWay is closed when the batch that began last is done.
	underWay <-chan struct{}
	// open is the batch that has not begun, if there is one.
	open *batch[In, Out]
}

type batch[In, Out any] struct {
	inputs []In
	// done is closed once the fields below are final.
	done chan struct{}
	out  Out
	err  error
}

// enter counts a caller until it calls leave.
func (b *batcher[In, Out]) enter() (leave func()) {
	b.count(1)
	return func() { b.count(-1) }
}

func (b *batcher[In, Out]) count(change int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.callers += change
}

// join returns the result of a batch that has the inputs, or errAlone.
func (b *batcher[In, Out]) join(ctx context.Context, inputs ...In) (none Out, _ error) {
	if err := ctx.Err(); err != nil {
		return none, err
	}
	joined := b.add(inputs)
	if joined == nil {
		return none, errAlone
	}
	select {
	case <-joined.done:
		return joined.out, joined.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (b *batcher[In, Out]) add(inputs []In) *batch[In, Out] {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.callers > fewCalls {
		b.busyUntil = now.Add(busyTime)
	}
	if !now.Before(b.busyUntil) {
		return nil
	}
	if b.open == nil || len(b.open.inputs)+len(inputs) > maxBatch {
		next := &batch[In, Out]{done: make(chan struct{})}
		b.open = next
		time.AfterFunc(window, func() { b.begin(next) })
	}
	b.open.inputs = append(b.open.inputs, inputs...)
	return b.open
}

func (b *batcher[In, Out]) begin(due *batch[In, Out]) {
	stack.Grow()
	b.mu.Lock()
	earlier, isFull := b.underWay, b.open != due
	b.mu.Unlock()
	if earlier != nil && !isFull {
		select {
		case <-earlier:
		case <-time.After(longestWindow - window):
		}
	}
	b.mu.Lock()
	if b.open == due {
		b.open = nil
	}
	b.underWay = due.done
	b.mu.Unlock()
	due.out, due.err = b.run(due.inputs)
	close(due.done)
}
