package client

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/output"
	eventail "github.com/eventail-dev/eventail/sdk/go"
)

var organizationTable = output.Table[eventail.OrganizationRecord]{
	Header: []string{"ID", "SUBSCRIPTIONS", "STREAMS", "REQUESTS/S", "EVENTS/S", "NAME"},
	Row: func(org eventail.OrganizationRecord) []string {
		return []string{
			org.ID, limitCell(org.Limits.Subscriptions), limitCell(org.Limits.Streams),
			limitCell(org.Limits.RequestsPerSecond), limitCell(org.Limits.EventsPerSecond), output.Shorten(org.Name, dataWidth),
		}
	},
	Empty: "No organizations.",
}

func limitCell(limit *int) string {
	if limit == nil {
		return ""
	}
	return strconv.Itoa(*limit)
}

func newOrganizations() *cobra.Command {
	return group("organizations", "Manage organizations and their limits",
		"  eventail organizations create acme\n  eventail organizations put acme --max-requests-per-second 50",
		newListOrganizations(),
		atHome(&cobra.Command{Use: "show ID", Short: "Show an organization"}, showOrganization),
		atHome(&cobra.Command{Use: "create ID", Short: "Create an organization, and show its admin's key once"}, createOrganization),
		newPutOrganization(),
		newDeleteOrganization(),
	)
}

func newListOrganizations() *cobra.Command {
	var prefix string
	command := atHome(&cobra.Command{Use: "list", Short: "List organizations and their limits"},
		func(ctx context.Context, s session, _ []string) error {
			return organizationTable.Print(s.Printer, s.Organizations.List(ctx, prefix))
		})
	command.Flags().StringVar(&prefix, "prefix", "", "only those whose id starts with this `prefix`")
	return command
}

func showOrganization(ctx context.Context, s session, args []string) error {
	return s.record(s.Organizations.Get(ctx, args[0]))
}

func createOrganization(ctx context.Context, s session, args []string) error {
	return s.record(s.Organizations.Create(ctx, args[0]))
}

func newPutOrganization() *cobra.Command {
	var (
		change eventail.OrganizationChange
		name   string
		p      precondition
	)
	command := &cobra.Command{
		Use:     "put ID",
		Short:   "Change an organization's name or limits, or create it without a key",
		Example: "  eventail organizations put acme --name 'Acme Inc.' --max-subscriptions 20 --max-streams none",
	}
	command.Flags().StringVar(&name, "name", "", "a `text` for people")
	allowEmpty(command, "name")
	addLimitFlags(command, &change.Limits)
	p.addPutFlags(command)
	return atHome(command, func(ctx context.Context, s session, args []string) error {
		if command.Flag("name").Changed {
			change.Name = &name
		}
		return s.record(conditionalPut(s.Organizations, p).Put(ctx, args[0], change))
	})
}

func newDeleteOrganization() *cobra.Command {
	var (
		p    precondition
		wait bool
	)
	command := atHome(&cobra.Command{
		Use:   "delete ID",
		Short: "Delete an organization, and erase all that it stored",
		Long: `Delete an organization, and erase all that it stored. It can't be undone.
Its keys, tokens, streams and webhooks end at once. Its id is free again once the erasure is done.`,
		Example: "  eventail organizations delete acme --wait",
	}, func(ctx context.Context, s session, args []string) error {
		erasure, err := ifMatch(s.Organizations, p).Delete(ctx, args[0])
		if err != nil {
			return err
		}
		return s.showErasure(ctx, erasure, wait)
	})
	p.addIfMatchFlag(command)
	addWaitFlag(command, &wait)
	return command
}
