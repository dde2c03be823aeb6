package eventlog

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
)

// A HistoryQuery asks for an execution's events in the order in which they occurred.
type HistoryQuery struct {
	ExecutionID string
	Match       func(*event.Meta) bool
	// After, unless empty, is the id of the last event of the page before.
	After string
	// Limit, unless zero, is the most events to return.
	Limit int
}

// An occurrence is an event with its rank in a history.
type occurrence struct {
	at        time.Time
	place     Cursor
	event     event.Event
	footprint int64
}

func compareOccurrences(a, b *occurrence) int {
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.place.Position, b.place.Position), cmp.Compare(a.place.Index, b.place.Index))
}

// History returns a page of an execution's events, ordered by occurredAt and
// then id, and whether more follow. It holds two pages in memory at most.
//
// When memory is short it is refused rather than cut, since clients take a short history for the whole.
func (l *Log) History(ctx context.Context, org string, query HistoryQuery) (events []event.Event, more bool, err error) {
	after, err := l.historyStart(ctx, org, query)
	if err != nil {
		return nil, false, err
	}
	head, _, err := l.readLink(ctx, executionHeadKey(org, query.ExecutionID))
	if err != nil {
		return nil, false, err
	}
	s := l.newScan(ctx, org)
	defer s.close()
	page := earliest{scan: s, limit: query.Limit}
	for entry, err := range s.entries(ctx, query.ExecutionID, l.Beginning(), head) {
		if err != nil {
			return nil, false, err
		}
		for i := range entry.Summaries {
			summary := &entry.Summaries[i]
			found := &occurrence{at: summary.occurredAt, place: entry.Cursor(summary)}
			if !query.Match(&summary.Meta) || after != nil && compareOccurrences(found, after) <= 0 || !page.wants(found) {
				continue
			}
			found.event, err = entry.detach(summary)
			if err != nil {
				return nil, false, err
			}
			found.footprint = summary.footprint()
			if err := page.add(found); err != nil {
				return nil, false, err
			}
		}
	}
	page.trim()
	for _, found := range page.kept {
		events = append(events, found.event)
	}
	return events, page.firstDropped != nil, nil
}

func (l *Log) historyStart(ctx context.Context, org string, query HistoryQuery) (*occurrence, error) {
	if query.After == "" {
		return nil, nil
	}
	commit, summary, err := l.locate(ctx, org, query.After)
	if err != nil {
		return nil, err
	}
	if summary.ExecutionID != query.ExecutionID || !query.Match(&summary.Meta) {
		return nil, ErrCursorInvalid
	}
	return &occurrence{at: summary.occurredAt, place: commit.Cursor(summary)}, nil
}

// earliest keeps the first page of the occurrences that it is given in any order.
type earliest struct {
	scan  *scan
	limit int

	kept         []*occurrence
	firstDropped *occurrence
	// bytes is the kept events' JSON, footprint all of their memory, and reserved the most that was granted.
	bytes               int
	footprint, reserved int64
}

func (e *earliest) wants(found *occurrence) bool {
	return e.firstDropped == nil || compareOccurrences(found, e.firstDropped) < 0
}

func (e *earliest) add(found *occurrence) error {
	e.kept = append(e.kept, found)
	e.count(found)
	if e.bytes > 2*MaxPageBytes || e.limit > 0 && len(e.kept) > 2*e.limit {
		e.trim()
	}
	missing := e.footprint - e.reserved
	if missing <= 0 || e.scan.keep(missing) {
		e.reserved = max(e.reserved, e.footprint)
		return nil
	}
	// One page may fit where two don't. It must leave some room, or each further event would need a sort.
	e.trim()
	if e.footprint > e.reserved/8*7 {
		return e.scan.memory.Refusal(missing)
	}
	return nil
}

func (e *earliest) count(found *occurrence) {
	e.bytes += len(found.event.JSON)
	e.footprint += found.footprint
}

func (e *earliest) trim() {
	slices.SortFunc(e.kept, compareOccurrences)
	e.bytes, e.footprint = 0, 0
	for i, found := range e.kept {
		if e.bytes >= MaxPageBytes || e.limit > 0 && i == e.limit {
			e.firstDropped = found
			e.kept = slices.Delete(e.kept, i, len(e.kept))
			return
		}
		e.count(found)
	}
}
