package sse

import (
	"context"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/port"
)

const (
	// The first write to a closed connection succeeds. The second fails, once the reset has had probeWait to come back.
	probeWrites = 2
	probeWait   = 25 * time.Millisecond
	// The pause after a probe keeps an organization's refusals from costing more than 200 writes a second.
	probePausePerStream = 10 * time.Millisecond
	shortestProbePause  = 100 * time.Millisecond
)

// freePlaces closes the streams whose clients have gone, if they may be what keeps the caller at a limit.
// Nothing reads a stream's connection, so they would otherwise keep their places until the second heartbeat.
func (h *Hub) freePlaces(ctx context.Context, caller *access.Caller) {
	h.mu.Lock()
	t, orgIsFull, principalIsFull := h.tails[caller.Org], h.quota.orgIsFull(caller), h.quota.principalIsFull(caller)
	h.mu.Unlock()
	if t == nil || !orgIsFull && !principalIsFull {
		return
	}
	streams := t.beginProbe(func(s *stream) bool { return orgIsFull || s.caller.Load().Ref == caller.Ref })
	for i := 0; i < probeWrites && len(streams) > 0; i++ {
		t.wakeChosen(func(wake func(*stream)) {
			for _, s := range streams {
				s.heartbeatDue.Store(true)
				wake(s)
			}
		})
		if port.Sleep(ctx, probeWait) != nil {
			return
		}
	}
}

// beginProbe returns the streams that count, or none if the last probe was too recent.
func (t *tail) beginProbe(counts func(*stream) bool) (streams []*stream) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	if now.Before(t.nextProbe) {
		return nil
	}
	t.eachStream(func(s *stream) {
		if counts(s) {
			streams = append(streams, s)
		}
	})
	t.nextProbe = now.Add(max(time.Duration(len(streams))*probePausePerStream, shortestProbePause))
	return streams
}
