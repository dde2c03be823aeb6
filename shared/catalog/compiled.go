package catalog

import (
	"context"
	"sync"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/schema"
)

// A compilation is a type's schema in the cache. It is kept apart from the type, because it can be a thousand times the size.
type compilation struct {
	once   sync.Once
	schema *schema.Schema
	err    error
}

// compiled returns the schema of one of an organization's types. A process compiles only those that it uses.
//
// An organization whose schemas don't all fit the cache may compile one for each event, at up to a quarter of a second each. So it waits its turn.
func (s *Store) compiled(ctx context.Context, org string, t *Type) (*schema.Schema, error) {
	c, ok := s.cache.Get(org, t).(*compilation)
	if !ok && s.cache.Overflows(org) {
		endTurn, err := s.awaitTurn(ctx, org)
		if err != nil {
			return nil, err
		}
		defer endTurn()
	}
	if !ok {
		c = new(compilation)
		s.cache.Add(org, t, c, roster.SizeOf(t)) // at once, so that concurrent requests compile it only once
	}
	c.once.Do(func() {
		c.schema, c.err = t.Compiled()
		s.cache.Add(org, t, c, roster.SizeOf(t)+roster.SizeOf(c.schema))
	})
	if c.err != nil {
		return nil, problem.New(problem.CodeInternal, "internal", "the stored schema of %s no longer compiles; save it again", t.Name).Because(c.err)
	}
	return c.schema, nil
}

// newTypeInTurn is NewType, which waits its turn if there is a schema to compile.
func (s *Store) newTypeInTurn(ctx context.Context, org, name string, definition Definition) (*Type, error) {
	if len(definition.Schema) > 0 {
		endTurn, err := s.awaitTurn(ctx, org)
		if err != nil {
			return nil, err
		}
		defer endTurn()
	}
	return NewType(name, definition)
}

// awaitTurn takes a place among the process's long work on schemas.
func (s *Store) awaitTurn(ctx context.Context, org string) (endTurn func(), err error) {
	holder := budget.HolderOf(ctx, org)
	if err := s.turns.AcquireOrRefuse(ctx, holder, 1); err != nil {
		return nil, err
	}
	return func() { s.turns.Release(holder, 1) }, nil
}
