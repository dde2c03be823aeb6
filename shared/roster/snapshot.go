package roster

import (
	"iter"
	"strings"

	"github.com/eventail-dev/eventail/shared/port"
)

// A Snapshot is an organization's members at one time. It never changes, and shares all that it can with the one before.
type Snapshot[T any] struct {
	// byID has every member, and indexed has a tree for each of the roster's indexes.
	byID     tree[T]
	indexed  []indexed[T]
	bytes    int64
	revision Revision
}

type member[T any] struct {
	id      string
	version port.Version
	value   *T
	bytes   int64
}

// An Index lets snapshots find members by something other than their id.
type Index[T any] struct {
	key func(*T) (key string, ok bool)
}

// NewIndex returns an index that has each member under its key, and leaves out those for which ok is false.
func NewIndex[T any](key func(*T) (key string, ok bool)) *Index[T] { return &Index[T]{key} }

type indexed[T any] struct {
	*Index[T]
	tree[T]
}

func emptySnapshot[T any](indexes []*Index[T]) *Snapshot[T] {
	s := &Snapshot[T]{byID: newTree(byKey[T])}
	for _, index := range indexes {
		s.indexed = append(s.indexed, indexed[T]{index, newTree(byKeyAndID[T])})
	}
	return s
}

// Get returns the member with that id, if there is one.
func (s *Snapshot[T]) Get(id string) (*T, bool) {
	if m := s.find(id); m != nil {
		return m.value, true
	}
	return nil, false
}

// Len is the number of members.
func (s *Snapshot[T]) Len() int { return s.byID.Len() }

// Bytes is about the memory that the members take. It is the same in every process.
func (s *Snapshot[T]) Bytes() int64 { return s.bytes }

// BytesOf is one member's part of Bytes.
func (s *Snapshot[T]) BytesOf(id string) int64 {
	if m := s.find(id); m != nil {
		return m.bytes
	}
	return 0
}

// Revision names this state of the members.
func (s *Snapshot[T]) Revision() Revision { return s.revision }

// Members returns the members in the order of their ids, in a new slice.
func (s *Snapshot[T]) Members() []*T {
	values := make([]*T, 0, s.Len())
	for m := range s.all() {
		values = append(values, m.value)
	}
	return values
}

// Under yields the members that one of the roster's indexes has under key, in the order of their ids.
func (s *Snapshot[T]) Under(index *Index[T], key string) iter.Seq[*T] {
	return s.treeOf(index).From(key, func(other string) bool { return other == key })
}

// UnderPrefix yields the members whose key in one of the roster's indexes begins with prefix.
func (s *Snapshot[T]) UnderPrefix(index *Index[T], prefix string) iter.Seq[*T] {
	return s.treeOf(index).From(prefix, func(key string) bool { return strings.HasPrefix(key, prefix) })
}

func (s *Snapshot[T]) treeOf(index *Index[T]) tree[T] {
	for _, x := range s.indexed {
		if x.Index == index {
			return x.tree
		}
	}
	panic("roster: the index was not given to New")
}

func (s *Snapshot[T]) find(id string) *member[T] {
	found, _ := s.byID.Get(entry[T]{key: id})
	return found.member
}

func (s *Snapshot[T]) versionOf(id string) port.Version {
	if m := s.find(id); m != nil {
		return m.version
	}
	return port.Absent
}

func (s *Snapshot[T]) all() iter.Seq[*member[T]] {
	return func(yield func(*member[T]) bool) {
		s.byID.Ascend(func(e entry[T]) bool { return yield(e.member) })
	}
}

// footprint is the memory that the snapshot keeps alive.
func (s *Snapshot[T]) footprint() int64 {
	return s.bytes + int64(1+len(s.indexed))*treeBytes + s.revision.Bytes()
}

// clone returns a snapshot that may be changed until it is shared.
func (s *Snapshot[T]) clone() *Snapshot[T] {
	c := &Snapshot[T]{byID: s.byID.Copy(), bytes: s.bytes, revision: s.revision.clone()}
	for _, x := range s.indexed {
		c.indexed = append(c.indexed, indexed[T]{x.Index, x.Copy()})
	}
	return c
}

// apply makes a member what the item holds, and removes it if the item is absent.
func (s *Snapshot[T]) apply(id string, item port.Item) error {
	switch item.Version {
	case s.versionOf(id):
		return nil
	case port.Absent:
		s.remove(id)
		return nil
	}
	value, err := port.DecodeJSON[T](item)
	if err != nil {
		return err
	}
	m := &member[T]{id: strings.Clone(id), version: item.Version, value: &value} // the id may be part of a longer text
	s.revision.add(m.id, s.unlink(id)^m.version)
	s.link(m)
	return nil
}

func (s *Snapshot[T]) remove(id string) { s.revision.add(strings.Clone(id), s.unlink(id)) }

func (s *Snapshot[T]) link(m *member[T]) {
	m.bytes = sizeOfDecoded(m) + entryBytes
	s.byID.ReplaceOrInsert(entry[T]{m.id, m})
	for _, x := range s.indexed {
		if key, ok := x.key(m.value); ok {
			x.ReplaceOrInsert(entry[T]{key, m})
			m.bytes += entryBytes
		}
	}
	s.bytes += m.bytes
}

// unlink takes a member out of the trees, and returns the version that it had.
func (s *Snapshot[T]) unlink(id string) port.Version {
	m := s.find(id)
	if m == nil {
		return port.Absent
	}
	s.byID.Delete(entry[T]{id, m})
	for _, x := range s.indexed {
		if key, ok := x.key(m.value); ok {
			x.Delete(entry[T]{key, m})
		}
	}
	s.bytes -= m.bytes
	return m.version
}
