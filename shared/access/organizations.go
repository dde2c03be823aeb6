package access

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/eventail-dev/eventail/shared/port"
	"github.com/eventail-dev/eventail/shared/problem"
)

const (
	// DefaultOrg is the organization that the first start creates.
	DefaultOrg = "default"

	adminID           = "admin"
	minAdminKeyLength = 24
)

// An Organization has a log and principals of its own.
type Organization struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"createdAt"`
}

func organizationKey(id string) port.Key {
	return port.Key{Table: port.Access, Partition: "organizations", Sort: id}
}

// Organization returns one that is known to exist.
func (d *Directory) Organization(ctx context.Context, id string) (Organization, error) {
	org, _, err := port.GetJSON[Organization](ctx, d.tables, organizationKey(id))
	if err != nil {
		return org, fmt.Errorf("read organization: %w", err)
	}
	return org, nil
}

// Organizations returns every organization, for the service's own maintenance.
func (d *Directory) Organizations(ctx context.Context) (all []Organization, err error) {
	for item, err := range port.Items(ctx, d.tables, port.Query{Table: port.Access, Partition: organizationKey("").Partition}) {
		var org Organization
		if err == nil {
			org, err = port.DecodeJSON[Organization](item)
		}
		if err != nil {
			return nil, fmt.Errorf("list organizations: %w", err)
		}
		all = append(all, org)
	}
	return all, nil
}

// CreateOrganization returns the key of the new organization's admin.
func (d *Directory) CreateOrganization(ctx context.Context, caller *Caller, id string) (secret string, err error) {
	if err := caller.Require(ManageOrganizations); err != nil {
		return "", err
	}
	if err := CheckID("id", id); err != nil {
		return "", err
	}
	secret = NewSecret()
	return secret, d.createOrganization(ctx, id, secret)
}

// Bootstrap creates the default organization if there is none, and only then asks for its admin's key.
func (d *Directory) Bootstrap(ctx context.Context, adminKey func(context.Context) (string, error)) error {
	_, version, err := port.GetJSON[Organization](ctx, d.tables, organizationKey(DefaultOrg))
	if err != nil || version != port.Absent {
		return err
	}
	secret, err := adminKey(ctx)
	if err != nil {
		return fmt.Errorf("get the first admin's key: %w", err)
	}
	if err := CheckAdminKey(secret); err != nil {
		return err
	}
	err = d.createOrganization(ctx, DefaultOrg, secret)
	if problem.Is(err, problem.CodeConflict) {
		return nil // another process was first
	}
	return err
}

// CheckAdminKey refuses a key that could be guessed, or that no header could carry.
func CheckAdminKey(secret string) error {
	if len(secret) < minAdminKeyLength || strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("the admin key must be %d or more printable ASCII characters", minAdminKeyLength)
	}
	return nil
}

// adminPermissions are those that an organization's admin begins with.
func adminPermissions(org string) []string {
	if org == DefaultOrg {
		return []string{Everything, ManageOrganizations}
	}
	return []string{Everything}
}

func (d *Directory) createOrganization(ctx context.Context, id, secret string) error {
	return d.principals.Update(ctx, id, func(e *edit) error {
		if e.Len() > 0 {
			return problem.New(problem.CodeConflict, "already_exists", "id: the organization %q exists already", id)
		}
		admin := d.newPrincipal(adminID)
		admin.Permissions = adminPermissions(id)
		d.putWithKey(e, *admin, secret, keyRecord{Credential: Credential{Org: id}})
		e.Also(port.PutJSON(organizationKey(id), Organization{id, admin.CreatedAt}))
		return nil
	})
}
