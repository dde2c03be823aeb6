package service

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery"
	"github.com/eventail-dev/eventail/shared/delivery/dispatch"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/service/core"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// Deliveries is the use cases of webhook delivery. The engine's are for background jobs and operators, and the rest for clients.
type Deliveries struct {
	*delivery.Engine
	core *core.Core
}

// List returns a subscription's deliveries, newest event first, and where the next page begins, if there is one.
func (d *Deliveries) List(ctx context.Context, caller *access.Caller, subscriptionID string, query record.Query) (_ []record.Record, next string, _ error) {
	sub, err := d.core.Subscriptions.Get(ctx, caller, subscriptionID)
	if err != nil {
		return nil, "", err
	}
	return d.core.Records.List(ctx, sub, query)
}

// OfEvent returns an event's deliveries to the subscriptions that the caller can see.
func (d *Deliveries) OfEvent(ctx context.Context, caller *access.Caller, e *event.Event) ([]record.Record, error) {
	if !caller.SeesSubscriptionsOf(caller.Ref) {
		return nil, nil
	}
	place, ok := eventlog.ParseID(caller.Org, e.ID)
	if !ok {
		return nil, problem.NotFound("event")
	}
	subs, err := d.core.Subscriptions.Recipients(ctx, caller, &e.Meta, place.Time)
	if err != nil || len(subs) == 0 {
		return nil, err
	}
	return d.core.Records.OfEvent(ctx, caller.Org, subs, e.ID)
}

// Redeliver queues another attempt to send an event to a subscription.
func (d *Deliveries) Redeliver(ctx context.Context, caller *access.Caller, subscriptionID, eventID, idempotencyKey string) error {
	key, err := requestKey(caller, idempotencyKey, "redeliver", subscriptionID, eventID)
	if err != nil {
		return err
	}
	_, err = d.queueOnce(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (schedule.Message, error) {
		task, err := d.redeliverable(ctx, caller, sub, eventID)
		task.AttemptID, task.Recovering = record.AttemptID{Round: record.NewRound()}, false
		return schedule.Attempt(sub.Key(), task), err
	})
	return err
}

// redeliverable returns a task for an event that the caller may have sent to sub: a test event
// that was sent to it before, or one that both may see and that it selects, did select or was sent.
func (d *Deliveries) redeliverable(ctx context.Context, caller *access.Caller, sub subscription.Owned, eventID string) (record.Task, error) {
	place, ok := eventlog.ParseID(caller.Org, eventID)
	if !ok {
		return record.Task{}, problem.NotFound("event")
	}
	records, err := d.core.Records.Read(ctx, sub.Key(), record.Task{EventID: eventID})
	if err != nil {
		return record.Task{}, err
	}
	earlier := &records[0]
	if earlier.IsTest() {
		return earlier.Task, nil
	}
	e, err := d.core.Log.Event(ctx, caller.Org, eventID)
	if err != nil {
		return record.Task{}, err
	}
	if !caller.Sees(&e.Meta) || !sub.By.Sees(&e.Meta) {
		return record.Task{}, problem.NotFound("event")
	}
	if e.IsErased() {
		return record.Task{}, problem.New(problem.CodeConflict, record.ReasonErased, "the event has been erased, and is not sent again")
	}
	then := sub.At(place.Position)
	if !then.Selects(&e) && !sub.Current().Selects(&e) && !earlier.Exists() {
		return record.Task{}, problem.New(problem.CodeConflict, "not_selected", "the subscription does not select this event")
	}
	return record.Task{EventID: e.ID, EventType: e.Type}, nil
}

// SendTest queues a webhook.test event for one subscription, and returns its id.
func (d *Deliveries) SendTest(ctx context.Context, caller *access.Caller, subscriptionID, idempotencyKey string) (eventID string, _ error) {
	key, err := requestKey(caller, idempotencyKey, "sendTest", subscriptionID)
	if err != nil {
		return "", err
	}
	return d.queueOnce(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (schedule.Message, error) {
		end, err := d.core.Log.End(ctx, caller.Org)
		if err != nil {
			return schedule.Message{}, err
		}
		draft := event.Draft{
			Meta: event.Meta{Type: event.TypeTest, PrincipalID: caller.ID()},
			Data: []byte(`{"subscriptionId":"` + sub.ID + `"}`),
		}
		e := draft.Record(end.Unrecorded().ID(caller.Org), end.Time.Truncate(time.Microsecond))
		return schedule.Attempt(sub.Key(), record.Task{EventID: e.ID, EventType: e.Type, TestBody: string(e.JSON)}), nil
	})
}

// Recover sends a subscription each matching event since then that it has not acknowledged.
func (d *Deliveries) Recover(ctx context.Context, caller *access.Caller, subscriptionID string, since time.Time, idempotencyKey string) error {
	key, err := requestKey(caller, idempotencyKey, "recover", subscriptionID, since)
	if err != nil {
		return err
	}
	_, err = d.queueOnce(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (schedule.Message, error) {
		missed, err := dispatch.Between(ctx, d.core.Log, caller.Org, since, time.Time{})
		missed.Round = record.NewRound()
		return schedule.ForRange(sub.Key(), missed), err
	})
	return err
}

// queueOnce queues the message that compose makes for a subscription of the caller's, once for each key.
// It returns the id of the event that the message names, if any.
func (d *Deliveries) queueOnce(ctx context.Context, caller *access.Caller, subscriptionID string, key idempotency.Key,
	compose func(subscription.Owned) (schedule.Message, error),
) (eventID string, _ error) {
	sub, err := d.core.Subscriptions.GetToChange(ctx, caller, subscriptionID)
	if err != nil {
		return "", err
	}
	return idempotency.Once(ctx, d.core.Backend.Tables, d.core.Clock, key, func(remember idempotency.Remember[string]) (eventID string, _ error) {
		switch {
		case sub.URL == "":
			return "", subscription.ErrFeedOnly
		case !sub.Active():
			return "", problem.New(problem.CodeConflict, record.ReasonInactive, "the subscription is inactive; set active to true first")
		}
		m, err := compose(sub)
		if err != nil {
			return "", err
		}
		if len(m.Tasks) > 0 {
			eventID = m.Tasks[0].EventID
		}
		if key.IsNone() {
			return eventID, d.core.Queue.Send(ctx, port.FirstAttempts, m)
		}
		return eventID, d.core.Queue.SendWith(ctx, m, func() ([]port.Write, error) { return remember(eventID) })
	})
}
