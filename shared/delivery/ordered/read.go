package ordered

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/dispatch"
	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
)

const (
	// maxBatchBytes ends a batch early, at a size that most servers take.
	maxBatchBytes = 1_000_000
	// filterTime is how long one step may go on starting commits. Only costly content filters come near it.
	filterTime = time.Second
)

// readBatch moves the cursor past the next request's events, and makes a batch of those that are not delivered yet.
// It works on a copy, so after an error the cursor has not moved past events that are in no batch.
func (l *lease) readBatch(ctx context.Context) (err error) {
	c := l.cursor
	if err := l.readAhead(ctx, &c); err != nil {
		return err
	}
	c.Batch, err = l.takeOwed(&c)
	if err != nil {
		return err
	}
	c.records, err = l.worker.Records.Read(ctx, l.key, c.Batch...)
	if err != nil {
		return err
	}
	records := c.records
	c.drop(func(i int) bool { return records[i].Delivered })
	l.cursor = c
	return nil
}

// readAhead reads the commits that follow c, unless it has them already. If they have expired, it moves c past them.
func (l *lease) readAhead(ctx context.Context, c *cursor) error {
	if len(l.ahead) > 0 && l.ahead[0].Position == c.After+1 {
		return nil
	}
	commits, rest, err := dispatch.ReadChunk(ctx, l.worker.Log, l.key.Org, schedule.Range{After: c.After, Through: l.newest})
	if err != nil {
		return err
	}
	l.ahead = commits
	if len(commits) == 0 {
		c.After, c.Taken = rest.After, 0
	}
	return nil
}

// takeOwed moves c through the commits that were read ahead until a batch is full, and returns the owed events that it passed.
func (l *lease) takeOwed(c *cursor) (batch []record.Task, _ error) {
	deadline := l.worker.Clock.Now().Add(filterTime)
	bytes := 0
	for len(l.ahead) > 0 {
		commit := l.ahead[0]
		period := l.sub.At(commit.Position)
		match := period.For(l.sub.By)
		owed := period.Owes() || c.Recovery.Contains(commit.Position)
		for ; owed && c.Taken < len(commit.Summaries); c.Taken++ {
			if len(batch) == maxEvents(l.sub.Subscription) {
				return batch, nil
			}
			e, selected, err := match.Take(commit, &commit.Summaries[c.Taken])
			if err != nil {
				return nil, err
			}
			if !selected {
				continue
			}
			bytes += len(e.JSON)
			if len(batch) > 0 && bytes > maxBatchBytes {
				return batch, nil
			}
			batch = append(batch, record.Task{EventID: e.ID, EventType: e.Type})
		}
		c.After, c.Taken = commit.Position, 0
		l.ahead = l.ahead[1:]
		if l.worker.Clock.Now().After(deadline) {
			break
		}
	}
	return batch, nil
}

// readRecords reads the batch's records, and drops the events that need no request any more.
func (l *lease) readRecords(ctx context.Context) (err error) {
	l.cursor.records, err = l.worker.Records.Read(ctx, l.key, l.cursor.Batch...)
	if err != nil {
		return err
	}
	l.cursor.skipDelivered(l.sub.Subscription)
	return nil
}
