package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/access"
	"github.com/eventail-dev/eventail/shared/event"
)

// CheckSubscribable returns a problem if one of the added names is that of a retired type. A pattern may cover one.
// In a strict organization it also warns of each name that matches no type, and so can get no event.
func (s *Store) CheckSubscribable(ctx context.Context, caller *access.Caller, names, added []string) (warnings []string, err error) {
	all, err := s.roster.All(ctx, ownerFor(caller))
	if err != nil {
		return nil, fmt.Errorf("check a subscription's types: %w", err)
	}
	for _, name := range added {
		if t, listed := all.Get(name); listed && t.Status == Retired {
			return nil, errRetired("events", t)
		}
	}
	if !isStrict(all) {
		return nil, nil
	}
	types := slices.DeleteFunc(append(listedTo(caller, all), BuiltIn(time.Time{})...), func(t *Type) bool { return t.Status == Retired })
	for _, name := range names {
		if !slices.ContainsFunc(types, func(t *Type) bool { return event.MatchType(name, t.Name) }) {
			warnings = append(warnings, unmatched(name, types))
		}
	}
	return warnings, nil
}

func unmatched(name string, types []*Type) string {
	warning := fmt.Sprintf("events: %q matches no type that can be published, since strictEventTypes admits only those in the catalog", name)
	for _, t := range types {
		if strings.EqualFold(t.Name, name) || strings.HasPrefix(t.Name, name+".v") {
			return fmt.Sprintf("%s; did you mean %q?", warning, t.Name)
		}
	}
	return warning
}
