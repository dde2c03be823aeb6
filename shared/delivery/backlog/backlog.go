// Package backlog keeps the tasks that wait for a rate limit where a change to their subscription can find them.
//
// A message with a reservation waits in a queue or in the due index, and neither can be searched. So one that has
// long to wait is also copied to a list of its subscription's. After a change, a chain of messages goes through that
// list at the new rate. It queues each copy and deletes it, and the original is dropped when it comes:
//
//	         ┌─ the message ──▶ queue or due index ── its time ──┬─ its copy is listed ──▶ attempt
//	Postpone ┤                                                   └─ its copy is gone ────▶ dropped
//	         └─ a copy ───────▶ list ── Reschedule ──▶ queue ──▶ attempt
//
// The list only saves time. Without it, or under a version that doesn't know it, each message comes at its old time.
// A change costs work only for the tasks that are moved, and those are moved as fast as they can be sent.
package backlog

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/delivery/internal/parallel"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// shortWait is the longest wait that needs no copy: the message feels a change soon enough by itself.
	shortWait = 5 * time.Second
	// copyLife is how long a copy outlives its reservation. Expiry removes it, which is free, where a delete is not.
	copyLife = 2 * time.Hour
)

// A Store keeps each subscription's list in the Deliveries table, sorted by when its messages return.
type Store struct {
	Tables port.Tables
	Queue  *schedule.Queue
	Flow   *flow.Store
	Clock  port.Clock
}

func partition(sub subscription.Key) string { return "backlog/" + sub.Org + "/" + sub.ID }

func keyOf(m *schedule.Message) port.Key {
	sort := schedule.SortableTime(m.Reservation.ReturnAt()) + "/" + m.Reservation.ListedAs
	return port.Key{Table: port.Deliveries, Partition: partition(m.To()), Sort: sort}
}

// Postpone has each message come back for its reservation.
func (s *Store) Postpone(ctx context.Context, messages ...schedule.Message) error {
	now := s.Clock.Now()
	var soon, later []schedule.Message
	for _, m := range messages {
		m.Delay = m.Reservation.ReturnAt().Sub(now)
		if m.Delay <= shortWait {
			soon = append(soon, m)
		} else {
			later = append(later, m)
		}
	}
	// The copies come first, because a message without its copy counts as moved.
	errs := parallel.Do(len(later), func(i int) error { return s.list(ctx, &later[i]) })
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, m := range later {
		if m.Delay <= port.MaxDelay {
			soon = append(soon, m)
		} else if err := s.Queue.Postpone(ctx, m, m.Reservation.ReturnAt()); err != nil {
			return err
		}
	}
	return s.Queue.Send(ctx, port.Retries, soon...)
}

func (s *Store) list(ctx context.Context, m *schedule.Message) error {
	m.Reservation.ListedAs = rand.Text()[:12]
	if err := s.Tables.Write(ctx, port.PutJSON(keyOf(m), m).Until(m.Reservation.At.Add(copyLife))); err != nil {
		return fmt.Errorf("add to the backlog: %w", err)
	}
	return nil
}

// WasMoved reports whether a message's copy has been queued in its place.
func (s *Store) WasMoved(ctx context.Context, sub subscription.Owned, m *schedule.Message) (bool, error) {
	// Only a void reservation is moved. If it is long past, its copy may have expired instead, so the records must decide.
	if !isVoidAndListed(sub, m) || s.Clock.Now().Sub(m.Reservation.At) > copyLife/2 {
		return false, nil
	}
	_, err := s.Tables.Get(ctx, keyOf(m))
	if errors.Is(err, port.ErrNotFound) {
		return true, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the backlog: %w", err)
	}
	return false, nil
}

func isVoidAndListed(sub subscription.Owned, m *schedule.Message) bool {
	return m.Reservation.ListedAs != "" && m.Reservation.Version < flow.VersionOf(sub.Subscription)
}
