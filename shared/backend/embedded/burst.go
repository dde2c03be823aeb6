package embedded

import (
	"sync/atomic"
	"time"
)

const (
	// Commits to the log that follow each other within burstGap are a burst.
	burstGap = 10 * time.Millisecond
	// burstLinger is the longest that a batch waits for commits, which would otherwise just miss its sync. A log's own linger is as long.
	burstLinger = 3 * time.Millisecond
	// Waiting for fewer than minSiblings commits costs more than a sync, and more than maxSiblings gain little.
	minSiblings, maxSiblings = 4, 32
)

// A burst predicts the next commits to the log from the last ones. A publisher who has been answered
// tends to publish again, and a sync takes about as much CPU time as a small event does.
type burst struct {
	// underWay counts the commits whose callers wait.
	underWay atomic.Int32

	// The rest belongs to the writer. syncedAt has the times of the last two batches
	// that held a commit, and siblings is how many commits were under way at the later one.
	syncedAt [2]time.Time
	siblings int
}

// synced notes a batch that held a commit, before its callers are answered.
func (b *burst) synced() {
	b.syncedAt, b.siblings = [2]time.Time{b.syncedAt[1], time.Now()}, int(b.underWay.Load())
}

// expected returns how many commits the next batch should linger for.
func (b *burst) expected() int {
	switch {
	case b.siblings >= minSiblings && time.Since(b.syncedAt[1]) < burstGap:
		return min(b.siblings, maxSiblings)
	case time.Since(b.syncedAt[0]) < burstGap:
		return 1
	}
	return 0
}
