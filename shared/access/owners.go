package access

import (
	"cmp"
	"context"
	"errors"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

// A subscription gets all that its owner may see. So whoever chooses an owner,
// or where an owner's events go, must be able to read all of that already.

// RequireSubscriptions returns a problem unless the caller may see some subscriptions.
func (c *Caller) RequireSubscriptions() error {
	if c.Has(ReadSubscriptions) {
		return nil
	}
	return c.Require(ManageSubscriptions)
}

// SeesSubscriptionsOf reports whether the caller sees that principal's subscriptions, their deliveries and the notices about them.
func (c *Caller) SeesSubscriptionsOf(owner Ref) bool {
	switch {
	case owner == c.Ref:
		return c.Has(ManageSubscriptions) || c.Has(ReadSubscriptions)
	case c.token != nil || !c.Has(ReadSubscriptions):
		return false
	case c.unscoped():
		return true
	}
	peer, ok := c.peers.find(owner)
	return ok && c.Scope.covers(peer.Scope)
}

// ManagesSubscriptionsOf reports whether the caller can change that principal's subscriptions.
func (c *Caller) ManagesSubscriptionsOf(owner *Caller) bool {
	if owner.Ref == c.Ref {
		return c.Has(ManageSubscriptions)
	}
	return c.Has(Everything) && c.SeesSubscriptionsOf(owner.Ref) || c.checkMayName(owner) == nil
}

// FindsSubscriptionsOf reports whether the caller can get one of that principal's subscriptions by its id.
func (c *Caller) FindsSubscriptionsOf(owner *Caller) bool {
	return c.SeesSubscriptionsOf(owner.Ref) || c.ManagesSubscriptionsOf(owner)
}

// ListsSubscriptionsOf reports whether that principal's subscriptions are in the caller's lists.
// In its own organization, a key without ReadSubscriptions lists only its own, whatever it may change.
func (c *Caller) ListsSubscriptionsOf(owner *Caller) bool {
	return c.SeesSubscriptionsOf(owner.Ref) || c.Acting && c.ManagesSubscriptionsOf(owner)
}

// ErrReadsLess refuses a caller what would show it events that it may not read.
var ErrReadsLess = problem.New(problem.CodeForbidden, "exceeds_caller", "principalId: this key must be able to read all that the principal reads")

func (c *Caller) checkMayNameOthers() error {
	return cmp.Or(c.Require(ManagePrincipals), c.Require(ManageSubscriptions))
}

// checkMayName returns a problem unless the caller may make subscriptions and access tokens for another principal.
func (c *Caller) checkMayName(owner *Caller) error {
	if err := c.checkMayNameOthers(); err != nil {
		return err
	}
	if !c.ReadsAllThat(&owner.Grant) {
		return ErrReadsLess
	}
	return nil
}

// Owner returns the principal for which the caller makes a subscription: the one with that id, unless
// that is nil. Otherwise it is the caller or, if that acts for a tenant, the tenant's admin.
func (d *Directory) Owner(ctx context.Context, caller *Caller, id *string) (*Caller, error) {
	return d.owner(ctx, caller, id, Limits{Subscriptions: caller.Limits.Subscriptions})
}

// tokenOwner is Owner for an access token, which also makes requests and opens streams. It publishes nothing.
func (d *Directory) tokenOwner(ctx context.Context, caller *Caller, id *string) (*Caller, error) {
	atStake := caller.Limits
	atStake.EventsPerSecond = nil
	return d.owner(ctx, caller, id, atStake)
}

// owner refuses another principal that would take the caller past atStake, which are some of the caller's own limits.
func (d *Directory) owner(ctx context.Context, caller *Caller, id *string, atStake Limits) (*Caller, error) {
	switch {
	case caller.token != nil && id != nil:
		return nil, ErrTokenNotAllowed
	case caller.token != nil:
		return caller.token.principal, nil
	case id != nil && *id == "":
		return nil, problem.Empty("principalId", "choose the owner for you")
	case !caller.Acting && (id == nil || *id == caller.ID()):
		return caller, nil
	}
	if err := caller.checkMayNameOthers(); err != nil {
		return nil, err
	}
	name := *cmp.Or(id, new(adminID))
	principal, err := d.principals.Get(ctx, caller.Org, name)
	if errors.Is(err, port.ErrNotFound) || err == nil && principal.Deleted {
		return nil, problem.New(problem.CodeNotFound, "principal_missing", "principalId: there is no principal %s", problem.Quote(name))
	}
	if err != nil {
		return nil, err
	}
	owner, err := d.callerOf(ctx, caller.Org, principal)
	if err != nil {
		return nil, err
	}
	if err := caller.checkMayName(owner); err != nil {
		return nil, err
	}
	if err := d.limits.fill(ctx, owner); err != nil {
		return nil, err
	}
	return owner, atStake.checkMayActWith(owner.Limits.within(owner.OrgLimits))
}
