// Package eventail is the Go SDK for Eventail. It needs only the standard library.
//
// A [Client] is safe for concurrent use; a [Feed] or a [Stream] belongs to one goroutine. Publishing is retried under one
// idempotency key, so a retry never records an event twice. Feeds and streams give events in recorded order, with no gap or
// repeat. An iterator that fails yields its error once, and ends. [Verify] checks a webhook, and needs no client.
package eventail

import (
	"net/http"
	"os"
	"strings"
	"time"
)

// Version is the SDK's version.
const Version = "0.1.0"

// A Client calls one Eventail server with one API key.
type Client struct {
	Events        Events
	Executions    Executions
	Consumers     Consumers
	Subscriptions Subscriptions
	Deliveries    Deliveries
	EventTypes    EventTypes
	Principals    Principals
	Keys          Keys
	Organizations Organizations
	AccessTokens  AccessTokens
	Portal        Portal
	Erasures      Erasures

	url, key     string
	organization *string // nil acts in the key's own
	http         http.Client
	retries      int
	timeout      time.Duration
	silence      time.Duration
}

// New returns a client of the server at url, such as "http://127.0.0.1:8080".
func New(url, key string, options ...Option) *Client {
	c := &Client{
		url:     strings.TrimRight(strings.TrimSpace(url), "/"),
		key:     strings.TrimSpace(key),
		retries: 5,
		timeout: time.Minute,
		silence: 45 * time.Second, // three heartbeats
	}
	c.bind()
	for _, option := range options {
		option(c)
	}
	// Following a redirect would turn a publish into a read of the feed, which seems to succeed.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

// Organization returns a client that makes every request in that organization, with the same key, options and
// connections. It is cheap to make for each call. The key needs the permission organizations:act.
//
// If id is blank, each of its calls fails: it never falls back to the key's own organization.
func (c *Client) Organization(id string) *Client {
	tenant := *c
	tenant.organization = &id
	tenant.bind()
	return &tenant
}

// bind points each group of methods at c.
func (c *Client) bind() {
	c.Events, c.Executions, c.Consumers = Events{c}, Executions{c}, Consumers{client: c}
	c.Subscriptions, c.Deliveries = Subscriptions{client: c}, Deliveries{client: c}
	c.EventTypes = EventTypes{client: c}
	c.Principals, c.Keys, c.Organizations = Principals{client: c}, Keys{c}, Organizations{client: c}
	c.AccessTokens, c.Portal, c.Erasures = AccessTokens{c}, Portal{client: c}, Erasures{client: c}
}

// FromEnv returns a client of the server at EVENTAIL_URL, with the key in EVENTAIL_API_KEY.
func FromEnv(options ...Option) *Client {
	return New(os.Getenv("EVENTAIL_URL"), os.Getenv("EVENTAIL_API_KEY"), options...)
}

// An Option changes a client's defaults.
type Option func(*Client)

// WithHTTPClient sends requests through a copy of client that follows no redirect.
// Leave its Timeout unset, since that would also cut streams short.
func WithHTTPClient(client *http.Client) Option { return func(c *Client) { c.http = *client } }

// WithRetries sets how often a failed request is repeated: 5 times by default, and never with 0.
// A stream that has opened once reconnects regardless.
func WithRetries(retries int) Option { return func(c *Client) { c.retries = retries } }

// WithTimeout bounds each attempt at a request other than a stream. The default is a minute. A long poll gets its wait too.
func WithTimeout(timeout time.Duration) Option { return func(c *Client) { c.timeout = timeout } }

// WithStreamSilence sets how long a stream may send nothing before it is reconnected. The default is 45 s.
func WithStreamSilence(silence time.Duration) Option { return func(c *Client) { c.silence = silence } }
