package sse

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
)

// maxBehind is how many bytes of events a live client that has stalled may fall behind. One that keeps reading never overflows.
const maxBehind = 4 << 20

// A Conn is where a stream's frames go. A net.Conn is one. Only SetWriteDeadline is called during another call.
// After a write that met its deadline, the next writes are the rest of its bytes, unless the connection is closed.
type Conn interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}

var errEnded = errors.New("the stream has ended")

type stream struct {
	tail         *tail
	conn         Conn
	filter       *event.Filter
	checkpoints  bool
	caller       atomic.Pointer[access.Caller]
	heartbeatDue atomic.Bool
	isDismissed  atomic.Bool
	isCut        atomic.Bool

	// busy is guarded by tail.mu. While it is set, the fields below belong to the stream's goroutine.
	busy    bool
	live    bool // it has caught up at least once
	stalled bool // since it last caught up
	// at is how far the client has been sent all that it wants.
	at place
	// history is set while an execution's history is still to be sent.
	history *history
	// unfinished is set while the client has been sent only a part of a batch.
	unfinished *unfinished
}

func (s *stream) open(id string) {
	if err := s.writePatiently(controlFrame(id, event.TypeStreamOpen)); err != nil {
		s.close(err)
		return
	}
	s.run()
}

// run sends until the stream is idle, has ended, or has to wait for its client.
func (s *stream) run() {
	var err error
	for err == nil {
		last, behind, idle := s.tail.next(s)
		if idle {
			return
		}
		err = s.advance(last, behind)
	}
	if errors.Is(err, errBlocked) {
		go s.awaitClient() // reading the log may have left this goroutine a large stack
	} else {
		s.close(err)
	}
}

// advance does the most urgent thing that the stream has to do.
func (s *stream) advance(last uint64, behind int64) error {
	overflowed := s.live && s.stalled && behind > maxBehind
	switch {
	case s.isCut.Load():
		return errEnded
	// No other frame can go in the middle of a batch.
	case s.unfinished != nil && overflowed:
		return s.sendEvents(s.unfinished.end.cursor.Position)
	case s.unfinished != nil:
		return s.sendEvents(last)
	case s.mustLeave():
		return s.end(shutdownFrame(s.tail.hub.retryDelay()))
	case overflowed:
		return s.end(controlFrame("", event.TypeStreamOverflow))
	case s.heartbeatDue.Load():
		s.heartbeatDue.Store(false)
		return s.writePatiently(s.heartbeat())
	}
	return s.sendEvents(last)
}

// sendEvents sends some of the events up to the position last.
func (s *stream) sendEvents(last uint64) error {
	if s.history == nil {
		sent, err := s.sendFromRing()
		if sent {
			return err
		}
	}
	return s.sendFromLog(last)
}

// sendFromRing sends one batch, unless the ring can't give it.
func (s *stream) sendFromRing() (sent bool, err error) {
	b := s.newBatch()
	defer b.free()
	if !b.addFromRing() {
		return false, nil
	}
	if s.unfinished != nil && !b.isFull() {
		return false, nil // it may have come from the log, where a batch spans any number of commits
	}
	return true, b.send(time.Now().Add(briefWait))
}

func (s *stream) wants(e *event.Meta) bool { return s.filter.Match(e) && s.caller.Load().Sees(e) }

// hasSignal reports whether another goroutine has asked something of the stream.
func (s *stream) hasSignal() bool { return s.isCut.Load() || s.mustLeave() || s.heartbeatDue.Load() }

func (s *stream) mustLeave() bool { return s.isDismissed.Load() || s.tail.shuttingDown.Load() }

// heartbeat returns a checkpoint or a comment.
func (s *stream) heartbeat() []byte {
	// The end is the same place with a later time, which keeps a quiet log's cursor from expiring.
	end := s.tail.endAtHeartbeat.Load()
	caughtUp := end != nil && !s.at.cursor.Before(*end)
	if caughtUp && !end.Before(s.at.cursor) {
		s.at.cursor = *end
	}
	// The start of an execution's history is no place to resume from: the log's first commit may have expired.
	atStart := s.at.cursor.Position == 0 && !caughtUp
	if s.checkpoints && !atStart {
		return controlFrame(s.at.cursor.Token(s.tail.org), event.TypeCheckpoint)
	}
	return heartbeatComment
}

func (s *stream) end(lastFrame []byte) error {
	_ = s.writePatiently(lastFrame) // the stream ends either way
	return errEnded
}

func (s *stream) close(cause error) {
	if !errors.Is(cause, errEnded) && s.tail.ctx.Err() == nil {
		s.tail.hub.logger.Error("a stream was closed", "org", s.tail.org, "error", cause)
	}
	_ = s.conn.Close() // the client may have gone
	s.tail.remove(s)
	s.tail.hub.release(s)
}
