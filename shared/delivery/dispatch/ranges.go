package dispatch

import (
	"context"
	"errors"
	"time"

	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

// A chunk ends at either of these.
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
	rest.Skip = 0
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
