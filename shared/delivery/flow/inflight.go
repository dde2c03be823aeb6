package flow

import (
	"slices"
	"time"

	"github.com/eventail-dev/eventail/shared/destination"
)

const (
	// QuickLatency is the time within which a receiver must keep answering to go uncounted.
	QuickLatency = 250 * time.Millisecond
	// quickAnswers is how many such answers in a row end the counting.
	quickAnswers = 20
	// groupLife outlasts a request, and the wait for its slot.
	groupLife = destination.Timeout + 5*time.Second
)

// inFlight holds a receiver's window across processes. Counting a message's requests costs two writes to one
// item, which a quick receiver's rate would overrun. So it stops once the receiver has proved quick, until it is not.
type inFlight struct {
	// Quick counts the quick answers since the last that was not, up to quickAnswers.
	Quick  int     `json:"quick,omitzero"`
	Groups []group `json:"parties,omitempty"`
}

// A group is the requests of one grant.
type group struct {
	ID   string `json:"id"`
	Size int    `json:"size"`
	// Until frees their room if their process dies.
	Until time.Time `json:"until"`
}

// counting reports whether processes count their requests to the receiver together.
func (s *State) counting() bool {
	return s.InFlight.Quick < quickAnswers || s.Standing.Window() < MaxConcurrency
}

// StartCounting is for a grant that was not counted, and whose requests have been in flight for QuickLatency.
// They are added only while there is room, which bounds the item's size. It reports whether the state changed.
func (s *State) StartCounting(grant *Grant, now time.Time) (changed bool) {
	changed = s.InFlight.Quick > 0
	s.InFlight.Quick = 0
	if s.InFlight.room(MaxConcurrency, now) == 0 {
		return changed
	}
	s.InFlight.add(grant.id, grant.Allowed, now)
	return true
}

// observe counts quick answers, and reports whether the count changed.
func (f *inFlight) observe(outcomes []*destination.Outcome) (changed bool) {
	before := f.Quick
	f.Quick = min(f.Quick+len(outcomes), quickAnswers)
	if slices.ContainsFunc(outcomes, func(o *destination.Outcome) bool { return o.Latency >= QuickLatency }) {
		f.Quick = 0
	}
	return f.Quick != before
}

func (f *inFlight) room(window int, now time.Time) int {
	for _, g := range f.Groups {
		if g.Until.After(now) {
			window -= g.Size
		}
	}
	return max(window, 0)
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
