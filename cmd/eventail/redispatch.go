package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/locate"
	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	"github.com/eventail-dev/eventail/shared/repair"
)

type redispatchOptions struct {
	storageOptions
	since, until string
}

func newRedispatch() *cobra.Command {
	var o redispatchOptions
	command := &cobra.Command{
		Use:   "redispatch --since TIME",
		Short: "Dispatch a range of the log again",
		Long: `Dispatch the events recorded in a range of time again, in the background.
A delivery that already has a record is not repeated.

A time is RFC 3339, or a duration such as 36h or 2d, which means that long ago.`,
		Example: "  eventail redispatch --since 2026-03-01T10:00:00Z --until 2026-03-03T00:00:00Z",
		Args:    cobra.NoArgs,
		RunE:    o.run,
	}
	o.addFlags(command)
	command.Flags().StringVar(&o.since, "since", "", "the `time` at which the range starts")
	command.Flags().StringVar(&o.until, "until", "", "the `time` at which it ends (default now)")
	addOrgFlag(command, "only the organization with this `id`, and not all")
	return command
}

func (o *redispatchOptions) run(command *cobra.Command, _ []string) error {
	if err := usage.RefuseEmpty(command, "until"); err != nil {
		return err
	}
	org, err := locate.Organization(command)
	if err != nil {
		return err
	}
	now := time.Now()
	request := repair.Request{Action: repair.Redispatch, Org: org, Until: now}
	request.Since, err = usage.Time("since", o.since, now)
	if err != nil {
		return err
	}
	if o.until != "" {
		request.Until, err = usage.Time("until", o.until, now)
		if err != nil {
			return err
		}
	}
	if !request.Since.Before(request.Until) {
		return usage.Errorf("--since must be before --until, which is now unless it is given")
	}
	result, err := o.do(command, request)
	if err != nil {
		return err
	}
	return say(command, "Queued a scan of the log for: %s", strings.Join(result.Orgs, ", "))
}
