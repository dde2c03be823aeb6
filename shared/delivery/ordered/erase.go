package ordered

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// Unblock ends the wait of a cursor whose batch holds one of some erased events, so that it drops them and goes on. The ids are sorted.
// It leaves a leased cursor alone, since its holder would overwrite the change. At worst, that one goes on at its next retry.
func (w *Worker) Unblock(ctx context.Context, sub subscription.Key, erasedIDs []string) error {
	isErased := func(task record.Task) bool {
		_, found := slices.BinarySearch(erasedIDs, task.EventID)
		return found
	}
	blocked := false
	c := cursor{Stored: port.Stored{Key: cursorKey(sub), Unread: true}}
	err := port.Update(ctx, w.Tables, w.Clock, &c, func() (bool, error) {
		blocked = !w.isLeased(&c) && slices.ContainsFunc(c.Batch, isErased)
		waits := !c.RetryAt.IsZero()
		c.RetryAt, c.PacedBy = time.Time{}, 0
		return blocked && waits, nil
	})
	if err != nil {
		return fmt.Errorf("unblock cursor: %w", err)
	}
	if !blocked {
		return nil
	}
	return w.Queue.Send(ctx, port.Retries, schedule.Wake(sub, time.Time{}))
}
