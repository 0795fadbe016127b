package main

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
)

type inspectFlags struct {
	auditFlags

	scratch       scratchFolder
	options       inspect.Options
	maxSize, emit string
	top           countFlag
	gate          gateFlags
}

func newInspectCommand() *cobra.Command {
	var f inspectFlags

	cmd := &cobra.Command{
		Use:   "inspect [SOURCE...]",
		Short: "Find what your own series cost, and which of them nothing reads",
		Long: `Inspect gives series, bytes and dollars by job, namespace, metric and label value.
It lists the metrics that no rule or dashboard reads, writes the rules that drop
them, and projects the cost to another scale. While the evidence has a gap, it
writes nothing. With --dropped, it checks that nothing reads what you dropped.

It reads a live server with --prometheus, or else sources: a dump of /metrics (text
or OpenMetrics, gzipped or not), - for standard input, a target's URL, or a
Prometheus data folder or block. It changes none of them.`,
		Example: `  watchbill inspect --prometheus http://127.0.0.1:9090 --by job,namespace
  watchbill inspect --prometheus http://127.0.0.1:9090 --dashboards dashboards/ --emit drops/
  watchbill inspect --dropped drops/dropped.yaml --rules manifests/ --query-log queries.log
  watchbill inspect metrics.txt --resource-label pod --scale 50 --sample-limit 10000
  watchbill inspect 10-pods.txt 100-pods.txt --fit --resource-label pod --scale 20
  watchbill inspect metrics.txt --baseline main.json --budget series=+5%`,
		Args: cobra.ArbitraryArgs,
		RunE: f.run,
	}

	flags := cmd.Flags()
	flags.StringSliceVar(&f.options.By, "by", nil, "give the cost by the values of these `labels`, such as job,namespace")
	flags.StringVar(&f.inputs.Match, "match", "", "read only the series that match this `selector`, such as '{job=\"api\"}'")
	flags.StringArrayVar(&f.options.Why, "why", nil, "list everything that reads this `metric`; may repeat")
	flags.StringVar(&f.emit, "emit", "", "write the rules that drop the unread metrics into this `folder`")
	flags.Lookup("emit").Annotations = map[string][]string{writesAnnotation: inspect.EmittedNames()}
	flags.StringVar(&f.options.Dropped, "dropped", "",
		"fail if the evidence reads anything in this `file`, the dropped.yaml that --emit wrote; needs no series")

	flags.StringSliceVar(&f.options.ResourceLabels, "resource-label", nil,
		"a label whose series grow with the resources, such as pod; may repeat")
	flags.Float64Var(&f.options.Scale, "scale", 1, "project to this many times the resources")
	flags.BoolVar(&f.options.Fit, "fit", false, "take several dumps for one program at different sizes, and learn how each metric grows")
	flags.IntSliceVar(&f.options.Sizes, "sizes", nil,
		"the number of resources in each dump, as in 10,100, if no label counts them; implies --fit")
	flags.IntVar(&f.options.SampleLimit, "sample-limit", 0, "hold every target against this sample_limit (default: the server's own)")

	flags.BoolVar(&f.options.SameTarget, "same-target", false, "take several dumps for scrapes of one target, not one target each")
	flags.BoolVar(&f.options.NativeHistograms, "native-histograms", false,
		"count a histogram that a URL exposes in both forms as a native one")
	durationVar(flags, &f.options.Timeout, "timeout", inspect.DefaultTimeout, "most time for each URL")
	flags.StringVar(&f.maxSize, "max-size", humanize.IBytes(inspect.DefaultMaxBytes), "most bytes from each URL, after decompression")

	f.top = 15
	flags.Var(&f.top, "top", "rows of each table to print; the other formats and the report have more")

	interruption{abandoned: f.scratch.abandoned}.govern(cmd)
	f.register(cmd, "")
	f.gate.register(cmd, cost.Measures(), pricedBudgetUsage)

	return cmd
}

// resolve checks the flags, and reads the files that they name.
func (f *inspectFlags) resolve(cmd *cobra.Command) (inspect.Options, error) {
	options := f.options

	size, err := humanize.ParseBytes(f.maxSize)
	if err != nil || size == 0 || size > math.MaxInt64 {
		return options, fmt.Errorf("--max-size %s: write a size like 100MB or 2GiB", f.maxSize)
	}
	options.MaxBytes = int64(size)

	if options.Scale == 0 || options.Timeout == 0 {
		return options, errors.New("--scale and --timeout must be above 0")
	}

	if options.Inputs, err = f.auditFlags.resolve(cmd); err != nil {
		return options, err
	}

	if f.emit != "" {
		err = inspect.CheckEmit(f.emit)
	}

	return options, err
}

func (f *inspectFlags) run(cmd *cobra.Command, sources []string) (err error) {
	if f.options.Dropped != "" && len(sources) == 0 && f.server.url == "" {
		return f.checkDropped(cmd)
	}

	if f.options.Settings, err = f.pricing.settings(f.gate.budget.limits); err != nil {
		return err
	}

	describe := func() (*gate.Study, error) { return inspect.Gate(f.options.Prices), nil }
	if err := f.gate.open(cmd, &f.output, describe, "retention", "scrape-interval", "match", "resource-label",
		"scale", "fit", "sizes", "same-target", "native-histograms"); err != nil {
		return err
	}

	result, err := f.inspect(cmd, sources)
	if err != nil {
		return blameInput(err)
	}
	if f.emit != "" && result.Savings == nil {
		return badInput(errors.New("--emit needs to know what is read: give --rules and --dashboards"))
	}

	printWarnings(cmd, result.Warnings)

	// The result is worth showing even if its files cannot be written.
	var unwritten error

	if f.emit != "" {
		var paths []string
		if paths, unwritten = result.Emit(f.emit); unwritten == nil {
			defer cmd.PrintErrf("wrote %s\n", strings.Join(paths, ", "))
		}
	}

	err = writeGated(cmd, &f.gate, &f.output, result, result.Page(int(f.top)), overBudget(result.Budget))

	return errors.Join(err, unwritten, result.Dropped.Err())
}

func (f *inspectFlags) checkDropped(cmd *cobra.Command) error {
	for _, name := range []string{"emit", "baseline", "budget", "why", "match", "by", "at"} {
		if cmd.Flags().Changed(name) {
			return badInput(fmt.Errorf("--%s needs series: name a dump, a URL or a data folder, or a --prometheus server", name))
		}
	}

	in, err := f.auditFlags.resolve(cmd)
	if err != nil {
		return err
	}

	check, err := inspect.CheckDropped(cmd.Context(), in, f.options.Dropped)
	if err != nil {
		return blameInput(err)
	}

	printWarnings(cmd, check.Warnings)

	return errors.Join(f.output.write(cmd, check, check.Page()), check.Dropped.Err())
}

func (f *inspectFlags) inspect(cmd *cobra.Command, sources []string) (*inspect.Result, error) {
	options, err := f.resolve(cmd)
	if err != nil {
		return nil, err
	}

	f.scratch.create()
	defer f.scratch.remove()

	progress, finish := showProgress()
	defer finish()

	options.Paths, options.Stdin, options.Progress = sources, cmd.InOrStdin(), progress

	return inspect.Run(cmd.Context(), options)
}
