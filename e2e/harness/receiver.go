package harness

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// A Receiver is a webhook endpoint on loopback that remembers its requests.
type Receiver struct {
	URL string

	test   string
	server *httptest.Server

	mu       sync.Mutex
	webhooks []*Webhook
	// counted says that the test has called Exactly, and expected is the number that it last gave.
	counted  bool
	expected int
}

// A Responder answers a webhook.
type Responder func(http.ResponseWriter, *Webhook)

// Accept acknowledges every request.
var Accept = Statuses(http.StatusNoContent)

// Statuses answers with each status in turn, and then keeps to the last.
func Statuses(statuses ...int) Responder {
	return func(w http.ResponseWriter, webhook *Webhook) {
		w.WriteHeader(statuses[min(webhook.number, len(statuses))-1])
	}
}

// Hold keeps each request open until the test calls [Webhook.Answer], so that it can act between two attempts.
func Hold(w http.ResponseWriter, webhook *Webhook) {
	select {
	case status := <-webhook.answer:
		w.WriteHeader(status)
	case <-webhook.abandoned:
	}
}

// NewReceiver starts a receiver that answers as long as the test lasts.
func NewReceiver(t testing.TB, respond Responder) *Receiver {
	// A finished test's retries may reach this port once it is reused. The path keeps them out.
	path := unique("/hook-")
	receiver := &Receiver{test: t.Name()}
	mux := http.NewServeMux()
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(t.Context(), cancel)()
		webhook := receiver.record(&Webhook{
			Method: r.Method, Header: r.Header, Body: body, answer: make(chan int, 1), abandoned: ctx.Done(),
		})
		// A responder may use its test, which it must not do once that has ended.
		if t.Context().Err() == nil {
			respond(w, webhook)
		}
	})
	receiver.server = httptest.NewServer(mux)
	t.Cleanup(func() { receiver.finish(t) })
	receiver.URL = receiver.server.URL + path
	return receiver
}

func (r *Receiver) record(webhook *Webhook) *Webhook {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.webhooks = append(r.webhooks, webhook)
	webhook.number = len(r.webhooks)
	return webhook
}

// Received returns the requests so far, in order of arrival.
func (r *Receiver) Received() []*Webhook {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.webhooks)
}

// Await waits for at least n requests, and returns all that have come. Unlike Exactly, it lets more follow.
func (r *Receiver) Await(t testing.TB, n int) []*Webhook {
	t.Helper()
	if !poll(func() bool { return len(r.Received()) >= n }) {
		t.Fatalf("waited %s for %d webhooks, and got %d", Patience, n, len(r.Received()))
	}
	return r.Received()
}

// Request waits for the nth request, counting from 1.
func (r *Receiver) Request(t testing.TB, n int) *Webhook {
	t.Helper()
	return r.Await(t, n)[n-1]
}

// Events is Exactly, but verifies the requests with Secret and returns their events. They are in recorded order,
// since webhooks may arrive in any.
func (r *Receiver) Events(t testing.TB, n int) (events []Event) {
	t.Helper()
	for _, webhook := range r.Exactly(t, n) {
		events = append(events, webhook.Event(t, Secret))
	}
	return SortByID(events)
}
