package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// SweepInterval is how often Sweep must run.
	SweepInterval = schedule.SweepInterval
	// fullSweepInterval is how often it looks at every organization, as it does the first time
	// in a process. That finds the work of the last release, which adds nothing to the index.
	fullSweepInterval = time.Hour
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

func (e *Engine) sweepOrganizations(ctx context.Context) error {
	started := e.config.Clock.Now()
	entries, err := e.config.SweepIndex.Entries(ctx)
	if err != nil {
		return err
	}
	last := e.lastFullSweep.Load()
	full := last == nil || started.Sub(*last) >= fullSweepInterval
	if full {
		err = e.addUnlisted(ctx, entries)
	}
	var sweeps errgroup.Group
	sweeps.SetLimit(sweptAtOnce)
	for _, org := range slices.Sorted(maps.Keys(entries)) {
		sweeps.Go(func() error { return e.sweepOrganization(ctx, org, entries[org], full, started.Add(scanTime)) })
	}
	err = errors.Join(err, sweeps.Wait())
	if full && err == nil {
		e.lastFullSweep.Store(&started)
	}
	return err
}

func (e *Engine) addUnlisted(ctx context.Context, entries map[string]schedule.SweepEntry) error {
	orgs, err := e.config.Directory.Organizations(ctx)
	for _, org := range orgs {
		if _, listed := entries[org.ID]; !listed {
			entries[org.ID] = schedule.SweepEntry{}
		}
	}
	return err
}

// sweepOrganization looks after the cursors, and has each unannounced disabling announced.
// The organization stays listed while it has an ordered subscription, since any new commit may be work for that.
func (e *Engine) sweepOrganization(ctx context.Context, org string, entry schedule.SweepEntry, full bool, scanUntil time.Time) error {
	// The log's end is read first, so that the subscriptions have the selections of all commits up to it.
	end, err := e.config.Log.End(ctx, org)
	if err != nil {
		return err
	}
	idle := schedule.Finding{Idle: true, Position: end.Position}
	if entry.Last == idle && !full {
		return nil
	}
	all, err := e.config.Subscriptions.All(ctx, org)
	if err != nil {
		return err
	}
	subs := all.Members()
	announcements := unannounced(org, subs)
	busy, err := e.ordered.Sweep(ctx, org, subs, end.Position, scanUntil)
	if err := errors.Join(err, e.config.Queue.Send(ctx, port.Retries, announcements...)); err != nil {
		return err
	}
	index := e.config.SweepIndex
	switch {
	case busy || len(announcements) > 0:
		return index.Note(ctx, org, entry, schedule.Finding{})
	case slices.ContainsFunc(subs, func(sub *subscription.Subscription) bool { return sub.Order.On() }):
		return index.Note(ctx, org, entry, idle)
	}
	return index.Remove(ctx, org, entry)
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
