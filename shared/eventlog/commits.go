package eventlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// A scan fetches few commits at first, since most pages need few, and then more at a time.
const (
	firstFetchCommits = 4
	maxFetchCommits   = 100
	maxFetchBytes     = 4 << 20
)

// Commits yields the commits from first to last, which must have been
// committed. It ends with ErrCursorExpired at one that is no longer kept.
func (l *Log) Commits(ctx context.Context, org string, first, last uint64) iter.Seq2[*Commit, error] {
	return func(yield func(*Commit, error) bool) {
		for count := uint64(firstFetchCommits); first <= last; {
			commits, err := l.fetch(ctx, org, first, min(count, last-first+1))
			if err != nil {
				yield(nil, err)
				return
			}
			largest := 1
			for _, commit := range commits {
				commit, err = l.require(ctx, org, first, commit)
				if !yield(commit, err) || err != nil {
					return
				}
				first++
				largest = max(largest, commit.Size())
			}
			count = min(4*count, maxFetchCommits, uint64(maxFetchBytes/largest))
		}
	}
}

// fetch returns count commits, with nil for each that is absent.
func (l *Log) fetch(ctx context.Context, org string, first, count uint64) ([]*Commit, error) {
	commits := make([]*Commit, count)
	var missing []port.Key
	for i := range count {
		if commit, ok := l.recent.get(org, first+i); ok {
			commits[i] = commit
		} else {
			missing = append(missing, commitKey(org, first+i))
		}
	}
	if len(missing) == 0 {
		return commits, nil
	}
	items, err := l.tables.BatchGet(ctx, missing)
	if err != nil {
		return nil, fmt.Errorf("read commits: %w", err)
	}
	for i := range count {
		if item, ok := items[commitKey(org, first+i)]; ok {
			commits[i], err = decodeCommit(org, item)
			if err != nil {
				return nil, err
			}
		}
	}
	return commits, nil
}

// probe returns the commit at position, or nil if it is absent.
func (l *Log) probe(ctx context.Context, org string, position uint64) (*Commit, error) {
	commits, err := l.fetch(ctx, org, position, 1)
	if err != nil || commits[0] == nil {
		return nil, err
	}
	l.recent.add(commits[0])
	return commits[0], nil
}

// commitAt returns a commit that is known to have been committed, or ErrCursorExpired.
func (l *Log) commitAt(ctx context.Context, org string, position uint64) (*Commit, error) {
	if commit, ok := l.recent.get(org, position); ok {
		return l.require(ctx, org, position, commit)
	}
	read := l.recent.reads.DoChan(commitKey(org, position).Partition, func() (any, error) {
		// Other callers share this read, so it must outlive the context of the one that began it.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		defer cancel()
		return l.probe(ctx, org, position)
	})
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case found := <-read:
		if found.Err != nil {
			return nil, found.Err
		}
		return l.require(ctx, org, position, found.Val.(*Commit))
	}
}

// require takes what a read found at position. If that was nothing, the
// commit has either expired or is not visible yet, and it finds out which.
func (l *Log) require(ctx context.Context, org string, position uint64, found *Commit) (*Commit, error) {
	if found == nil {
		lastGone, err := l.search(ctx, org, time.Time{})
		if err != nil {
			return nil, err
		}
		if position <= lastGone.Position {
			return nil, ErrCursorExpired
		}
		err = l.awaitVisible(ctx, func() (bool, error) {
			found, err = l.probe(ctx, org, position)
			return found != nil, err
		})
		if err != nil {
			return nil, err
		}
	}
	if found.gone(l.clock.Now()) {
		return nil, ErrCursorExpired
	}
	return found, nil
}

// Event returns the event with that id, unless it is older than the retention.
func (l *Log) Event(ctx context.Context, org, id string) (event.Event, error) {
	if place, ok := ParseID(org, id); !ok || place.Time.Before(l.oldestServed()) {
		return event.Event{}, problem.NotFound("event")
	}
	_, err := l.Resume(ctx, org, id)
	if problem.Is(err, problem.CodeInvalid) {
		return event.Event{}, problem.NotFound("event")
	}
	if err != nil {
		return event.Event{}, err
	}
	return l.Kept(ctx, org, id)
}

// Kept returns an event that is known to have been recorded, for as long as its commit is kept.
func (l *Log) Kept(ctx context.Context, org, id string) (event.Event, error) {
	commit, summary, err := l.locate(ctx, org, id)
	if errors.Is(err, ErrCursorInvalid) || errors.Is(err, ErrCursorExpired) {
		return event.Event{}, problem.NotFound("event")
	}
	if err != nil {
		return event.Event{}, err
	}
	return commit.Event(summary)
}

func (l *Log) locate(ctx context.Context, org, id string) (*Commit, *Summary, error) {
	place, ok := ParseID(org, id)
	if !ok || place.Next() != place.Position || place.Position == 0 {
		return nil, nil, ErrCursorInvalid
	}
	commit, err := l.commitAt(ctx, org, place.Position)
	if err != nil {
		return nil, nil, err
	}
	if commit.End().Stamp != place.Stamp || int(place.Index) >= len(commit.Summaries) {
		return nil, nil, ErrCursorInvalid
	}
	return commit, &commit.Summaries[place.Index], nil
}
