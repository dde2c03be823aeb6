package flow

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A Store keeps each subscription's State in the Deliveries table.
type Store struct {
	Tables port.Tables
	Clock  port.Clock
	Logger *slog.Logger
	// Limiter is told each standing that TryUpdate leaves.
	Limiter *Limiter
}

// NewStore returns a store, with a Limiter that shares out b.
func NewStore(tables port.Tables, clock port.Clock, logger *slog.Logger, b *budget.Budget) *Store {
	s := &Store{Tables: tables, Clock: clock, Logger: logger}
	s.Limiter = NewLimiter(b, s.standing)
	return s
}

// Key is where a subscription's state is stored.
func Key(sub subscription.Key) port.Key {
	return port.Key{Table: port.Deliveries, Partition: "gate/" + sub.Org + "/" + sub.ID, Sort: port.Only}
}

// Decode returns sub's state from the item under key, which may be absent.
func Decode(sub subscription.Owned, key port.Key, item port.Item) (State, error) {
	state, err := port.DecodeStored[State](key, item)
	state.enter(sub.Epoch())
	return state, err
}

// Read returns a subscription's state.
func (s *Store) Read(ctx context.Context, sub subscription.Owned) (State, error) {
	state, err := port.GetStored[State](ctx, s.Tables, Key(sub.Key()))
	if err != nil {
		return state, fmt.Errorf("read flow control: %w", err)
	}
	state.enter(sub.Epoch())
	return state, nil
}

// standing may be that of an earlier epoch, which the next attempt corrects.
func (s *Store) standing(ctx context.Context, sub subscription.Key) (Standing, error) {
	state, err := port.GetStored[State](ctx, s.Tables, Key(sub))
	if err != nil {
		return Standing{}, fmt.Errorf("read flow control: %w", err)
	}
	return state.Standing, nil
}

// enter forgets what was learnt in another epoch. The rate limit is the subscription's, and stays.
func (s *State) enter(epoch string) {
	if s.Epoch != epoch {
		*s = State{Stored: s.Stored, Epoch: epoch, RateLimit: s.RateLimit}
	}
}

// Update stores what change does to a state, if it reports a change. If another
// process was first, it reads the state again, in place, and calls change again.
func (s *Store) Update(ctx context.Context, state *State, change func(now time.Time) (changed bool)) error {
	epoch := state.Epoch
	return port.Update(ctx, s.Tables, s.Clock, state, func() (bool, error) {
		state.enter(epoch)
		return change(s.Clock.Now().UTC()), nil
	})
}

// TryUpdate is Update for a change that no delivery depends on, so a failure is only logged.
func (s *Store) TryUpdate(ctx context.Context, sub subscription.Key, state *State, change func(now time.Time) (changed bool)) {
	if err := s.Update(ctx, state, change); err != nil && ctx.Err() == nil {
		s.Logger.WarnContext(ctx, "note an endpoint's health", "org", sub.Org, "subscription", sub.ID, "error", err)
	}
	s.Limiter.Note(sub, state.Standing)
}
