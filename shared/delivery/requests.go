package delivery

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/idempotency"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// requestFallback is when the due index queues a request's message, if the request itself could not.
const requestFallback = 10 * time.Second

// Redeliver queues another attempt to send an event to a subscription.
func (s *Service) Redeliver(ctx context.Context, caller *access.Caller, subscriptionID, eventID string, key idempotency.Key) error {
	_, err := s.request(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (message, error) {
		return s.redelivery(ctx, caller, sub, eventID)
	})
	return err
}

// SendTest queues a webhook.test event for one subscription, and returns its id.
func (s *Service) SendTest(ctx context.Context, caller *access.Caller, subscriptionID string, key idempotency.Key) (eventID string, err error) {
	return s.request(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (message, error) {
		return s.testMessage(ctx, caller, sub)
	})
}

// Recover sends a subscription each matching event since then that it has not acknowledged.
func (s *Service) Recover(ctx context.Context, caller *access.Caller, subscriptionID string, since time.Time, key idempotency.Key) error {
	_, err := s.request(ctx, caller, subscriptionID, key, func(sub subscription.Owned) (m message, err error) {
		m = route{caller.Org, sub.ID}.message()
		m.Scan, err = s.scanBetween(ctx, caller.Org, since, time.Time{})
		m.Scan.Round = newRound()
		return m, err
	})
	return err
}

// request queues the message that compose makes for a subscription of the caller's, once for each key.
// It returns the id of the event that the message names, if any.
func (s *Service) request(ctx context.Context, caller *access.Caller, subscriptionID string, key idempotency.Key,
	compose func(subscription.Owned) (message, error),
) (eventID string, err error) {
	sub, err := s.Subscriptions.Get(ctx, caller, subscriptionID)
	if err != nil {
		return "", err
	}
	return idempotency.Once(ctx, s.Tables, s.Clock, key, func(remember idempotency.Remember[string]) (eventID string, err error) {
		if err := checkReceives(sub.Subscription); err != nil {
			return "", err
		}
		m, err := compose(sub)
		if err != nil {
			return "", err
		}
		if len(m.Tasks) > 0 {
			eventID = m.Tasks[0].EventID
		}
		if key.IsNone() {
			return eventID, s.send(ctx, port.FirstAttempts, m.queued(0))
		}
		return eventID, s.sendWith(ctx, m, func() ([]port.Write, error) { return remember(eventID) })
	})
}

// sendWith queues a message if and only if some writes are made. A queue takes no part in a transaction,
// so the message goes into the due index with them, and is then moved to the queue without waiting for the sweep.
func (s *Service) sendWith(ctx context.Context, m message, writes func() ([]port.Write, error)) error {
	entry := dueWrite(m, s.Clock.Now().Add(requestFallback))
	err := port.RetryConflicts(ctx, s.Clock, func() error {
		others, err := writes()
		if err != nil {
			return err
		}
		return s.Tables.Write(ctx, append(others, entry)...)
	})
	if err != nil {
		return fmt.Errorf("store a request: %w", err)
	}
	if err := s.moveToQueue(ctx, port.FirstAttempts, []port.Message{m.queued(0)}, []port.Key{entry.Key}); err != nil {
		s.Logger.WarnContext(ctx, "a request was left to the sweep", "org", m.Org, "subscription", m.Subscription, "error", err)
	}
	return nil
}

func (s *Service) redelivery(ctx context.Context, caller *access.Caller, sub subscription.Owned, eventID string) (message, error) {
	to := route{caller.Org, sub.ID}
	place, ok := eventlog.ParseID(caller.Org, eventID)
	if !ok {
		return message{}, problem.NotFound("event")
	}
	records, err := s.records(ctx, to, task{EventID: eventID})
	if err != nil {
		return message{}, err
	}
	again := records[0].task
	if !again.isTest() {
		e, err := s.Log.Event(ctx, caller.Org, eventID)
		if err != nil {
			return message{}, err
		}
		if !caller.Sees(&e.Meta) || !sub.By.Sees(&e.Meta) {
			return message{}, problem.NotFound("event")
		}
		if then := sub.At(place.Position); !then.Selects(&e) && !sub.Current().Selects(&e) && !records[0].exists() {
			return message{}, problem.New(problem.CodeConflict, "not_selected", "the subscription does not select this event")
		}
		again = task{EventID: e.ID, EventType: e.Type}
	}
	again.turn, again.Recovering = turn{Round: newRound()}, false
	return to.message(again), nil
}

func (s *Service) testMessage(ctx context.Context, caller *access.Caller, sub subscription.Owned) (message, error) {
	end, err := s.Log.End(ctx, caller.Org)
	if err != nil {
		return message{}, err
	}
	draft := event.Draft{
		Meta: event.Meta{Type: event.TypeTest, PrincipalID: caller.ID()},
		Data: []byte(`{"subscriptionId":"` + sub.ID + `"}`),
	}
	e := draft.Record(end.Unrecorded().ID(caller.Org), end.Time.Truncate(time.Microsecond))
	return route{caller.Org, sub.ID}.message(task{EventID: e.ID, EventType: e.Type, TestBody: string(e.JSON)}), nil
}

// Resume has a subscription's line, if it has one, take in a change at once. Sweep would within a minute.
func (s *Service) Resume(ctx context.Context, org string, sub *subscription.Subscription) {
	if sub.Order.Switches == 0 {
		return
	}
	if err := s.send(ctx, port.FirstAttempts, route{org, sub.ID}.wake(time.Time{}).queued(0)); err != nil {
		s.Logger.WarnContext(ctx, "wake an ordered subscription", "org", org, "subscription", sub.ID, "error", err)
	}
}

// checkReceives returns a problem unless the subscription can be sent something now.
func checkReceives(sub *subscription.Subscription) error {
	switch {
	case sub.URL == "":
		return subscription.ErrFeedOnly
	case !sub.Active():
		return problem.New(problem.CodeConflict, reasonInactive, "the subscription is inactive; set active to true first")
	}
	return nil
}

func newRound() string { return rand.Text()[:12] }
