package eventlog

import (
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
)

// Latest returns up to limit of the newest matching events, oldest first, with
// a cursor at the end of the log. After a long scan it returns what it has.
func (l *Log) Latest(ctx context.Context, org string, match Match, limit int) (Page, error) {
	started := l.clock.Now()
	oldest, err := l.Seek(ctx, org, time.Time{})
	if err != nil {
		return Page{}, err
	}
	end, err := l.End(ctx, org)
	if err != nil {
		return Page{}, err
	}
	var newestFirst []event.Event
	bytes := 0
	wantsMore := func() bool { return len(newestFirst) < limit && bytes < MaxPageBytes }
	for last := end.Position; last > oldest.Position && wantsMore() && l.clock.Now().Sub(started) < maxScanTime; {
		count := min(last-oldest.Position, backwardCommits)
		var commits []*Commit
		for commit, err := range l.Commits(ctx, org, last-count+1, last) {
			if err != nil {
				return Page{}, err
			}
			commits = append(commits, commit)
		}
		for _, commit := range slices.Backward(commits) {
			for i := len(commit.Summaries) - 1; i >= 0 && wantsMore(); i-- {
				e, ok, err := match.Take(commit, &commit.Summaries[i])
				if err != nil {
					return Page{}, err
				}
				if ok {
					newestFirst = append(newestFirst, e)
					bytes += len(e.JSON)
				}
			}
		}
		last -= count
	}
	slices.Reverse(newestFirst)
	return Page{Events: newestFirst, Next: end}, nil
}

// backwardCommits is how many commits Latest holds at a time.
const backwardCommits = 32
