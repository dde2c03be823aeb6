package sse

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// Drain dismisses at least 150 streams a second, which is what a server with a quarter of a core can open.
	drainInterval   = 100 * time.Millisecond
	fewestDismissed = 15

	// A dismissed client is told to wait for shortestRetry, and then for a random part of a
	// spread that gives each of those who were dismissed with it the time that an open takes.
	shortestRetry   = 250 * time.Millisecond
	spreadPerStream = time.Millisecond
	narrowestSpread = 500 * time.Millisecond
	widestSpread    = 20 * time.Second
)

// Drain refuses new streams, and sends server-shutdown to the open ones a few at a time, so that their
// clients don't all come to another server at once. It takes no longer than within, and stops early if ctx ends.
func (h *Hub) Drain(ctx context.Context, within time.Duration) {
	h.refuseNewStreams()
	var streams []*stream
	h.eachTail(func(t *tail) { streams = append(streams, t.all()...) })
	// Mixing the organizations keeps each within its share of the other server's opens.
	rand.Shuffle(len(streams), func(i, j int) { streams[i], streams[j] = streams[j], streams[i] })
	intervals := max(int(within/drainInterval), 1)
	for some := range slices.Chunk(streams, max(len(streams)/intervals+1, fewestDismissed)) {
		for _, s := range some {
			s.isDismissed.Store(true)
			s.tail.wakeChosen(func(wake func(*stream)) { wake(s) })
		}
		if port.Sleep(ctx, drainInterval) != nil {
			return
		}
	}
	h.eachTail((*tail).announceShutdown) // for those that were still opening
}

// Shutdown refuses new streams, and sends server-shutdown to all of the open ones.
// When ctx ends, it cuts those that are too far behind to take it.
func (h *Hub) Shutdown(ctx context.Context) {
	h.refuseNewStreams()
	h.dismissedAtOnce.Store(int64(h.Streams()))
	h.eachTail((*tail).announceShutdown)
	stop := context.AfterFunc(ctx, func() { h.eachTail((*tail).cutAll) })
	defer stop()
	h.running.Wait()
}

// retryDelay returns how long one dismissed client should wait before it connects again.
func (h *Hub) retryDelay() time.Duration {
	spread := time.Duration(h.dismissedAtOnce.Load()) * spreadPerStream
	return shortestRetry + rand.N(min(max(spread, narrowestSpread), widestSpread))
}

func (h *Hub) refuseNewStreams() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopping = true
}

func (h *Hub) eachTail(do func(*tail)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, t := range h.tails {
		do(t)
	}
}
