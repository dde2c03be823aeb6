package ordered

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/delivery/dispatch"
	"github.com/eventail-dev/eventail/shared/delivery/schedule"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

// rangeWait is the longest wait for a place in the budget's Ranges. It leaves a step the time for its request.
const rangeWait = 4 * time.Second

// takeRange waits for the right to read a chunk of the log, which bounds how many chunks are in memory. Unless it gives up, the caller must call release.
func (w *Worker) takeRange(ctx context.Context, holder budget.Holder) (release func(), ok bool) {
	ctx, cancel := context.WithTimeout(ctx, rangeWait)
	defer cancel()
	if w.Budget.Ranges.Acquire(ctx, holder, 1) != nil {
		return nil, false
	}
	return func() { w.Budget.Ranges.Release(holder, 1) }, true
}

// A readAhead is the commits that follow a cursor, as far as they have been read. What a batch
// leaves of them is kept for the next only if the process has the memory, since a request may take long.
type readAhead struct {
	log     *eventlog.Log
	memory  *budget.Pool
	org     string
	commits []*eventlog.Commit
	// read is how many commits there were at first, and held what they take of the memory.
	read int
	held int64
	// limit, unless zero, is the most commits to read at once, because more could not be kept.
	limit uint64
}

// holder is one member for all of an organization's cursors, so that they leave it room for their requests' bodies.
func (a *readAhead) holder() budget.Holder { return budget.Holder{Org: a.org, Member: "cursors"} }

func (a *readAhead) follows(c *cursor) bool {
	return len(a.commits) > 0 && a.commits[0].Position == c.After+1
}

// fill reads the commits that follow c. If they have expired, it moves c past them.
func (a *readAhead) fill(ctx context.Context, c *cursor, newest uint64) error {
	a.drop()
	if a.limit > 0 {
		newest = min(newest, c.After+a.limit)
	}
	commits, rest, err := dispatch.ReadChunk(ctx, a.log, a.org, schedule.Range{After: c.After, Through: newest})
	if err != nil {
		return err
	}
	a.commits, a.read = commits, len(commits)
	if len(commits) == 0 {
		c.After, c.Taken = rest.After, 0
	}
	return nil
}

// pass lets go of the first commit.
func (a *readAhead) pass() {
	a.commits[0] = nil
	a.commits = a.commits[1:]
}

// keepRest counts the commits that are left against the memory, or else drops them.
func (a *readAhead) keepRest() {
	if len(a.commits) == 0 {
		a.drop()
		a.limit = 0
		return
	}
	if a.held > 0 {
		return
	}
	var bytes int64
	for _, commit := range a.commits {
		bytes += commit.Footprint()
	}
	if a.memory.TryAcquire(a.holder(), bytes) {
		a.held, a.limit = bytes, 0
		return
	}
	used := a.read - len(a.commits)
	a.commits, a.limit = nil, 2*uint64(used+1)
}

func (a *readAhead) drop() {
	if a.held > 0 {
		a.memory.Release(a.holder(), a.held)
	}
	a.commits, a.held = nil, 0
}
