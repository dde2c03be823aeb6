package eventail

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// Events publishes and reads events.
type Events struct{ client *Client }

// A Draft is an event to publish. Only Type is required.
type Draft struct {
	Type        string    `json:"type"`
	OccurredAt  time.Time `json:"occurredAt,omitzero"`
	Namespace   string    `json:"namespace,omitempty"`
	Workflow    string    `json:"workflow,omitempty"`
	ExecutionID string    `json:"executionId,omitempty"`
	PrincipalID string    `json:"principalId,omitempty"`
	// Data is encoded as JSON. A [json.RawMessage] goes as it is, less the whitespace between its tokens.
	Data any `json:"data,omitempty"`
	// IdempotencyKey makes a repeat within 7 days record nothing, whichever request carries it.
	IdempotencyKey string `json:"idempotencyKey,omitempty"`
	// Organization, unless nil, is the tenant in which to record it, so that one batch or outbox can serve many.
	// It is a pointer so that an empty id is refused, and not taken for the publisher's own organization.
	Organization *string `json:"organization,omitzero"`

	// Raw, if set, is the whole draft as JSON, and is sent in place of the other fields.
	Raw json.RawMessage `json:"-"`
}

// MarshalJSON gives Raw if it is set, and otherwise the fields.
func (d Draft) MarshalJSON() ([]byte, error) {
	if d.Raw != nil && d.Organization != nil {
		return nil, errors.New("a draft with Raw must name its organization in Raw")
	}
	if d.Raw != nil {
		return d.Raw, nil
	}
	type fields Draft
	return encode(fields(d))
}

// A PublishOption changes one call of [Events.Publish] or [Events.PublishBatch].
type PublishOption func(*publishing)

type publishing struct{ idempotencyKey string }

// WithIdempotencyKey replaces the request's random key, so that another call or process can repeat it safely.
// A blank key replaces nothing.
func WithIdempotencyKey(key string) PublishOption {
	return func(p *publishing) { p.idempotencyKey = key }
}

// Publish records one event.
func (e Events) Publish(ctx context.Context, draft Draft, options ...PublishOption) (Event, error) {
	return call[Event](ctx, e.client, idempotent(post(draft, "events"), options))
}

// PublishBatch records up to 500 events and 1 MiB, in order. After an error other than a 4xx, some events or all may
// have been recorded, and a call with the same idempotency key records the rest.
func (e Events) PublishBatch(ctx context.Context, drafts []Draft, options ...PublishOption) ([]Event, error) {
	page, err := call[Page](ctx, e.client, idempotent(post(map[string]any{"events": drafts}, "events", "batch"), options))
	return page.Events, err
}

func idempotent(r request, options []PublishOption) request {
	var p publishing
	for _, option := range options {
		option(&p)
	}
	if strings.TrimSpace(p.idempotencyKey) == "" {
		return r.once(nil)
	}
	return r.once(&p.idempotencyKey)
}
