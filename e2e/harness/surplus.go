package harness

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
)

// watched holds the receivers that go on listening for a surplus after their tests have passed.
var watched struct {
	mu        sync.Mutex
	receivers []*Receiver
}

// Exactly waits for n requests, returns them in order of arrival, and fails if there are more, now or later.
// A test that goes on to cause more calls it again, with the new total.
//
// It doesn't wait to see whether more come. The receiver is checked again when its test ends, and then keeps
// listening while the other tests run, for Main to check it a last time. On a backend that may repeat a webhook,
// those two checks pass over a repeat.
func (r *Receiver) Exactly(t testing.TB, n int) []*Webhook {
	t.Helper()
	webhooks := r.Await(t, n)
	if len(webhooks) > n {
		t.Error(surplusError(webhooks, n, webhooks[n]))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counted, r.expected = true, n
	return webhooks
}

// finish runs when the receiver's test ends.
func (r *Receiver) finish(t testing.TB) {
	r.mu.Lock()
	counted := r.counted
	r.mu.Unlock()
	if !counted || t.Failed() {
		r.server.Close()
		return
	}
	if err := r.checkSurplus(); err != nil {
		t.Error(err)
		r.server.Close()
		return
	}
	watched.mu.Lock()
	defer watched.mu.Unlock()
	watched.receivers = append(watched.receivers, r)
}

// closeWatched reports each receiver that got a surplus after its test had passed.
func closeWatched() error {
	watched.mu.Lock()
	defer watched.mu.Unlock()
	var surpluses []error
	for _, r := range watched.receivers {
		r.server.Close()
		if err := r.checkSurplus(); err != nil {
			surpluses = append(surpluses, fmt.Errorf("FAIL: %s, after it had ended: %w", r.test, err))
		}
	}
	watched.receivers = nil
	return errors.Join(surpluses...)
}

func (r *Receiver) checkSurplus() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	expected, later := r.webhooks[:r.expected], r.webhooks[r.expected:]
	for _, webhook := range later {
		isRepeat := slices.ContainsFunc(expected, func(w *Webhook) bool { return bytes.Equal(w.Body, webhook.Body) })
		if !isRepeat || !selected.mayRepeat {
			return surplusError(r.webhooks, r.expected, webhook)
		}
	}
	return nil
}

func surplusError(all []*Webhook, expected int, surplus *Webhook) error {
	return fmt.Errorf("got %d webhooks, want %d; number %d is %s", len(all), expected, surplus.number, excerpt(surplus.Body))
}
