package burden

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/eventail-dev/eventail/e2e/harness"
)

var transport = &http.Transport{MaxIdleConnsPerHost: 16, DisableCompression: true}

// A site is where customers find the server.
type site struct {
	url      string
	refusals atomic.Int64
}

// A Customer calls the server with one key, and remembers which events were acknowledged.
// It takes a 429 or a 503 as an SDK does: it waits for Retry-After, and asks again.
type Customer struct {
	site *site
	key  string

	mu           sync.Mutex
	acknowledged []string
}

type request struct {
	method, path string
	body         []byte
	header       http.Header
	// via is the transport, if it is not the usual one.
	via *http.Transport
}

// A statusError is an answer that is neither a success nor a request to come back later.
type statusError struct {
	status int
	body   []byte
}

func (e statusError) Error() string { return fmt.Sprintf("%d %s", e.status, e.body) }

// open returns the body of a successful answer.
func (c *Customer) open(ctx context.Context, r request) (io.ReadCloser, error) {
	for {
		body, retryAfter, err := c.try(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", r.method, r.path, err)
		}
		if body != nil {
			return body, nil
		}
		c.site.refusals.Add(1)
		if err := Sleep(ctx, retryAfter); err != nil {
			return nil, fmt.Errorf("%s %s is still refused: %w", r.method, r.path, err)
		}
	}
}

func (c *Customer) try(ctx context.Context, r request) (body io.ReadCloser, retryAfter time.Duration, err error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.site.url+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, 0, err
	}
	maps.Copy(outgoing.Header, r.header)
	outgoing.Header.Set("Authorization", "Bearer "+c.key)
	response, err := cmp.Or(r.via, transport).RoundTrip(outgoing)
	if err != nil {
		return nil, 0, err
	}
	if response.StatusCode/100 == 2 {
		return response.Body, 0, nil
	}
	defer response.Body.Close()
	refusal, _ := io.ReadAll(response.Body) // the status says enough if this fails
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return nil, 0, statusError{response.StatusCode, refusal}
	}
	seconds, err := strconv.Atoi(response.Header.Get("Retry-After"))
	if err != nil {
		return nil, 0, fmt.Errorf("%s has no Retry-After", response.Status)
	}
	return nil, time.Duration(seconds) * time.Second, nil
}

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// read passes the whole of a successful answer to use, which must not keep it.
func (c *Customer) read(ctx context.Context, r request, use func(answer []byte) error) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	if _, err := buffer.ReadFrom(body); err != nil {
		return fmt.Errorf("%s %s: %w", r.method, r.path, err)
	}
	return use(buffer.Bytes())
}

// call sends body and decodes the answer, each unless it is nil.
func (c *Customer) call(ctx context.Context, method, path string, body harness.Object, into any) (err error) {
	r := request{method: method, path: path}
	if body != nil {
		r.body, err = json.Marshal(body)
	}
	if err != nil {
		return err
	}
	return c.read(ctx, r, func(answer []byte) error {
		if into == nil {
			return nil
		}
		return harness.Decode(answer, into)
	})
}

// subscribe sends the events of one type to url.
func (c *Customer) subscribe(ctx context.Context, url, eventType string, options harness.Object) (created harness.Subscription, err error) {
	body := harness.Object{"url": url, "secret": harness.Secret, "events": []string{eventType}}
	maps.Copy(body, options)
	err = c.call(ctx, http.MethodPost, "/v1/subscriptions", body, &created)
	return created, err
}

// subscribeMany makes subscriptions to url/0, url/1 and so on.
func (c *Customer) subscribeMany(ctx context.Context, count int, url, eventType string, options harness.Object) error {
	return each(ctx, count, 8, func(ctx context.Context, i int) error {
		_, err := c.subscribe(ctx, fmt.Sprint(url, "/", i), eventType, options)
		return err
	})
}

// publish records a batch, and returns its events' ids.
func (c *Customer) publish(ctx context.Context, batch []byte) ([]string, error) {
	return c.record(ctx, request{path: "/v1/events/batch", body: batch})
}

// fill publishes the same batch that many times.
func (c *Customer) fill(ctx context.Context, batch []byte, times int) error {
	return each(ctx, times, 4, func(ctx context.Context, _ int) error {
		_, err := c.publish(ctx, batch)
		return err
	})
}

func (c *Customer) record(ctx context.Context, r request) (ids []string, err error) {
	r.method = http.MethodPost
	r.header = http.Header{"Idempotency-Key": {rand.Text()}} // a 503 may have recorded a part
	err = c.read(ctx, r, func(answer []byte) error {
		ids = idsIn(answer)
		if len(ids) == 0 {
			return errors.New("a publish was answered with no event")
		}
		return nil
	})
	c.remember(ids)
	return ids, err
}

func (c *Customer) remember(ids []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.acknowledged = append(c.acknowledged, ids...)
}
