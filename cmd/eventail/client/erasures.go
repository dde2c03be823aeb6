package client

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	eventail "github.com/eventail-dev/eventail/sdk/go"
)

func newErasures() *cobra.Command {
	return group("erasures", "Erase events' data for good",
		"  eventail erasures create --event EVENT --wait\n  eventail erasures show ID",
		newCreateErasure(),
		newShowErasure(),
	)
}

func newCreateErasure() *cobra.Command {
	var (
		target eventail.NewErasure
		key    string
		wait   bool
	)
	command := connected(&cobra.Command{
		Use:   "create",
		Short: "Start to erase some events, or all under a namespace prefix",
		Long: `Start to erase some events, or all that are recorded under a namespace prefix. It can't be undone.
Each keeps its place, id and type, and loses its data. "eventail events --namespace-prefix" shows
beforehand what a prefix reaches.`,
		Example: "  eventail erasures create --organization acme --namespace-prefix users/81/ --wait",
	}, func(ctx context.Context, s session, _ []string) error {
		erasure, err := withKey(s.Erasures, key).Create(ctx, target)
		if err != nil {
			return err
		}
		return s.showErasure(ctx, erasure, wait)
	})
	command.Flags().StringSliceVar(&target.EventIDs, "event", nil, "the events with these `ids`, up to 1000")
	command.Flags().StringVar(&target.NamespacePrefix, "namespace-prefix", "", "the events whose namespace starts with this `prefix`")
	command.MarkFlagsOneRequired("event", "namespace-prefix")
	command.MarkFlagsMutuallyExclusive("event", "namespace-prefix")
	addIdempotencyFlag(command, &key)
	addWaitFlag(command, &wait)
	return command
}

func newShowErasure() *cobra.Command {
	var wait bool
	command := connected(&cobra.Command{Use: "show ID", Short: "Show an erasure's progress"},
		func(ctx context.Context, s session, args []string) error {
			erasure, err := s.Erasures.Get(ctx, args[0])
			if err != nil {
				return err
			}
			return s.showErasure(ctx, erasure, wait)
		})
	addWaitFlag(command, &wait)
	return command
}

func addWaitFlag(command *cobra.Command, wait *bool) {
	command.Flags().BoolVar(wait, "wait", false, "wait until the erasure is done")
}

// showErasure prints an erasure as it is now or, with wait, once it is done.
func (s session) showErasure(ctx context.Context, erasure eventail.Erasure, wait bool) error {
	if !wait || erasure.Status == eventail.ErasureDone {
		return s.Record(erasure)
	}
	s.Note("Waiting for %s. Ctrl-C stops the wait, and not the erasure.", erasure.ID)
	done, err := s.Erasures.Wait(ctx, erasure.ID)
	if err != nil {
		return fmt.Errorf("%w\nThe erasure %s goes on", err, erasure.ID)
	}
	return s.Record(done)
}
