package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// applyFlags are those that apply and diff share.
type applyFlags struct {
	fleet     fleetFlags
	documents documentFlags
	output    format
}

func (f *applyFlags) register(cmd *cobra.Command) {
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) > 0 || len(f.documents.paths) == 0 {
			return errors.New("give each file or folder of documents by -f, or -f - for standard input")
		}

		return nil
	}

	f.documents.register(cmd)
	f.output.register(cmd)
	f.fleet.register(cmd)
}

// withPlan loads the documents, checks them against the fleet, and prints the warnings before it calls work.
func (f *applyFlags) withPlan(cmd *cobra.Command, work func(*store.Store, *spec.Documents, *store.Plan) error) error {
	docs, err := f.documents.load(cmd)
	if err != nil {
		return err
	}

	err = f.fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
		plan, err := stored.Plan(ctx, docs)
		if err != nil {
			return err
		}

		plan.Warnings = slices.Concat(docs.Warnings(), plan.Warnings)
		printWarnings(cmd, plan.Warnings)

		return work(stored, docs, plan)
	})
	if errors.Is(err, store.ErrRefused) {
		return badInput(err)
	}

	return err
}

func newApplyCommand() *cobra.Command {
	var (
		flags   applyFlags
		options store.Options
	)

	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change a fleet's documents",
		Long: `Store rulesets, environments, pipelines and pipeline sets in a fleet. Everything is checked before anything
is written, and running pipelines take up a change within a round. With --dry-run it shows the fields
that would change, and how many pipelines would lose their state.`,
		Example: `  watchbill apply -f examples/regions.yaml
  watchbill apply -f fleet/ --dry-run`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.withPlan(cmd, func(stored *store.Store, docs *spec.Documents, plan *store.Plan) error {
				if options.DryRun {
					result := previewOf(plan)

					return flags.output.write(cmd.OutOrStdout(), result, result)
				}

				applied, err := stored.Apply(cmd.Context(), docs, options)
				if len(applied) == 0 {
					return err
				}

				result := changes{Warnings: plan.Warnings}
				if err == nil {
					result.Afresh = plan.Pipelines.Afresh
				}

				for _, item := range applied {
					result.Items = append(result.Items, store.Difference{Applied: item})
				}

				return errors.Join(err, flags.output.write(cmd.OutOrStdout(), result, result))
			})
		},
	}

	flags.register(cmd)
	registerDryRun(cmd, &options)

	return cmd
}

func registerDryRun(cmd *cobra.Command, options *store.Options) {
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "make every check, and write nothing")
}

// changes are what became of documents, or what would.
type changes struct {
	Items  []store.Difference `json:"items"`
	DryRun bool               `json:"dryRun"`
	// Pipelines is given only for a dry run.
	Pipelines *store.Impact `json:"pipelines,omitempty"`
	// Afresh is given only after a write: see [store.Impact].
	Afresh   int      `json:"afresh,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	// asDiff leaves the unchanged documents out of the text.
	asDiff bool
}

func previewOf(plan *store.Plan) changes {
	return changes{Items: plan.Items, DryRun: true, Pipelines: &plan.Pipelines, Warnings: plan.Warnings}
}

func (c changes) WriteText(w io.Writer) error {
	text, changed := bufio.NewWriter(w), false

	for _, item := range c.Items {
		if item.Change == store.Unchanged && c.asDiff {
			continue
		}

		changed = changed || item.Change != store.Unchanged
		_ = writeChange(text, item.Kind, item.Name, string(item.Change), c.DryRun && !c.asDiff) // Flush reports it
		writeFieldChanges(text, item.Fields)
	}

	if changed && c.Pipelines != nil {
		writeImpact(text, *c.Pipelines)
	}

	if c.Afresh > 0 {
		fmt.Fprintf(text, "\n%s changed environment, and started afresh.\n", report.Quantity(c.Afresh, "pipeline", "pipelines"))
	}

	return text.Flush()
}

func (c changes) WriteCSV(w io.Writer) error {
	table := report.Table{Columns: []string{"kind", "name", "change", "generation"}}
	for _, item := range c.Items {
		table.Add(report.Text(string(item.Kind)), report.Text(item.Name), report.Text(string(item.Change)), report.Count(item.Generation))
	}

	return table.WriteCSV(w)
}

// writeChange writes a line as kubectl would.
func writeChange(w io.Writer, kind spec.Kind, name, change string, dryRun bool) error {
	if dryRun {
		change += " (dry run)"
	}

	_, err := fmt.Fprintf(w, "%s/%s %s\n", strings.ToLower(string(kind)), name, change)

	return err
}
