package embedded

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// A batch of changes ends at either of these.
	maxChanges     = 256
	maxChangeBytes = 4 << 20

	// The pause after a failed batch doubles between these.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

// changes implements port.Changes. Each put into the Log table leaves a
// numbered marker, until it has been handled.
type changes struct {
	db     *database
	logger *slog.Logger
	wake   chan struct{}

	// recorded is the writer's count of markers, and visible the part of it that reads see.
	recorded uint64
	visible  atomic.Uint64

	// following is a lock, held by the one running Follow. Every marker below next is
	// handled, so no scan walks their tombstones.
	following chan struct{}
	next      uint64
}

func openChanges(db *database, logger *slog.Logger) (*changes, error) {
	c := &changes{db: db, logger: logger, wake: make(chan struct{}, 1), following: make(chan struct{}, 1)}
	markers := span{lower: changeKey(0), upper: past([]byte{changeTag}), descending: true}
	err := scan(db.pebble, markers, func(key, _ []byte) (bool, error) {
		last, err := decodeChangeKey(key)
		c.recorded = last + 1
		return false, err
	})
	c.visible.Store(c.recorded)
	return c, err
}

// record adds a marker for the item to the batch that puts it.
func (c *changes) record(b *batch, itemKey []byte) {
	b.set(changeKey(c.recorded), itemKey)
	c.recorded++
	b.onCommit(c.announce)
}

func (c *changes) announce() {
	c.visible.Store(c.recorded)
	signal(c.wake)
}

func (c *changes) Follow(ctx context.Context, handle func(context.Context, []port.Item) error) error {
	select {
	case c.following <- struct{}{}:
		defer func() { <-c.following }()
	case <-ctx.Done():
		return nil
	}
	for {
		err := c.passBatch(ctx, handle)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// passBatch waits for changes, and passes them to handle until it succeeds.
func (c *changes) passBatch(ctx context.Context, handle func(context.Context, []port.Item) error) error {
	for c.next == c.visible.Load() {
		select {
		case <-c.wake:
		case <-c.db.stopped:
			return c.db.err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		items, markers, next, err := c.readBatch(ctx)
		if err != nil {
			return err
		}
		if len(items) > 0 {
			err = handle(ctx, items)
		}
		if err == nil {
			c.next = next
			return c.forget(markers)
		}
		if ctx.Err() == nil {
			c.logger.Warn("a batch of changes failed, and will be passed again", "error", err, "pause", pause)
		}
		if err := port.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// readBatch returns the oldest markers, those of their items that still exist,
// and the sequence number at which to go on.
func (c *changes) readBatch(ctx context.Context) (items []port.Item, markers []uint64, next uint64, err error) {
	next = c.visible.Load()
	size := 0
	err = c.db.read(ctx, func(r pebble.Reader) error {
		return scan(r, span{lower: changeKey(c.next), upper: changeKey(next)}, func(marker, value []byte) (bool, error) {
			sequence, err := decodeChangeKey(marker)
			if err != nil || len(markers) == maxChanges || size >= maxChangeBytes {
				next = sequence
				return false, err
			}
			markers = append(markers, sequence)
			key, err := decodeItemKey(value)
			if err != nil {
				return false, err
			}
			item, err := getItem(r, key)
			if errors.Is(err, port.ErrNotFound) {
				return true, nil
			}
			items = append(items, item)
			size += item.Size()
			return true, err
		})
	})
	return items, markers, next, err
}

// forget deletes markers. A crash may bring them back, which only repeats their items.
func (c *changes) forget(markers []uint64) error {
	return c.db.submit(context.Background(), operation{apply: func(b *batch) error {
		for _, sequence := range markers {
			b.delete(changeKey(sequence))
		}
		return nil
	}})
}
