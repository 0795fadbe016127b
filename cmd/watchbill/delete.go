package main

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

func newDeleteCommand() *cobra.Command {
	var (
		fleet   fleetFlags
		options store.Options
		target  target
	)

	cmd := &cobra.Command{
		Use:   "delete KIND NAME",
		Short: "Delete a pipeline, pipeline set, environment or ruleset",
		Long: `Delete a document. Its pipelines stop, and their state and series go; one applied again under
the same name starts afresh. A ruleset that is in use cannot be deleted, nor an environment that
has members, nor a pipeline or set that another feeds.`,
		Example: `  watchbill delete pipelineset regions
  watchbill delete ruleset mine --dry-run`,
		Args: func(_ *cobra.Command, args []string) error {
			if err := target.parse(args, spec.KindPipeline, spec.KindPipelineSet, spec.KindEnvironment, spec.KindRuleset); err != nil {
				return err
			}

			if target.name == "" {
				return errors.New("give the name of the document to delete")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				if err := stored.Delete(ctx, target.kind, target.name, options); err != nil {
					return err
				}

				return writeChange(cmd.OutOrStdout(), target.kind, target.name, "deleted", options.DryRun)
			})
		},
	}

	registerDryRun(cmd, &options)
	fleet.register(cmd)

	return cmd
}
