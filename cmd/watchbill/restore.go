package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/store"
)

func newRestoreCommand() *cobra.Command {
	var fleet fleetFlags

	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Resume a fleet from a backup",
		Long: `Put a backup under a prefix that holds no documents. Every pipeline resumes where it stood.
The whole file is checked first, and nodes see the fleet appear at once; - is standard input.`,
		Example: `  watchbill restore fleet.jsonl
  gunzip < fleet.jsonl.gz | watchbill restore - --prefix /staging/`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one file to restore, or - for standard input")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			backup, err := readBackup(cmd, args[0])
			if err != nil {
				return badInput(err)
			}

			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				if err := stored.Restore(ctx, backup); err != nil {
					return err
				}

				_, err := fmt.Fprintf(cmd.OutOrStdout(), "restored %s\n", describeBackup(backup))

				return err
			})
		},
	}

	fleet.register(cmd)

	return cmd
}

func readBackup(cmd *cobra.Command, path string) (*store.Backup, error) {
	if path == "-" {
		return store.ReadBackup(cmd.InOrStdin())
	}

	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	backup, err := store.ReadBackup(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	return backup, nil
}
