package access

import (
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/roster"
)

// What is here narrows a search for those who may see something. It
// decides nothing: Caller.Sees and Caller.ListsSubscriptionsOf do that.

// A Reach is what an index needs to know of a principal.
type Reach struct {
	// Prefix begins the NamespaceOf each event that the principal sees.
	Prefix string
	// Deleted says that it sees none.
	Deleted bool
	// ChangedAt is no earlier than the last change to its grant. It is zero if there has been none.
	ChangedAt time.Time
}

// Reach returns that principal's.
func (p Principals) Reach(ref Ref) Reach {
	principal, ok := p.find(ref)
	if !ok {
		return Reach{Deleted: true, ChangedAt: p.at} // the time of its deletion is forgotten
	}
	reach := Reach{Prefix: principal.Prefix(), Deleted: principal.Deleted}
	if !principal.UpdatedAt.Equal(principal.CreatedAt) {
		reach.ChangedAt = principal.UpdatedAt
	}
	return reach
}

// NamespaceOf returns where an event lies among the scopes. One about a subscription lies where its owner's scope begins.
func (p Principals) NamespaceOf(e *event.Meta) string {
	if e.Audience != "" {
		return p.Reach(Ref(e.Audience)).Prefix
	}
	return e.Namespace
}

// Revision names this state of the principals.
func (p Principals) Revision() roster.Revision { return p.snapshot.Revision() }

// Diff returns the principals that may be other than they were at a revision. ok is false if that is too far away to tell.
func (p Principals) Diff(other roster.Revision) (refs []Ref, ok bool) {
	ids, ok := p.Revision().Diff(other)
	for _, id := range ids {
		if principal, exists := p.snapshot.Get(id); exists {
			refs = append(refs, principal.Ref)
		} else if strings.Contains(id, refSeparator) {
			refs = append(refs, Ref(id)) // a deleted one, which has been forgotten since
		}
	}
	return refs, ok
}

// PossibleOwners returns every principal whose subscriptions are in the caller's lists, and maybe others. If all is set, that is everyone.
func (c *Caller) PossibleOwners() (refs []Ref, all bool) {
	refs = []Ref{c.Ref}
	switch {
	case c.Acting:
		return nil, true
	case c.token != nil || !c.Has(ReadSubscriptions):
		return refs, false
	case c.unscoped():
		return nil, true
	}
	peers := c.peers.snapshot.UnderPrefix(byScope, c.NamespacePrefix)
	if c.Namespace != "" {
		peers = c.peers.snapshot.Under(byScope, c.Namespace)
	}
	for peer := range peers {
		refs = append(refs, peer.Ref)
	}
	slices.Sort(refs)
	return slices.Compact(refs), false
}
