// Package notice publishes the service's own events: that a delivery ran out of retries, and that a subscription was disabled.
//
// Each has an idempotency key, so it is in the log once however often a crash repeats it. A disabling is stored
// with the subscription first, as unannounced, and whoever meets it next can finish the job:
//
//	active ── Disable ──▶ disabled, unannounced ── AnnounceDisabling ──▶ disabled
package notice

import (
	"context"
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// serviceName is the actor of the service's own events. No principal's Ref is spelled like it.
const serviceName = "eventail"

// data is that of a notice. It never holds a URL or a response.
type data struct {
	SubscriptionID string `json:"subscriptionId"`
	Reason         string `json:"reason"`
	EventID        string `json:"eventId,omitempty"`
	EventType      string `json:"eventType,omitempty"`
}

// A Publisher publishes notices, for the owner of the subscription that they are about.
type Publisher struct {
	Log           *eventlog.Log
	Subscriptions *subscription.Store
}

// Disable switches a subscription off, announces that, and returns the subscription as it then stands.
func (p *Publisher) Disable(ctx context.Context, sub subscription.Owned, reason string) (subscription.Owned, error) {
	// A subscription holds one unannounced disabling, so an earlier one must be announced before this replaces it.
	if err := p.AnnounceDisabling(ctx, sub); err != nil {
		return sub, err
	}
	sub, err := p.Subscriptions.Disable(ctx, sub, reason)
	if err != nil {
		return sub, fmt.Errorf("disable subscription: %w", err)
	}
	return sub, p.AnnounceDisabling(ctx, sub)
}

// AnnounceDisabling publishes the subscription's unannounced disabling, if it has one.
func (p *Publisher) AnnounceDisabling(ctx context.Context, sub subscription.Owned) error {
	disabling := sub.Unannounced
	if disabling.Reason == "" {
		return nil
	}
	key := fmt.Sprintf("disabled/%s/%d", sub.ID, disabling.Activation)
	if err := p.publish(ctx, sub, event.TypeSubscriptionDisabled, key, data{SubscriptionID: sub.ID, Reason: disabling.Reason}); err != nil {
		return err
	}
	return p.Subscriptions.Announced(ctx, sub)
}

// AnnounceFailure publishes that a task's round ran out of retries. If its
// event was itself a notice it doesn't, since that could go on for ever.
func (p *Publisher) AnnounceFailure(ctx context.Context, sub subscription.Owned, task *record.Task) error {
	if event.IsServiceType(task.EventType) {
		return nil
	}
	key := fmt.Sprintf("failed/%s/%s/%s", sub.ID, task.EventID, task.Round)
	return p.publish(ctx, sub, event.TypeDeliveryFailed, key, data{sub.ID, record.ReasonExhausted, task.EventID, task.EventType})
}

func (p *Publisher) publish(ctx context.Context, sub subscription.Owned, eventType, key string, about data) error {
	encoded, err := json.Marshal(about)
	if err == nil {
		draft := event.Draft{Meta: event.Meta{Type: eventType, PrincipalID: serviceName, Audience: string(sub.Owner)}, Data: encoded}
		_, err = p.Log.Append(ctx, sub.By.Org, eventlog.Request{Publisher: serviceName, IdempotencyKey: key, Drafts: []event.Draft{draft}})
	}
	if err != nil {
		return fmt.Errorf("record %s: %w", eventType, err)
	}
	return nil
}
