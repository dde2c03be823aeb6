package sse

import (
	"context"
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
)

const (
	heartbeatInterval = 15 * time.Second
	recheckInterval   = 5 * time.Second
	readEndTimeout    = time.Second
	// maxUnchecked ends streams whose permissions can't be read, well within the 30 s in which a change must hold.
	maxUnchecked = 15 * time.Second
)

// supervise sends the heartbeats, which also find the clients that have gone,
// and keeps each stream's permissions current.
func (t *tail) supervise() {
	ticker := time.NewTicker(recheckInterval)
	defer ticker.Stop()
	var sinceHeartbeat, unchecked time.Duration
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		// List the streams before reading the principals. Otherwise a stream that
		// opened in between, with a key just created, would be cut as revoked.
		streams := t.all()
		sinceHeartbeat += recheckInterval
		if sinceHeartbeat >= heartbeatInterval {
			sinceHeartbeat = 0
			t.sendHeartbeats(streams)
		}
		unchecked += recheckInterval
		if t.recheck(streams) {
			unchecked = 0
		} else if unchecked >= maxUnchecked {
			t.cut(streams)
		}
	}
}

func (t *tail) sendHeartbeats(streams []*stream) {
	if slices.ContainsFunc(streams, func(s *stream) bool { return s.checkpoints }) {
		t.readEnd()
	}
	for _, s := range streams {
		s.heartbeatDue.Store(true)
	}
	t.wake()
}

// readEnd leaves the last end in place if it fails. Checkpoints are then older, and still true.
func (t *tail) readEnd() {
	ctx, cancel := context.WithTimeout(t.ctx, readEndTimeout)
	defer cancel()
	end, err := t.hub.log.End(ctx, t.org)
	if err == nil {
		t.endAtHeartbeat.Store(&end)
	} else if t.ctx.Err() == nil {
		t.hub.logger.Error("read the log's end for checkpoints", "org", t.org, "error", err)
	}
}

func (t *tail) recheck(streams []*stream) bool {
	ctx, cancel := context.WithTimeout(t.ctx, recheckInterval)
	defer cancel()
	callers := make([]*access.Caller, len(streams))
	for i, s := range streams {
		callers[i] = s.caller.Load()
	}
	callers, err := t.hub.directory.Recheck(ctx, t.org, callers)
	if err != nil {
		if t.ctx.Err() == nil {
			t.hub.logger.Error("recheck the permissions of streams", "org", t.org, "error", err)
		}
		return false
	}
	var revoked []*stream
	for i, s := range streams {
		if callers[i] != nil {
			s.caller.Store(callers[i])
		} else {
			revoked = append(revoked, s)
		}
	}
	t.cut(revoked)
	return true
}

// cut ends streams at once, even in the middle of a write. Each then closes its own connection.
func (t *tail) cut(streams []*stream) {
	for _, s := range streams {
		s.isCut.Store(true)
		_ = s.conn.SetWriteDeadline(time.Unix(0, 1)) // fails only if it is closed already
	}
	if len(streams) > 0 {
		t.wake()
	}
}
