package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/report"
)

func newBackupCommand() *cobra.Command {
	var fleet fleetFlags

	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a fleet's documents and state",
		Long: `Save the documents and every pipeline's state as they are at one revision of etcd, while the fleet
runs on. An existing FILE must be a backup, and only a complete one replaces it; - is standard output.`,
		Example: `  watchbill backup fleet.jsonl
  watchbill backup - | gzip > fleet.jsonl.gz`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return errors.New("give one file to write, or - for standard output")
			}

			return checkReplaceable(args[0])
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				backup, err := stored.Backup(ctx)
				if err != nil {
					return err
				}

				if args[0] == "-" {
					return backup.Write(os.Stdout) // escaping would break its checksum
				}

				if err := atomicfile.Stream(args[0], 0o600, backup.Write); err != nil {
					return err
				}

				_, err = fmt.Fprintf(cmd.OutOrStdout(), "wrote %s: %s\n", args[0], describeBackup(backup))

				return err
			})
		},
	}

	fleet.register(cmd)

	return cmd
}

// checkReplaceable refuses all but a new file, an empty one and an earlier backup.
func checkReplaceable(path string) error {
	if path == "-" {
		return nil
	}

	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one, or - for standard output", path)
	} else if err == nil && info.Size() > 0 {
		present, err := os.Open(path)
		if err != nil {
			return err
		}
		defer present.Close()

		if !store.IsBackup(present) {
			return fmt.Errorf("%s is not a backup, so it is not replaced; name another file", path)
		}
	}

	return new(outputPath).Set(path)
}

func describeBackup(backup *store.Backup) string {
	return fmt.Sprintf("%s and %s, as of %s (revision %d)", report.Quantity(backup.Documents, "document", "documents"),
		report.Quantity(backup.Pipelines, "pipeline", "pipelines"), backup.TakenAt.Format(time.RFC3339), backup.Revision)
}
