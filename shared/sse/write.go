package sse

import (
	"bytes"
	"errors"
	"hash/crc32"
	"os"
	"time"
)

const (
	// briefWait is how long a stream holds a batch from the ring for a connection that has no room.
	briefWait = time.Millisecond
	// keptBytes is how much of the batch it keeps after that.
	keptBytes = 512
	// stallTime is how long a client may take nothing before it has stalled.
	stallTime = time.Second
	// writeTimeout drops a client that has stopped reading.
	writeTimeout = 2 * time.Minute
)

var errBlocked = errors.New("the client is not reading")

// An unfinished is what a stream remembers of a batch that its client didn't take in time.
//
// Keeping the batch would let clients that don't read hold any amount of memory. So the stream drops
// it, and waits in a write of only the next few bytes. Once the client has taken those, the stream
// gathers the same batch again, from the ring or the log, and sends the rest.
type unfinished struct {
	// next follows the bytes that were sent.
	next         []byte
	sent, length int
	checksum     uint32
	end          place
}

// send writes the batch and empties it. If the client hasn't taken it by the deadline, the error is errBlocked.
func (b *batch) send(deadline time.Time) error {
	s, sent := b.stream, 0
	if first := s.unfinished; first != nil {
		if len(b.text) != first.length || crc32.ChecksumIEEE(b.text) != first.checksum {
			// The caller's permissions have changed. The client drops the frame that was cut short, and resumes.
			return errEnded
		}
		sent = first.sent
	}
	n, err := s.write(b.text[sent:], deadline)
	sent += n
	if errors.Is(err, errBlocked) {
		next := bytes.Clone(b.text[sent:min(sent+keptBytes, len(b.text))])
		s.unfinished = &unfinished{next, sent, len(b.text), crc32.ChecksumIEEE(b.text), b.end}
	}
	if err != nil {
		return err
	}
	s.at, s.unfinished, b.text = b.end, nil, b.text[:0]
	return nil
}

// awaitClient goes on with the stream once its client reads again.
func (s *stream) awaitClient() {
	u := s.unfinished
	if err := s.writePatiently(u.next); err != nil {
		s.close(err)
		return
	}
	u.sent += len(u.next)
	if u.sent == u.length {
		s.at, s.unfinished = u.end, nil
	}
	s.run()
}

// writePatiently is for a few bytes, which cost nothing to hold. Its only error is errEnded.
func (s *stream) writePatiently(text []byte) error {
	started := time.Now()
	_, err := s.write(text, started.Add(writeTimeout))
	if err != nil {
		return errEnded
	}
	s.stalled = s.stalled || time.Since(started) >= stallTime
	return nil
}

// write returns errBlocked at the deadline, and errEnded if the client has gone. A cut gives either.
func (s *stream) write(text []byte, deadline time.Time) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	err := s.conn.SetWriteDeadline(deadline)
	// A cut sets its flag and then a deadline in the past. Reading the flag after setting
	// the deadline means that this write sees either the one or the other.
	if err != nil || s.isCut.Load() {
		return 0, errEnded
	}
	n, err := s.conn.Write(text)
	switch {
	case err == nil:
		return n, nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return n, errBlocked
	}
	return n, errEnded
}
