package delivery

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// SweepInterval is how often Sweep must run.
	SweepInterval = schedule.SweepInterval
	// sweptAtOnce is how many organizations a sweep looks at side by side.
	sweptAtOnce = 16
)

// Sweep queues the messages of the due index that are about to be due, and
// returns how far past its time the latest of them was. Then it looks for work
// that no message stands for, and prunes the dead letters.
func (e *Engine) Sweep(ctx context.Context) (overdue time.Duration, err error) {
	overdue, dueErr := e.config.Queue.Sweep(ctx)
	return overdue, errors.Join(dueErr, e.sweepOrganizations(ctx), e.deadLetters.Prune(ctx))
}

func (e *Engine) sweepOrganizations(ctx context.Context) error {
	orgs, err := e.config.Directory.Organizations(ctx)
	var sweeps errgroup.Group
	sweeps.SetLimit(sweptAtOnce)
	for _, org := range orgs {
		sweeps.Go(func() error { return e.sweepSubscriptions(ctx, org.ID) })
	}
	return errors.Join(err, sweeps.Wait())
}

// sweepSubscriptions wakes stranded cursors, and has each unannounced disabling announced.
// A disabling can be left without a message because a write that timed out may land after its message is gone.
func (e *Engine) sweepSubscriptions(ctx context.Context, org string) error {
	subs, err := e.config.Subscriptions.All(ctx, org)
	if err != nil {
		return err
	}
	var announcements []schedule.Message
	for _, sub := range subs.Members() {
		if sub.Unannounced.Reason != "" {
			announcements = append(announcements, schedule.Announce(subscription.Key{Org: org, ID: sub.ID}))
		}
	}
	return errors.Join(e.config.Queue.Send(ctx, port.Retries, announcements...), e.ordered.WakeStranded(ctx, org, subs.Members()))
}
