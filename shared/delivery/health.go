package delivery

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/subscription"
	"github.com/eventail-dev/eventail/shared/webhook"
)

// maxFailingTime is how long every attempt may fail before the subscription is disabled.
const maxFailingTime = 5 * 24 * time.Hour

// serviceName is the actor of the service's own events. No principal's Ref is spelled like it.
const serviceName = "eventail"

// observe takes in attempts that ran side by side, and reports whether the gate changed.
func (g *gate) observe(results []*webhook.Result, now time.Time) bool {
	before := g.FailingSince
	if slices.ContainsFunc(results, (*webhook.Result).OK) {
		g.FailingSince = time.Time{}
	} else if len(results) > 0 && before.IsZero() {
		g.FailingSince = results[0].At.UTC()
	}
	return g.Breaker.observe(results, now) || !g.FailingSince.Equal(before)
}

// judge draws the consequences of an attempt for its subscription. It comes
// before the attempt is recorded, so a crash repeats it.
func (s *Service) judge(ctx context.Context, j *job) error {
	failedTooLong := func(since time.Time) bool { return !since.IsZero() && j.result.At.Sub(since) >= maxFailingTime }
	if j.result.StatusCode == http.StatusGone {
		return s.disable(ctx, j, subscription.ReasonGone)
	}
	if j.failingSince.IsZero() || !j.result.OK() && !failedTooLong(j.failingSince) {
		return nil
	}
	g, err := s.readGate(ctx, j.to, j.sub.Subscription)
	switch {
	case err != nil:
		return err
	case j.result.OK():
		return s.updateGate(ctx, j.to, j.sub.Subscription, &g, func(g *gate, now time.Time) bool { return g.observe([]*webhook.Result{j.result}, now) })
	case failedTooLong(g.FailingSince):
		return s.disable(ctx, j, subscription.ReasonFailing)
	}
	return nil
}

func (s *Service) disable(ctx context.Context, j *job, reason string) (err error) {
	if err := s.announceDisabling(ctx, j.sub); err != nil { // an earlier one, which this would replace
		return err
	}
	if j.sub, err = s.Subscriptions.Disable(ctx, j.sub, reason); err != nil {
		return fmt.Errorf("disable subscription: %w", err)
	}
	return s.announceDisabling(ctx, j.sub)
}

// A notice is the data of the service's own events. It never holds a URL or a response.
type notice struct {
	SubscriptionID string `json:"subscriptionId"`
	Reason         string `json:"reason"`
	EventID        string `json:"eventId,omitempty"`
	EventType      string `json:"eventType,omitempty"`
}

// announceDisabling records a disabling that is not in the log yet. Every visit
// calls it, so a crash after the disabling is mended when its message comes again.
func (s *Service) announceDisabling(ctx context.Context, sub subscription.Owned) error {
	if sub.Unannounced.Reason == "" {
		return nil
	}
	key := fmt.Sprintf("disabled/%s/%d", sub.ID, sub.Unannounced.Activation)
	if err := s.announce(ctx, sub, event.TypeSubscriptionDisabled, key, notice{SubscriptionID: sub.ID, Reason: sub.Unannounced.Reason}); err != nil {
		return err
	}
	return s.Subscriptions.Announced(ctx, sub)
}

// announceFailure records that a delivery ran out of retries, unless it was
// of such a notice, which could go on for ever.
func (s *Service) announceFailure(ctx context.Context, sub subscription.Owned, t *task) error {
	if event.IsServiceType(t.EventType) {
		return nil
	}
	key := fmt.Sprintf("failed/%s/%s/%s", sub.ID, t.EventID, t.Round)
	return s.announce(ctx, sub, event.TypeDeliveryFailed, key, notice{sub.ID, reasonExhausted, t.EventID, t.EventType})
}

func (s *Service) announce(ctx context.Context, sub subscription.Owned, eventType, key string, about notice) error {
	data, err := json.Marshal(about)
	if err == nil {
		draft := event.Draft{Meta: event.Meta{Type: eventType, PrincipalID: serviceName, Audience: string(sub.Owner)}, Data: data}
		_, err = s.Log.Append(ctx, sub.By.Org, eventlog.Request{Publisher: serviceName, IdempotencyKey: key, Drafts: []event.Draft{draft}})
	}
	if err != nil {
		return fmt.Errorf("record %s: %w", eventType, err)
	}
	return nil
}
