// Package throttle holds callers to a rate, in one process or across many.
//
// Each rate has a token bucket that holds a second's worth. Where one process serves every request, the bucket
// is in its memory, and exact. Where many do, it is in a table, and each process leases tokens from it:
//
//   - Over time, all processes together admit no more than the rate.
//   - A burst can be larger than a second's worth, by what the processes hold or owe: see leased.
//   - A process reads the table about twice a second for requests that it refuses.
//
// Nothing runs in the background. A bucket that is not used is full, and the table may drop it.
package throttle

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/lru"
	"github.com/eventail-dev/eventail/shared/port"
)

// maxAccounts bounds the rates that a process keeps track of, at about 400 bytes each. The one that was used longest ago makes way.
const maxAccounts = 16_384

// A Rate is a number of tokens a second, shared by all who name the same key.
type Rate struct {
	Key       string
	PerSecond int
}

// A Throttle is one process's view of all rates. It is safe for concurrent use.
type Throttle struct {
	backend  port.Backend
	clock    port.Clock
	accounts lru.Cache[Rate, account]
}

// An account is one process's view of one rate.
type account interface {
	take(ctx context.Context, n float64) (wait time.Duration, err error)
	refund(ctx context.Context, n float64)
}

// New returns a throttle that has admitted nothing yet.
func New(backend port.Backend, clock port.Clock) *Throttle {
	return &Throttle{backend: backend, clock: clock, accounts: lru.New[Rate, account](maxAccounts)}
}

// Take takes n tokens and returns zero, or takes none and returns how long it is until there are enough.
// More than a second's worth are given once the bucket is full, and those who come next wait for the excess.
func (t *Throttle) Take(ctx context.Context, rate Rate, n int) (wait time.Duration, err error) {
	return t.account(rate).take(ctx, float64(n))
}

// Refund returns tokens that were taken and not used.
func (t *Throttle) Refund(ctx context.Context, rate Rate, n int) {
	t.account(rate).refund(ctx, float64(n))
}

func (t *Throttle) account(rate Rate) account {
	found, ok := t.accounts.Get(rate)
	if ok {
		return found
	}
	var fresh account = &local{clock: t.clock, rate: float64(rate.PerSecond)}
	if t.backend.Shared {
		fresh = newLeased(t.backend.Tables, t.clock, rate)
	}
	first, raced, _ := t.accounts.PeekOrAdd(rate, fresh)
	if raced {
		return first
	}
	return fresh
}
