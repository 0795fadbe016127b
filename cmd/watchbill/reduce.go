package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/metrics/reduce"
)

type reduceFlags struct {
	options     reduce.Options
	source      reduce.Source
	destination reduce.Destination
	nodes       countFlag

	study   studyFlags
	server  prometheusFlags
	queries queryFlags
	pricing pricingFlags
	budget  budgetFlag
	output  outputFlags
}

func newReduceCommand() *cobra.Command {
	var f reduceFlags

	cmd := &cobra.Command{
		Use:   "reduce",
		Short: "Find the cheapest way to reduce your series that loses no alert",
		Long: `Reduce tries longer scrape intervals, keeping one pipeline in N, aggregating labels
away, dropping unused metrics, and windows for older data, alone and combined. It
replays the alerts and dashboards on each, and recommends the cheapest that loses
no alert. The samples are the simulated fleet's, or your own with --prometheus or --from.`,
		Example: `  watchbill reduce --ruleset five --emit reduced/
  watchbill reduce --rules alerts.yaml --max-delay 1m --report reduce.html
  watchbill reduce --prometheus http://127.0.0.1:9090 --match '{job="api"}' --dashboards dashboards/
  watchbill reduce --from /var/lib/prometheus --rules rules/ --dashboards dashboards/ --resource-label pod`,
		Args: cobra.NoArgs,
		RunE: f.run,
	}

	flags := cmd.Flags()
	flags.StringVar(&f.source.Path, "from", "", "read the samples of this Prometheus data folder or block, which is never changed")
	flags.StringVar(&f.source.Match, "match", "", `of your own samples, only the series of this selector, such as '{job="operator"}'`)
	durationVar(flags, &f.source.Window, "window", 0, "of your own samples, how much of the latest to read (default: a day, or what fits)")
	registerAt(cmd, &f.source.At)

	durationVar(flags, &f.options.MaxDelay, "max-delay", 0, "how late an alert may be and still count as kept")
	durationVar(flags, &f.options.EvaluationInterval, "evaluation-interval", 0, "time between evaluations of a rule group that sets none (default: the scrape interval)")
	durationVar(flags, &f.options.RawRetention, "raw-retention", reduce.DefaultRawRetention, "age from which windows replace the samples")
	flags.StringVar(&f.options.ResourceLabel, "resource-label", "", "the label of whose values to keep one in N (default pipeline)")
	flags.StringVar(&f.options.Gauges, "gauges", "max", "how gauges in your own samples are aggregated: max, min, sum or avg")
	flags.StringVar(&f.options.Option, "option", "", "choose this option, such as interval=30s+without=field, in place of the recommended one")

	flags.StringVar(&f.destination.Folder, "emit", "", "write the chosen option's node flags, Prometheus config and rules to this folder")
	flags.StringSliceVar(&f.destination.Targets, "target", nil, "addresses for the emitted config to scrape (default "+reduce.DefaultTarget+", or the instances in your own samples)")
	flags.StringVar(&f.destination.StoreURL, "store-url", reduce.DefaultStoreURL, "where the emitted config forwards to, if the option needs a second server")

	f.nodes = 3
	flags.Var(&f.nodes, "nodes", "number of nodes that are scraped")

	f.study.register(cmd)
	f.server.register(cmd)
	f.queries.register(cmd, " (default: Watchbill's own)")
	f.pricing.register(cmd)
	f.budget.register(cmd)
	f.output.register(cmd)

	return cmd
}

func (f *reduceFlags) run(cmd *cobra.Command, _ []string) error {
	options, err := f.resolve()
	if err != nil {
		return err
	}

	data, err := f.data(cmd)
	if err != nil {
		return err
	}

	progress, finish := showProgress(cmd)
	if progress != nil {
		options.Progress = func(done, total int) { progress("options", int64(done), int64(total)) }
	}

	result, err := reduce.Run(cmd.Context(), data, options)

	finish()

	if err != nil {
		return blameInput(err)
	}

	printWarnings(cmd, result.Warnings)

	// The result is worth showing even if its files cannot be written.
	var unwritten error

	reduction := reduce.Reduction{Result: result}
	if f.destination.Folder != "" {
		reduction.Emitted, unwritten = result.Emit(f.destination)
	}

	return errors.Join(f.output.write(cmd, reduction, reduction.Page()), unwritten, overBudget(result.Budget))
}

// resolve checks the flags and reads the files that they name, before any long work.
func (f *reduceFlags) resolve() (options reduce.Options, err error) {
	options = f.options
	options.Retention, options.Budget = f.pricing.retention, f.budget.limits

	if f.source.Path == "" && f.server.url == "" && f.source != (reduce.Source{}) {
		return options, badInput(errors.New("--match, --window and --at need --from or --prometheus"))
	}
	if f.source.Path != "" && f.server.url != "" {
		return options, badInput(errors.New("give --from or --prometheus, but not both"))
	}

	if f.destination.Folder != "" {
		if err := f.destination.Check(); err != nil {
			return options, badInput(err)
		}
	}

	if options.Prices, err = f.pricing.prices(); err != nil {
		return options, err
	}
	if options.Rules, options.Dashboards, err = f.queries.load(); err != nil {
		return options, err
	}
	if options.Evidence, err = f.queries.evidence(); err != nil {
		return options, err
	}

	if options.DefaultRules, options.DefaultDashboards, err = ownQueries(); err != nil {
		return options, fmt.Errorf("build the default rules and dashboards: %w", err)
	}

	return options, nil
}

func (f *reduceFlags) data(cmd *cobra.Command) (reduce.Data, error) {
	server, err := f.server.settings()
	if err != nil {
		return reduce.Data{}, err
	}

	if f.source.Path != "" || server != nil {
		for _, name := range []string{"filename", "ruleset", "pipelines", "rounds", "labels", "nodes", "scrape-interval"} {
			if cmd.Flags().Changed(name) {
				return reduce.Data{}, badInput(fmt.Errorf("--%s is for the simulated fleet, and your own samples are taken as they are", name))
			}
		}
	}

	if f.source.Path != "" {
		data, err := reduce.Read(cmd.Context(), f.source)

		return data, badInput(err)
	}

	if server != nil {
		progress, finish := showProgress(cmd)
		defer finish()

		data, err := reduce.ReadServer(cmd.Context(), *server, f.source, progress)

		return data, blameInput(err)
	}

	study, err := f.study.study(cmd)
	if err != nil {
		return reduce.Data{}, err
	}

	data, err := study.Telemetry(cmd.Context(), bench.CostOptions{ScrapeInterval: f.pricing.scrapeInterval, Nodes: int(f.nodes)})
	if errors.As(err, new(bench.LimitError)) {
		err = badInput(err)
	}

	return data, err
}

// blameInput marks an error as one of input, unless a server is at fault.
func blameInput(err error) error {
	if isServerFailure(err) {
		return err
	}

	return badInput(err)
}

func ownQueries() (rules, boards []reduce.File, err error) {
	ruleFiles, err := dashboards.Rules(dashboards.Options{})
	if err != nil {
		return nil, nil, err
	}

	boardFiles, err := dashboards.Dashboards()
	if err != nil {
		return nil, nil, err
	}

	for _, file := range ruleFiles {
		rules = append(rules, reduce.File(file))
	}
	for _, file := range boardFiles {
		boards = append(boards, reduce.File(file))
	}

	return rules, boards, nil
}
