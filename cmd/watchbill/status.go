package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/store"
)

func newStatusCommand() *cobra.Command {
	var (
		fleet  fleetFlags
		output format
		exact  bool
	)

	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a fleet at a glance",
		Long: `Show the nodes, the lag, what each ruleset has done, how each canary compares with the rest of its set,
and why pipelines are not ready. Above 10,000 pipelines it adds up the nodes' own reports, which are some seconds old.`,
		Example: `  watchbill status
  watchbill status --endpoints 127.0.0.1:2379 -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				read := stored.QuickSummary
				if exact {
					read = stored.Summary
				}

				summary, err := read(ctx)
				if err != nil {
					return err
				}

				if summary.Etcd.Version != "" && summary.Etcd.QuotaBytes == 0 {
					space, _ := stored.ScrapeSpace(ctx, fleet.etcd.Config().TLS) // the quota then stays unknown
					summary.Etcd.QuotaBytes = space.Quota
				}

				return output.write(cmd.OutOrStdout(), summary, pages.Status(summary))
			})
		},
	}

	cmd.Flags().BoolVar(&exact, "exact", false, "read every pipeline, however long that takes")
	output.register(cmd)
	fleet.register(cmd)

	return cmd
}
