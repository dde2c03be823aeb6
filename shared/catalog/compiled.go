package catalog

import (
	"sync"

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
func (s *Store) compiled(org string, t *Type) (*schema.Schema, error) {
	c, ok := s.cache.Get(org, t).(*compilation)
	if !ok {
		c = new(compilation)
		s.cache.Add(org, t, c, roster.SizeOf(t)) // at once, so that concurrent requests compile it only once
	}
	c.once.Do(func() {
		c.schema, c.err = t.Compiled()
		s.cache.Add(org, t, c, roster.SizeOf(t)+roster.SizeOf(c.schema))
	})
	return c.schema, c.err
}
