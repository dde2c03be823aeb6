package port

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
)

const (
	writesAtOnce = 16
	// writeTries lets a step of hundreds of writes end while storage fails now and then. Otherwise nearly each repeat of it would meet a failure too.
	writeTries = 3
	// deletedPerStep bounds one call of DeleteSome.
	deletedPerStep = 200
)

// WriteEach makes writes that can be repeated, one by one and side by side. In a transaction they
// would cost twice as much, and fail together. After an error, any of them may not have been made.
func WriteEach(ctx context.Context, tables Tables, writes []Write) error {
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for _, write := range writes {
		group.Go(func() (err error) {
			for range writeTries {
				err = tables.Write(ctx, write)
				if err == nil || errors.Is(err, ErrConditionFailed) {
					break
				}
			}
			return err
		})
	}
	return group.Wait()
}

// DeleteEach deletes items with WriteEach.
func DeleteEach(ctx context.Context, tables Tables, keys []Key) error {
	deletes := make([]Write, len(keys))
	for i, key := range keys {
		deletes[i] = Delete(key)
	}
	return WriteEach(ctx, tables, deletes)
}

// DeleteSome deletes the first items of a partition, and reports whether more may be left.
func DeleteSome(ctx context.Context, tables Tables, table Table, partition string) (more bool, err error) {
	page, err := tables.Query(ctx, Query{Table: table, Partition: partition, Limit: deletedPerStep})
	if err != nil {
		return false, fmt.Errorf("list what is to be deleted: %w", err)
	}
	keys := make([]Key, len(page.Items))
	for i, item := range page.Items {
		keys[i] = item.Key
	}
	return page.Next != "", DeleteEach(ctx, tables, keys)
}
