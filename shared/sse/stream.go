package sse

import (
	"errors"
	"io"
	"iter"
	"sync"
	"sync/atomic"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
)

const (
	// flushBytes is how much a stream gathers for one write, if that much is waiting.
	flushBytes = 64 << 10
	// A client that takes this long over one write has stalled. If it falls out
	// of the ring as well it overflows, whereas one that keeps reading never does.
	stallTime = time.Second
	// writeTimeout drops a client that has stopped reading.
	writeTimeout = 2 * time.Minute
)

// A Conn is where a stream's frames go. A net.Conn is one. Only SetWriteDeadline is called during another call.
type Conn interface {
	io.WriteCloser
	SetWriteDeadline(time.Time) error
}

var errEnded = errors.New("the stream has ended")

var buffers = sync.Pool{New: func() any { return new([]byte) }}

type stream struct {
	tail         *tail
	conn         Conn
	filter       event.Filter
	checkpoints  bool
	caller       atomic.Pointer[access.Caller]
	heartbeatDue atomic.Bool
	isCut        atomic.Bool

	// busy is guarded by tail.mu. While it is set, the fields below belong to the stream's goroutine.
	busy    bool
	cursor  eventlog.Cursor
	live    bool // it has caught up at least once
	stalled bool // since it last caught up
	unsent  []byte
}

// An opening is what a stream sends before it follows the log.
type opening struct {
	id          string
	executionID string
	through     eventlog.Cursor
}

// run sends until the stream is idle or has ended.
func (s *stream) run(start *opening) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	var err error
	if start != nil {
		err = s.withBuffer(buffer, func() error { return s.open(start) })
	}
	for err == nil {
		commits, logUpTo, idle := s.tail.next(s)
		if idle {
			return
		}
		err = s.withBuffer(buffer, func() error { return s.advance(commits, logUpTo) })
	}
	if !errors.Is(err, errEnded) && s.tail.ctx.Err() == nil {
		s.tail.hub.logger.Error("a stream was closed", "org", s.tail.org, "error", err)
	}
	_ = s.conn.Close() // the client may have gone
	s.tail.remove(s)
	s.tail.hub.release(s)
}

// withBuffer lends the stream a buffer while gather runs, and sends what is left in it.
func (s *stream) withBuffer(buffer *[]byte, gather func() error) error {
	s.unsent = (*buffer)[:0]
	err := gather()
	flushErr := s.flush() // also after an error, since a stream that ends has gathered its reason
	*buffer = s.unsent
	s.unsent = nil
	if err != nil {
		return err
	}
	return flushErr
}

func (s *stream) open(start *opening) error {
	s.unsent = appendControl(s.unsent, start.id, event.TypeStreamOpen)
	if err := s.flush(); err != nil || start.executionID == "" || !s.cursor.Before(start.through) {
		return err
	}
	t := s.tail
	err := s.sendStored(t.hub.log.Replay(t.ctx, t.org, start.executionID, s.cursor, start.through))
	s.cursor = start.through
	return err
}

func (s *stream) advance(commits []framed, logUpTo uint64) error {
	t := s.tail
	switch {
	case logUpTo > 0 && s.live && s.stalled:
		return s.end(event.TypeStreamOverflow)
	case logUpTo > 0:
		return s.sendStored(t.hub.log.Commits(t.ctx, t.org, s.cursor.Next(), logUpTo))
	case len(commits) == 0:
		return s.handleSignals()
	}
	for _, commit := range commits {
		if err := s.send(commit.Commit, commit.frames); err != nil || s.stalled {
			return err // after a stall, the ring may have moved on
		}
	}
	return nil
}

func (s *stream) sendStored(commits iter.Seq2[*eventlog.Commit, error]) error {
	for commit, err := range commits {
		if err == nil {
			err = s.send(commit, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// send gathers the commit's matching events, from frames unless that is nil.
func (s *stream) send(commit *eventlog.Commit, frames [][]byte) error {
	if err := s.handleSignals(); err != nil {
		return err
	}
	for i := len(commit.Summaries) - len(commit.After(s.cursor)); i < len(commit.Summaries); i++ {
		if !s.wants(&commit.Summaries[i].Meta) {
			continue
		}
		if frames != nil {
			s.unsent = append(s.unsent, frames[i]...)
		} else {
			e, err := commit.Event(&commit.Summaries[i])
			if err != nil {
				return err
			}
			s.unsent = appendEvent(s.unsent, &e)
		}
		if len(s.unsent) >= flushBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	s.cursor = commit.End()
	return nil
}

func (s *stream) wants(e *event.Meta) bool { return s.filter.Match(e) && s.caller.Load().Sees(e) }

func (s *stream) hasSignal() bool {
	return s.isCut.Load() || s.tail.shuttingDown.Load() || s.heartbeatDue.Load()
}

// handleSignals acts on what other goroutines have asked of the stream: a cut, a shutdown or a heartbeat.
func (s *stream) handleSignals() error {
	switch {
	case s.isCut.Load():
		return errEnded
	case s.tail.shuttingDown.Load():
		return s.end(event.TypeServerShutdown)
	case s.heartbeatDue.Load():
		s.heartbeatDue.Store(false)
		s.gatherHeartbeat()
		return s.flush()
	}
	return nil
}

// gatherHeartbeat is called only between commits, when all that the stream wants up to its cursor is sent or gathered.
func (s *stream) gatherHeartbeat() {
	// The end is the same place with a later time, which keeps a quiet log's cursor from expiring.
	end := s.tail.endAtHeartbeat.Load()
	caughtUp := end != nil && !s.cursor.Before(*end)
	if caughtUp && !end.Before(s.cursor) {
		s.cursor = *end
	}
	// The start of an execution's history is no place to resume from: the log's first commit may have expired.
	atStart := s.cursor.Position == 0 && !caughtUp
	if s.checkpoints && !atStart {
		s.unsent = appendControl(s.unsent, s.cursor.Token(s.tail.org), event.TypeCheckpoint)
	} else {
		s.unsent = append(s.unsent, heartbeat...)
	}
}

func (s *stream) end(reason string) error {
	s.unsent = appendControl(s.unsent, "", reason)
	return errEnded
}

// flush returns errEnded if the client has gone, or the stream was cut.
func (s *stream) flush() error {
	if len(s.unsent) == 0 {
		return nil
	}
	started := time.Now()
	err := s.conn.SetWriteDeadline(started.Add(writeTimeout))
	// A cut sets its flag and then a deadline in the past. Reading the flag after setting
	// the deadline means that this write sees either the one or the other.
	if s.isCut.Load() {
		err = errEnded
	}
	if err == nil {
		_, err = s.conn.Write(s.unsent)
	}
	s.unsent = s.unsent[:0]
	s.stalled = s.stalled || time.Since(started) >= stallTime
	if err != nil {
		return errEnded
	}
	return nil
}
