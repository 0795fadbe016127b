package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// widestValue is where the text output cuts a value short. JSON has it whole.
const widestValue = 200

func newDiffCommand() *cobra.Command {
	var flags applyFlags

	cmd := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show what apply would change",
		Long: `Show the fields that apply would change, and how many pipelines would lose their state.
It exits with 0 if nothing would change, and otherwise with 1.`,
		Example: `  watchbill diff -f examples/regions.yaml`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.withPlan(cmd, func(_ *store.Store, _ *spec.Documents, plan *store.Plan) error {
				result := previewOf(plan)
				result.asDiff = true

				if err := flags.output.write(cmd.OutOrStdout(), result, result); err != nil || plan.Changed() == 0 {
					return err
				}

				return errors.New(report.Quantity(plan.Changed(), "document differs", "documents differ") + " from the fleet")
			})
		},
	}

	flags.register(cmd)

	return cmd
}

func writeFieldChanges(w io.Writer, fields []store.FieldChange) {
	for _, field := range fields {
		if field.From != nil {
			fmt.Fprintf(w, "  - %s: %s\n", field.Path, shorten(string(field.From)))
		}

		if field.To != nil {
			fmt.Fprintf(w, "  + %s: %s\n", field.Path, shorten(string(field.To)))
		}
	}
}

func shorten(value string) string {
	if runes := []rune(value); len(runes) > widestValue {
		return fmt.Sprintf("%s... (%s characters)", string(runes[:widestValue]), report.Count(len(runes)))
	}

	return value
}

func writeImpact(w io.Writer, impact store.Impact) {
	say := func(count int, consequence string) {
		if count > 0 {
			fmt.Fprintf(w, "%s would %s.\n", report.Quantity(count, "pipeline", "pipelines"), consequence)
		}
	}

	fmt.Fprintln(w)
	say(impact.Created, "be created")
	say(impact.Moved, "move to another ruleset")
	say(impact.Deleted, "be deleted, and lose all state")
	say(impact.Afresh, "change environment, lose all state and start afresh")
	say(impact.LoseMemory, "lose part of the controller's state: "+shorten(strings.Join(impact.LostMemory, ", ")))

	if impact.Deleted+impact.Afresh+impact.LoseMemory == 0 {
		fmt.Fprintln(w, "No pipeline would lose its state.")
	}
}
