package delivery

import (
	"context"
	"fmt"
	"slices"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// A DeadLetter is a message in a dead-letter queue. One that can't be read has only its body.
type DeadLetter struct {
	Org            string   `json:"organization,omitempty"`
	SubscriptionID string   `json:"subscriptionId,omitempty"`
	EventIDs       []string `json:"eventIds,omitempty"`
	Body           string   `json:"body"`
}

// DeadLetters returns up to limit messages of a dead-letter queue, and leaves them there.
func (s *Service) DeadLetters(ctx context.Context, queue port.Queue, limit int) (letters []DeadLetter, err error) {
	err = s.sift(ctx, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		for _, received := range batch[:min(len(batch), limit-len(letters))] {
			letter := DeadLetter{Body: received.Body}
			if m, err := decodeMessage(received.Body); err == nil {
				letter.Org, letter.SubscriptionID = m.Org, m.Subscription
				for _, t := range m.Tasks {
					letter.EventIDs = append(letter.EventIDs, t.EventID)
				}
			}
			letters = append(letters, letter)
		}
		return batch, len(letters) < limit, nil
	})
	return letters, err
}

// Redrive puts a dead-letter queue's messages back to work: all of them, or one
// subscription's. An exhausted delivery starts the retry schedule again.
// Messages that can't be read, and inactive subscriptions' exhausted ones, are left.
func (s *Service) Redrive(ctx context.Context, queue port.Queue, subscriptionID string) (moved, left int, err error) {
	round := newRound()
	err = s.sift(ctx, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		var taken []port.Received
		var revived []port.Message
		for _, received := range batch {
			m, err := decodeMessage(received.Body)
			diedAgain := slices.ContainsFunc(m.Tasks, func(t task) bool { return t.Round == round })
			if err != nil || diedAgain || subscriptionID != "" && m.Subscription != subscriptionID {
				keep = append(keep, received)
				continue
			}
			if off, err := s.isOff(ctx, &m); err != nil {
				return batch, false, err
			} else if off && queue == port.Exhausted {
				keep = append(keep, received)
				continue
			}
			if queue == port.Exhausted {
				recovering(m.Tasks, round)
			}
			taken, revived = append(taken, received), append(revived, m.queued(0))
		}
		if err := s.send(ctx, port.Retries, revived...); err != nil {
			return batch, false, err
		}
		if moved, left = moved+len(taken), left+len(keep); len(taken) == 0 {
			return keep, true, nil
		}
		return keep, true, s.Queues.Ack(ctx, queue, taken...)
	})
	return moved, left, err
}

func (s *Service) isOff(ctx context.Context, m *message) (bool, error) {
	sub, err := s.Subscriptions.Load(ctx, m.Org, m.Subscription)
	if problem.Is(err, problem.CodeNotFound) {
		return false, nil // it is for no subscription, or one that is forgotten
	}
	return err == nil && !receives(sub.Subscription), err
}

// sift shows visit the messages of a dead-letter queue, apart from the obsolete ones, which it drops.
func (s *Service) sift(ctx context.Context, queue port.Queue, visit port.Visitor) error {
	if !slices.Contains(port.DeadLetterQueues, queue) {
		return fmt.Errorf("%q is not one of the dead-letter queues, %q", queue, port.DeadLetterQueues)
	}
	if queue != port.Exhausted {
		return port.Sift(ctx, s.Queues, queue, visit)
	}
	return port.Sift(ctx, s.Queues, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		standing, err := s.dropObsolete(ctx, batch)
		if err != nil {
			return standing, false, err
		}
		return visit(standing)
	})
}
