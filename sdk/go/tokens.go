package eventail

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// AccessTokens manages the short-lived keys with which a customer opens the portal, or reads from a page.
type AccessTokens struct{ client *Client }

// AccessTokenSettings describe a new access token. Every field is optional.
type AccessTokenSettings struct {
	// PrincipalID is whose events and subscriptions the token reaches. Nil is the key's own principal, or
	// through [Client.Organization] the tenant's admin. An empty one is refused.
	PrincipalID *string
	ExpiresIn   time.Duration // up to 7 days, rounded up to whole seconds; an hour by default
	ReadOnly    bool          // it sees the principal's subscriptions, and can't change them
}

// An AccessToken holds a token, for the only time. Token works as the key of a [Client].
type AccessToken struct {
	ID          string    `json:"id"`
	Token       string    `json:"token"`
	PortalURL   string    `json:"portalUrl"` // holds the token, so it is as secret
	ExpiresAt   time.Time `json:"expiresAt"`
	PrincipalID string    `json:"principalId"`
	ReadOnly    bool      `json:"readOnly"`
}

// Create mints a token. It also ends when the client's key does.
func (a AccessTokens) Create(ctx context.Context, settings AccessTokenSettings) (AccessToken, error) {
	body := struct {
		PrincipalID *string `json:"principalId,omitzero"`
		ExpiresIn   *int64  `json:"expiresIn,omitzero"`
		ReadOnly    bool    `json:"readOnly,omitzero"`
	}{PrincipalID: settings.PrincipalID, ReadOnly: settings.ReadOnly}
	if settings.ExpiresIn != 0 {
		body.ExpiresIn = new(wholeSeconds(settings.ExpiresIn))
	}
	return call[AccessToken](ctx, a.client, post(body, "access-tokens"))
}

// Revoke ends one token, and closes its streams.
func (a AccessTokens) Revoke(ctx context.Context, id string) error {
	return a.client.send(ctx, newRequest(http.MethodDelete, nil, "access-tokens", id))
}

// RevokeAll ends every token of the organization that the key may end.
func (a AccessTokens) RevokeAll(ctx context.Context) error {
	return a.client.send(ctx, newRequest(http.MethodDelete, nil, "access-tokens"))
}

// A StreamToken lets a browser open one stream without the API key.
type StreamToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// StreamToken mints a token that sees what the client's key sees.
func (e Events) StreamToken(ctx context.Context) (StreamToken, error) {
	return call[StreamToken](ctx, e.client, post(nil, "streams", "token"))
}

// StreamTokenFor mints a token whose stream sends nothing outside the filter, whatever the page asks for.
// It refuses a filter with no field set, and a list that is empty but not nil, since either would bind nothing.
func (e Events) StreamTokenFor(ctx context.Context, filter Filter) (StreamToken, error) {
	body := map[string][]string{}
	for key, values := range filter.byKey(streamTypesKey) {
		if values == nil {
			continue
		}
		if len(values) == 0 {
			return StreamToken{}, fmt.Errorf("eventail: the filter %s is an empty list", key)
		}
		if err := checkFilter(key, values); err != nil {
			return StreamToken{}, err
		}
		body[key] = values
	}
	if len(body) == 0 {
		return StreamToken{}, errors.New("eventail: the filter is empty; StreamToken mints a token that has none")
	}
	return call[StreamToken](ctx, e.client, post(body, "streams", "token"))
}
