package eventlog

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
)

const (
	// MaxPageBytes ends a page. With the event that crosses it, and in base64,
	// an answer still fits Lambda's 6 MB.
	MaxPageBytes = 4_000_000
	// maxScanTime is how long a page may look for matches.
	maxScanTime = 10 * time.Second
	// lookAhead is how many commits past a full page are read to tell whether there is more.
	lookAhead = 16
)

// A Page is a run of matching events.
type Page struct {
	Events []event.Event
	// Next continues the read. It is past the events that did not match.
	Next Cursor
	// More says that the page did not reach the end.
	More bool
}

// Read returns up to limit matching events that follow a cursor, in recorded
// order. The page is empty only at the end of the log, or after a long scan.
func (l *Log) Read(ctx context.Context, org string, from Cursor, match Match, limit int) (Page, error) {
	started := l.clock.Now()
	end, err := l.End(ctx, org)
	if err != nil {
		return Page{}, err
	}
	page := Page{Next: from, More: true}
	bytes, pastFull := 0, 0
	full := func() bool { return len(page.Events) == limit || bytes >= MaxPageBytes }
	for commit, err := range l.Commits(ctx, org, from.Next(), end.Position) {
		if err != nil {
			return Page{}, err
		}
		summaries := commit.After(from)
		for i := range summaries {
			e, ok, err := match.Take(commit, &summaries[i])
			switch {
			case err != nil:
				return Page{}, err
			case ok && full():
				return page, nil
			case ok:
				page.Events = append(page.Events, e)
				bytes += len(e.JSON)
			}
			page.Next = commit.Cursor(&summaries[i])
		}
		page.Next = commit.End()
		if full() {
			pastFull++
		}
		if commit.Position < end.Position && (pastFull > lookAhead || l.clock.Now().Sub(started) > maxScanTime) {
			return page, nil
		}
	}
	page.More = false
	// The end's time is now, so a reader that keeps up never expires.
	if !end.Before(page.Next) {
		page.Next = end
	}
	return page, nil
}
