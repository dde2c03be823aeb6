package event

import (
	"iter"
	"math"
	"strings"
)

// An Index finds the members whose filters may match an event, without looking
// at the others. It files each filter under the prefixes that one of its lists
// requires. The zero value is empty.
type Index[T comparable] struct {
	buckets map[prefix]map[T]struct{}
	// shapes counts the buckets by field and prefix length, and so says which of an event's prefixes are worth looking up.
	shapes map[shape]int
	bytes  int64
}

// What a bucket takes, and a member in one with its place in a Filing, besides the prefix's text.
const bucketBytes, memberBytes = 224, 56

// A Filing is where an Index has a member. It removes the member without the filters that it was added with.
type Filing []prefix

// A field is a place in the results of Filter.lists and Meta.fields.
type field uint8

const typeField field = 0

func (f *Filter) lists() [5][]string {
	return [...][]string{f.Types, f.NamespacePrefixes, f.Workflows, f.ExecutionIDs, f.PrincipalIDs}
}

func (e *Meta) fields() [5]string {
	return [...]string{e.Type, e.Namespace, e.Workflow, e.ExecutionID, e.PrincipalID}
}

type prefix struct {
	field field
	text  string
}

type shape struct {
	field  field
	length int
}

func (p prefix) shape() shape { return shape{p.field, len(p.text)} }

// anyEvent is a prefix of every event.
var anyEvent = prefix{}

// prefixes returns those of which an event must have one to pass a list.
func (f *Filter) prefixes(of field) (required []prefix) {
	for _, text := range f.lists()[of] {
		if of == typeField {
			text, _, _ = strings.Cut(text, "*")
		}
		if text == "" {
			return nil
		}
		required = append(required, prefix{of, text})
	}
	return required
}

// Add files a member under a filter, by the list that the fewest others share. A member may have several filters.
// It returns where the member is now and was not before.
func (x *Index[T]) Add(member T, filter *Filter) (added Filing) {
	if x.buckets == nil {
		x.buckets, x.shapes = map[prefix]map[T]struct{}{}, map[shape]int{}
	}
	best, fewest := []prefix{anyEvent}, math.MaxInt
	for of := range filter.lists() {
		required := filter.prefixes(field(of))
		others := 0
		for _, p := range required {
			others += len(x.buckets[p])
		}
		if required != nil && others < fewest {
			best, fewest = required, others
		}
	}
	added = best[:0]
	for _, p := range best {
		if _, ok := x.buckets[p][member]; ok {
			continue
		}
		if x.buckets[p] == nil {
			x.buckets[p] = map[T]struct{}{}
			x.shapes[p.shape()]++
			x.bytes += bucketBytes
		}
		x.buckets[p][member] = struct{}{}
		x.bytes += memberBytes + int64(len(p.text))
		added = append(added, p)
	}
	return added
}

// Bytes is about the memory that the index takes, with its members' filings.
func (x *Index[T]) Bytes() int64 { return x.bytes }

// RemoveFiling takes a member out of where Add put it.
func (x *Index[T]) RemoveFiling(member T, filing Filing) {
	for _, p := range filing {
		x.removeFrom(member, p)
	}
}

// Remove takes out a member that has this one filter.
func (x *Index[T]) Remove(member T, filter *Filter) {
	x.removeFrom(member, anyEvent)
	for of := range filter.lists() {
		for _, p := range filter.prefixes(field(of)) {
			x.removeFrom(member, p)
		}
	}
}

func (x *Index[T]) removeFrom(member T, p prefix) {
	bucket := x.buckets[p]
	if _, ok := bucket[member]; !ok {
		return
	}
	delete(bucket, member)
	x.bytes -= memberBytes + int64(len(p.text))
	if len(bucket) > 0 {
		return
	}
	x.bytes -= bucketBytes
	delete(x.buckets, p)
	x.shapes[p.shape()]--
	if x.shapes[p.shape()] == 0 {
		delete(x.shapes, p.shape())
	}
}

// Candidates yields every member that has a filter which matches the event. It may yield others, and may repeat itself.
func (x *Index[T]) Candidates(e *Meta) iter.Seq[T] {
	return func(yield func(T) bool) {
		fields := e.fields()
		for s := range x.shapes {
			if text := fields[s.field]; len(text) >= s.length {
				for member := range x.buckets[prefix{s.field, text[:s.length]}] {
					if !yield(member) {
						return
					}
				}
			}
		}
	}
}
