package roster

import (
	"context"
	"sync"
)

// locks has a lock for each organization, which guards a value. Both exist only while someone holds or awaits the lock.
type locks[V any] struct {
	mu    sync.Mutex
	byOrg map[string]*lock[V]
}

type lock[V any] struct {
	// users is guarded by locks.mu.
	users int
	// held is a channel, so that a wait ends with its context.
	held  chan struct{}
	value V
}

func (l *locks[V]) lock(ctx context.Context, org string) (value *V, unlock func(), err error) {
	k := l.join(org)
	select {
	case k.held <- struct{}{}:
		return &k.value, func() {
			<-k.held
			l.leave(org, k)
		}, nil
	case <-ctx.Done():
		l.leave(org, k)
		return nil, nil, ctx.Err()
	}
}

func (l *locks[V]) join(org string) *lock[V] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byOrg == nil {
		l.byOrg = map[string]*lock[V]{}
	}
	k := l.byOrg[org]
	if k == nil {
		k = &lock[V]{held: make(chan struct{}, 1)}
		l.byOrg[org] = k
	}
	k.users++
	return k
}

func (l *locks[V]) leave(org string, k *lock[V]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k.users--
	if k.users == 0 {
		delete(l.byOrg, org)
	}
}
