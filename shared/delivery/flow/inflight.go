package flow

import (
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/destination"
)

const (
	// MaxConcurrency caps the requests to one subscription.
	MaxConcurrency = 50
	// SlowLatency is how long requests are in flight before their receiver counts as slow.
	SlowLatency = time.Second
	// slowMemory is how long it counts as slow after that.
	slowMemory = 30 * time.Second
	// groupLife outlasts a request, and the wait for its slot.
	groupLife = destination.Timeout + 5*time.Second
)

// inFlight holds MaxConcurrency across processes. Counting requests costs two
// writes, so it is done only for a slow receiver: a quick one can't tie up many workers.
type inFlight struct {
	SlowUntil time.Time `json:"slowUntil,omitzero"`
	Groups    []group   `json:"parties,omitempty"`
}

// A group is the requests of one grant.
type group struct {
	ID   string `json:"id"`
	Size int    `json:"size"`
	// Until frees their room if their process dies.
	Until time.Time `json:"until"`
}

// MarkSlow starts or extends the counting, because a grant's requests have been in flight for SlowLatency.
// Requests that began before the counting are added only while there is room, which bounds the item's size.
func (s *State) MarkSlow(grant *Grant, now time.Time) {
	s.InFlight.SlowUntil = now.Add(slowMemory)
	s.InFlight.remove(grant.id, now)
	if s.InFlight.room(now) > 0 {
		s.InFlight.add(grant.id, grant.Allowed, now)
	}
}

func (f *inFlight) counting(now time.Time) bool { return now.Before(f.SlowUntil) }

func (f *inFlight) room(now time.Time) int {
	room := MaxConcurrency
	for _, g := range f.Groups {
		if g.Until.After(now) {
			room -= g.Size
		}
	}
	return max(room, 0)
}

func (f *inFlight) add(id string, size int, now time.Time) {
	f.remove(id, now)
	f.Groups = append(f.Groups, group{id, size, now.Add(groupLife)})
}

// remove drops a group, and any that have expired. It reports whether that group was there.
func (f *inFlight) remove(id string, now time.Time) (found bool) {
	found = slices.ContainsFunc(f.Groups, func(g group) bool { return g.ID == id })
	f.Groups = slices.DeleteFunc(slices.Clone(f.Groups), func(g group) bool { return g.ID == id || !g.Until.After(now) })
	return found
}
