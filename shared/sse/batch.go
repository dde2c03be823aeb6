package sse

import (
	"sync"

	"github.com/eventail-dev/eventail/shared/eventlog"
)

const (
	// batchBytes is how much a stream gathers for one write, if that much is waiting.
	batchBytes = 64 << 10
	// batchCommits is how many of the ring's commits it looks at for that.
	batchCommits = 256
)

// A batch is the frames of one write: those that a stream wants, from where it is up to end.
type batch struct {
	stream *stream
	text   []byte
	end    place
	// commits is room for the ring's commits, while they are read.
	commits [batchCommits]*framed
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// newBatch returns an empty batch, which the caller must free.
func (s *stream) newBatch() *batch {
	b := batches.Get().(*batch)
	b.stream, b.text, b.end = s, b.text[:0], s.at
	return b
}

func (b *batch) free() {
	b.stream = nil
	batches.Put(b)
}

// isFull ends a batch that is gathered again where it ended the first time.
func (b *batch) isFull() bool {
	if first := b.stream.unfinished; first != nil {
		return len(b.text) >= first.length
	}
	return len(b.text) >= batchBytes
}

// pass notes that the batch holds all that the stream wants of a commit.
func (b *batch) pass(end eventlog.Cursor, size int64) { b.end = place{end, b.end.bytes + size} }

// addFromRing fills the batch, and reports whether the ring had the stream's next commit.
func (b *batch) addFromRing() bool {
	t := b.stream.tail
	commits := t.hub.rings.read(&t.ring, b.end.cursor.Next(), b.commits[:0])
	defer clear(commits) // or the batch would keep what the ring has dropped
	for c, commit := range commits {
		if !t.hub.log.IsFresh(commit.readAt) {
			return c > 0 // its events may have been erased since
		}
		for i := range commit.frames {
			f := &commit.frames[i]
			if !b.end.cursor.Before(f.cursor) || !b.stream.wants(&f.meta) {
				continue
			}
			b.text = append(b.text, f.text...)
			if b.isFull() {
				b.end.cursor = f.cursor
				return true
			}
		}
		b.pass(commit.end, commit.size)
	}
	return len(commits) > 0
}

// addStored adds a commit's events until the batch is full, and reports whether it got through them all.
func (b *batch) addStored(commit *eventlog.Commit) (passed bool, err error) {
	summaries := commit.After(b.end.cursor)
	for i := range summaries {
		if !b.stream.wants(&summaries[i].Meta) {
			continue
		}
		e, err := commit.Event(&summaries[i])
		if err != nil {
			return false, err
		}
		b.text = appendEvent(b.text, &e)
		if b.isFull() {
			b.end.cursor = commit.Cursor(&summaries[i])
			return false, nil
		}
	}
	b.pass(commit.End(), int64(commit.Size()))
	return true, nil
}
