package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
)

// builtinRunbook is the value of a --manual that names no file.
const builtinRunbook = "built-in"

const byUsage = "break the figures down by the values of these `labels` of the pipelines, such as team,region"

type compareFlags struct {
	study         studyFlags
	output        outputFlags
	gate          gateFlags
	trace, manual string
	by            []string
}

func newCompareCommand() *cobra.Command {
	var flags compareFlags

	cmd := &cobra.Command{
		Use:   "compare",
		Short: "Run rulesets side by side, in memory",
		Long: `Compare runs every ruleset over the same pipelines and the same incidents, and gives
each one's time over the latency limit and its worker-hours or dollars. A ruleset is better
than the first only if it is no worse on both; otherwise it is worse, or a trade-off.`,
		Example: `  watchbill compare
  watchbill compare -f examples/reference.yaml --ruleset five,six --manual
  watchbill compare -f examples/incidents --ruleset four,five,six --report compare.html
  watchbill compare -f examples/consumers --ruleset cpu-target,drain-time --by team
  watchbill compare -f fleet.yaml --ruleset old/policy.yaml,policy.yaml
  watchbill compare -f fleet.yaml --baseline main.json --budget exceededShare=+10%,workerHours=+5%
  watchbill compare --ruleset five --trace regions-7`,
		Args: flags.takeRunbookArgument,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	flags.study.register(cmd)
	flags.output.register(cmd)
	flags.gate.register(cmd, bench.CompareMeasures(), "exit 1 above a limit, such as exceededShare=1% or, from the baseline, workerHours=+5%")
	cmd.Flags().StringSliceVar(&flags.by, "by", nil, byUsage)
	cmd.Flags().StringVar(&flags.trace, "trace", "", "show only the pipeline of this `name`, round by round")
	cmd.Flags().StringVar(&flags.manual, "manual", "", "add manual operation, by the built-in runbook or the one in this `file`")
	cmd.Flags().Lookup("manual").NoOptDefVal = builtinRunbook
	cmd.MarkFlagsMutuallyExclusive("trace", "baseline")
	cmd.MarkFlagsMutuallyExclusive("trace", "budget")
	cmd.MarkFlagsMutuallyExclusive("manual", "baseline")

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
	if len(f.by) > 0 && f.trace != "" {
		return badInput(errors.New("--trace shows one pipeline, which --by cannot break down; drop one of them"))
	}

	if len(f.by) > 0 && f.gate.path != "" && f.output.format.format == formatCSV {
		return badInput(errors.New("a CSV holds either the groups of --by or the changes from --baseline; drop one, or use -o json for both"))
	}

	study, err := f.study.finiteStudy(cmd)
	if err != nil {
		return err
	}

	// Given a baseline, the report shows what changed, and has no charts over time.
	charts := f.output.report != "" && f.gate.path == ""
	if err := study.SetDetail(bench.Detail{Spread: true, Charts: charts, By: f.by}); err != nil {
		return badInput(err)
	}

	runbook := bench.DefaultRunbook()
	if f.manual != "" && f.manual != builtinRunbook {
		if runbook, err = bench.LoadRunbook(f.manual); err != nil {
			return badInput(err)
		}
	}

	if f.trace == "" {
		if err := f.gate.open(cmd, &f.output, f.study.revision(study).CompareGate, "pipelines", "rounds"); err != nil {
			return err
		}
	}

	comparison, err := f.compare(cmd, study)
	if err != nil {
		return err
	}

	if f.manual != "" {
		comparison.AddManual(runbook)
	}

	if len(f.by) > 0 {
		f.gate.groups, f.gate.groupTable = comparison.Groups(), comparison.GroupTable()
	}

	return writeGated(cmd, &f.gate, &f.output, comparison, comparison.Page(), nil)
}

func (f *compareFlags) compare(cmd *cobra.Command, study *bench.Study) (*bench.Comparison, error) {
	if f.trace == "" {
		progress, finish := showProgress()
		defer finish()

		return bench.Compare(cmd.Context(), study, progress)
	}

	single, err := study.Single(f.trace)
	if err != nil {
		return nil, badInput(fmt.Errorf("--trace: %w", err))
	}

	return bench.Trace(cmd.Context(), single)
}
