package delivery

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/port"
)

// The due index holds the messages whose wait is longer than a queue's delay
// can be. It is a few partitions of the Deliveries table, sorted by time.
const (
	dueShards = 16
	// sweepAhead queues a message early, with a delay, so a late sweep doesn't make it late.
	sweepAhead = 2 * SweepInterval
	sweepPage  = 25
	// deletesPerShard keeps a sweep within the connections that stay open.
	deletesPerShard = 4
)

func duePartition(shard int) string { return "due/" + strconv.Itoa(shard) }

func dueTime(t time.Time) string { return t.UTC().Format("20060102T150405.000000") }

// dueKey is the same for the same message and time, so scheduling twice is harmless.
func dueKey(body string, at time.Time) port.Key {
	sum := sha256.Sum256([]byte(body))
	return port.Key{Table: port.Deliveries, Partition: duePartition(int(at.UnixMicro() % dueShards)), Sort: fmt.Sprintf("%s/%x", dueTime(at), sum[:12])}
}

type dueEntry struct {
	At      time.Time `json:"at"`
	Message message   `json:"message"`
}

func dueWrite(m message, at time.Time) port.Write {
	return port.PutJSON(dueKey(m.queued(0).Body, at), dueEntry{at.UTC(), m})
}

// postpone has a message delivered at a later time.
func (s *Service) postpone(ctx context.Context, m message, at time.Time) error {
	queued := m.queued(at.Sub(s.Clock.Now()))
	if queued.Delay <= port.MaxDelay {
		return s.send(ctx, port.Retries, queued)
	}
	if err := s.Tables.Write(ctx, dueWrite(m, at)); err != nil {
		return fmt.Errorf("write due index: %w", err)
	}
	return nil
}

func (s *Service) sweepShard(ctx context.Context, shard int) (overdue time.Duration, err error) {
	horizon := dueTime(s.Clock.Now().Add(sweepAhead))
	var messages []port.Message
	var taken []port.Key
	flush := func() error {
		err := s.moveToQueue(ctx, port.Retries, messages, taken)
		messages, taken = nil, nil
		return err
	}
	for item, err := range port.Items(ctx, s.Tables, port.Query{Table: port.Deliveries, Partition: duePartition(shard), Limit: sweepPage}) {
		if err != nil {
			return overdue, fmt.Errorf("read due index: %w", err)
		}
		if item.Sort > horizon {
			break
		}
		entry, err := port.DecodeJSON[dueEntry](item)
		if err != nil { // it must not hold up those behind it
			s.Logger.ErrorContext(ctx, "an entry of the due index can't be read", "partition", item.Partition, "sort", item.Sort, "error", err)
			continue
		}
		wait := entry.At.Sub(s.Clock.Now())
		overdue = max(overdue, -wait)
		if messages, taken = append(messages, entry.Message.queued(wait)), append(taken, item.Key); len(taken) == sweepPage {
			if err := flush(); err != nil {
				return overdue, err
			}
		}
	}
	return overdue, flush()
}

// moveToQueue deletes only what it has queued: a crash in between repeats a message, and loses none.
func (s *Service) moveToQueue(ctx context.Context, queue port.Queue, messages []port.Message, entries []port.Key) error {
	if err := s.send(ctx, queue, messages...); err != nil {
		return err
	}
	// Separate deletes cost half as much as a transaction.
	var deletes errgroup.Group
	deletes.SetLimit(deletesPerShard)
	for _, key := range entries {
		deletes.Go(func() error { return s.Tables.Write(ctx, port.Delete(key)) })
	}
	return deletes.Wait()
}
