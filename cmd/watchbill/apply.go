package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

func newApplyCommand() *cobra.Command {
	var (
		fleet     fleetFlags
		documents documentFlags
		options   store.Options
		output    format
	)

	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or change a fleet's documents",
		Long: `Store rulesets, pipelines and pipeline sets in a fleet. Everything is checked before anything
is written, and running pipelines take up a change within a round.`,
		Example: `  watchbill apply -f examples/regions.yaml
  watchbill apply -f fleet/ --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 || len(documents.paths) == 0 {
				return errors.New("give each file or folder of documents by -f, or -f - for standard input")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			docs, err := documents.load(cmd)
			if err != nil {
				return err
			}

			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				applied, err := stored.Apply(ctx, docs, options)
				if errors.Is(err, store.ErrRefused) {
					return badInput(err)
				}

				if len(applied) == 0 {
					return err
				}

				result := changes{Items: applied, DryRun: options.DryRun}

				return errors.Join(err, output.write(cmd.OutOrStdout(), result, result))
			})
		},
	}

	documents.register(cmd)
	registerDryRun(cmd, &options)
	output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func registerDryRun(cmd *cobra.Command, options *store.Options) {
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "make every check, and write nothing")
}

// changes are what became of documents.
type changes struct {
	Items  []store.Applied `json:"items"`
	DryRun bool            `json:"dryRun"`
}

func (c changes) WriteText(w io.Writer) error {
	for _, item := range c.Items {
		if err := writeChange(w, item.Kind, item.Name, string(item.Change), c.DryRun); err != nil {
			return err
		}
	}

	return nil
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
