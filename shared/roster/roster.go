// Package roster stores a collection for each organization, such as its
// principals, so that reading all of it usually costs one small read.
//
// Beside the members stands a digest: the XOR of their versions, changed in
// the same transaction as they are. A snapshot that adds up to the stored
// digest is current and whole, however it was read. Changes are conditional on
// the digest, so a rule that spans members holds under concurrent writers.
package roster

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/eventail-dev/eventail/shared/port"
)

const cachedOrganizations = 256

// A Roster holds members of type T, as JSON. What it returns is shared: copy a member to change it.
type Roster[T any] struct {
	tables    port.Tables
	clock     port.Clock
	table     port.Table
	name      string
	snapshots *lru.Cache[string, *Snapshot[T]]
	// locks, striped by organization, make this process's writers queue, which is quicker
	// than conflicting and retrying. They are channels so that a wait ends with its context.
	locks [16]chan struct{}
}

// New returns the roster that is stored in table under name.
func New[T any](tables port.Tables, clock port.Clock, table port.Table, name string) *Roster[T] {
	r := &Roster[T]{tables: tables, clock: clock, table: table, name: name}
	r.snapshots, _ = lru.New[string, *Snapshot[T]](cachedOrganizations) // fails only if the size is not positive
	for i := range r.locks {
		r.locks[i] = make(chan struct{}, 1)
	}
	return r
}

type digest struct {
	XOR port.Version `json:"xor,string"`
}

func (r *Roster[T]) memberKey(org, id string) port.Key {
	return port.Key{Table: r.table, Partition: r.name + "/" + org, Sort: id}
}

func (r *Roster[T]) digestKey(org string) port.Key {
	return port.Key{Table: r.table, Partition: r.name + "-digest/" + org, Sort: port.Only}
}

// Get returns one member, or port.ErrNotFound. The id may be any text.
func (r *Roster[T]) Get(ctx context.Context, org, id string) (*T, error) {
	key := r.memberKey(org, id)
	if port.CheckKey(key) != nil {
		return nil, port.ErrNotFound
	}
	item, err := r.tables.Get(ctx, key)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", r.name, err)
	}
	cached, _ := r.snapshots.Get(org)
	m, err := cached.decode(item)
	return m.value, err
}

// All returns the members, with every change that was acknowledged before the call.
func (r *Roster[T]) All(ctx context.Context, org string) (*Snapshot[T], error) {
	snapshot, _, _, err := r.read(ctx, org)
	return snapshot, err
}

// Agreed returns the members once every process sees them so. ok is false while a change is half visible: a process
// that reads the members then has the change already, and one whose cached copy still matches the digest does not.
func (r *Roster[T]) Agreed(ctx context.Context, org string) (_ *Snapshot[T], ok bool, _ error) {
	snapshot, _, exact, err := r.read(ctx, org)
	return snapshot, exact, err
}

// read also returns the digest's version, and whether the snapshot is the one that it describes.
func (r *Roster[T]) read(ctx context.Context, org string) (snapshot *Snapshot[T], version port.Version, exact bool, err error) {
	stored, version, err := port.GetJSON[digest](ctx, r.tables, r.digestKey(org))
	if err != nil {
		return nil, 0, false, fmt.Errorf("read %s: %w", r.name, err)
	}
	cached, ok := r.snapshots.Get(org)
	if ok && cached.xor == stored.XOR {
		return cached, version, true, nil
	}
	members := map[string]member[T]{}
	for item, err := range port.Items(ctx, r.tables, port.Query{Table: r.table, Partition: r.memberKey(org, "").Partition}) {
		if err == nil {
			members[item.Sort], err = cached.decode(item)
		}
		if err != nil {
			return nil, 0, false, fmt.Errorf("list %s: %w", r.name, err)
		}
	}
	snapshot = newSnapshot(members)
	r.snapshots.Add(org, snapshot)
	return snapshot, version, snapshot.xor == stored.XOR, nil
}

// Update applies what edit asks for, atomically with respect to every other
// Update of the organization. It may call edit more than once.
func (r *Roster[T]) Update(ctx context.Context, org string, edit func(*Edit[T]) error) error {
	lock := r.locks[crc32.ChecksumIEEE([]byte(org))%uint32(len(r.locks))]
	select {
	case lock <- struct{}{}:
		defer func() { <-lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return port.RetryConflicts(ctx, r.clock, func() error {
		before, version, exact, err := r.read(ctx, org)
		if err != nil {
			return err
		}
		if !exact {
			return port.ErrBusy // another change is half visible
		}
		e := &Edit[T]{Snapshot: before, roster: r, org: org, after: maps.Clone(before.members)}
		if err := edit(e); err != nil || len(e.writes) == 0 {
			return err
		}
		after := newSnapshot(e.after)
		e.Also(port.PutJSON(r.digestKey(org), digest{after.xor}).If(version))
		if err := r.tables.Write(ctx, e.writes...); err != nil {
			return fmt.Errorf("write %s: %w", r.name, err)
		}
		r.snapshots.Add(org, after)
		return nil
	})
}

// An Edit collects one change. Its Snapshot stays as it was before the change.
type Edit[T any] struct {
	*Snapshot[T]
	roster *Roster[T]
	org    string
	after  map[string]member[T]
	writes []port.Write
}

// Put adds or replaces a member.
func (e *Edit[T]) Put(id string, value *T) {
	write := port.PutJSON(e.roster.memberKey(e.org, id), value)
	e.after[id] = member[T]{write.Version, value}
	e.Also(write)
}

// Delete removes a member.
func (e *Edit[T]) Delete(id string) {
	delete(e.after, id)
	e.Also(port.Delete(e.roster.memberKey(e.org, id)))
}

// Also adds writes outside the roster to the same transaction.
func (e *Edit[T]) Also(writes ...port.Write) { e.writes = append(e.writes, writes...) }
