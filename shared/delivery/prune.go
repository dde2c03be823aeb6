package delivery

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
)

// A queue can't delete a message by its content. So the success of a delivery
// that has a dead letter leaves a reminder, and while there is one, each sweep
// goes through the queue and drops the letters that no longer stand.
const (
	// reminderInterval keeps a large recovery from writing the one reminder for each of its deliveries.
	reminderInterval = 10 * time.Second
	// reminderLife outlasts that interval, the write of the success's record, and a dead letter that was still being sent.
	reminderLife = 2 * time.Minute
	// pruneTime leaves a sweep most of its minute.
	pruneTime = 15 * time.Second
	// maxStanding bounds what a sweep spends on letters that keep the alarm on in any case.
	maxStanding = 100
)

var reminderKey = port.Key{Table: port.Deliveries, Partition: "prune-dead-letters", Sort: port.Only}

type reminder struct {
	At time.Time `json:"at"`
}

func (s *Service) remindToPrune(ctx context.Context) error {
	now := s.Clock.Now()
	last := s.lastReminder.Load()
	if last != nil && now.Sub(*last) < reminderInterval {
		return nil
	}
	if err := s.Tables.Write(ctx, port.PutJSON(reminderKey, reminder{now.UTC()})); err != nil {
		return fmt.Errorf("write the reminder to prune dead letters: %w", err)
	}
	s.lastReminder.Store(&now)
	return nil
}

// prune keeps the reminder until it finds the queue empty, since a skim may miss letters.
func (s *Service) prune(ctx context.Context) error {
	due, version, err := port.GetJSON[reminder](ctx, s.Tables, reminderKey)
	if err != nil || version == port.Absent {
		return err
	}
	started, standing, inTime := s.Clock.Now(), 0, true
	err = port.Skim(ctx, s.Queues, port.Exhausted, func(batch []port.Received) (keep []port.Received, more bool, err error) {
		keep, err = s.dropObsolete(ctx, batch)
		standing, inTime = standing+len(keep), s.Clock.Now().Sub(started) < pruneTime
		return keep, inTime && standing < maxStanding, err
	})
	if err != nil {
		return fmt.Errorf("prune dead letters: %w", err)
	}
	if standing > 0 || !inTime || started.Sub(due.At) < reminderLife {
		return nil
	}
	err = s.Tables.Write(ctx, port.Delete(reminderKey).If(version))
	if port.IsConflict(err) {
		return nil // there is a newer reminder
	}
	return err
}

// dropObsolete acknowledges the letters of the Exhausted queue that no longer stand, and returns the others.
func (s *Service) dropObsolete(ctx context.Context, batch []port.Received) (standing []port.Received, err error) {
	isObsolete := make([]bool, len(batch))
	errs := concurrently(len(batch), func(i int) (err error) {
		isObsolete[i], err = s.isObsolete(ctx, batch[i])
		return err
	})
	var obsolete []port.Received
	for i, letter := range batch {
		if isObsolete[i] {
			obsolete = append(obsolete, letter)
		} else {
			standing = append(standing, letter)
		}
	}
	if len(obsolete) > 0 {
		errs = append(errs, s.Queues.Ack(ctx, port.Exhausted, obsolete...))
	}
	return standing, errors.Join(errs...)
}

// isObsolete reports whether a letter is of a delivery that has succeeded, or of a test, as older versions queued.
func (s *Service) isObsolete(ctx context.Context, letter port.Received) (bool, error) {
	m, unreadable := decodeMessage(letter.Body)
	if unreadable != nil || len(m.Tasks) == 0 {
		return false, nil
	}
	records, err := s.records(ctx, m.route(), m.Tasks...)
	if err != nil {
		return false, err
	}
	for i := range records {
		if !records[i].Delivered && !m.Tasks[i].isTest() {
			return false, nil
		}
	}
	return true, nil
}
