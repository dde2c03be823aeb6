package roster

import (
	"cmp"
	"iter"
	"strings"

	"github.com/google/btree"
)

const (
	// degree keeps the nodes small, since a change copies one on each level.
	degree = 8
	// entryBytes is what a member takes in a tree whose nodes are half full, as ids that come in order leave them.
	entryBytes = 64
	// treeBytes is what a tree takes besides.
	treeBytes = 256
)

// A tree holds members in the order of a key. It is an interface for the reason that lru.Cache gives.
type tree[T any] interface {
	Len() int
	Get(entry[T]) (entry[T], bool)
	Ascend(btree.ItemIteratorG[entry[T]])
	ReplaceOrInsert(entry[T]) (entry[T], bool)
	Delete(entry[T]) (entry[T], bool)
	Copy() tree[T]
	From(key string, passes func(key string) bool) iter.Seq[*T]
}

type bTree[T any] struct{ *btree.BTreeG[entry[T]] }

// An entry without a member is for searching. It sorts where a member would whose id is empty.
type entry[T any] struct {
	key    string
	member *member[T]
}

func (e entry[T]) id() string {
	if e.member == nil {
		return ""
	}
	return e.member.id
}

func newTree[T any](less btree.LessFunc[entry[T]]) tree[T] {
	return bTree[T]{btree.NewWithFreeListG(degree, less, btree.NewFreeListG[entry[T]](0))}
}

func byKey[T any](a, b entry[T]) bool { return a.key < b.key }

func byKeyAndID[T any](a, b entry[T]) bool {
	return cmp.Or(strings.Compare(a.key, b.key), strings.Compare(a.id(), b.id())) < 0
}

// Copy is safe beside other readers. Clone is not: it marks its receiver's nodes as shared, by
// writing to the receiver. A tree that is never changed again needs no such mark, so a copy takes it.
func (t bTree[T]) Copy() tree[T] {
	receiver := *t.BTreeG
	return bTree[T]{receiver.Clone()}
}

// From yields the members from a key on, for as long as their keys pass.
func (t bTree[T]) From(key string, passes func(key string) bool) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t.AscendGreaterOrEqual(entry[T]{key: key}, func(e entry[T]) bool { return passes(e.key) && yield(e.member.value) })
	}
}
