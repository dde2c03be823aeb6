package record

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// shards spreads a subscription's records, because one partition takes 1,000 writes a second.
const shards = 8

// A Store keeps the records in the Deliveries table.
type Store struct {
	// Reminder is set when a delivery that has a dead letter succeeds.
	Reminder PruneReminder

	tables port.Tables
	clock  port.Clock
	// lifetime is how long the log keeps an event.
	lifetime time.Duration
}

// NewStore returns a store whose records outlast events that the log keeps for lifetime.
func NewStore(tables port.Tables, clock port.Clock, lifetime time.Duration) *Store {
	return &Store{Reminder: PruneReminder{tables: tables, clock: clock}, tables: tables, clock: clock, lifetime: lifetime}
}

// Prefix returns where storage keeps an organization's records.
func Prefix(org string) port.Prefix {
	return port.Prefix{Table: port.Deliveries, Partition: "delivery/" + org + "/"}
}

func partition(sub subscription.Key, shard uint64) string {
	return Prefix(sub.Org).Partition + sub.ID + "/" + strconv.FormatUint(shard, 10)
}

func keyOf(sub subscription.Key, eventID string) port.Key {
	place, _ := eventlog.ParseID(sub.Org, eventID) // an id that doesn't parse has no record in any shard
	shard := (place.Position + uint64(place.Index)) % shards
	return port.Key{Table: port.Deliveries, Partition: partition(sub, shard), Sort: eventID}
}

func decode(key port.Key, item port.Item) (Record, error) {
	record, err := port.DecodeStored[Record](key, item)
	record.derive() // an older version may have written it
	return record, err
}

// Read returns the record for each task. One that doesn't exist yet is empty.
func (s *Store) Read(ctx context.Context, sub subscription.Key, tasks ...Task) ([]Record, error) {
	if len(tasks) == 0 {
		return nil, nil
	}
	records, _, err := s.ReadWith(ctx, sub, tasks)
	return records, err
}

// ReadWith is Read, and fetches other items in the same call to the table.
func (s *Store) ReadWith(ctx context.Context, sub subscription.Key, tasks []Task, others ...port.Key) ([]Record, map[port.Key]port.Item, error) {
	keys := make([]port.Key, len(tasks), len(tasks)+len(others))
	for i := range tasks {
		keys[i] = keyOf(sub, tasks[i].EventID)
	}
	items, err := s.tables.BatchGet(ctx, append(keys, others...))
	if err != nil {
		return nil, nil, fmt.Errorf("read deliveries: %w", err)
	}
	records := make([]Record, len(keys))
	for i, key := range keys {
		records[i], err = decode(key, items[key])
		if err != nil {
			return nil, nil, err
		}
	}
	return records, items, nil
}

// Update stores what change does to a record, if it reports a change. If another
// task was first, it reads the record again, in place, and calls change again.
func (s *Store) Update(ctx context.Context, record *Record, change func() (changed bool)) error {
	return port.Update(ctx, s.tables, s.clock, record, func() (bool, error) {
		record.derive() // as decode does, for a record that was read again
		if !change() {
			return false, nil
		}
		if record.OutlivedDeadLetter() && record.DeadLettered {
			// Before the record's write, so that a crash can't leave the dead letter without a reminder.
			if err := s.Reminder.set(ctx); err != nil {
				return false, err
			}
			record.DeadLettered = false
		}
		record.Expires = s.expiry(record)
		return true, nil
	})
}

// expiry has a record outlive both its event and the message of its next attempt.
func (s *Store) expiry(record *Record) time.Time {
	eventGone := s.clock.Now().Add(s.lifetime)
	messageGone := record.NextAttemptAt.Add(port.QueueRetention)
	if messageGone.After(eventGone) {
		return messageGone
	}
	return eventGone
}
