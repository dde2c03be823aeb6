package embedded

import "container/heap"

const (
	// A group with maxInFlight messages in flight gets no more, so that one tenant can't take all the workers.
	maxInFlight = 64
	// An operator holds every dead letter at once to see them all. This is about what SQS allows.
	maxDeadLettersInFlight = 120_000
)

// drained is the cursor of a group that has no message waiting.
var drained = position{due: never}

// A group is what a queue remembers of one tenant's messages.
type group struct {
	name string
	// No message waits before cursor. Scans start there, past the tombstones.
	cursor   position
	inFlight int
	// servedAt puts a group that was just served behind the others that are due. sequence breaks ties.
	servedAt int64
	sequence uint64
	// heapIndex is the group's index in groups.ready, or -1.
	heapIndex int
}

// readyAt is when the group can next be served.
func (g *group) readyAt() int64 { return max(g.cursor.due, g.servedAt) }

// groups schedules a queue's groups round-robin. It knows only groups that have messages.
type groups struct {
	byName map[string]*group
	// ready holds the groups that have a message waiting and room for it in flight.
	ready        groupHeap
	lastSequence uint64
	// maxInFlight is for each group.
	maxInFlight int
}

// first returns the group to serve next, or nil.
func (gs *groups) first() *group {
	if len(gs.ready) == 0 {
		return nil
	}
	return gs.ready[0]
}

// arrive notes a new message, and reports whether its group may now be ready sooner.
func (gs *groups) arrive(name string, at position) bool {
	g := gs.byName[name]
	if g == nil {
		gs.lastSequence++
		g = &group{name: name, cursor: drained, sequence: gs.lastSequence, heapIndex: -1}
		gs.byName[name] = g
	}
	if !at.before(g.cursor) {
		return false
	}
	g.cursor = at
	return gs.update(g)
}

// served notes that a receiver took that many messages of g.
func (gs *groups) served(g *group, cursor position, messages int, now int64) {
	gs.lastSequence++
	g.cursor = cursor
	g.servedAt = now
	g.sequence = gs.lastSequence
	g.inFlight += messages
	gs.update(g)
}

// finished notes that one message fewer is in flight, and reports whether that
// puts g back into the heap.
func (gs *groups) finished(g *group) bool {
	g.inFlight--
	return g.heapIndex < 0 && gs.update(g)
}

// update puts g where it now belongs, and reports whether that is in the heap.
func (gs *groups) update(g *group) bool {
	isReady := g.cursor != drained && g.inFlight < gs.maxInFlight
	switch {
	case isReady && g.heapIndex < 0:
		heap.Push(&gs.ready, g)
	case isReady:
		heap.Fix(&gs.ready, g.heapIndex)
	case g.heapIndex >= 0:
		heap.Remove(&gs.ready, g.heapIndex)
	}
	if g.cursor == drained && g.inFlight == 0 {
		delete(gs.byName, g.name)
	}
	return isReady
}

// A groupHeap implements heap.Interface, ordered by readyAt.
type groupHeap []*group

func (h groupHeap) Len() int { return len(h) }

func (h groupHeap) Less(i, j int) bool {
	return position{h[i].readyAt(), h[i].sequence}.before(position{h[j].readyAt(), h[j].sequence})
}

func (h groupHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *groupHeap) Push(x any) {
	g := x.(*group)
	g.heapIndex = len(*h)
	*h = append(*h, g)
}

func (h *groupHeap) Pop() any {
	last := len(*h) - 1
	g := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	g.heapIndex = -1
	return g
}
