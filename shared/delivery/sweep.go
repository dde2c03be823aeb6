package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/delivery/ordered"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// SweepInterval is how often Sweep must run.
	SweepInterval = schedule.SweepInterval
	// sweptAtOnce is how many organizations a sweep looks at side by side.
	sweptAtOnce = 16
	// scanTime is how long a sweep may go on reading logs, which leaves it half its minute.
	scanTime = 30 * time.Second
)

// Sweep queues the messages of the due index that are about to be due, and
// returns how far past its time the latest of them was. Then it looks for work
// that no message stands for, and prunes the dead letters.
func (e *Engine) Sweep(ctx context.Context) (overdue time.Duration, err error) {
	overdue, dueErr := e.config.Queue.Sweep(ctx)
	return overdue, errors.Join(dueErr, e.sweepOrganizations(ctx), e.deadLetters.Prune(ctx))
}

// sweepOrganizations looks at those that are in the index, and at the full pass's next few. So its work doesn't grow with idle ones.
func (e *Engine) sweepOrganizations(ctx context.Context) error {
	scanUntil := e.config.Clock.Now().Add(scanTime)
	listed, err := e.config.SweepIndex.Entries(ctx)
	if err != nil {
		return err
	}
	listedErr := forEachOrganization(slices.Sorted(maps.Keys(listed)), func(org string) error {
		busy, err := e.sweepOrganization(ctx, e.listedCursors, org, scanUntil)
		if err != nil || busy {
			return err
		}
		return e.config.SweepIndex.Remove(ctx, listed[org])
	})
	return errors.Join(listedErr, e.fullPass.step(ctx, func(org string) error {
		if _, ok := listed[org]; ok {
			return nil
		}
		return e.sweepUnlisted(ctx, org, scanUntil)
	}))
}

// sweepUnlisted lists an organization that has work. It also lists one that
// can't be read, so that each sweep tries it again and reports it, and the pass can go on.
func (e *Engine) sweepUnlisted(ctx context.Context, org string, scanUntil time.Time) error {
	busy, err := e.sweepOrganization(ctx, e.unlistedCursors, org, scanUntil)
	if err == nil && !busy {
		return nil
	}
	return e.config.SweepIndex.Add(ctx, org)
}

// sweepOrganization looks after the cursors, and has each unannounced disabling announced. It reports whether there is any such work.
func (e *Engine) sweepOrganization(ctx context.Context, cursors *ordered.Sweeper, org string, scanUntil time.Time) (busy bool, _ error) {
	// The log's end is read first, so that the subscriptions have the selections of all commits up to it.
	end, err := e.config.Log.End(ctx, org)
	if err != nil {
		return false, err
	}
	all, err := cursors.Subscriptions.All(ctx, org)
	if err != nil {
		return false, err
	}
	subs := all.Members()
	announcements := unannounced(org, subs)
	busy, err = cursors.Sweep(ctx, org, subs, end.Position, scanUntil)
	return busy || len(announcements) > 0, errors.Join(err, e.config.Queue.Send(ctx, port.Retries, announcements...))
}

// unannounced returns a message for each disabling that is not known to be in the log.
// One can be left without a message because a write that timed out may land after its message is gone.
func unannounced(org string, subs []*subscription.Subscription) (announcements []schedule.Message) {
	for _, sub := range subs {
		if sub.Unannounced.Reason != "" {
			announcements = append(announcements, schedule.Announce(subscription.Key{Org: org, ID: sub.ID}))
		}
	}
	return announcements
}

// forEachOrganization goes on after an error, and returns the first.
func forEachOrganization(orgs []string, sweep func(org string) error) error {
	var sweeps errgroup.Group
	sweeps.SetLimit(sweptAtOnce)
	for _, org := range orgs {
		sweeps.Go(func() error { return sweep(org) })
	}
	return sweeps.Wait()
}
