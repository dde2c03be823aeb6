package delivery

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// erasedPerStep is about how many deliveries one call of EraseResponses looks for.
	erasedPerStep = 2000
	// A subscription counts as minErased of them, since it takes calls to the table and a pass over the events in any case.
	minErased = 20
	// Before it looks for more than manyErased of a subscription's deliveries, it asks whether there are any.
	manyErased = 100
	// subscriptionsAtOnce is how many subscriptions' records are worked on side by side.
	subscriptionsAtOnce = 4
)

// EraseResponses takes a step in removing receivers' responses to some erased events, which are in the log's order, and in ending their deliveries.
// after is empty at first, and then the last step's next. An empty next says that all are done.
func (e *Engine) EraseResponses(ctx context.Context, org string, events []event.Event, after string) (next string, _ error) {
	if len(events) == 0 {
		return "", nil
	}
	oldest, _ := eventlog.ParseID(org, events[0].ID)
	recipients, err := e.config.Subscriptions.RecipientsOfAny(ctx, org, events, oldest.Time)
	if err != nil {
		return "", err
	}
	return e.eraseFrom(ctx, org, recipients, events, after)
}

// EraseExpiredResponses is EraseResponses for events that the log has dropped, and that their deliveries may outlive. The ids are sorted.
func (e *Engine) EraseExpiredResponses(ctx context.Context, org string, eventIDs []string, after string) (next string, _ error) {
	if len(eventIDs) == 0 {
		return "", nil
	}
	oldest, _ := eventlog.ParseID(org, eventIDs[0])
	recipients, err := e.config.Subscriptions.RecipientsOfExpired(ctx, org, oldest.Time)
	if err != nil {
		return "", err
	}
	events := make([]event.Event, len(eventIDs))
	for i, id := range eventIDs {
		events[i].ID = id
	}
	return e.eraseFrom(ctx, org, recipients, events, after)
}

func (e *Engine) eraseFrom(ctx context.Context, org string, recipients map[string]subscription.Recipient, events []event.Event, after string) (next string, _ error) {
	if err := e.addForgotten(ctx, org, recipients); err != nil {
		return "", err
	}
	afterSubscription, afterEvent, _ := strings.Cut(after, " ")
	var erases errgroup.Group
	erases.SetLimit(subscriptionsAtOnce)
	room := erasedPerStep
	for _, id := range slices.Sorted(maps.Keys(recipients)) {
		if id < afterSubscription {
			continue
		}
		if id > afterSubscription {
			afterEvent = ""
		}
		sub, recipient := subscription.Key{Org: org, ID: id}, recipients[id]
		eventIDs, err := e.mayHaveRecords(ctx, sub, recipient, events, afterEvent)
		if err != nil {
			return "", errors.Join(err, erases.Wait())
		}
		through := events[len(events)-1].ID
		if len(eventIDs) > erasedPerStep {
			eventIDs = eventIDs[:erasedPerStep]
			through = eventIDs[erasedPerStep-1]
		}
		erases.Go(func() error {
			err := e.config.Records.Erase(ctx, sub, eventIDs, recipient.LargestBatch)
			if err != nil || !recipient.Ordered || len(eventIDs) == 0 {
				return err
			}
			return e.ordered.Unblock(ctx, sub, eventIDs)
		})
		room -= max(len(eventIDs), minErased, recipient.LargestBatch)
		if room <= 0 {
			next = id + " " + through
			break
		}
	}
	return next, erases.Wait()
}

// mayHaveRecords returns the ids of those events after one of which a subscription may have a record.
func (e *Engine) mayHaveRecords(ctx context.Context, sub subscription.Key, recipient subscription.Recipient, events []event.Event, after string) (ids []string, _ error) {
	cpu := e.config.Budget.LazySlicer(eventlog.ErasureHolder(sub.Org), e.config.Clock.Now)
	defer cpu.Stop()
	for some := range slices.Chunk(events, manyErased) {
		if err := cpu.Yield(ctx); err != nil {
			return nil, err
		}
		for i := range some {
			if some[i].ID > after && recipient.MayHave(&some[i].Meta) {
				ids = append(ids, some[i].ID)
			}
		}
	}
	cpu.Stop()
	if len(ids) <= manyErased {
		return ids, nil
	}
	// Every subscription that is newer than the events may have had them by a recovery, and hardly any has.
	first, last := ids[0], ids[len(ids)-1]
	found, err := e.config.Records.HasAny(ctx, sub, first, last)
	if err != nil || found {
		return ids, err
	}
	return []string{first, last}, nil // a crash may have left a batch's response in only the records beside these
}

// addForgotten adds the subscriptions that are forgotten and not purged yet. They are read
// after the others, so that one that is forgotten in between is in both lists, rather than in neither.
func (e *Engine) addForgotten(ctx context.Context, org string, recipients map[string]subscription.Recipient) error {
	forgotten, err := e.config.Queue.Purging(ctx, org)
	for _, id := range forgotten {
		recipients[id] = subscription.RecipientOfAll(subscription.MaxBatch)
	}
	return err
}
