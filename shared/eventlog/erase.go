package eventlog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	// rewritesAtOnce bounds the commits that one call has unpacked.
	rewritesAtOnce = 8
	// minOverdue is the fewest expired commits that are looked for. DynamoDB deletes them within a few days, in any order.
	minOverdue = 10_000
)

// An Extent is the positions at which storage may hold a log's commits.
type Extent struct {
	First uint64 `json:"first"`
	Last  uint64 `json:"last"`
	// LastGone is the last position whose commit has expired, and so may be absent.
	LastGone uint64 `json:"lastGone"`
}

// Extent returns the extent of all that has been recorded. Its expired part is a quarter as long as the rest, or minOverdue.
func (l *Log) Extent(ctx context.Context, org string) (Extent, error) {
	last, err := l.Newest(ctx, org)
	if err != nil {
		return Extent{}, err
	}
	gone, err := l.search(ctx, org, time.Time{})
	if err != nil {
		return Extent{}, err
	}
	lastGone := min(gone.Position, last)
	overdue := min(max((last-lastGone)/4, minOverdue), lastGone)
	return Extent{First: lastGone - overdue + 1, Last: last, LastGone: lastGone}, nil
}

// A Selector picks events by their ids, which it gets only if it asks, and by what filters see of them.
type Selector func(id func() string, meta *event.Meta) bool

// Erase removes the data of the selected events from the commits at some positions of an extent, and from their executions' entries.
// It returns those events without their JSON, in the order of the positions, and also the ones that were erased before.
//
// Other processes may serve the data for MaxStaleness more.
func (l *Log) Erase(ctx context.Context, org string, extent Extent, positions []uint64, selects Selector) ([]event.Event, error) {
	commits, err := l.readStored(ctx, org, extent, positions)
	if err != nil {
		return nil, err
	}
	var found []event.Event
	var rewrites errgroup.Group
	rewrites.SetLimit(rewritesAtOnce)
	for _, stored := range commits {
		var indexes []uint16
		for i := range stored.Summaries {
			summary := &stored.Summaries[i]
			id := func() string { return stored.Cursor(summary).ID(org) }
			if selects(id, &summary.Meta) {
				indexes = append(indexes, summary.index)
				found = append(found, event.Event{ID: id(), Meta: summary.Meta})
			}
		}
		if len(indexes) > 0 {
			rewrites.Go(func() error { return l.rewrite(ctx, stored, indexes) })
		}
	}
	if err := rewrites.Wait(); err != nil {
		return nil, fmt.Errorf("rewrite a commit: %w", err)
	}
	return found, nil
}

// A storedCommit is a commit or an execution's entry, with the item that it was read from.
type storedCommit struct {
	*Commit
	item port.Item
}

// readStored returns the commits at the positions, with those that have expired and are still stored. It passes over no hole.
func (l *Log) readStored(ctx context.Context, org string, extent Extent, positions []uint64) (commits []storedCommit, _ error) {
	keys := make([]port.Key, len(positions))
	for i, position := range positions {
		keys[i] = commitKey(org, position)
	}
	items, err := l.tables.BatchGet(ctx, keys)
	if err != nil {
		return nil, fmt.Errorf("read commits: %w", err)
	}
	s := l.newScan(ctx, org)
	defer s.close()
	var lastAbsent uint64
	for i, key := range keys {
		item, found := items[key]
		if !found {
			lastAbsent = max(lastAbsent, positions[i])
			continue
		}
		if err := s.cpu.Yield(ctx); err != nil {
			return nil, err
		}
		commit, err := decodeCommit(org, item)
		if err != nil {
			return nil, err
		}
		commits = append(commits, storedCommit{commit, item})
	}
	s.cpu.Stop()
	if lastAbsent <= extent.LastGone {
		return commits, nil
	}
	gone, err := l.search(ctx, org, time.Time{})
	if err == nil && lastAbsent > gone.Position {
		err = errHole
	}
	return commits, err
}

// rewrite erases a commit's events at some indexes, in one transaction with their copies.
func (l *Log) rewrite(ctx context.Context, stored storedCommit, indexes []uint16) error {
	defer l.recent.remove(stored.Org, stored.Position)
	keys := append(stored.entryKeys(indexes), stored.item.Key)
	// A commit that needs no change has entries that need none, since they change together.
	_, changed, err := stored.without(indexes)
	if err != nil || !changed {
		return err
	}
	return port.RetryConflicts(ctx, l.clock, func() error {
		items, err := l.tables.BatchGet(ctx, keys)
		if err != nil {
			return err
		}
		writes := make([]port.Write, len(keys))
		for i, key := range keys {
			writes[i], err = erasingWrite(stored.Org, key, items[key], indexes)
			if err != nil {
				return err
			}
		}
		return l.tables.Write(ctx, writes...)
	})
}

func erasingWrite(org string, key port.Key, item port.Item, indexes []uint16) (port.Write, error) {
	if item.Version == port.Absent {
		return port.Check(key, port.Absent), nil // it has expired, unless its transaction is still becoming visible
	}
	commit, err := decodeCommit(org, item)
	if err != nil {
		return port.Write{}, err
	}
	rest, _, err := commit.without(indexes)
	if err != nil {
		return port.Write{}, err
	}
	return port.Rewrite(item, rest.encode(rest.join())), nil
}

// entryKeys returns the keys of the entries that hold a copy of an event at one of the indexes.
func (c *Commit) entryKeys(indexes []uint16) (keys []port.Key) {
	for _, index := range indexes {
		id := c.Summaries[index].ExecutionID
		key := executionEntryKey(c.Org, id, c.Position)
		if id != "" && !slices.Contains(keys, key) {
			keys = append(keys, key)
		}
	}
	return keys
}

// without returns the commit with the events at the indexes erased, which are sorted, and whether that changes it.
func (c *Commit) without(indexes []uint16) (rest *builder, changed bool, _ error) {
	rest = &builder{Commit: Commit{Org: c.Org, link: c.link, previous: c.previous}}
	for _, summary := range c.Summaries {
		e, err := c.Event(&summary)
		if err != nil {
			return nil, false, err
		}
		_, selected := slices.BinarySearch(indexes, summary.index)
		if selected && !e.IsErased() {
			e, changed = e.Erased(), true
		}
		rest.add(summary, e.JSON)
	}
	return rest, changed, nil
}

// isErased reports whether the event at a place is still stored, and erased.
func (l *Log) isErased(ctx context.Context, org string, place Cursor) (bool, error) {
	// The request has reserved memory for the events that it repeats, and a repeat must not be refused for want of more.
	commit, err := l.probe(unreserved(ctx), org, place.Position)
	if err != nil || commit == nil || commit.End().Stamp != place.Stamp || int(place.Index) >= len(commit.Summaries) {
		return false, err
	}
	e, err := commit.Event(&commit.Summaries[place.Index])
	return err == nil && e.IsErased(), err
}

// eraseRepeats takes the data out of the answer to a repeated publish, where the log has erased it.
func (l *Log) eraseRepeats(ctx context.Context, org string, result outcome) error {
	for _, r := range result.repeated {
		erased, err := l.isErased(ctx, org, r.place)
		if err != nil {
			return err
		}
		if erased {
			result.events[r.draft] = result.events[r.draft].Erased()
		}
	}
	return nil
}

// Erased reports, for each draft, whether an earlier request has recorded it and it has been erased since.
// It can tell only while the request's idempotency keys are remembered.
func (l *Log) Erased(ctx context.Context, org string, request Request) ([]bool, error) {
	erased := make([]bool, len(request.Drafts))
	parts, err := cut(org, request)
	var found markers
	if err == nil {
		found, err = l.checkClaims(ctx, parts)
	}
	if problem.Is(err, problem.CodeConflict) {
		return erased, nil // the keys are another request's, so this one was never recorded
	}
	if err != nil {
		return nil, err
	}
	next := 0
	for _, part := range parts {
		for i := range part.drafts {
			place, recorded := found.placeOf(part, i)
			if recorded {
				erased[next], err = l.isErased(ctx, org, place)
			}
			if err != nil {
				return nil, err
			}
			next++
		}
	}
	return erased, nil
}
