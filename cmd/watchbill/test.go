package main

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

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

type testReport struct {
	Results  []ruletest.Result `json:"results"`
	Warnings []string          `json:"warnings,omitempty"`
}

func newTestCommand() *cobra.Command {
	flags := testFlags{format: testFormat{formatTable}}

	cmd := &cobra.Command{
		Use:   "test FILE...",
		Short: "Run the tests of a ruleset or an autoscaler",
		Long: `Test gives a ruleset, an HPA or a ScaledObject its inputs round by round, or runs it
over a pipeline, and checks its actions, memory, totals or verdict.`,
		Example: `  watchbill test examples/tests/*_test.yaml`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    flags.run,
	}

	cmd.Flags().StringVar(&flags.only, "run", "", "run only the tests whose names match this regular expression")
	cmd.Flags().VarP(&flags.format, "output", "o", "table, json or yaml")

	return cmd
}

func (f *testFlags) run(cmd *cobra.Command, files []string) error {
	var report testReport

	tests, err := f.load(files, &report)
	if err != nil {
		return badInput(err)
	}

	printWarnings(cmd, report.Warnings)

	failed := 0

	for _, test := range tests {
		result, err := test.Run(cmd.Context())
		if err != nil {
			return err
		}

		report.Results = append(report.Results, result)

		if !result.Passed {
			failed++
		}
	}

	if err := f.write(cmd.OutOrStdout(), report); err != nil || failed == 0 {
		return err
	}

	return fmt.Errorf("%d of %d tests failed", failed, len(tests))
}

func (f *testFlags) load(files []string, report *testReport) (tests []*ruletest.Test, err error) {
	only, err := regexp.Compile(f.only)
	if err != nil {
		return nil, fmt.Errorf("--run: %w", err)
	}

	for _, file := range files {
		suite, err := ruletest.Load(file, autoscaler.ReadSubjects)
		if err != nil {
			return nil, err
		}

		report.Warnings = append(report.Warnings, suite.Warnings...)
		tests = append(tests, slices.DeleteFunc(suite.Tests, func(t *ruletest.Test) bool { return !only.MatchString(t.Name) })...)
	}

	if len(tests) == 0 {
		return nil, fmt.Errorf("--run %s matches the name of no test", f.only)
	}

	return tests, nil
}

func (f *testFlags) write(w io.Writer, report testReport) error {
	if f.format.format != formatTable {
		return f.format.write(w, report, nil)
	}

	for _, result := range report.Results {
		text := fmt.Sprintf("ok   %s:%d: %s\n", result.File, result.Line, result.Name)
		if !result.Passed {
			text = result.Failure()
		}

		if _, err := io.WriteString(w, text); err != nil {
			return err
		}
	}

	return nil
}
