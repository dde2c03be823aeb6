package eventail

import (
	"context"
	"iter"
	"time"
)

// Deliveries reads and repeats what subscriptions have sent.
type Deliveries struct {
	client         *Client
	idempotencyKey *string
}

// The statuses of a [Delivery].
const (
	DeliveryPending   = "pending"
	DeliverySucceeded = "succeeded"
	DeliveryFailed    = "failed"
)

// The FailureReason of a [Delivery]. A later server may have others.
const (
	FailureExhausted    = "retries_exhausted"
	FailureInactive     = "subscription_inactive"
	FailureNotPermitted = "not_permitted"
	FailureExpired      = "event_expired"
	FailureErased       = "event_erased"
)

// A Delivery is the state of one event at one subscription.
type Delivery struct {
	EventID        string     `json:"eventId"`
	EventType      string     `json:"eventType"`
	SubscriptionID string     `json:"subscriptionId"`
	Status         string     `json:"status"`
	FailureReason  string     `json:"failureReason,omitempty"`
	Attempts       int        `json:"attempts"`
	NextAttemptAt  *time.Time `json:"nextAttemptAt"`         // nil unless it is pending
	LastAttempt    *Attempt   `json:"lastAttempt,omitempty"` // nil if it failed before any attempt
	History        []Attempt  `json:"history"`               // the latest attempts, oldest first
}

// An Attempt is one request to a receiver.
type Attempt struct {
	At         time.Time `json:"at"`
	StatusCode int       `json:"statusCode,omitzero"` // 0 if there was no answer
	LatencyMs  int64     `json:"latencyMs"`
	Error      string    `json:"error,omitempty"`
	Response   string    `json:"response"`
}

// List yields a subscription's deliveries, newest first: all of them, or those with one of the statuses.
func (d Deliveries) List(ctx context.Context, subscriptionID string, statuses ...string) iter.Seq2[Delivery, error] {
	return list[Delivery](ctx, d.client, "deliveries", func() request {
		return get("subscriptions", subscriptionID, "deliveries").where("status", statuses...)
	})
}

// Redeliver sends an event to a subscription again.
func (d Deliveries) Redeliver(ctx context.Context, subscriptionID, eventID string) error {
	return d.client.send(ctx, post(nil, "subscriptions", subscriptionID, "redeliver", eventID).once(d.idempotencyKey))
}
