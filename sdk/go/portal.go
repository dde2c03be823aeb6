package eventail

import (
	"context"
	"net/http"
	"time"
)

// Portal manages the page at which customers look after their own webhooks. [AccessTokens] open it.
type Portal struct {
	client    *Client
	condition condition
}

// PortalSettings are the platform's, and hold for every organization. Every field is optional.
type PortalSettings struct {
	Name         string   `json:"name,omitempty"`
	LogoURL      string   `json:"logoUrl,omitempty"`      // https:// or data:image/
	Color        string   `json:"color,omitempty"`        // #rrggbb
	FrameOrigins []string `json:"frameOrigins,omitempty"` // the origins whose pages may show it in an iframe
	BaseURL      string   `json:"baseUrl,omitempty"`      // begins each PortalURL, in place of the request's own host
}

// A PortalView is what the portal shows to one key or token.
type PortalView struct {
	Organization         string    `json:"organization"`
	OrganizationName     string    `json:"organizationName,omitempty"`
	ExpiresAt            time.Time `json:"expiresAt,omitzero"` // a token's
	ReadsEvents          bool      `json:"readsEvents"`
	ReadsSubscriptions   bool      `json:"readsSubscriptions"`
	ManagesSubscriptions bool      `json:"managesSubscriptions"`
	Name                 string    `json:"name,omitempty"`
	LogoURL              string    `json:"logoUrl,omitempty"`
	Color                string    `json:"color,omitempty"`
	FrameOrigins         []string  `json:"frameOrigins"`
}

// Get describes the portal for the client's key. An access token may call it, unlike [Client.Me].
func (p Portal) Get(ctx context.Context) (PortalView, error) {
	return call[PortalView](ctx, p.client, get("portal"))
}

// GetSettings reads the settings.
func (p Portal) GetSettings(ctx context.Context) (PortalSettings, error) {
	return call[PortalSettings](ctx, p.client, get("portal", "settings"))
}

// PutSettings replaces all the settings.
func (p Portal) PutSettings(ctx context.Context, settings PortalSettings) (PortalSettings, error) {
	return call[PortalSettings](ctx, p.client, newRequest(http.MethodPut, settings, "portal", "settings").when(p.condition))
}
