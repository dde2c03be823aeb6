package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/explain"
	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/delivery/health"
	"github.com/eventail-dev/eventail/shared/delivery/internal/parallel"
	"github.com/eventail-dev/eventail/shared/delivery/ordered"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/delivery/stats"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// purgePause keeps the purge of a long history from crowding out deliveries.
const purgePause = time.Second

// purge takes one step in deleting what a forgotten subscription left behind. Its waiting messages need none: each ends when it comes.
func (e *Engine) purge(ctx context.Context, m *schedule.Message) error {
	restored, err := e.config.Subscriptions.Exists(ctx, m.To())
	if err != nil {
		return err
	}
	if restored { // the tables are from before it was forgotten, and the message is not
		return e.config.Backend.Tables.Write(ctx, port.Delete(schedule.PurgingKey(m.To())))
	}
	more, err := e.purgeSome(ctx, m.To())
	if err != nil || !more {
		return err
	}
	return e.config.Queue.Postpone(ctx, *m, e.config.Clock.Now().Add(purgePause))
}

// PurgeSome takes a step in purging a deleted organization's subscriptions, once they are forgotten, and reports whether more steps are needed.
// Each one's own message of KindPurge still comes, and deletes what was written late.
func (e *Engine) PurgeSome(ctx context.Context, org string) (more bool, _ error) {
	list := schedule.PurgingKey(subscription.Key{Org: org})
	page, err := e.config.Backend.Tables.Query(ctx, port.Query{Table: list.Table, Partition: list.Partition, Limit: subscriptionsAtOnce})
	if err != nil {
		return false, fmt.Errorf("list the subscriptions that are being purged: %w", err)
	}
	errs := parallel.Do(len(page.Items), func(i int) error {
		_, err := e.purgeSome(ctx, subscription.Key{Org: org, ID: page.Items[i].Sort})
		return err
	})
	return len(page.Items) > 0, errors.Join(errs...)
}

func (e *Engine) purgeSome(ctx context.Context, sub subscription.Key) (more bool, err error) {
	more, err = e.config.Records.DeleteSome(ctx, sub)
	if more || err != nil {
		return more, err
	}
	tables := e.config.Backend.Tables
	for _, partition := range append(stats.Partitions(sub), explain.RecoveryPartition(sub)) {
		more, err = port.DeleteSome(ctx, tables, port.Deliveries, partition)
		if more || err != nil {
			return more, err
		}
	}
	rest := append(health.IndexKeys(sub), flow.Key(sub), record.WatermarkKey(sub))
	err = errors.Join(ordered.DeleteCursor(ctx, tables, sub), port.DeleteEach(ctx, tables, rest))
	if err == nil { // last, since it is how an organization's deletion finds what is left
		err = tables.Write(ctx, port.Delete(schedule.PurgingKey(sub)))
	}
	if err != nil {
		return false, fmt.Errorf("purge subscription %s: %w", sub.ID, err)
	}
	return false, nil
}
