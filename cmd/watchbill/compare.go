package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
)

// builtinRunbook is the value of a --manual that names no file.
const builtinRunbook = "built-in"

type compareFlags struct {
	study         studyFlags
	output        outputFlags
	trace, manual string
}

func newCompareCommand() *cobra.Command {
	var flags compareFlags

	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Run rulesets side by side, in memory",
		Long: `Compare runs every ruleset over the same pipelines and the same incidents, and says
what each gains over the first and over doing nothing, and at what price in reads and series.`,
		Example: `  watchbill compare
  watchbill compare -f examples/reference.yaml --ruleset five,six --manual
  watchbill compare -f examples/incidents --ruleset four,five,six --report compare.html
  watchbill compare --ruleset five --trace regions-7`,
		Args: flags.takeRunbookArgument,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	flags.study.register(cmd)
	flags.output.register(cmd)
	cmd.Flags().StringVar(&flags.trace, "trace", "", "show only the pipeline of this `name`, round by round")
	cmd.Flags().StringVar(&flags.manual, "manual", "", "add manual operation, by the built-in runbook or the one in this `file`")
	cmd.Flags().Lookup("manual").NoOptDefVal = builtinRunbook

	return cmd
}

// takeRunbookArgument lets "--manual FILE" mean "--manual=FILE": a flag that may
// stand alone leaves the next word as an argument.
func (f *compareFlags) takeRunbookArgument(cmd *cobra.Command, args []string) error {
	if f.manual == builtinRunbook && len(args) == 1 {
		f.manual, args = args[0], nil
	}

	return cobra.NoArgs(cmd, args)
}

func (f *compareFlags) run(cmd *cobra.Command) error {
	study, err := f.study.finiteStudy(cmd)
	if err != nil {
		return err
	}

	runbook := bench.DefaultRunbook()
	if f.manual != "" && f.manual != builtinRunbook {
		if runbook, err = bench.LoadRunbook(f.manual); err != nil {
			return badInput(err)
		}
	}

	comparison, err := f.compare(cmd, study)
	if err != nil {
		return err
	}

	if f.manual != "" {
		comparison.AddManual(runbook)
	}

	return f.output.write(cmd, comparison, comparison.Page())
}

func (f *compareFlags) compare(cmd *cobra.Command, study *bench.Study) (*bench.Comparison, error) {
	if f.trace == "" {
		progress, finish := showProgress(cmd)
		defer finish()

		return bench.Compare(cmd.Context(), study, progress)
	}

	single, err := study.Single(f.trace)
	if err != nil {
		return nil, badInput(fmt.Errorf("--trace: %w", err))
	}

	return bench.Trace(cmd.Context(), single)
}
