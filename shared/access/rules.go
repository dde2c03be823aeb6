// Package access decides who may see and do what: it keeps organizations,
// their principals and those principals' keys, and holds the one rule of
// visibility that the feed, readback, streams and webhooks share.
//
// Nothing here is served from a cache without a consistent read to confirm it,
// so a change holds for the next request. The exception is an organization's limits,
// which reach other processes within 5 s. Keys and tokens are stored as hashes.
package access

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/event"
	"github.com/eventail-dev/eventail/shared/problem"
)

// The permissions. Besides these, "workflows:NAME" allows reading one workflow's events.
const (
	ReadEvents          = "events:read"
	ReadAllWorkflows    = "workflows:*"
	PublishEvents       = "events:publish"
	ManageSubscriptions = "subscriptions:manage"
	ManageEventTypes    = "event-types:manage"
	ManagePrincipals    = "principals:manage"
	// Everything includes all of the above, but not ManageOrganizations.
	Everything          = "*"
	ManageOrganizations = "organizations:manage"

	workflowPrefix = "workflows:"
	maxPermissions = 200
)

var fixedPermissions = []string{
	ReadEvents, PublishEvents, ManageSubscriptions, ManageEventTypes, ManagePrincipals, Everything, ManageOrganizations,
}

// A Scope confines a principal to some namespaces. The zero Scope confines nothing.
type Scope struct {
	Namespace       string `json:"namespace,omitempty" doc:"Confines the principal to this namespace."`
	NamespacePrefix string `json:"namespacePrefix,omitempty" doc:"Confines the principal to the namespaces that begin with this."`
}

// NewScope returns the scope with the fields that a client gave, which are those that aren't nil.
// It refuses an empty field if the scope would then confine nothing: the likely cause is an unset variable in the client.
func NewScope(namespace, namespacePrefix *string) (Scope, error) {
	scope := Scope{*cmp.Or(namespace, new("")), *cmp.Or(namespacePrefix, new(""))}
	const effect = "leave the principal unscoped"
	switch {
	case scope.unscoped() && namespacePrefix != nil:
		return scope, problem.Empty("namespacePrefix", effect)
	case scope.unscoped() && namespace != nil:
		return scope, problem.Empty("namespace", effect)
	}
	return scope, nil
}

func (s Scope) unscoped() bool { return s == Scope{} }

// Prefix is what every namespace in the scope begins with.
func (s Scope) Prefix() string { return cmp.Or(s.Namespace, s.NamespacePrefix) }

func (s Scope) contains(namespace string) bool {
	if s.Namespace != "" {
		return namespace == s.Namespace
	}
	return strings.HasPrefix(namespace, s.NamespacePrefix)
}

func (s Scope) covers(other Scope) bool {
	if other.Namespace != "" {
		return s.contains(other.Namespace)
	}
	return s.Namespace == "" && s.contains(other.NamespacePrefix)
}

// ContainsAnyUnder reports whether the scope contains some namespace that begins with prefix.
func (s Scope) ContainsAnyUnder(prefix string) bool {
	return s.contains(prefix) || Scope{NamespacePrefix: prefix}.covers(s)
}

// A Grant is what a principal is allowed.
type Grant struct {
	Permissions []string `json:"permissions"`
	Scope
}

// Has reports whether the grant includes a permission.
func (g *Grant) Has(permission string) bool {
	if workflow, ok := strings.CutPrefix(permission, workflowPrefix); ok {
		return g.ReadsWorkflow(workflow)
	}
	return slices.Contains(g.Permissions, permission) ||
		permission != ManageOrganizations && slices.Contains(g.Permissions, Everything)
}

// Require returns a problem unless the grant includes a permission.
func (g *Grant) Require(permission string) error {
	if !g.Has(permission) {
		return problem.New(problem.CodeForbidden, "permission_missing", "this key lacks the permission %s", permission)
	}
	return nil
}

// ReadsNothing reports whether no published event could be visible.
func (g *Grant) ReadsNothing() bool {
	return !g.Has(ReadEvents) && !slices.ContainsFunc(g.Permissions, func(p string) bool { return strings.HasPrefix(p, workflowPrefix) })
}

// ReadsWorkflow reports whether the grant allows reading that workflow's events.
func (g *Grant) ReadsWorkflow(workflow string) bool {
	for _, permission := range g.Permissions {
		name, ok := strings.CutPrefix(permission, workflowPrefix)
		if permission == Everything || ok && (name == workflow || name == "*") {
			return true
		}
	}
	return false
}

func (g *Grant) covers(other *Grant) bool {
	return g.Scope.covers(other.Scope) && !slices.ContainsFunc(other.Permissions, func(p string) bool { return !g.Has(p) })
}

func (g *Grant) isAdmin() bool { return g.unscoped() && g.Has(Everything) }

func (g *Grant) check() error {
	switch {
	case g.Permissions == nil:
		return problem.Field("permissions", "is required")
	case len(g.Permissions) > maxPermissions:
		return problem.Field("permissions", "has %d values, and may have %d", len(g.Permissions), maxPermissions)
	case g.Namespace != "" && g.NamespacePrefix != "":
		return problem.Field("namespace", "can't be given together with namespacePrefix")
	}
	for _, permission := range g.Permissions {
		if workflow, ok := strings.CutPrefix(permission, workflowPrefix); ok && workflow != "" {
			if err := event.CheckName("permissions", workflow); err != nil {
				return err
			}
		} else if !slices.Contains(fixedPermissions, permission) {
			return problem.Field("permissions", "%s is not workflows:NAME or one of %s", problem.Quote(permission), strings.Join(fixedPermissions, ", "))
		}
	}
	if err := event.CheckText("namespace", g.Namespace); err != nil {
		return err
	}
	return event.CheckText("namespacePrefix", g.NamespacePrefix)
}

// A Caller is a principal of an organization, as it was when it was looked up.
type Caller struct {
	Org string
	*Principal
	// KeyID is the key that was presented, if any.
	KeyID string
	// KeyExpiresAt is zero unless that key expires.
	KeyExpiresAt time.Time
	// OrgLimits hold for all of the organization's principals together. They, and the principal's Limits,
	// are filled in for a caller that makes a request: by Authenticate, RedeemToken and Named.
	OrgLimits Limits
	// peers is loaded only for a scoped principal with Everything, whose reach depends on others' scopes.
	peers Principals
}

// Sees is the rule of visibility.
func (c *Caller) Sees(e *event.Meta) bool {
	switch {
	case e.Audience != "":
		return c.ManagesSubscriptionsOf(Ref(e.Audience))
	case !c.contains(e.Namespace):
		return false
	case e.Workflow == "":
		return c.Has(ReadEvents)
	}
	return c.ReadsWorkflow(e.Workflow)
}

// Narrowed returns a test for the events that the caller sees and that pass every filter.
func (c *Caller) Narrowed(filters ...*event.Filter) func(*event.Meta) bool {
	return func(e *event.Meta) bool {
		for _, filter := range filters {
			if !filter.Match(e) {
				return false
			}
		}
		return c.Sees(e)
	}
}

// ManagesSubscriptionsOf reports whether the caller can see and change that principal's subscriptions.
func (c *Caller) ManagesSubscriptionsOf(owner Ref) bool {
	switch {
	case owner == c.Ref:
		return c.Has(ManageSubscriptions)
	case !c.Has(Everything):
		return false
	case c.unscoped():
		return true
	}
	peer, ok := c.peers.find(owner)
	return ok && c.Scope.covers(peer.Scope)
}

// Sign checks that the caller may publish a draft, and names the caller as its actor if it has none.
func (c *Caller) Sign(draft *event.Draft) error {
	if err := c.Require(PublishEvents); err != nil {
		return err
	}
	if !c.contains(draft.Namespace) {
		return problem.New(problem.CodeForbidden, "outside_scope", "namespace: %s is outside this key's scope", problem.Quote(draft.Namespace))
	}
	if draft.PrincipalID == "" {
		draft.PrincipalID = c.ID()
	}
	return nil
}
