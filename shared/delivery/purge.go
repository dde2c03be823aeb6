package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/delivery/ordered"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
)

// purgePause keeps the purge of a long history from crowding out deliveries.
const purgePause = time.Second

// purge takes one step in deleting what a forgotten subscription left behind. Its waiting messages need none: each ends when it comes.
func (e *Engine) purge(ctx context.Context, m *schedule.Message) error {
	more, err := e.config.Records.DeleteSome(ctx, m.To())
	if err != nil {
		return err
	}
	if more {
		return e.config.Queue.Postpone(ctx, *m, e.config.Clock.Now().Add(purgePause))
	}
	tables := e.config.Backend.Tables
	if err := errors.Join(ordered.DeleteCursor(ctx, tables, m.To()), port.DeleteEach(ctx, tables, []port.Key{flow.Key(m.To()), schedule.PurgingKey(m.To())})); err != nil {
		return fmt.Errorf("purge subscription %s: %w", m.Subscription, err)
	}
	return nil
}
