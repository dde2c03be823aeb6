package backlog

import (
	"context"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/flow"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// settleTime lets work that began before a change end: an earlier chain's step, and the copies that are being written.
	settleTime = time.Second
	// returnMargin leaves alone the messages that are about to return, which might otherwise be sent beside their copies.
	returnMargin = 3 * time.Second

	// A step moves stepTime's worth of tasks, and reads at most stepCopies.
	stepTime   = 2 * time.Second
	stepCopies = 200
	// longestPause between two steps keeps the chain's lease.
	longestPause = flow.RescheduleLease / 4
)

// Resume starts a chain if a message shows that the backlog has outlived a change, and no chain is at work.
// The one that the change started may have been lost.
func (s *Store) Resume(ctx context.Context, sub subscription.Owned, m *schedule.Message, state *flow.State) error {
	if !isVoidAndListed(sub, m) || state.IsRescheduling(flow.VersionOf(sub.Subscription), s.Clock.Now()) {
		return nil
	}
	return s.Queue.Send(ctx, port.Retries, schedule.Reschedule(m.To()))
}

// Reschedule takes one step of a chain, and queues the next.
func (s *Store) Reschedule(ctx context.Context, sub subscription.Owned, m *schedule.Message) error {
	if !sub.Receives() {
		return nil // the backlog keeps its times, and a reactivation starts a chain
	}
	claim, err := s.claim(ctx, sub, m.Chain)
	if err != nil || claim == flow.ClaimRefused {
		return err
	}
	next, started := *m, s.Clock.Now()
	if claim == flow.ClaimTaken {
		next.Chain = m.Chain.Next("")
		return s.Queue.Postpone(ctx, next, started.Add(settleTime))
	}
	step, err := s.readStep(ctx, sub, max(m.Chain.After, schedule.SortableTime(started.Add(returnMargin))))
	if err != nil {
		return err
	}
	if err := s.Queue.Move(ctx, port.Retries, step.messages, step.copies); err != nil || step.next == "" {
		return err
	}
	next.Chain = m.Chain.Next(step.next)
	// Whole seconds, because SQS would round up, and the chain would fall behind the rate.
	pause := min(timeToSend(step.tasks, sub.RateLimit), longestPause).Truncate(time.Second)
	return s.Queue.Postpone(ctx, next, started.Add(pause))
}

func (s *Store) claim(ctx context.Context, sub subscription.Owned, chain schedule.Chain) (claim flow.Claim, _ error) {
	state, err := s.Flow.Read(ctx, sub)
	if err != nil || state.RateLimit.Rate == 0 {
		return flow.ClaimRefused, err // no limit has ever held a task back
	}
	err = s.Flow.Update(ctx, &state, func(now time.Time) (changed bool) {
		claim = state.ClaimRescheduling(chain.ID, chain.Previous, flow.VersionOf(sub.Subscription), now)
		return claim != flow.ClaimRefused
	})
	return claim, err
}

// A step is the part of a list that is moved at once.
type step struct {
	copies []port.Key
	// messages hold the copies' tasks, without reservations, and tasks counts those.
	messages []schedule.Message
	tasks    int
	// next, unless empty, is where the list goes on.
	next string
}

func (s *Store) readStep(ctx context.Context, sub subscription.Owned, after string) (*step, error) {
	limit := stepCopies
	if sub.RateLimit > 0 {
		limit = min(limit, 10+int(sub.RateLimit*stepTime.Seconds())) // a few more, since some may have valid reservations
	}
	page, err := s.Tables.Query(ctx, port.Query{Table: port.Deliveries, Partition: partition(sub.Key()), After: after, Limit: limit})
	if err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	found := &step{next: page.Next}
	for _, item := range page.Items {
		m, err := port.DecodeJSON[schedule.Message](item)
		if err != nil {
			return nil, err
		}
		if isVoidAndListed(sub, &m) {
			found.add(item.Key, m)
		}
		if timeToSend(found.tasks, sub.RateLimit) >= stepTime {
			found.next = item.Sort
			break
		}
	}
	return found, nil
}

func (s *step) add(key port.Key, m schedule.Message) {
	s.copies = append(s.copies, key)
	s.tasks += len(m.Tasks)
	m.Reservation = flow.Reservation{}
	if len(s.messages) == 0 || !s.messages[len(s.messages)-1].Merge(&m) {
		s.messages = append(s.messages, m)
	}
}

func timeToSend(tasks int, rate float64) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Duration(float64(tasks) / rate * float64(time.Second))
}
