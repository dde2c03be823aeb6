package roster

import (
	"slices"

	"github.com/eventail-dev/eventail/shared/port"
)

// maxSteps is how many changes a revision remembers.
const maxSteps = 256

// A Revision names one state of an organization's members, and remembers how this process came to it.
// With it, what is derived from one snapshot can be brought to another. The zero Revision is that of no members.
type Revision struct {
	xor port.Version
	// steps is the last changes, oldest first.
	steps []step
}

// A step is a change of one member, from the state with that XOR.
type step struct {
	id   string
	from port.Version
}

// Equal reports whether both name the same state.
func (r Revision) Equal(other Revision) bool { return r.xor == other.xor }

// Diff returns the ids of the members that may differ between two revisions,
// whichever is the older. An id may be repeated. ok is false if they are too far apart to tell.
func (r Revision) Diff(other Revision) (ids []string, ok bool) {
	if r.Equal(other) {
		return nil, true
	}
	ids = r.since(other.xor)
	if ids == nil {
		ids = other.since(r.xor)
	}
	return ids, ids != nil
}

func (r Revision) since(xor port.Version) (ids []string) {
	for i, s := range slices.Backward(r.steps) {
		if s.from == xor {
			for _, later := range r.steps[i:] {
				ids = append(ids, later.id)
			}
			break
		}
	}
	return ids
}

// Bytes is about the memory that the revision takes.
func (r Revision) Bytes() int64 {
	const stepBytes = 24 + 48 // with an id, which the members may no longer share
	return int64(cap(r.steps)) * stepBytes
}

// clone returns a revision whose next add copies the steps.
func (r Revision) clone() Revision { return Revision{r.xor, slices.Clip(r.steps)} }

// add notes a change of one member. flipped is the XOR of its old and its new version.
func (r *Revision) add(id string, flipped port.Version) {
	kept := r.steps[max(0, len(r.steps)+1-maxSteps):]
	r.steps = append(kept, step{id, r.xor})
	r.xor ^= flipped
}
