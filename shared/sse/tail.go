package sse

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	maxRingBytes = 4 << 20
	// maxStepCommits is how many commits the tail reads before it wakes streams.
	maxStepCommits = 64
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

	mu sync.Mutex
	// ring holds the newest commits, up to end. Its elements never change, so a slice of it can be read unlocked.
	ring      []framed
	ringBytes int
	end       uint64
	// passed is the end of the last commit that was added. An idle stream wants nothing up to there, whatever its cursor says.
	passed  eventlog.Cursor
	streams map[*stream]struct{}
	index   event.Index[*stream]
}

func (h *Hub) startTail(org string, position uint64) *tail {
	t := &tail{hub: h, org: org, end: position, streams: map[*stream]struct{}{}}
	t.ctx, t.stop = context.WithCancel(context.Background())
	h.running.Go(func() { t.follow(position) })
	h.running.Go(t.supervise)
	return t
}

func (t *tail) follow(position uint64) {
	for t.ctx.Err() == nil {
		head, err := t.hub.log.Wait(t.ctx, t.org, position)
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

// step adds the commits after position to the ring, up to last, and returns how far it got.
func (t *tail) step(position, last uint64) (uint64, error) {
	var added []framed
	for commit, err := range t.hub.log.Commits(t.ctx, t.org, position+1, last) {
		if errors.Is(err, eventlog.ErrCursorExpired) {
			// The process slept for longer than the retention. Each stream finds that out from the log.
			t.jump(last)
			return last, nil
		}
		var next framed
		if err == nil {
			next, err = frame(commit)
		}
		if err != nil {
			return position, err
		}
		added = append(added, next)
	}
	t.publish(added)
	return last, nil
}

// publish extends the ring, and wakes the idle streams that want something of it.
func (t *tail) publish(added []framed) {
	t.wakeChosen(func(wake func(*stream)) {
		// Trimming comes first, so that an idle stream always finds what woke it.
		for t.ringBytes > maxRingBytes {
			t.ringBytes -= t.ring[0].Size()
			t.ring = t.ring[1:]
		}
		for _, commit := range added {
			for meta := range eventlog.Kinds(commit.Commit) {
				for s := range t.index.Candidates(meta) {
					if !s.busy && s.wants(meta) {
						wake(s)
						t.pauseDue += pausePerStream
					}
				}
			}
			t.ring = append(t.ring, commit)
			t.ringBytes += commit.Size()
			t.end = commit.Position
			t.passed = commit.End()
		}
	})
}

// jump empties the ring, and has it go on after end.
func (t *tail) jump(end uint64) {
	t.wakeChosen(func(wake func(*stream)) {
		t.ring, t.ringBytes, t.end = nil, 0, end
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
		woken = append(woken, s)
		// While it was idle, it wanted nothing that the tail passed.
		if s.cursor.Before(t.passed) {
			s.cursor = t.passed
		}
	})
	t.mu.Unlock()
	for _, s := range woken {
		go s.run(nil)
	}
}

// next returns what s has yet to send: commits from the ring, or else the
// position up to which it must read the log. If there is nothing, s is idle.
func (t *tail) next(s *stream) (commits []framed, logUpTo uint64, idle bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	position := s.cursor.Next()
	beforeRing := t.end - uint64(len(t.ring))
	switch {
	case position <= beforeRing:
		return nil, beforeRing, false
	case position <= t.end:
		return t.ring[position-beforeRing-1:], 0, false
	case s.hasSignal():
		return nil, 0, false
	}
	s.busy, s.live, s.stalled = false, true, false
	return nil, 0, true
}

func (t *tail) add(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.streams[s] = struct{}{}
	t.index.Add(s, &s.filter)
}

func (t *tail) remove(s *stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.streams, s)
	t.index.Remove(s, &s.filter)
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
