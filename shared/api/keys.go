package api

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
)

// NewKey is what a key's creator chooses.
type NewKey struct {
	Label     string  `json:"label,omitempty" maxLength:"200" doc:"Says what the key is for."`
	ExpiresAt *string `json:"expiresAt,omitempty" format:"date-time" doc:"When the key stops working. Without it, it never does."`
}

func (k NewKey) parse() (access.KeyOptions, error) {
	if k.ExpiresAt == nil {
		return access.KeyOptions{Label: k.Label}, nil
	}
	expiresAt, err := event.ParseTime("expiresAt", *k.ExpiresAt)
	return access.KeyOptions{Label: k.Label, ExpiresAt: &expiresAt}, err
}

// Key is what can be shown of an API key after its creation.
type Key struct {
	ID         string    `json:"id"`
	Label      string    `json:"label,omitempty"`
	LastFour   string    `json:"lastFour,omitempty" doc:"The key's last four characters. A key from before they were stored has them once it is used."`
	CreatedAt  time.Time `json:"createdAt"`
	ExpiresAt  time.Time `json:"expiresAt,omitzero" doc:"An expired key is listed until it is revoked."`
	LastUsedAt time.Time `json:"lastUsedAt,omitzero" doc:"Up to 10 minutes before its last request. Absent if no use is known."`
}

// KeyList is a page of keys, oldest first.
type KeyList struct {
	Keys []Key `json:"keys"`
	Continuation
}

// IssuedKey holds an API key, for the only time.
type IssuedKey struct {
	ID  string `json:"id" doc:"The id of what was created: the key, or the organization."`
	Key string `json:"key" doc:"Shown once, and stored hashed."`
}

type keysParams struct {
	PrincipalPath
	Paging
}

type keyParams struct {
	PrincipalPath
	KeyID string `path:"keyId" doc:"The key's id."`
}

func (a *api) keyRoutes() {
	const tag = "Access"
	route(a, endpoint{
		pattern: "POST /v1/principals/{id}/keys", id: "createKey", tag: tag, status: http.StatusCreated, body: NewKey{}, bodyOptional: true,
		summary: "Create a key",
	}, a.createKey)
	route(a, endpoint{pattern: "GET /v1/principals/{id}/keys", id: "listKeys", tag: tag, summary: "List keys"}, a.listKeys)
	route(a, endpoint{pattern: "DELETE /v1/principals/{id}/keys/{keyId}", id: "revokeKey", tag: tag, status: http.StatusNoContent, summary: "Revoke a key"}, a.revokeKey)
}

func (a *api) createKey(ctx context.Context, c *call, in *PrincipalPath) (*answer[IssuedKey], error) {
	var body NewKey
	if c.hasBody() {
		if err := c.decode(&body); err != nil {
			return nil, err
		}
	}
	options, err := body.parse()
	if err != nil {
		return nil, err
	}
	key, secret, err := a.service.Credentials.CreateKey(ctx, c.Caller, in.ID, options)
	return &answer[IssuedKey]{IssuedKey{key.ID, secret}}, err
}

func (a *api) listKeys(ctx context.Context, c *call, in *keysParams) (*answer[KeyList], error) {
	keys, err := a.service.Credentials.Keys(ctx, c.Caller, in.ID)
	if err != nil {
		return nil, err
	}
	age := func(key access.KeyDetails) string { return key.CreatedAt.Format("20060102150405.000000") + key.ID }
	slices.SortFunc(keys, func(a, b access.KeyDetails) int { return strings.Compare(age(a), age(b)) })
	page, next, err := paginate(keys, in.Paging, age, func(key access.KeyDetails) Key { return Key(key) })
	return &answer[KeyList]{KeyList{page, next}}, err
}

func (a *api) revokeKey(ctx context.Context, c *call, in *keyParams) (*none, error) {
	return nil, a.service.Credentials.RevokeKey(ctx, c.Caller, in.ID, in.KeyID)
}
