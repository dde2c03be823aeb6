package sse

import (
	"context"
	"iter"
	"time"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// readBytes is what reading the log holds: the largest commit, packed and unpacked, and the largest batch.
	// The log itself counts what it reads ahead of that, apart from a page of an execution's entries.
	readBytes = 1536 << 10
	// turnTime is how long a stream holds that before it waits its turn again, however slow its client or long its replay.
	turnTime = 250 * time.Millisecond
	// maxTurnWait lets a stream that waits for a turn send its heartbeats, and notice that it was cut.
	maxTurnWait = 5 * time.Second
)

// A history is the part of an execution's stream that is read from its entries, rather than from the log's commits.
type history struct {
	executionID string
	through     eventlog.Cursor
}

// sendFromLog takes one turn at sending the stream's history, or else the commits up to last.
func (s *stream) sendFromLog(last uint64) error {
	t := s.tail
	holder, memory := holderOf(s.caller.Load()), int64(readBytes)
	if s.history != nil {
		memory += port.MaxPageBytes
	}
	waiting, cancel := context.WithTimeout(t.ctx, maxTurnWait)
	defer cancel()
	if t.hub.budget.Work.Acquire(waiting, holder, memory) != nil {
		return t.ctx.Err() // nil if it is only to try again
	}
	defer t.hub.budget.Work.Release(holder, memory)

	ctx := budget.WithHolder(t.ctx, holder) // for its slices of the CPU
	if s.history == nil {
		_, err := s.takeTurn(t.hub.log.Matching(ctx, t.org, s.at.cursor.Next(), last, s.match()))
		return err
	}
	done, err := s.takeTurn(t.hub.log.Replay(ctx, t.org, s.history.executionID, s.at.cursor, s.history.through))
	if done {
		s.at.cursor, s.history = s.history.through, nil
	}
	return err
}

// match lets a replay skip. A live stream doesn't, since how far it is behind is counted in the bytes that it has passed.
func (s *stream) match() eventlog.Match {
	if s.live {
		return eventlog.Match{}
	}
	return eventlog.Match{Meta: s.wants, Parts: s.caller.Load().NarrowedParts(s.filter)}
}

// takeTurn sends commits for turnTime, and reports whether that was all of them.
func (s *stream) takeTurn(commits iter.Seq2[*eventlog.Commit, error]) (done bool, err error) {
	b := s.newBatch()
	defer b.free()
	turnEnds := time.Now().Add(turnTime)
	send := func() error {
		wait := max(time.Until(turnEnds), briefWait)
		return b.send(time.Now().Add(wait))
	}
	for commit, err := range commits {
		if err == nil {
			err = b.sendStored(commit, send)
		}
		if err != nil {
			return false, err
		}
		// A batch that is gathered again can't end early.
		if s.unfinished == nil && (s.hasSignal() || time.Now().After(turnEnds)) {
			return false, send()
		}
	}
	err = send()
	return err == nil, err
}

// sendStored adds a commit to the batch, and calls send each time that fills it.
func (b *batch) sendStored(commit *eventlog.Commit, send func() error) error {
	for {
		passed, err := b.addStored(commit)
		if passed || err != nil {
			return err
		}
		if err := send(); err != nil {
			return err
		}
	}
}
