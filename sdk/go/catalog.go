package eventail

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"time"
)

// The statuses of an event type.
const (
	TypeActive     = "active"
	TypeDeprecated = "deprecated"
	TypeRetired    = "retired" // can't be published or newly subscribed to
)

// A TypeDefinition is what the catalog says about an event type. Every field is optional.
type TypeDefinition struct {
	Description string          `json:"description,omitempty"`
	Status      string          `json:"status,omitempty"`  // TypeActive by default
	Schema      json.RawMessage `json:"schema,omitempty"`  // a JSON Schema that data must satisfy; null or empty for none
	Example     json.RawMessage `json:"example,omitzero"`  // data that satisfies the schema, which the portal shows; nil for none
	Internal    bool            `json:"internal,omitzero"` // tenants don't see it listed
}

// An EventType is an entry of the catalog.
type EventType struct {
	Type string `json:"type"`
	TypeDefinition
	BuiltIn   bool      `json:"builtIn"` // only the service sends it
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// EventTypes manages the organization's catalog.
type EventTypes struct {
	client    *Client
	condition condition
}

// Put adds an event type, or replaces its definition.
func (e EventTypes) Put(ctx context.Context, eventType string, definition TypeDefinition) (EventType, error) {
	return call[EventType](ctx, e.client, newRequest(http.MethodPut, definition, "event-types", eventType).when(e.condition))
}

// Get reads one event type.
func (e EventTypes) Get(ctx context.Context, eventType string) (EventType, error) {
	return call[EventType](ctx, e.client, get("event-types", eventType))
}

// List yields the catalog, built-in types included, in the order of the names.
func (e EventTypes) List(ctx context.Context) iter.Seq2[EventType, error] {
	return list[EventType](ctx, e.client, "eventTypes", func() request { return get("event-types") })
}

// An Organization is the one that the client acts in.
type Organization struct {
	ID                  string `json:"id"`
	Name                string `json:"name,omitempty"`
	UsesPlatformCatalog bool   `json:"usesPlatformCatalog"` // so it can't change its event types or StrictEventTypes
	StrictEventTypes    bool   `json:"strictEventTypes"`    // only the types in the catalog can be published
	Limits              Limits `json:"limits,omitzero"`
}

// OrganizationSettings are changes to an organization. A nil field stays as it is.
type OrganizationSettings struct {
	StrictEventTypes *bool `json:"strictEventTypes,omitempty"`
}

// Current reads the organization that the client acts in.
func (o Organizations) Current(ctx context.Context) (Organization, error) {
	return call[Organization](ctx, o.client, get("organization"))
}

// Update changes the organization that the client acts in.
func (o Organizations) Update(ctx context.Context, settings OrganizationSettings) (Organization, error) {
	return call[Organization](ctx, o.client, newRequest(http.MethodPatch, settings, "organization").when(o.condition))
}
