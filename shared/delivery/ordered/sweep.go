package ordered

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A Sweeper looks after the cursors that no worker holds.
type Sweeper struct {
	Worker        *Worker
	Directory     *access.Directory
	Subscriptions *subscription.Store
	// StoreEveryMove stores a cursor however few commits it has passed, which pays if no more are likely to come.
	StoreEveryMove bool
}

// A sweptCursor is a cursor as the sweep read it, with its subscription.
type sweptCursor struct {
	cursor
	sub subscription.Owned
	// moved says that it has been moved on since.
	moved bool
}

// Sweep wakes each cursor that has work and no holder, since its wake may have been lost or its holder may have died.
// It reports whether any cursor has work. newest must have been read before all, and it reads the log until scanUntil.
func (s *Sweeper) Sweep(ctx context.Context, org string, all []*subscription.Subscription, newest uint64, scanUntil time.Time) (busy bool, _ error) {
	w := s.Worker
	cursors, err := s.cursorsWithWork(ctx, org, all, newest)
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
	scan := sharedScan{Sweeper: s, org: org, newest: newest, behind: behind}
	scanErr := scan.run(ctx, scanUntil)
	for _, c := range scan.wanting {
		wakes = append(wakes, schedule.Wake(c.sub.Key(), time.Time{}))
	}
	busy = busy || len(wakes) > 0 || !scan.finished()
	return busy, errors.Join(scanErr, w.Queue.Send(ctx, port.Retries, wakes...))
}

// cursorsWithWork returns the cursors that are not idle, of the subscriptions that have ever been ordered.
func (s *Sweeper) cursorsWithWork(ctx context.Context, org string, all []*subscription.Subscription, newest uint64) ([]*sweptCursor, error) {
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
	items, err := s.Worker.Tables.BatchGet(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read cursors: %w", err)
	}
	var cursors []*sweptCursor
	for i, sub := range subs {
		c, err := port.DecodeStored[cursor](keys[i], items[keys[i]])
		if err != nil {
			return nil, err
		}
		c.catchUp(sub)
		// An owner can only take work away, by being deleted. So the principals need not be read for a cursor that has none.
		if next, _ := c.next(sub, newest, s.Worker.Policy); next != idle {
			cursors = append(cursors, &sweptCursor{cursor: c, sub: subscription.Owned{Subscription: sub}})
		}
	}
	return cursors, s.setOwners(ctx, org, cursors)
}

func (s *Sweeper) setOwners(ctx context.Context, org string, cursors []*sweptCursor) error {
	if len(cursors) == 0 {
		return nil
	}
	principals, err := s.Directory.Principals(ctx, org)
	if err != nil {
		return err
	}
	for _, c := range cursors {
		c.sub = c.sub.OwnedBy(principals.Caller(c.sub.Owner))
	}
	return nil
}
