package sse

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// The tail wakes streams after it has read this many commits, or this many bytes.
	maxStepCommits = 64
	maxStepBytes   = 512 << 10
	// A step of more commits than this is a backlog, and reading it counts against the budget as a replay does.
	maxFreeCommits = 4
	errorPause     = time.Second
	// After waking streams, the tail pauses for about as long as their writes take.
	// In a flood, each write then holds more events, and publishers keep some of the processor.
	pausePerStream = 30 * time.Microsecond
	shortestPause  = 3 * time.Millisecond
	longestPause   = 50 * time.Millisecond
)

// A tail follows one organization's log for as long as it has streams.
type tail struct {
	hub      *Hub
	org      string
	ctx      context.Context
	stop     context.CancelFunc
	reserved int // streams that are open or opening; guarded by hub.mu
	// shuttingDown tells the streams that the server is stopping.
	shuttingDown atomic.Bool
	// endAtHeartbeat is the log's end when it was last read for checkpoints, or nil.
	endAtHeartbeat atomic.Pointer[eventlog.Cursor]
	// pauseDue is used only by follow's goroutine.
	pauseDue time.Duration
	follower *eventlog.Follower
	// lastCaller is the one that intern returned last.
	lastCaller atomic.Pointer[access.Caller]

	changes *changeWatcher
	// dependsOnPlatform is set once a stream has been opened with a key of the default organization's, in another.
	dependsOnPlatform atomic.Bool
	recheckDue        chan struct{}

	// ring is guarded by hub.rings. Unless it is empty, it ends at end.
	ring ring

	mu  sync.Mutex
	end uint64
	// passed is the end of the last commit that was added. An idle stream wants nothing up to there, whatever its cursor says.
	passed  place
	streams map[*stream]struct{}
	index   event.Index[*stream]
	// busy counts the streams that aren't idle. Only they can need the ring.
	busy int
	// nextProbe is the earliest time for another probe.
	nextProbe time.Time
	// changesUntil is when the last announcement or open stops calling for rechecks.
	changesUntil time.Time
}

// A place is a cursor, with a count of the bytes of events before it. The count starts anywhere: only differences mean something.
type place struct {
	cursor eventlog.Cursor
	bytes  int64
}

func (h *Hub) startTail(org string, end eventlog.Cursor) *tail {
	t := &tail{
		hub: h, org: org, end: end.Position, streams: map[*stream]struct{}{},
		follower: h.log.Follow(org, end, h.Mailbox), changes: h.changes, recheckDue: make(chan struct{}, 1),
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	h.running.Go(func() { t.follow(end.Position) })
	h.running.Go(t.supervise)
	return t
}

// intern returns a caller that equals this one, so that streams which are opened with one key hold one copy.
func (t *tail) intern(caller *access.Caller) *access.Caller {
	last := t.lastCaller.Load()
	if last != nil && *last == *caller {
		return last
	}
	t.lastCaller.Store(caller)
	return caller
}

func (t *tail) follow(position uint64) {
	defer t.follower.Close()
	for t.ctx.Err() == nil {
		head, err := t.follower.Wait(t.ctx, position)
		for err == nil && position < head {
			position, err = t.step(position, min(head, position+maxStepCommits))
		}
		if err == nil && t.pauseDue > shortestPause {
			err = port.Sleep(t.ctx, min(t.pauseDue, longestPause))
		}
		t.pauseDue = 0
		if err != nil && t.ctx.Err() == nil {
			t.hub.logger.Error("follow the log for streams", "org", t.org, "error", err)
			_ = port.Sleep(t.ctx, errorPause) // the loop sees if the tail was stopped
		}
	}
}

// step publishes commits after position, up to last at most, and returns how far it got.
func (t *tail) step(position, last uint64) (uint64, error) {
	if last-position > maxFreeCommits {
		holder := budget.Holder{Org: t.org}
		if err := t.hub.budget.Work.Acquire(t.ctx, holder, readBytes); err != nil {
			return position, err
		}
		defer t.hub.budget.Work.Release(holder, readBytes)
	}
	var added []*framed
	var memory int64
	for commit, err := range t.hub.log.Commits(t.ctx, t.org, position+1, last) {
		if errors.Is(err, eventlog.ErrCursorExpired) {
			// The process slept for longer than the retention. Each stream finds that out from the log.
			t.jump(last)
			return last, nil
		}
		var next *framed
		if err == nil {
			next, err = frameCommit(commit)
		}
		if err != nil {
			return position, err
		}
		added = append(added, next)
		memory += next.memory
		if memory >= maxStepBytes || commit.Position == last {
			t.publish(added)
			added, memory, position = nil, 0, commit.Position
		}
	}
	return position, nil
}

// publish wakes the idle streams that want something of the commits, and extends the ring if any stream is busy.
func (t *tail) publish(added []*framed) {
	t.wakeChosen(func(wake func(*stream)) {
		for _, commit := range added {
			for i := range commit.frames {
				meta := &commit.frames[i].meta
				if i == 0 || *meta != commit.frames[i-1].meta {
					t.wakeInterested(meta, wake)
				}
			}
			if t.busy > 0 {
				t.hub.rings.add(&t.ring, commit)
			}
			t.end = commit.end.Position
			t.passed = place{commit.end, t.passed.bytes + commit.size}
		}
	})
}

func (t *tail) wakeInterested(meta *event.Meta, wake func(*stream)) {
	for s := range t.index.Candidates(meta) {
		if !s.busy && s.wants(meta) {
			wake(s)
			t.pauseDue += pausePerStream
		}
	}
}

// jump empties the ring, and has it go on after end.
func (t *tail) jump(end uint64) {
	t.wakeChosen(func(wake func(*stream)) {
		t.hub.rings.empty(&t.ring)
		t.end = end
		t.eachStream(wake)
	})
}

// wake starts each idle stream.
func (t *tail) wake() { t.wakeChosen(t.eachStream) }

func (t *tail) eachStream(do func(*stream)) {
	for s := range t.streams {
		do(s)
	}
}

// wakeChosen runs choose under the lock, and then starts the idle streams that it chose.
func (t *tail) wakeChosen(choose func(wake func(*stream))) {
	var woken []*stream
	t.mu.Lock()
	choose(func(s *stream) {
		if s.busy {
			return
		}
		s.busy = true
		t.busy++
		woken = append(woken, s)
		// While it was idle, it wanted nothing that the tail passed.
		if s.at.cursor.Before(t.passed.cursor) {
			s.at.cursor = t.passed.cursor
		}
		s.at.bytes = t.passed.bytes
	})
	t.mu.Unlock()
	for _, s := range woken {
		go s.run()
	}
}

// next returns the position up to which s must send, and how many bytes of events that leaves it behind if it is live.
// If it has nothing to do, s is idle.
func (t *tail) next(s *stream) (last uint64, behind int64, idle bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.history != nil || s.at.cursor.Next() <= t.end || s.hasSignal() {
		return t.end, t.passed.bytes - s.at.bytes, false
	}
	s.busy, s.live, s.stalled = false, true, false
	t.oneLessBusy()
	return 0, 0, true
}

// oneLessBusy gives the ring's memory back once every stream has passed all of it.
func (t *tail) oneLessBusy() {
	t.busy--
	if t.busy == 0 {
		t.hub.rings.empty(&t.ring)
	}
}

// add takes a stream that is busy.
func (t *tail) add(s *stream) {
	caller := s.caller.Load()
	if caller.DependsOnPlatform() {
		t.dependsOnPlatform.Store(true)
	}
	t.expectChanges(caller.AnnouncementTime()) // one may have been announced since the stream was authenticated
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[s] = struct{}{}
	t.index.Add(s, s.filter)
	t.busy++
}

// remove takes out a stream that is busy.
func (t *tail) remove(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.streams, s)
	t.index.Remove(s, s.filter)
	t.oneLessBusy()
}

func (t *tail) all() []*stream {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.streams))
}

func (t *tail) announceShutdown() {
	t.shuttingDown.Store(true)
	t.wake()
}

func (t *tail) cutAll() {
	t.stop()
	t.cut(t.all())
}
