package catalog

import (
	"context"

	"github.com/eventail-dev/eventail/shared/budget"
	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
	"github.com/eventail-dev/eventail/shared/roster"
	"github.com/eventail-dev/eventail/shared/schema"
)

// Rules are an organization's catalog at one time, for one request.
type Rules struct {
	store  *Store
	org    string
	types  *roster.Snapshot[Type]
	budget schema.Budget
}

// Rules returns an organization's rules as they are now.
func (s *Store) Rules(ctx context.Context, org string) (Rules, error) {
	types, err := s.roster.All(ctx, org)
	return Rules{store: s, org: org, types: types}, err
}

// Check returns a problem unless the draft may be published. A long check waits for a place in the pool.
func (r *Rules) Check(ctx context.Context, draft *event.Draft, pool *budget.Pool) error {
	t, listed := r.types.Get(draft.Type)
	switch {
	case !listed && isStrict(r.types):
		return problem.New(problem.CodeInvalid, "type_unknown", "type: %q is not in the catalog, and strictEventTypes is set", draft.Type)
	case !listed:
		return nil
	case t.Status == Retired:
		return errRetired("type", t)
	case t.Schema == "":
		return nil
	}
	compiled, err := r.store.compiled(r.org, t)
	if err != nil {
		return problem.New(problem.CodeInternal, "internal", "the stored schema of %s no longer compiles; save it again", t.Name).Because(err)
	}
	return r.checkInTurn(ctx, compiled, draft.Data, pool)
}

func (r *Rules) checkInTurn(ctx context.Context, compiled *schema.Schema, data []byte, pool *budget.Pool) error {
	holder, held := budget.HolderOf(ctx, r.org), false
	defer func() {
		if held {
			pool.Release(holder, 1)
		}
	}()
	r.budget.Admit = func() error {
		err := pool.AcquireOrRefuse(ctx, holder, 1)
		held = err == nil
		return err
	}
	return compiled.Check(data, &r.budget)
}

func errRetired(field string, t *Type) error {
	return problem.New(problem.CodeInvalid, "type_retired", "%s: %q is retired", field, t.Name)
}
