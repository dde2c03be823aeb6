package flow

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/eventail-dev/eventail/shared/subscription"
)

// LimiterWait is the longest that Acquire waits. It leaves time for the attempt itself within a Lambda's minute.
const LimiterWait = 10 * time.Second

// A Limiter keeps one process's requests to each subscription within MaxConcurrency. The zero value is ready.
type Limiter struct {
	mu sync.Mutex
	// inUse holds only the subscriptions that someone is sending to or waiting for.
	inUse map[subscription.Key]*sharedSemaphore
}

type sharedSemaphore struct {
	*semaphore.Weighted
	users int
}

// Acquire waits for room for n requests. Unless it gives up, the caller must call release.
func (l *Limiter) Acquire(ctx context.Context, sub subscription.Key, n int) (release func(), ok bool) {
	room := l.addUser(sub, +1)
	if !room.TryAcquire(int64(n)) { // tried first, to save a timer
		ctx, cancel := context.WithTimeout(ctx, LimiterWait)
		defer cancel()
		if room.Acquire(ctx, int64(n)) != nil {
			l.addUser(sub, -1)
			return nil, false
		}
	}
	return func() {
		room.Release(int64(n))
		l.addUser(sub, -1)
	}, true
}

func (l *Limiter) addUser(sub subscription.Key, change int) *semaphore.Weighted {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inUse == nil {
		l.inUse = map[subscription.Key]*sharedSemaphore{}
	}
	shared := l.inUse[sub]
	if shared == nil {
		shared = &sharedSemaphore{Weighted: semaphore.NewWeighted(MaxConcurrency)}
		l.inUse[sub] = shared
	}
	shared.users += change
	if shared.users == 0 {
		delete(l.inUse, sub)
	}
	return shared.Weighted
}
