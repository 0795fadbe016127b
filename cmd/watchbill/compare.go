package main

import (
	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
)

func newCompareCommand() *cobra.Command {
	var (
		flags  studyFlags
		output outputFlags
	)

	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Run rulesets side by side, in memory",
		Example: `  watchbill compare
  watchbill compare -f examples/reference.yaml --ruleset five,six`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			study, err := flags.finiteStudy(cmd)
			if err != nil {
				return err
			}

			progress, finish := showProgress(cmd)
			comparison, err := bench.Compare(cmd.Context(), study, progress)

			finish()

			if err != nil {
				return err
			}

			return output.write(cmd, comparison, comparison.Page())
		},
	}

	flags.register(cmd)
	output.register(cmd)

	return cmd
}
