package access

import (
	"context"
	"fmt"

	"github.com/eventail-dev/eventail/shared/port"
)

// OrganizationRefs returns the refs of up to limit organizations whose ids follow after, for the
// service's own maintenance. Unless next is empty, it is the after that continues the list.
func (d *Directory) OrganizationRefs(ctx context.Context, after string, limit int) (refs []string, next string, _ error) {
	query := port.Query{Table: port.Access, Partition: organizationKey("").Partition, After: after, Limit: limit}
	for item, err := range port.Items(ctx, d.tables, query) {
		var org Organization
		if err == nil {
			org, err = port.DecodeJSON[Organization](item)
		}
		if err != nil {
			return nil, "", fmt.Errorf("list organizations: %w", err)
		}
		refs = append(refs, org.Ref())
		if len(refs) == limit {
			return refs, item.Sort, nil
		}
	}
	return refs, "", nil
}
