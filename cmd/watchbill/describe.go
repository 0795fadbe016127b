package main

import (
	"context"
	"errors"
	"iter"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/pages"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

func newDescribeCommand() *cobra.Command {
	var (
		fleet  fleetFlags
		target target
		output format
	)

	cmd := &cobra.Command{
		Use:   "describe pipeline|environment NAME",
		Short: "Show one pipeline, with what its recent actions read and changed, or one environment",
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
				query := store.Query{Name: target.name}
				if target.kind == spec.KindEnvironment {
					return describeEach(cmd, output, stored.Environments(ctx, query), describeEnvironment)
				}

				return describeEach(cmd, output, stored.Pipelines(ctx, query), describePipeline)
			})
		},
	}

	output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func describeEach[T any](cmd *cobra.Command, output format, items iter.Seq2[T, error], pageOf func(*T) report.Page) error {
	for item, err := range items {
		if err != nil {
			return err
		}

		if err := output.write(cmd.OutOrStdout(), item, pageOf(&item)); err != nil {
			return err
		}
	}

	return nil
}

func describePipeline(p *store.Pipeline) report.Page {
	page := pages.DescribePipeline(p)
	page.Records = pipelineListing(formatCSV).record(p)

	return page
}

func describeEnvironment(e *store.Environment) report.Page {
	page := pages.DescribeEnvironment(e)
	page.Records = environmentListing(formatCSV).record(e)

	return page
}
