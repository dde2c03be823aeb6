//go:build bench && standins

package aws

import (
	"context"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// billedTables bills calls to the embedded store as DynamoDB would, and makes each take callLatency.
// It is for more data than the stand-ins can be filled with in minutes.
type billedTables struct {
	port.Tables
	bill bill

	mu    sync.Mutex
	sizes map[port.Key]int
}

func (t *billedTables) Get(ctx context.Context, key port.Key) (port.Item, error) {
	time.Sleep(callLatency)
	item, err := t.Tables.Get(ctx, key)
	t.bill.add(readUnit, float64(readUnits(item.Size())))
	return item, err
}

func (t *billedTables) BatchGet(ctx context.Context, keys []port.Key) (map[port.Key]port.Item, error) {
	time.Sleep(callLatency)
	items, err := t.Tables.BatchGet(ctx, keys)
	for _, key := range keys {
		t.bill.add(readUnit, float64(readUnits(items[key].Size())))
	}
	return items, err
}

func (t *billedTables) Query(ctx context.Context, query port.Query) (port.Page, error) {
	time.Sleep(callLatency)
	page, err := t.Tables.Query(ctx, query)
	size := 0
	for _, item := range page.Items {
		size += item.Size()
	}
	t.bill.add(readUnit, float64(readUnits(size)))
	return page, err
}

func (t *billedTables) Write(ctx context.Context, writes ...port.Write) error {
	time.Sleep(callLatency)
	err := t.Tables.Write(ctx, writes...)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, write := range writes {
		t.bill.add(writeUnit, float64(writeUnits(max(write.Size(), t.sizes[write.Key]))*min(len(writes), transactionFactor)))
		switch {
		case err != nil:
		case write.Action == port.ActionPut:
			t.sizes[write.Key] = write.Size()
		case write.Action == port.ActionDelete:
			delete(t.sizes, write.Key)
		}
	}
	return err
}

// storedBytes is what storage is billed for, of the items that were written through it.
func (t *billedTables) storedBytes() (bytes float64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, size := range t.sizes {
		bytes += float64(size + indexBytes)
	}
	return bytes
}
