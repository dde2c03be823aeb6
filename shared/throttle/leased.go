package throttle

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// idleTime without a request ends a lease or a debt, so that idle processes don't save up for a burst.
	idleTime = 10 * time.Second
	// A refusal is repeated without a read for between these times. The longer one lets a refund be noticed.
	minRefusal, maxRefusal = 500 * time.Millisecond, time.Second
	// leaseTimeout bounds how long a request waits for a bucket that others keep writing to.
	leaseTimeout = 2 * time.Second
)

// A leased is the account of a rate whose bucket is in a table.
//
// With the tokens for a request, a process takes about as many as it uses in a second, so a busy one
// reads and writes the bucket about once a second. Together the processes thus hold about a second's worth.
//
// One item takes one write at a time, so requests that reach many processes at once can't all pay at
// once. While the bucket is half full, a process that loses the race takes its lease all the same, and
// pays with its next one. It may owe for one lease, or for several that make a fiftieth of a second's worth.
type leased struct {
	tables port.Tables
	clock  port.Clock
	key    port.Key
	rate   float64

	// lock guards the fields below. It is a channel so that a wait ends with its context.
	lock chan struct{}
	// balance is the tokens that are leased and unused, and owed those that the stored bucket doesn't know of.
	balance, owed float64
	// used counts the tokens that were taken since leasedAt.
	used              float64
	leasedAt, askedAt time.Time
	refusal           refusal
}

// A refusal stands until a time for requests of n tokens or more. They can be admitted at readyAt.
type refusal struct {
	n              float64
	until, readyAt time.Time
}

func newLeased(tables port.Tables, clock port.Clock, rate Rate) *leased {
	return &leased{
		tables: tables, clock: clock, rate: float64(rate.PerSecond), lock: make(chan struct{}, 1),
		key: port.Key{Table: port.Access, Partition: "rate/" + rate.Key, Sort: port.Only},
	}
}

func (l *leased) acquire(ctx context.Context) error {
	select {
	case l.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *leased) release() { <-l.lock }

func (l *leased) take(ctx context.Context, n float64) (time.Duration, error) {
	if err := l.acquire(ctx); err != nil {
		return 0, err
	}
	defer l.release()
	now := l.clock.Now()
	if now.Sub(l.askedAt).Abs() > idleTime {
		l.balance, l.owed, l.used, l.refusal = 0, 0, 0, refusal{}
	}
	l.askedAt = now
	if l.balance < n {
		if n >= l.refusal.n && now.Before(l.refusal.until) {
			return max(l.refusal.readyAt.Sub(now), l.refusal.until.Sub(now)), nil
		}
		wait, err := l.lease(ctx, n)
		if err != nil {
			return 0, err
		}
		if wait > 0 {
			return l.refuse(n, wait), nil
		}
	}
	l.balance -= n
	l.used += n
	return 0, nil
}

// refuse remembers a refusal, and returns the wait until this process would decide otherwise.
func (l *leased) refuse(n float64, wait time.Duration) time.Duration {
	now := l.clock.Now()
	wait = max(wait, minRefusal)
	l.refusal = refusal{n: n, until: now.Add(min(wait, maxRefusal)), readyAt: now.Add(wait)}
	return wait
}

// lease raises the balance to n or more, or returns how long to wait.
func (l *leased) lease(ctx context.Context, n float64) (wait time.Duration, err error) {
	racing, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	lostRace := false
	err = port.RetryConflicts(racing, l.clock, func() (err error) {
		wait, err = l.tryLease(racing, n)
		lostRace = lostRace || errors.Is(err, port.ErrConditionFailed)
		return err
	})
	switch {
	case err == nil:
		return wait, nil
	case lostRace && ctx.Err() == nil:
		return maxRefusal, nil // others took tokens all the while, so this is a flood
	}
	return 0, fmt.Errorf("lease tokens: %w", err)
}

func (l *leased) tryLease(ctx context.Context, n float64) (wait time.Duration, err error) {
	b, version, err := l.read(ctx)
	if err != nil {
		return 0, err
	}
	b.Missing += l.owed
	needed := n - l.balance
	wait = b.wait(needed, l.rate)
	if wait > 0 {
		return wait, nil
	}
	left := max(l.rate-b.Missing-needed, 0)
	// The floor of half a second keeps two quick requests from looking like a high rate.
	ownRate := l.used / max(b.At.Sub(l.leasedAt).Seconds(), 0.5)
	// The jitter keeps processes that began together from coming back together.
	term := time.Second/2 + l.clock.Jitter(time.Second)
	amount := needed + math.Floor(min(ownRate*term.Seconds(), left/2))
	mayOwe := left >= l.rate/2 && (l.owed == 0 || l.owed+amount <= l.rate/50)

	b.Missing += amount
	err = l.write(ctx, b, version)
	switch {
	case err == nil:
		l.owed = 0
	case port.IsConflict(err) && mayOwe:
		l.owed += amount
	case port.IsConflict(err) && left < l.rate/4:
		return minRefusal, nil // so little is left that racing for it would only add to a flood's writes
	default:
		return 0, err
	}
	l.balance += amount
	l.used, l.leasedAt = 0, b.At
	return 0, nil
}

// refund keeps a few tokens for this process's next requests. More go back to the bucket, or other processes would wait for them.
func (l *leased) refund(ctx context.Context, n float64) {
	if l.acquire(ctx) != nil {
		return
	}
	defer l.release()
	l.balance += n
	l.used = max(l.used-n, 0)
	if n <= max(l.rate/10, 1) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaseTimeout)
	defer cancel()
	err := port.RetryConflicts(ctx, l.clock, func() error {
		b, version, err := l.read(ctx)
		if err != nil {
			return err
		}
		b.Missing = max(b.Missing+l.owed-l.balance, 0)
		return l.write(ctx, b, version)
	})
	// After a conflict they stay here. After any other failure they may have gone back, so they can't.
	if !port.IsConflict(err) {
		l.balance, l.owed = 0, 0
	}
}

func (l *leased) read(ctx context.Context) (bucket, port.Version, error) {
	b, version, err := port.GetJSON[bucket](ctx, l.tables, l.key)
	return b.refilled(l.clock.Now().UTC(), l.rate), version, err
}

func (l *leased) write(ctx context.Context, b bucket, version port.Version) error {
	full := b.At.Add(timeFor(b.Missing, l.rate))
	return l.tables.Write(ctx, port.PutJSON(l.key, b).If(version).Until(full.Add(time.Minute)))
}
