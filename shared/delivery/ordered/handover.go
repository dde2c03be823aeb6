package ordered

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
)

// listLag is how long to wait before looking again for a switch in the list of subscriptions. Each look renews the lease and may read the whole list.
const listLag = time.Second

// handOver queues all that the cursor holds for unordered delivery, and then empties the cursor.
func (l *lease) handOver(ctx context.Context) error {
	w := l.worker
	// Until the switch is in every dispatcher's list, one may still leave commits to the cursor, so the backlog has no end yet.
	listed, err := w.Subscriptions.SwitchIsListed(ctx, l.sub)
	if err != nil {
		return err
	}
	if !listed {
		return port.Sleep(ctx, listLag)
	}
	// Read after that, so that it covers every commit that dispatch has left to the cursor.
	newest, err := w.Log.ConfirmedNewest(ctx, l.key.Org)
	if err != nil {
		return err
	}
	c, switches := &l.cursor, l.sub.Order.Switches
	// Recoveries, because a record doesn't await a first attempt, and the batch's events may have records by now.
	messages := schedule.Attempts(l.key, record.Recoveries(c.Batch, record.NewRound()))
	for _, task := range c.SideTasks {
		messages = append(messages, task.Message)
	}
	if c.Switch < switches {
		backlog := schedule.Range{After: c.After, Through: newest}
		recovery := c.Recovery
		recovery.After = max(recovery.After, c.After)
		messages = append(messages, schedule.ForRanges(l.key, backlog, recovery)...)
	}
	if err := w.Queue.Send(ctx, port.Retries, messages...); err != nil {
		return err
	}
	*c = cursor{Switch: switches, After: c.After, Taken: c.Taken}
	return nil
}
