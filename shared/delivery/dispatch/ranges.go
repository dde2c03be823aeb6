package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/record"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/subscription"
)

// A range is worked through in chunks. The rest is queued before a chunk's message is acknowledged, so a
// range of any length survives crashes and fits into a Lambda's time. All that comes of it goes to the
// queue of retries, so that it delays no new event.
//
// A chunk ends at either of these, which is a second or two of work.
const (
	maxChunkCommits = 500
	maxChunkEvents  = 2000
)

// Between returns the range that was recorded from since until before until, or to the end if that is zero.
func Between(ctx context.Context, log *eventlog.Log, org string, since, until time.Time) (schedule.Range, error) {
	start, err := log.Seek(ctx, org, since)
	if err != nil {
		return schedule.Range{}, err
	}
	end, err := log.End(ctx, org)
	if err == nil && !until.IsZero() {
		end, err = log.Seek(ctx, org, until)
	}
	return schedule.Range{After: start.Position, Through: end.Position}, err
}

// ReadChunk returns the first commits of a range, and the rest of the range. It skips what has expired.
func ReadChunk(ctx context.Context, log *eventlog.Log, org string, over schedule.Range) (commits []*eventlog.Commit, rest schedule.Range, _ error) {
	rest = over
	events, bytes := 0, 0
	for commit, err := range log.Commits(ctx, org, over.After+1, min(over.Through, over.After+maxChunkCommits)) {
		if errors.Is(err, eventlog.ErrCursorExpired) {
			oldest, err := log.Seek(ctx, org, time.Time{})
			rest.After = max(rest.After+1, oldest.Position)
			return commits, rest, err
		}
		if err != nil {
			return nil, rest, err
		}
		commits = append(commits, commit)
		rest.After = commit.Position
		events += len(commit.Summaries)
		bytes += commit.Size()
		if events >= maxChunkEvents || bytes >= eventlog.MaxPageBytes {
			break
		}
	}
	return commits, rest, nil
}

// Redispatch dispatches the first chunk of a range again, and queues the rest.
func (d *Dispatcher) Redispatch(ctx context.Context, to subscription.Key, over schedule.Range) error {
	commits, rest, err := ReadChunk(ctx, d.Log, to.Org, over)
	if err != nil {
		return err
	}
	if err := d.dispatch(ctx, port.Retries, to, commits); err != nil {
		return err
	}
	return d.Queue.Send(ctx, port.Retries, schedule.ForRanges(to, rest)...)
}

// Recover queues the first chunk of an unordered subscription's recovery, and the rest as a range. Unlike
// Redispatch, it includes the events of times when the subscription was inactive.
func (d *Dispatcher) Recover(ctx context.Context, sub subscription.Owned, over schedule.Range) error {
	commits, rest, err := ReadChunk(ctx, d.Log, sub.By.Org, over)
	if err != nil {
		return err
	}
	var tasks []record.Task
	outOfTime := StartFilterTimer(d.Clock)
	for _, commit := range commits {
		period := sub.At(commit.Position)
		tasks, err = appendSelected(tasks, commit, period.For(sub.By))
		if err != nil {
			return err
		}
		if outOfTime() {
			rest.After = commit.Position
			break
		}
	}
	if err := d.Queue.Send(ctx, port.Retries, schedule.Attempts(sub.Key(), record.Recoveries(tasks, over.Round))...); err != nil {
		return err
	}
	return d.Queue.Send(ctx, port.Retries, schedule.ForRanges(sub.Key(), rest)...)
}
