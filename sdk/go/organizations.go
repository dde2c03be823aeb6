package eventail

import (
	"context"
	"iter"
	"net/http"
	"time"
)

// Organizations manages the key's own organization and, with organizations:manage, all of them.
type Organizations struct {
	client    *Client
	condition condition
}

// An OrganizationRecord is an organization as those who manage it see it.
type OrganizationRecord struct {
	ID        string    `json:"id"`
	Name      string    `json:"name,omitempty"`
	Limits    Limits    `json:"limits,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// An OrganizationChange leaves its nil fields as they are.
type OrganizationChange struct {
	Name   *string      `json:"name,omitzero"`
	Limits LimitsChange `json:"limits,omitzero"`
}

// Create makes an organization, and returns the key of its admin.
func (o Organizations) Create(ctx context.Context, id string) (IssuedKey, error) {
	return call[IssuedKey](ctx, o.client, post(map[string]string{"id": id}, "organizations"))
}

// Put changes the fields that are set. If there is no such organization, it creates one with the default limits and no key.
func (o Organizations) Put(ctx context.Context, id string, change OrganizationChange) (OrganizationRecord, error) {
	return call[OrganizationRecord](ctx, o.client, newRequest(http.MethodPut, change, "organizations", id).when(o.condition))
}

// Get reads any organization.
func (o Organizations) Get(ctx context.Context, id string) (OrganizationRecord, error) {
	return call[OrganizationRecord](ctx, o.client, get("organizations", id))
}

// List yields the organizations whose ids begin with prefix, which may be empty, in the order of their ids.
func (o Organizations) List(ctx context.Context, prefix string) iter.Seq2[OrganizationRecord, error] {
	return list[OrganizationRecord](ctx, o.client, "organizations", func() request { return get("organizations").where("prefix", prefix) })
}

// Delete ends an organization's keys, tokens, streams and webhooks at once, and starts the erasure of all that it stored.
// That erasure is the platform's, so follow it with a client that acts in no tenant. While it runs, a repeat returns it again.
func (o Organizations) Delete(ctx context.Context, id string) (Erasure, error) {
	return call[Erasure](ctx, o.client, newRequest(http.MethodDelete, nil, "organizations", id).when(o.condition))
}
