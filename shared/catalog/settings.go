package catalog

import (
	"context"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/etag"
	"github.com/eventail-dev/eventail/shared/roster"
)

// strictID is the name of a marker that is in the roster while the organization is strict.
// It is not a valid type name, so it can't collide with a type.
const strictID = "(strict)"

// Settings are what an organization has chosen for its catalog.
type Settings struct {
	Org string
	// Strict refuses the types that the catalog doesn't list.
	Strict bool
}

// ETag names these settings.
func (s Settings) ETag() etag.Tag { return etag.Of(s.Org, s.Strict) }

func isStrict(types *roster.Snapshot[Type]) bool {
	_, strict := types.Get(strictID)
	return strict
}

// Settings returns those of the caller's organization.
func (s *Store) Settings(ctx context.Context, caller *access.Caller) (Settings, error) {
	types, err := s.roster.All(ctx, ownerFor(caller))
	if err != nil {
		return Settings{}, err
	}
	return Settings{caller.Org, isStrict(types)}, nil
}

// SetStrict changes Settings.Strict, unless strict is nil, and returns the settings as it left them.
func (s *Store) SetStrict(ctx context.Context, caller *access.Caller, strict *bool, condition etag.Condition) (settings Settings, err error) {
	if err := requireManager(caller); err != nil {
		return settings, err
	}
	err = s.roster.Update(ctx, caller.Org, func(e *roster.Edit[Type]) error {
		settings = Settings{caller.Org, isStrict(e.Snapshot)}
		if err := condition.Check("organization", settings.ETag()); err != nil {
			return err
		}
		if strict == nil || *strict == settings.Strict {
			return nil
		}
		settings.Strict = *strict
		if settings.Strict {
			e.Put(strictID, &Type{Name: strictID})
		} else {
			e.Delete(strictID)
		}
		return nil
	})
	return settings, err
}
