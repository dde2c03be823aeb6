// Package catalog keeps each organization's event types, and decides which events may be published.
//
// A change holds for every request that begins after it was acknowledged. The
// types and the organization's strictness are one roster, so a publish
// confirms its copy of them all with one small read. A tenant has no roster of its own: it uses the platform's.
package catalog

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
)

const (
	maxTypes = 5000
	// maxBytes bounds what each process holds of a catalog, and lets any page of it fit Lambda's answer.
	maxBytes = 4_000_000
)

// A Store holds every organization's catalog. Any of its keys may read it.
type Store struct {
	roster    *roster.Roster[Type]
	cache     *roster.Cache
	turns     *budget.Pool
	clock     port.Clock
	directory *access.Directory
}

// NewStore returns the store that is kept in tables. Long work on schemas waits for a place in turns.
func NewStore(tables port.Tables, clock port.Clock, cache *roster.Cache, turns *budget.Pool, directory *access.Directory) *Store {
	return &Store{
		roster: roster.New[Type](tables, clock, cache, port.State, "event-types"),
		cache:  cache, turns: turns, clock: clock, directory: directory,
	}
}

// ownerFor returns the organization whose catalog holds for a caller.
func ownerFor(caller *access.Caller) string {
	if caller.InTenant {
		return access.DefaultOrg
	}
	return caller.Org
}

// requireManager returns a problem unless the caller may change the catalog that holds for it.
func requireManager(caller *access.Caller) error {
	if err := caller.Require(access.ManageEventTypes); err != nil {
		return err
	}
	if caller.InTenant {
		return problem.New(problem.CodeForbidden, "platform_catalog", "this organization uses the platform's catalog, which is changed in the organization %q", access.DefaultOrg)
	}
	return nil
}

func (t *Type) isListedTo(caller *access.Caller) bool {
	return t.Name != strictID && (!t.Internal || caller.SeesInternalTypes())
}

func listedTo(caller *access.Caller, all *roster.Snapshot[Type]) []*Type {
	return slices.DeleteFunc(all.Members(), func(t *Type) bool { return !t.isListedTo(caller) })
}

// List returns the types that are listed to the caller and the built-in ones, in the order of their names.
func (s *Store) List(ctx context.Context, caller *access.Caller) ([]*Type, error) {
	all, err := s.roster.All(ctx, ownerFor(caller))
	if err != nil {
		return nil, err
	}
	builtIn, err := s.builtIn(ctx, caller.Org)
	if err != nil {
		return nil, err
	}
	types := append(listedTo(caller, all), builtIn...)
	slices.SortFunc(types, func(a, b *Type) int { return strings.Compare(a.Name, b.Name) })
	return types, nil
}

func (s *Store) builtIn(ctx context.Context, org string) ([]*Type, error) {
	organization, err := s.directory.Organization(ctx, org)
	if org == access.DefaultOrg {
		return builtInOfPlatform(organization.CreatedAt), err
	}
	return BuiltIn(organization.CreatedAt), err
}

func listed(all *roster.Snapshot[Type]) []*Type {
	return slices.DeleteFunc(all.Members(), func(t *Type) bool { return t.Name == strictID })
}

// Get returns one of the types that List does.
func (s *Store) Get(ctx context.Context, caller *access.Caller, name string) (*Type, error) {
	all, err := s.roster.All(ctx, ownerFor(caller))
	if err != nil {
		return nil, err
	}
	if t, ok := all.Get(name); ok && t.isListedTo(caller) {
		return t, nil
	}
	types, err := s.builtIn(ctx, caller.Org)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(types, func(t *Type) bool { return t.Name == name }); i >= 0 {
		return types[i], nil
	}
	return nil, problem.NotFound("event type: " + problem.Quote(name))
}

// Put adds a type, or replaces its definition. The same definition again changes nothing.
func (s *Store) Put(ctx context.Context, caller *access.Caller, name string, definition Definition, condition etag.Condition) (stored *Type, err error) {
	if err := requireManager(caller); err != nil {
		return nil, err
	}
	after, err := s.newTypeInTurn(ctx, caller.Org, name, definition)
	if err != nil {
		return nil, err
	}
	err = s.roster.Update(ctx, caller.Org, func(e *roster.Edit[Type]) error {
		before, exists := e.Get(name)
		if err := condition.Check("event type", before.ETag()); err != nil {
			return err
		}
		if exists && before.sameDefinition(after) {
			stored = before
			return nil
		}
		now := s.clock.Now().UTC().Truncate(time.Microsecond)
		after.CreatedAt, after.UpdatedAt = now, now
		if exists {
			after.CreatedAt = before.CreatedAt
		}
		stored = after
		e.Put(name, after)
		return checkRoom(listed(e.Snapshot), after)
	})
	return stored, err
}

func checkRoom(types []*Type, added *Type) error {
	count, bytes := 1, added.size()
	for _, t := range types {
		if t.Name != added.Name {
			count, bytes = count+1, bytes+t.size()
		}
	}
	switch {
	case count > maxTypes:
		return problem.LimitReached("event types", maxTypes)
	case bytes > maxBytes:
		return problem.LimitReached("bytes for all event types together", maxBytes)
	}
	return nil
}

// DeleteSome takes a step in deleting a deleted organization's catalog, and reports whether more steps are needed.
func (s *Store) DeleteSome(ctx context.Context, org string) (more bool, err error) {
	return s.roster.DeleteSome(ctx, org)
}

// Prefix returns where storage keeps an organization's catalog.
func (s *Store) Prefix(org string) port.Prefix { return s.roster.Prefix(org) }
