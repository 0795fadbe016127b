package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/sweep"
	"github.com/watchbill/watchbill/metrics"
)

// A countsFlag is a list of whole numbers of 1 or more. It may repeat.
type countsFlag []int

func (c *countsFlag) Type() string { return "ints" }

func (c *countsFlag) String() string { return "" }

func (c *countsFlag) Set(text string) error {
	for part := range strings.SplitSeq(text, ",") {
		var count countFlag
		if err := count.Set(strings.TrimSpace(part)); err != nil {
			return errors.New("write whole numbers of 1 or more, with commas only between them, like 100,1000")
		}

		*c = append(*c, int(count))
	}

	return nil
}

// A labelSetsFlag gains a selection of labels each time it is given.
type labelSetsFlag []metrics.Selection

func (l *labelSetsFlag) Type() string { return "labels" }

func (l *labelSetsFlag) String() string { return "" }

func (l *labelSetsFlag) Set(text string) error {
	selection, err := metrics.ParseSelection(text)
	*l = append(*l, selection)

	return err
}

// sweepFlags are the study flags, as lists.
type sweepFlags struct {
	documents documentFlags
	cost      costFlags
	budget    budgetFlag
	grid      sweep.Options
}

func (f *sweepFlags) register(cmd *cobra.Command) {
	f.documents.register(cmd)

	flags := cmd.Flags()
	flags.Var((*countsFlag)(&f.grid.Pipelines), "pipelines", "numbers of pipelines in each set (default 100,1000,10000)")
	flags.StringSliceVar(&f.grid.Rulesets, "ruleset", nil,
		"rulesets to price, by name or file (default: the documents' own, or the three built in)")
	flags.Var((*countsFlag)(&f.grid.Rules), "rules",
		"price the generated rulesets of so many rules, from 1 to 50, with any that --ruleset names")
	flags.Var((*labelSetsFlag)(&f.grid.Labels), "labels",
		"one set of labels that the series carry; repeat for more (default "+metrics.DefaultSelection().String()+")")
	(*setFlag)(&f.grid.Set).register(flags)
	f.cost.register(cmd)
	f.budget.register(cmd)
}

func (f *sweepFlags) sweep(cmd *cobra.Command) (*sweep.Grid, error) {
	docs, rulesets, err := f.documents.loadStudy(cmd, f.grid.Rulesets)
	if err != nil {
		return nil, err
	}

	if f.grid.CostOptions, err = f.cost.options(f.budget.limits); err != nil {
		return nil, err
	}

	if f.grid.Rulesets, err = resolveRulesets(cmd, docs, rulesets); err != nil {
		return nil, err
	}

	progress, finish := showProgress()
	defer finish()

	return sweep.Run(cmd.Context(), docs, f.grid, progress)
}

func newSweepCommand() *cobra.Command {
	var (
		flags  sweepFlags
		output outputFlags
	)

	cmd := &cobra.Command{
		Use:   "sweep",
		Short: "Price a grid of sizes, rulesets and labels, and fit the growth",
		Long: `Price each combination of size, ruleset and label set as cost does, fit the fixed
cost and the cost of one more pipeline, and show by what each label multiplies the series.
For pipelines in an Environment, also find the size at which each ruleset stops recovering.`,
		Example: `  watchbill sweep --pipelines 100,1000,10000 --ruleset five,six
  watchbill sweep --ruleset five --labels ruleset --labels ruleset,region --labels pipeline,rule
  watchbill sweep --pipelines 1000 --rules 1,5,10,20,35,50 --report rules.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			grid, err := flags.sweep(cmd)
			if err != nil {
				return err
			}

			printWarnings(cmd, grid.Warnings)

			if err := output.write(cmd, grid, grid.Page()); err != nil {
				return err
			}

			return grid.Prices().Err()
		},
	}

	flags.register(cmd)
	output.register(cmd)

	return cmd
}
