package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/metrics/cost"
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
		Long: `Show whether the fleet is healthy, the pipelines that need a look, the nodes, the reads per second, the series and their price,
what each ruleset has done, the environments, and how each canary compares with the rest of its set. A node's page at / shows the same.
Above 10,000 pipelines it adds up the nodes' own reports, which are some seconds old.`,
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

				priced := struct {
					*store.Summary

					Bills []cost.Bill `json:"bills,omitempty"`
				}{summary, pages.Bills(summary)}

				return output.write(cmd.OutOrStdout(), priced, pages.Status(summary))
			})
		},
	}

	cmd.Flags().BoolVar(&exact, "exact", false, "read every pipeline, however long that takes")
	output.register(cmd)
	fleet.register(cmd)

	return cmd
}
