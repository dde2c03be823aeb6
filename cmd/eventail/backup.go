package main

import (
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/eventail-dev/eventail/cmd/eventail/locate"
	"github.com/eventail-dev/eventail/cmd/eventail/usage"
	"github.com/eventail-dev/eventail/shared/backend/embedded"
	"github.com/eventail-dev/eventail/shared/repair"
	"github.com/eventail-dev/eventail/shared/service"
)

func newBackup() *cobra.Command {
	var o storageOptions
	command := &cobra.Command{
		Use:   "backup DEST",
		Short: "Copy the data folder, also while a server runs",
		Long: `Copy the data folder as it is at one moment into DEST, which must be empty or absent.
The backup holds the keys that open its secrets, so guard it like the folder.`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			dest, err := filepath.Abs(args[0])
			if err != nil {
				return err
			}
			if _, err := o.do(command, repair.Request{Action: repair.Backup, Dest: dest}); err != nil {
				return err
			}
			return say(command, "Backed up into %s", dest)
		},
	}
	o.addFlags(command)
	return command
}

func newRestore() *cobra.Command {
	var data string
	command := &cobra.Command{
		Use:   "restore BACKUP",
		Short: "Make a data folder from a backup",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if err := usage.RefuseEmpty(command, "data"); err != nil {
				return err
			}
			ctx, logger := command.Context(), warnings(command)
			err := embedded.Restore(ctx, args[0], data, embedded.Options{Logger: logger}, func(store *embedded.Store) error {
				return service.New(store.Backend(), service.Config{Logger: logger}).CheckFormat(ctx)
			})
			if err != nil {
				return err
			}
			return say(command, "Restored into %s", data)
		},
	}
	command.Flags().StringVar(&data, "data", locate.DataFolder, "the data `folder` to make, which must be empty or absent")
	return command
}
