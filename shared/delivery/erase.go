package delivery

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// erasedPerStep is about how many deliveries one call of EraseResponses looks for.
	erasedPerStep = 2000
	// A subscription counts as minErased of them, since it takes a call to the table in any case.
	minErased = 10
	// subscriptionsAtOnce is how many subscriptions' records are worked on side by side.
	subscriptionsAtOnce = 4
)

// EraseResponses takes a step in removing receivers' responses to some erased events, which are in the log's order, and in ending their deliveries.
// It begins after a subscription, and returns the one to go on after, or nothing if all are done.
func (e *Engine) EraseResponses(ctx context.Context, org string, events []event.Event, after string) (next string, _ error) {
	if len(events) == 0 {
		return "", nil
	}
	oldest, _ := eventlog.ParseID(org, events[0].ID)
	recipients, err := e.recipients(ctx, org, events, oldest.Time)
	if err != nil {
		return "", err
	}
	var erases errgroup.Group
	erases.SetLimit(subscriptionsAtOnce)
	room := erasedPerStep
	for _, id := range slices.Sorted(maps.Keys(recipients)) {
		if id <= after {
			continue
		}
		recipient := recipients[id]
		var eventIDs []string
		for i := range events {
			if recipient.MayHave(&events[i].Meta) {
				eventIDs = append(eventIDs, events[i].ID)
			}
		}
		erases.Go(func() error {
			return e.config.Records.Erase(ctx, subscription.Key{Org: org, ID: id}, eventIDs, recipient.LargestBatch)
		})
		room -= max(len(eventIDs), minErased, recipient.LargestBatch)
		if room <= 0 {
			next = id
			break
		}
	}
	return next, erases.Wait()
}

// recipients returns the subscriptions that may have a record of one of the events, with those that are forgotten and not purged yet.
func (e *Engine) recipients(ctx context.Context, org string, events []event.Event, recordedFrom time.Time) (map[string]subscription.Recipient, error) {
	recipients, err := e.config.Subscriptions.RecipientsOfAny(ctx, org, events, recordedFrom)
	if err != nil {
		return nil, err
	}
	// Read second, so that one that is forgotten in between is in both lists, rather than in neither.
	forgotten, err := e.config.Queue.Purging(ctx, org)
	if err != nil {
		return nil, err
	}
	for _, id := range forgotten {
		recipients[id] = subscription.Recipient{MayHave: func(*event.Meta) bool { return true }, LargestBatch: subscription.MaxBatch}
	}
	return recipients, nil
}
