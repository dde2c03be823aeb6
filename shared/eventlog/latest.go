package eventlog

import (
	"context"
	"slices"
	"time"
)

// Latest returns up to limit of the newest matching events, oldest first, with a cursor
// at the end of the log. After a long scan, or when memory is short, it returns what it has.
func (l *Log) Latest(ctx context.Context, org string, match Match, limit int) (Page, error) {
	oldest, err := l.Seek(ctx, org, time.Time{})
	if err != nil {
		return Page{}, err
	}
	end, err := l.End(ctx, org)
	if err != nil {
		return Page{}, err
	}
	started := l.clock.Now()
	s := l.newScan(ctx, org)
	defer s.close()
	newestFirst := pageBuilder{scan: s, limit: limit}
	for commit, err := range s.steps(ctx, descending(oldest.Position+1, end.Position)) {
		if newestFirst.endsAt(err) {
			break
		}
		if err != nil {
			return Page{}, err
		}
		for i := len(commit.Summaries) - 1; i >= 0 && !newestFirst.full(); i-- {
			picked, err := s.picks(ctx, match, commit, &commit.Summaries[i])
			if picked {
				_, err = newestFirst.add(ctx, commit, &commit.Summaries[i])
			}
			if err != nil {
				return Page{}, err
			}
		}
		if newestFirst.full() || l.clock.Now().Sub(started) > maxScanTime {
			break
		}
	}
	slices.Reverse(newestFirst.events)
	return Page{Events: newestFirst.events, Next: end}, nil
}
