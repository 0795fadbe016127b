package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/ruletest"
)

// A testFormat is the value of test's -o, which has no table to write as CSV.
type testFormat struct{ format }

func (f *testFormat) Set(text string) error {
	if format(text) == formatCSV || f.format.Set(text) != nil {
		return errors.New("choose from table, json, yaml")
	}

	return nil
}

type testFlags struct {
	only   string
	format testFormat
}

func newTestCommand() *cobra.Command {
	flags := testFlags{format: testFormat{formatTable}}

	cmd := &cobra.Command{
		Use:   "test FILE|FOLDER...",
		Short: "Run the tests of a ruleset or an autoscaler",
		Long: `Test gives a ruleset, an HPA or a ScaledObject its inputs round by round, or runs it
over a pipeline, and checks its actions, memory, totals or verdict.`,
		Example: `  watchbill test examples/tests
  watchbill test examples/tests/five_test.yaml --run restart`,
		Args: cobra.MinimumNArgs(1),
		RunE: flags.run,
	}

	cmd.Flags().StringVar(&flags.only, "run", "", "run only the tests whose names match this regular expression")
	cmd.Flags().VarP(&flags.format, "output", "o", "table, json or yaml")

	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	only, err := regexp.Compile(f.only)
	if err != nil {
		return badInput(fmt.Errorf("--run: %w", err))
	}

	suite, err := ruletest.Load(cmd.InOrStdin(), paths, only, autoscaler.ReadSubjects)
	if err != nil {
		return badInput(err)
	}

	printWarnings(cmd, suite.Warnings)

	report, err := suite.Run(cmd.Context())
	if err != nil {
		return err
	}

	if f.format.format == formatTable {
		return cmp.Or(report.WriteText(cmd.OutOrStdout()), report.Err())
	}

	return cmp.Or(f.format.write(cmd.OutOrStdout(), report, nil), report.Err())
}
