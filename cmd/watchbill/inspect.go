package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/metrics/inspect"
)

type inspectFlags struct {
	options inspect.Options
	maxSize string
	top     countFlag

	queries queryFlags
	pricing pricingFlags
	output  outputFlags
}

func newInspectCommand() *cobra.Command {
	var f inspectFlags

	cmd := &cobra.Command{
		Use:   "inspect SOURCE...",
		Short: "Find where your own series come from, and what they would cost at scale",
		Long: `Inspect counts series by metric and by label, says what aggregating each label
away would really save, and prices the series now and at another scale.

A source is a dump of /metrics (text or OpenMetrics, gzipped or not), - for standard
input, a URL, or a Prometheus data folder or block, which is never changed.`,
		Example: `  watchbill inspect metrics.txt --resource-label pod --scale 50
  watchbill inspect http://127.0.0.1:8080/metrics --rules alerts.yaml --dashboards dashboards/
  watchbill inspect /var/lib/prometheus --budget series=2M`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}

	flags := cmd.Flags()
	flags.StringSliceVar(&f.options.ResourceLabels, "resource-label", nil, "a label whose series grow with the resources, such as pod; may repeat")
	flags.Float64Var(&f.options.Scale, "scale", 1, "project to this many times the resources")
	flags.BoolVar(&f.options.SameTarget, "same-target", false, "take several dumps for scrapes of one target, not one target each")
	durationVar(flags, &f.options.Timeout, "timeout", inspect.DefaultTimeout, "most time for each URL")
	flags.StringVar(&f.maxSize, "max-size", humanize.IBytes(inspect.DefaultMaxBytes), "most bytes from each URL, after decompression")

	f.top = 15
	flags.Var(&f.top, "top", "rows of each table to show; JSON, YAML and CSV have them all")

	f.queries.register(cmd, "")
	f.pricing.register(cmd)
	f.output.register(cmd)

	return cmd
}

func (f *inspectFlags) run(cmd *cobra.Command, sources []string) error {
	options := f.options
	options.Sources, options.Stdin = sources, cmd.InOrStdin()
	options.Retention, options.ScrapeInterval, options.Budget = f.pricing.retention, f.pricing.scrapeInterval, f.pricing.budget

	size, err := humanize.ParseBytes(f.maxSize)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return badInput(fmt.Errorf("--max-size %s: write a size like 100MB or 2GiB", f.maxSize))
	}
	options.MaxBytes = int64(size)

	if options.Scale == 0 || options.Timeout == 0 {
		return badInput(errors.New("--scale and --timeout must be above 0"))
	}

	if options.Prices, err = f.pricing.prices(); err != nil {
		return err
	}
	if options.Rules, options.Dashboards, err = f.queries.load(); err != nil {
		return err
	}

	result, err := inspect.Run(cmd.Context(), options)
	if errors.Is(err, inspect.ErrFetch) {
		return err
	}
	if err != nil {
		return badInput(err)
	}

	printWarnings(cmd, result.Warnings)

	inspection := bench.Inspection{Result: result, Top: int(f.top)}
	if err := f.output.write(cmd, inspection, inspection.Page()); err != nil {
		return err
	}

	return overBudget(result.Budget)
}
