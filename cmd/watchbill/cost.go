package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/atomicfile"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/cost"
)

// costFlags say how a simulated fleet is scraped and priced.
type costFlags struct {
	pricing           pricingFlags
	nodes             countFlag
	jitter            time.Duration
	failovers, effort float64
	late              shareFlag
	exact             bool
}

func (f *costFlags) register(cmd *cobra.Command) {
	f.pricing.register(cmd)
	f.nodes = 3

	flags := cmd.Flags()
	flags.Var(&f.nodes, "nodes", "number of nodes that are scraped")
	durationVar(flags, &f.jitter, "jitter", 0, "each scrape is late by a random time of up to this much")
	flags.Var(&f.late, "late-scrapes", "share of scrapes that are more than 2ms late, such as 2%")
	flags.Float64Var(&f.failovers, "failovers-per-day", 0, "how often a node is replaced, which gives its series a new instance")
	flags.Float64Var(&f.effort, "effort", 1, "scales the sample that bytes are projected from, and the time taken")
	flags.BoolVar(&f.exact, "exact", false, "measure every sample instead of projecting")
}

func (f *costFlags) options(budget gate.Budget) (bench.CostOptions, error) {
	if f.effort == 0 {
		return bench.CostOptions{}, badInput(errors.New("--effort must be above 0"))
	}

	prices, err := f.pricing.prices()

	return bench.CostOptions{
		Retention: f.pricing.retention, ScrapeInterval: f.pricing.scrapeInterval, Jitter: f.jitter, LateShare: float64(f.late),
		Nodes: int(f.nodes), FailoversPerDay: f.failovers,
		Prices: &prices, Budget: budget, Effort: f.effort, Exact: f.exact,
	}, err
}

type costCommand struct {
	study       studyFlags
	flags       costFlags
	output      outputFlags
	gate        gateFlags
	samplesFile outputPath
	printPrices bool
}

func newCostCommand() *cobra.Command {
	var c costCommand

	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Price a fleet's telemetry: series, disk, memory and money",
		Long: `Price what Prometheus would store if every pipeline ran for the whole retention,
and show which metric, label and rule cause it. Series are counted exactly. Bytes are
measured for a small fleet, and projected with a stated error for a large one.`,
		Example: `  watchbill cost
  watchbill cost --pipelines 1000000 --retention 30d --ruleset five --report cost.html
  watchbill cost -f fleet.yaml --budget series=100k,bytes=50GB,usd=300
  watchbill cost -f fleet.yaml --baseline main.json --budget series=+5%`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}

	c.study.registerEndless(cmd)
	c.flags.register(cmd)
	c.output.register(cmd)
	c.gate.register(cmd, bench.CostMeasures(), pricedBudgetUsage)
	cmd.Flags().Var(&c.samplesFile, "openmetrics", "also write the samples priced, for promtool to make blocks of; implies --exact")
	cmd.Flags().BoolVar(&c.printPrices, "print-prices", false, "print the built-in price file, to edit and pass to --prices")

	return cmd
}

func (c *costCommand) run(cmd *cobra.Command, _ []string) error {
	if c.printPrices {
		_, err := io.WriteString(cmd.OutOrStdout(), cost.DefaultPriceFile())

		return err
	}

	c.flags.exact = c.flags.exact || c.samplesFile != ""

	options, err := c.flags.options(c.gate.budget.limits)
	if err != nil {
		return err
	}

	study, err := c.study.study(cmd)
	if err != nil {
		return err
	}

	describe := func() (*gate.Study, error) { return c.study.revision(study).CostGate(options) }

	err = c.gate.open(cmd, &c.output, describe,
		"pipelines", "retention", "scrape-interval", "nodes", "jitter", "late-scrapes", "failovers-per-day", "effort", "exact")
	if err != nil {
		return err
	}

	costing, err := runCost(cmd, study, options, string(c.samplesFile))
	if err != nil {
		return err
	}

	return writeGated(cmd, &c.gate, &c.output, costing, costing.Page(), costing.Prices().Err())
}

func runCost(cmd *cobra.Command, study *bench.Study, options bench.CostOptions, samplesFile string) (_ *bench.Costing, err error) {
	var writeSamples func(context.Context, io.Writer) error

	if samplesFile != "" {
		if writeSamples, err = study.OpenMetrics(options); err != nil {
			return nil, fmt.Errorf("--openmetrics: %w", err)
		}
	}

	progress, finish := showProgress()
	costing, err := bench.Cost(cmd.Context(), study, options, progress)

	finish()

	if err != nil || samplesFile == "" {
		return costing, err
	}

	if err := atomicfile.Stream(samplesFile, 0o666, func(w io.Writer) error { return writeSamples(cmd.Context(), w) }); err != nil {
		return nil, err
	}

	cmd.PrintErrf("wrote %s\n", samplesFile)

	return costing, nil
}
