package burden

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A receiver accepts webhooks at url/0, url/1 and so on, each of which is owed the same events.
// It checks no signature, to leave the cores to the server.
type receiver struct {
	url    string
	places int

	mu             sync.Mutex
	reached        map[string][]bool // by event, then by place
	owed, received int
}

func (s *Stage) newReceiver(b *testing.B, places int) *receiver {
	r := &receiver{places: places, reached: map[string][]bool{}}
	server := httptest.NewServer(r)
	b.Cleanup(server.Close)
	r.url = server.URL
	s.receivers = append(s.receivers, r)
	return r
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, webhook *http.Request) {
	place, err := strconv.Atoi(path.Base(webhook.URL.Path))
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	id := webhook.Header.Get("Webhook-Id")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reached[id] == nil {
		r.reached[id] = make([]bool, r.places)
	}
	if !r.reached[id][place] {
		r.reached[id][place] = true
		r.received++
	}
}

// expect adds that many events to what each place is owed.
func (r *receiver) expect(events int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owed += events * r.places
}

func (r *receiver) missing() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.owed - r.received
}

// await returns once nothing is owed.
func (r *receiver) await(ctx context.Context) error {
	for r.missing() > 0 {
		if err := Sleep(ctx, 10*time.Millisecond); err != nil {
			return fmt.Errorf("%d webhooks have not arrived: %w", r.missing(), err)
		}
	}
	if surplus := -r.missing(); surplus > 0 {
		return fmt.Errorf("%d webhooks arrived that were not owed", surplus)
	}
	return nil
}

// A silentSocket takes connections, and never answers.
type silentSocket struct {
	url            string
	open, mostOpen atomic.Int64
}

func newSilentSocket(b *testing.B) *silentSocket {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	b.Cleanup(func() { listener.Close() })
	s := &silentSocket{url: "http://" + listener.Addr().String()}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			s.mostOpen.Store(max(s.mostOpen.Load(), s.open.Add(1)))
			go s.hold(conn)
		}
	}()
	return s
}

func (s *silentSocket) hold(conn net.Conn) {
	defer s.open.Add(-1)
	defer conn.Close()
	_, _ = io.Copy(io.Discard, conn) // until the server gives up
}
