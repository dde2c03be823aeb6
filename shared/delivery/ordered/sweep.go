package ordered

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A sweptCursor is a cursor as the sweep read it, with its subscription.
type sweptCursor struct {
	cursor
	sub subscription.Owned
	// moved says that it has been moved on since.
	moved bool
}

// Sweep wakes each cursor that has work and no holder, since its wake may have been lost or its holder may have died.
// It reports whether any cursor has work. newest must have been read before all, and it reads the log until scanUntil.
func (w *Worker) Sweep(ctx context.Context, org string, all []*subscription.Subscription, newest uint64, scanUntil time.Time) (busy bool, _ error) {
	cursors, err := w.readCursors(ctx, org, all)
	if err != nil {
		return false, err
	}
	var wakes []schedule.Message
	var behind []*sweptCursor
	for _, c := range cursors {
		next, notBefore := c.next(c.sub.Subscription, newest, w.Policy)
		wake := schedule.Wake(c.sub.Key(), notBefore)
		wake.Delay = notBefore.Sub(w.Clock.Now())
		switch {
		case next == idle:
		case w.isLeased(&c.cursor) || wake.Delay >= schedule.SweepInterval:
			busy = true
		case next == reading && c.After >= c.Recovery.Through:
			behind = append(behind, c)
		default:
			wakes = append(wakes, wake)
		}
	}
	scan := sharedScan{worker: w, org: org, newest: newest, behind: behind}
	scanErr := scan.run(ctx, scanUntil)
	for _, c := range scan.wanting {
		wakes = append(wakes, schedule.Wake(c.sub.Key(), time.Time{}))
	}
	busy = busy || len(wakes) > 0 || !scan.finished()
	return busy, errors.Join(scanErr, w.Queue.Send(ctx, port.Retries, wakes...))
}

// readCursors returns the cursors of those subscriptions that have ever been ordered.
func (w *Worker) readCursors(ctx context.Context, org string, all []*subscription.Subscription) ([]*sweptCursor, error) {
	var subs []*subscription.Subscription
	var keys []port.Key
	for _, sub := range all {
		if sub.Order.Mode() != subscription.NeverOrdered {
			subs = append(subs, sub)
			keys = append(keys, cursorKey(subscription.Key{Org: org, ID: sub.ID}))
		}
	}
	if len(subs) == 0 {
		return nil, nil
	}
	items, err := w.Tables.BatchGet(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read cursors: %w", err)
	}
	principals, err := w.Directory.Principals(ctx, org)
	if err != nil {
		return nil, err
	}
	cursors := make([]*sweptCursor, len(subs))
	for i, sub := range subs {
		c, err := port.DecodeStored[cursor](keys[i], items[keys[i]])
		if err != nil {
			return nil, err
		}
		c.catchUp(sub)
		cursors[i] = &sweptCursor{cursor: c, sub: sub.OwnedBy(principals.Caller(sub.Owner))}
	}
	return cursors, nil
}
