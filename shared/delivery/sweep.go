package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// SweepInterval is how often Sweep must run.
	SweepInterval = time.Minute
	// sweptAtOnce is how many organizations a sweep looks at side by side.
	sweptAtOnce = 16
)

// Sweep queues the messages of the due index that are about to be due, and
// returns how far past its time the latest of them was. Then it looks for work
// that no message stands for, and prunes the dead letters.
func (s *Service) Sweep(ctx context.Context) (overdue time.Duration, err error) {
	var late [dueShards]time.Duration
	errs := concurrently(dueShards, func(shard int) (err error) {
		late[shard], err = s.sweepShard(ctx, shard)
		return err
	})
	for _, d := range late {
		overdue = max(overdue, d)
	}
	orgs, err := s.Directory.Organizations(ctx)
	var nudges errgroup.Group
	nudges.SetLimit(sweptAtOnce)
	for _, org := range orgs {
		nudges.Go(func() error { return s.nudge(ctx, org.ID) })
	}
	return overdue, errors.Join(append(errs, err, nudges.Wait(), s.prune(ctx))...)
}

// nudge sends an empty message to each subscription whose disabling is not
// announced: a write that timed out can land after its own message is gone.
func (s *Service) nudge(ctx context.Context, org string) error {
	subs, err := s.Subscriptions.All(ctx, org)
	if err != nil {
		return err
	}
	var messages []port.Message
	var lined []*subscription.Subscription
	for _, sub := range subs.Members() {
		if sub.Order.Switches > 0 {
			lined = append(lined, sub)
		}
		if sub.Unannounced.Reason != "" {
			messages = append(messages, route{org, sub.ID}.message().queued(0))
		}
	}
	return errors.Join(s.send(ctx, port.Retries, messages...), s.wakeLines(ctx, org, lined))
}

// wakeLines wakes each line that has work and no leader, whose wake or stint may have been lost.
// That also moves a line past events that it doesn't want, which no dispatch wakes it for.
func (s *Service) wakeLines(ctx context.Context, org string, subs []*subscription.Subscription) error {
	if len(subs) == 0 {
		return nil
	}
	keys := make([]port.Key, len(subs))
	for i, sub := range subs {
		keys[i] = route{org, sub.ID}.lineKey()
	}
	items, err := s.Tables.BatchGet(ctx, keys)
	if err != nil {
		return fmt.Errorf("read lines: %w", err)
	}
	end, err := s.Log.End(ctx, org)
	if err != nil {
		return err
	}
	var wakes []port.Message
	for i, sub := range subs {
		l, err := port.DecodeJSON[line](items[keys[i]])
		if err != nil {
			return err
		}
		l.catchUp(sub)
		if at, ok := l.nextWork(sub, end.Position); ok && !s.led(&l) && at.Sub(s.Clock.Now()) < SweepInterval {
			wakes = append(wakes, route{org, sub.ID}.wake(at).queued(at.Sub(s.Clock.Now())))
		}
	}
	return s.send(ctx, port.Retries, wakes...)
}
