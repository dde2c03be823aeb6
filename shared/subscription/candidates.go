package subscription

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/eventlog"
	"github.com/eventail-dev/eventail/shared/roster"
)

const indexedOrganizations = 256

// An index finds the subscriptions of one snapshot that an event may concern. It holds those with an endpoint,
// under their earlier selections too, because a commit may be dispatched after a change.
type index struct {
	event.Index[*Subscription]
	of *roster.Snapshot[Subscription]
}

func newIndex(of *roster.Snapshot[Subscription]) *index {
	x := &index{of: of}
	for _, sub := range of.Members() {
		for i := range sub.Periods {
			period := &sub.Periods[i]
			if sub.URL != "" && period.Owes() {
				x.Add(sub, period.Filter())
			}
		}
	}
	return x
}

// Candidates returns the subscriptions that may be owed a webhook for some event of the commits, in the order of their ids.
func (s *Store) Candidates(ctx context.Context, org string, commits []*eventlog.Commit) ([]*Subscription, error) {
	all, err := s.All(ctx, org)
	if err != nil {
		return nil, err
	}
	x, ok := s.indexes.Get(org)
	if !ok || x.of != all {
		x = newIndex(all)
		s.indexes.Add(org, x)
	}
	found := map[*Subscription]bool{}
	for meta := range eventlog.Kinds(commits...) {
		for sub := range x.Candidates(meta) {
			found[sub] = true
		}
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b *Subscription) int { return strings.Compare(a.ID, b.ID) }), nil
}
