package eventlog

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/eventail-dev/eventail/shared/hint"
)

// longestPause is how late a follower finds a commit whose hint is missing, at most.
const longestPause = 10 * time.Minute

// NewMailbox returns a mailbox for this process's followers, or nil if no other process appends.
func (l *Log) NewMailbox(allSend func(context.Context) bool, logger *slog.Logger) *hint.Mailbox {
	if !l.shared {
		return nil
	}
	// A follower's End is as old as its last poll, and must be far from expiring.
	pause := max(min(longestPause, l.retention/60), pollInterval)
	return hint.NewMailbox(hint.Config{Tables: l.tables, Clock: l.clock, AllSend: allSend, Logger: logger, LongestPause: pause})
}

// hintAt tells other processes' followers of a commit while that is being written, and returns a function that waits for it.
func (l *Log) hintAt(ctx context.Context, p *plan) (wait func()) {
	var sending sync.WaitGroup
	if l.shared && len(p.Summaries) > 0 && hint.IsDue(p.previous.RecordedAt, p.RecordedAt) {
		sending.Go(func() { _ = hint.Send(ctx, l.tables, l.clock, p.Org) }) // a follower that misses it says so
	}
	return sending.Wait
}

// A Follower waits for one log to grow, for as long as its process has a use for that.
type Follower struct {
	log *Log
	org string
	// watch is nil if no other process appends.
	watch *hint.Watch

	mu  sync.Mutex
	end Cursor
}

// Follow returns a follower that begins at the log's end. The mailbox is NewMailbox's. The caller must Close it.
func (l *Log) Follow(org string, end Cursor, mailbox *hint.Mailbox) *Follower {
	f := &Follower{log: l, org: org, end: end}
	if mailbox != nil {
		f.watch = mailbox.Watch(org)
	}
	return f
}

// Close is for the goroutine that calls Wait.
func (f *Follower) Close() {
	if f.watch != nil {
		f.watch.Close()
	}
}

// Wait blocks until the log has grown past position, and returns the newest position.
func (f *Follower) Wait(ctx context.Context, position uint64) (uint64, error) {
	head, err := f.log.wait(ctx, f.org, position, func(end Cursor, silence time.Duration) (time.Duration, <-chan struct{}) {
		f.setEnd(end)
		return f.watch.Pause(ctx, silence)
	})
	if err == nil && f.watch != nil {
		f.setEnd(head)
		f.watch.Moved()
	}
	return head.Position, err
}

func (f *Follower) setEnd(end Cursor) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.end = end
}

// End returns a recent end of the log. Where reads have a price, it is the one that Wait last found.
func (f *Follower) End(ctx context.Context) (Cursor, error) {
	if f.watch == nil {
		return f.log.End(ctx, f.org)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.end, nil
}
