package flow

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// maxWaiting is how many of an organization's messages may wait for a connection, by their receivers' speed.
// A prompt receiver's window is limit enough, but a thousand others that all waited would take all of its organization's messages in flight.
// Stalling ones must have a few places, or a backlog for slow ones would keep them from ever showing that they have recovered.
var maxWaiting = map[Speed]int{Untried: 50, Slow: 50, Stalling: 10}

// A waitingKey is what waiting messages are counted by.
type waitingKey struct {
	org   string
	speed Speed
}

// Room is what some requests to one subscription have taken of the process.
type Room struct {
	limiter *Limiter
	sub     subscription.Key
	speed   Speed
	window  *window
	holder  budget.Holder

	places, connections int
	// stopWorking, unless nil, gives the workers back.
	stopWorking func()
}

// Keep gives back the places and connections beyond n. A nil Room has none.
func (r *Room) Keep(n int) {
	if r == nil || n >= r.places {
		return
	}
	l := r.limiter
	if r.connections > n {
		l.budget.Receivers.Release(r.holder, int64(r.connections-n))
		r.connections = n
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r.window.giveBack(r.places - n)
	r.places = n
}

// Release gives back all that is left.
func (r *Room) Release() {
	if r.stopWorking != nil {
		r.stopWorking()
	}
	r.Keep(0)
	l := r.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	r.window.users--
	if r.window.users == 0 {
		delete(l.windows, r.sub)
	}
}

func (r *Room) takePlaces(ctx context.Context, n int, manual bool, deadline time.Time) bool {
	places := r.window.places
	ok := places.TryAcquire(int64(n)) || manual && r.borrowPlace() ||
		waitUntil(ctx, deadline, func(ctx context.Context) error { return places.Acquire(ctx, int64(n)) })
	if ok {
		r.places = n
	}
	return ok
}

func (r *Room) borrowPlace() bool {
	r.limiter.mu.Lock()
	defer r.limiter.mu.Unlock()
	return r.window.borrow()
}

func (r *Room) takeWorkers(ctx context.Context, n int, deadline time.Time) bool {
	workers := r.limiter.budget.Workers
	if !workers.TryAcquire(r.holder, int64(n)) && !r.await(ctx, workers, n, deadline) {
		return false
	}
	release := func() { workers.Release(r.holder, int64(n)) }
	timer := time.AfterFunc(busyTime, release)
	r.stopWorking = func() {
		if timer.Stop() {
			release()
		}
	}
	return true
}

func (r *Room) takeConnections(ctx context.Context, n int, manual bool, deadline time.Time) bool {
	ok := r.limiter.budget.Receivers.TryAcquire(r.holder, int64(n)) || r.awaitConnections(ctx, n, manual, deadline)
	if ok {
		r.connections = n
	}
	return ok
}

func (r *Room) awaitConnections(ctx context.Context, n int, manual bool, deadline time.Time) bool {
	l, key := r.limiter, waitingKey{r.sub.Org, r.speed}
	if !manual && r.speed != Prompt {
		if !l.startWaiting(key) {
			return false
		}
		defer l.stopWaiting(key)
	}
	return r.await(ctx, l.budget.Receivers, n, deadline)
}

func (l *Limiter) startWaiting(key waitingKey) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting[key] == maxWaiting[key.speed] {
		return false
	}
	l.waiting[key]++
	return true
}

func (l *Limiter) stopWaiting(key waitingKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting[key]--
	if l.waiting[key] == 0 {
		delete(l.waiting, key)
	}
}

// await takes a timer, so its callers try without it first.
func (r *Room) await(ctx context.Context, pool *budget.Pool, n int, deadline time.Time) bool {
	return waitUntil(ctx, deadline, func(ctx context.Context) error { return pool.Acquire(ctx, r.holder, int64(n)) })
}

// waitUntil reports whether acquire succeeded before the deadline.
func waitUntil(ctx context.Context, deadline time.Time, acquire func(context.Context) error) bool {
	if !time.Now().Before(deadline) {
		return false
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return acquire(ctx) == nil
}
