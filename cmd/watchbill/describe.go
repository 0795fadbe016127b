package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

func newDescribeCommand() *cobra.Command {
	var (
		fleet  fleetFlags
		target target
		output format
	)

	cmd := &cobra.Command{
		Use:   "describe pipeline|environment NAME",
		Short: "Show one pipeline, with the reads, values and windows behind its recent actions, or one environment",
		Example: `  watchbill describe pipeline regions-7
  watchbill describe environment database`,
		Args: func(_ *cobra.Command, args []string) error {
			if target.parse(args, spec.KindPipeline, spec.KindEnvironment) != nil || target.name == "" {
				return errors.New("write: describe pipeline NAME, or describe environment NAME; for the other kinds, use get with -o yaml")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				describe := describePipeline
				if target.kind == spec.KindEnvironment {
					describe = describeEnvironment
				}

				return describe(ctx, cmd.OutOrStdout(), output, stored, store.Query{Name: target.name})
			})
		},
	}

	output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func describePipeline(ctx context.Context, w io.Writer, output format, stored *store.Store, query store.Query) error {
	replay, err := stored.Replay(ctx, query, nil)
	if err != nil {
		return err
	}

	page := pages.DescribePipeline(replay)
	page.Records = pipelineListing(formatCSV).record(&replay.Pipeline)

	return output.write(w, replay.Pipeline, page)
}

func describeEnvironment(ctx context.Context, w io.Writer, output format, stored *store.Store, query store.Query) error {
	for environment, err := range stored.Environments(ctx, query) {
		if err != nil {
			return err
		}

		page := pages.DescribeEnvironment(&environment)
		page.Records = environmentListing(formatCSV).record(&environment)

		return output.write(w, environment, page)
	}

	return nil
}
