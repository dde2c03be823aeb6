package ordered

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/delivery/dispatch"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// sharedScanTime is one organization's part of a sweep.
	sharedScanTime = 5 * time.Second

	// Until the cursors are stored, each sweep reads the same commits again, and so does a cursor that is woken.
	// They are stored once that reading costs more than their writes, or would hold an event up.
	readsPerWrite      = 5
	maxUnstoredCommits = 2000
	maxUnstoredEvents  = 10_000

	// maxCursorWrites is how many are written side by side.
	maxCursorWrites = 16
)

// A sharedScan reads the log once for all of an organization's cursors that are behind its end. Dispatch sends no
// wake for an event that a subscription doesn't want, so most of them have nothing to send, and need only be moved on.
type sharedScan struct {
	*Sweeper
	org    string
	newest uint64

	// behind are the cursors that want nothing of what has been read, and wanting the ones that may.
	behind, wanting []*sweptCursor
	// commits and events count what has been read.
	commits, events int
}

// run reads a chunk even if the time is up, so that each sweep gets further.
func (s *sharedScan) run(ctx context.Context, until time.Time) error {
	clock := s.Worker.Clock
	started := clock.Now()
	for !s.finished() {
		release, ok := s.Worker.takeRange(ctx, s.holder())
		if !ok {
			break
		}
		err := s.readChunk(ctx)
		release()
		if err != nil {
			return err
		}
		now := clock.Now()
		if now.After(until) || now.Sub(started) > sharedScanTime {
			break
		}
	}
	if !s.isWorthStoring() {
		return nil
	}
	return s.store(ctx)
}

func (s *sharedScan) holder() budget.Holder { return budget.Holder{Org: s.org, Member: "sweep"} }

func (s *sharedScan) finished() bool { return s.lowest() >= s.newest }

// lowest is the position of the cursor that is furthest behind.
func (s *sharedScan) lowest() uint64 {
	if len(s.behind) == 0 {
		return s.newest
	}
	return slices.MinFunc(s.behind, func(a, b *sweptCursor) int { return cmp.Compare(a.After, b.After) }).After
}

// readChunk moves each cursor past the next chunk, unless it may want an event of that.
func (s *sharedScan) readChunk(ctx context.Context) error {
	w := s.Worker
	over := schedule.Range{After: s.lowest(), Through: s.newest}
	commits, rest, err := dispatch.ReadChunk(ctx, w.Log, s.org, over)
	if err != nil {
		return err
	}
	candidates, err := s.Subscriptions.Candidates(ctx, s.org, commits)
	if err != nil {
		return err
	}
	isCandidate := make(map[string]bool, len(candidates))
	for _, sub := range candidates {
		isCandidate[sub.ID] = true
	}
	slicer := w.Budget.LazySlicer(s.holder(), w.Clock.Now)
	defer slicer.Stop()
	var behind []*sweptCursor
	for _, c := range s.behind {
		if err := slicer.Yield(ctx); err != nil {
			return err
		}
		if isCandidate[c.sub.ID] && c.mayWant(commits) {
			s.wanting = append(s.wanting, c)
			continue
		}
		if c.After < rest.After {
			c.After, c.Taken, c.moved = rest.After, 0, true
		}
		behind = append(behind, c)
	}
	s.behind = behind
	s.commits += int(rest.After - over.After)
	for _, commit := range commits {
		s.events += len(commit.Summaries)
	}
	return nil
}

// mayWant leaves a content filter to the cursor's own worker, since it can't be shared.
func (c *sweptCursor) mayWant(commits []*eventlog.Commit) bool {
	for _, commit := range commits {
		period := c.sub.At(commit.Position)
		if commit.Position <= c.After || !period.Owes() {
			continue
		}
		match := period.For(c.sub.By)
		for meta := range eventlog.Kinds(commit) {
			if match.Meta(meta) {
				return true
			}
		}
	}
	return false
}

func (s *sharedScan) isWorthStoring() bool {
	return s.StoreEveryMove || !s.finished() || s.commits >= min(readsPerWrite*len(s.behind), maxUnstoredCommits) || s.events >= maxUnstoredEvents
}

// store needs no lease, because each write is on condition that the cursor is as it was read, when it had no holder.
func (s *sharedScan) store(ctx context.Context) error {
	var writes errgroup.Group
	writes.SetLimit(maxCursorWrites)
	for _, c := range s.behind {
		if !c.moved {
			continue
		}
		writes.Go(func() error {
			err := s.Worker.Tables.Write(ctx, port.PutJSON(c.Key, &c.cursor).If(c.Version))
			if err != nil && !port.IsConflict(err) {
				return fmt.Errorf("move an idle cursor: %w", err)
			}
			return nil
		})
	}
	return writes.Wait()
}
