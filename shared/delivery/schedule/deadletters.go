package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/delivery/internal/parallel"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/subscription"
)

const (
	// pruneTime leaves a sweep most of its minute.
	pruneTime = 15 * time.Second
	// maxKept bounds what a sweep spends on letters that keep the alarm on in any case.
	maxKept = 100
)

// A DeadLetter is a message in a dead-letter queue. One that can't be read has only its body.
type DeadLetter struct {
	Org            string   `json:"organization,omitempty"`
	SubscriptionID string   `json:"subscriptionId,omitempty"`
	EventIDs       []string `json:"eventIds,omitempty"`
	Body           string   `json:"body"`
}

// DeadLetters looks after the dead-letter queues. A letter in Exhausted is
// obsolete once its delivery has succeeded, its event is erased or its subscription is forgotten, and is dropped whenever it is met.
type DeadLetters struct {
	Queue         *Queue
	Records       *record.Store
	Subscriptions *subscription.Store
}

// List returns up to limit messages of a dead-letter queue, and leaves them there.
func (d *DeadLetters) List(ctx context.Context, queue port.Queue, limit int) (letters []DeadLetter, err error) {
	err = d.sift(ctx, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		for _, received := range batch[:min(len(batch), limit-len(letters))] {
			letters = append(letters, describe(received.Body))
		}
		return batch, len(letters) < limit, nil
	})
	return letters, err
}

func describe(body string) DeadLetter {
	m, err := Decode(body)
	if err != nil {
		return DeadLetter{Body: body}
	}
	letter := DeadLetter{Org: access.OrgID(m.Org), SubscriptionID: m.Subscription, Body: body}
	for _, task := range m.Tasks {
		letter.EventIDs = append(letter.EventIDs, task.EventID)
	}
	return letter
}

// Redrive puts a dead-letter queue's messages back to work: all of them, or one
// subscription's. An exhausted delivery starts the retry schedule again.
// Messages that can't be read, and inactive subscriptions' exhausted ones, are left.
func (d *DeadLetters) Redrive(ctx context.Context, queue port.Queue, subscriptionID string) (moved, left int, err error) {
	round := record.NewRound()
	err = d.sift(ctx, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		var taken []port.Received
		var revived []Message
		for _, received := range batch {
			m, err := Decode(received.Body)
			diedAgain := slices.ContainsFunc(m.Tasks, func(t record.Task) bool { return t.Round == round })
			if err != nil || diedAgain || subscriptionID != "" && m.Subscription != subscriptionID {
				keep = append(keep, received)
				continue
			}
			inactive, err := d.isInactive(ctx, m.To())
			if err != nil {
				return batch, false, err
			}
			if queue == port.Exhausted {
				if inactive {
					keep = append(keep, received)
					continue
				}
				m.Tasks = record.Recoveries(m.Tasks, round)
			}
			taken = append(taken, received)
			revived = append(revived, m)
		}
		if err := d.Queue.Send(ctx, port.Retries, revived...); err != nil {
			return batch, false, err
		}
		moved += len(taken)
		left += len(keep)
		return keep, true, d.remove(ctx, queue, taken)
	})
	return moved, left, err
}

func (d *DeadLetters) isInactive(ctx context.Context, key subscription.Key) (bool, error) {
	sub, err := d.Subscriptions.Load(ctx, key.Org, key.ID)
	if problem.Is(err, problem.CodeNotFound) {
		return false, nil // the letter is for no subscription, or one that is forgotten
	}
	return err == nil && !sub.Receives(), err
}

// Prune drops the obsolete letters, if there may be any, so that the queue's alarm ends by itself.
// One pass may miss letters, so the reminder stays until the queue is found empty.
func (d *DeadLetters) Prune(ctx context.Context) error {
	return d.Records.Reminder.IfSet(ctx, func(ctx context.Context) (empty bool, err error) {
		clock := d.Queue.Clock
		deadline := clock.Now().Add(pruneTime)
		kept, inTime := 0, true
		err = port.Skim(ctx, d.Queue.Queues, port.Exhausted, func(batch []port.Received) (keep []port.Received, more bool, err error) {
			keep, err = d.dropObsolete(ctx, batch)
			kept += len(keep)
			inTime = clock.Now().Before(deadline)
			return keep, inTime && kept < maxKept, err
		})
		if err != nil {
			return false, fmt.Errorf("prune dead letters: %w", err)
		}
		return kept == 0 && inTime, nil
	})
}

// sift shows a visitor the messages of a dead-letter queue, apart from the obsolete ones, which it drops.
func (d *DeadLetters) sift(ctx context.Context, queue port.Queue, visitor port.Visitor) error {
	if !slices.Contains(port.DeadLetterQueues, queue) {
		return fmt.Errorf("%q is not one of the dead-letter queues, %q", queue, port.DeadLetterQueues)
	}
	if queue != port.Exhausted {
		return port.Sift(ctx, d.Queue.Queues, queue, visitor)
	}
	return port.Sift(ctx, d.Queue.Queues, queue, func(batch []port.Received) (keep []port.Received, more bool, _ error) {
		rest, err := d.dropObsolete(ctx, batch)
		if err != nil {
			return rest, false, err
		}
		return visitor(rest)
	})
}

// dropObsolete removes the obsolete letters from the Exhausted queue, and returns the others.
func (d *DeadLetters) dropObsolete(ctx context.Context, batch []port.Received) (rest []port.Received, err error) {
	isObsolete := make([]bool, len(batch))
	errs := parallel.Do(len(batch), func(i int) (err error) {
		isObsolete[i], err = d.isObsolete(ctx, batch[i])
		return err
	})
	var obsolete []port.Received
	for i, letter := range batch {
		if isObsolete[i] {
			obsolete = append(obsolete, letter)
		} else {
			rest = append(rest, letter)
		}
	}
	return rest, errors.Join(append(errs, d.remove(ctx, port.Exhausted, obsolete))...)
}

// isObsolete reports whether a letter is of a delivery that has outlived it, of a forgotten subscription, or of a test, as older versions queued.
func (d *DeadLetters) isObsolete(ctx context.Context, letter port.Received) (bool, error) {
	m, unreadable := Decode(letter.Body)
	if unreadable != nil || len(m.Tasks) == 0 {
		return false, nil
	}
	records, err := d.Records.Read(ctx, m.To(), m.Tasks...)
	if err != nil {
		return false, err
	}
	for i := range records {
		if !records[i].OutlivedDeadLetter() && !m.Tasks[i].IsTest() {
			exists, err := d.Subscriptions.Exists(ctx, m.To())
			return err == nil && !exists, err
		}
	}
	return true, nil
}

func (d *DeadLetters) remove(ctx context.Context, queue port.Queue, letters []port.Received) error {
	if len(letters) == 0 {
		return nil
	}
	return d.Queue.Queues.Ack(ctx, queue, letters...)
}
