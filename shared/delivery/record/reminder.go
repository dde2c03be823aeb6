package record

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// reminderInterval keeps a large recovery from writing the one reminder for each of its deliveries.
	reminderInterval = 10 * time.Second
	// reminderLife outlasts that interval, the write of the success's record, and a dead letter that was still being sent.
	reminderLife = 2 * time.Minute
)

var reminderKey = port.Key{Table: port.Deliveries, Partition: "prune-dead-letters", Sort: port.Only}

// A PruneReminder tells the sweep that the dead-letter queue may hold deliveries that have since
// succeeded or been purged. A queue can't delete a message by its content, and reading it at every sweep would cost too much.
type PruneReminder struct {
	tables port.Tables
	clock  port.Clock
	// lastSet is when this process last wrote the reminder, or nil.
	lastSet atomic.Pointer[time.Time]
}

type storedReminder struct {
	At time.Time `json:"at"`
}

func (p *PruneReminder) set(ctx context.Context) error {
	now := p.clock.Now()
	last := p.lastSet.Load()
	if last != nil && now.Sub(*last) < reminderInterval {
		return nil
	}
	if err := p.tables.Write(ctx, port.PutJSON(reminderKey, storedReminder{now.UTC()})); err != nil {
		return fmt.Errorf("write the reminder to prune dead letters: %w", err)
	}
	p.lastSet.Store(&now)
	return nil
}

// IfSet calls prune if the reminder is set. It clears the reminder once prune, started reminderLife after it, leaves the queue empty.
func (p *PruneReminder) IfSet(ctx context.Context, prune func(context.Context) (empty bool, err error)) error {
	reminder, version, err := port.GetJSON[storedReminder](ctx, p.tables, reminderKey)
	if err != nil || version == port.Absent {
		return err
	}
	age := p.clock.Now().Sub(reminder.At)
	empty, err := prune(ctx)
	if err != nil || !empty || age < reminderLife {
		return err
	}
	err = p.tables.Write(ctx, port.Delete(reminderKey).If(version))
	if port.IsConflict(err) {
		return nil // there is a newer reminder
	}
	return err
}
