package eventlog

import (
	"context"
	"time"
)

const (
	// maxScanTime is how long a page may look for matches.
	maxScanTime = 10 * time.Second
	// lookAhead is how many commits past a full page are read to tell whether there is more.
	lookAhead = 16
)

// Read returns up to limit matching events that follow a cursor, in recorded order, and fewer
// when memory is short. The page is empty only at the end of the log, or after a long scan.
func (l *Log) Read(ctx context.Context, org string, from Cursor, match Match, limit int) (Page, error) {
	started := l.clock.Now()
	end, err := l.End(ctx, org)
	if err != nil {
		return Page{}, err
	}
	s := l.newScan(ctx, org)
	defer s.close()
	page := pageBuilder{scan: s, limit: limit}
	next, pastFull := from, 0
	unfinished := func() Page { return Page{Events: page.events, Next: next, More: true} }
	for commit, err := range s.steps(ctx, ascending(from.Next(), end.Position)) {
		if page.endsAt(err) {
			return unfinished(), nil
		}
		if err != nil {
			return Page{}, err
		}
		summaries := commit.After(from)
		for i := range summaries {
			picked, err := s.picks(ctx, match, commit, &summaries[i])
			added := false
			if picked {
				added, err = page.add(ctx, commit, &summaries[i])
			}
			if err != nil {
				return Page{}, err
			}
			if picked && !added {
				return unfinished(), nil
			}
			next = commit.Cursor(&summaries[i])
		}
		next = commit.End()
		if page.full() {
			pastFull++
		}
		if commit.Position < end.Position && (pastFull > lookAhead || l.clock.Now().Sub(started) > maxScanTime) {
			return unfinished(), nil
		}
	}
	// The end's time is now, so a reader that keeps up never expires.
	if !end.Before(next) {
		next = end
	}
	return Page{Events: page.events, Next: next}, nil
}
