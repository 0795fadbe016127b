package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/levels"
)

type levelsFlags struct {
	study   studyFlags
	pricing pricingFlags
	budget  budgetFlag
	output  outputFlags
}

func newLevelsCommand() *cobra.Command {
	var f levelsFlags

	cmd := &cobra.Command{
		Use:   "levels",
		Short: "Show what each capability level buys, and what it costs",
		Long: `Levels runs the rulesets level-1 to level-5 over the same pipelines, and sets each
against the one before: upgrades done and harm avoided, beside reads, series and
bytes. Rulesets or pipelines given with -f take the place of the built-in ones.`,
		Example: `  watchbill levels
  watchbill levels -f examples/regions.yaml --ruleset level-3,level-5`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}

	f.study.register(cmd)
	f.pricing.register(cmd)
	f.budget.register(cmd)
	f.output.register(cmd)
	cmd.Flags().Lookup("ruleset").Usage = "rulesets to run, lowest first (default: the documents' own, or the five levels)"

	return cmd
}

func (f *levelsFlags) run(cmd *cobra.Command) error {
	study, err := f.study.resolve(cmd, levels.NewStudy)
	if err != nil {
		return err
	}

	prices, err := f.pricing.prices()
	if err := errors.Join(err, study.CheckFinite()); err != nil {
		return badInput(err)
	}

	options := bench.CostOptions{
		Retention: f.pricing.retention, ScrapeInterval: f.pricing.scrapeInterval, Prices: &prices, Budget: f.budget.limits,
	}

	progress, finish := showProgress()
	progression, err := levels.Run(cmd.Context(), study, options, progress)

	finish()

	if err != nil {
		return err
	}

	return errors.Join(f.output.write(cmd, progression, progression.Page()), overBudget(progression.Budget()))
}
