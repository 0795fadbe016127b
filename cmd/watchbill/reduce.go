package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/reduce"
)

type reduceFlags struct {
	auditFlags

	options     reduce.Options
	from        string
	destination reduce.Destination
	nodes       countFlag
	study       studyFlags
	budget      budgetFlag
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
	flags.StringVar(&f.from, "from", "", "read the samples of this Prometheus data folder or block, which is never changed")
	flags.StringVar(&f.inputs.Match, "match", "", `of your own samples, only the series of this selector, such as '{job="operator"}'`)
	durationVar(flags, &f.options.Window, "window", 0, "of your own samples, how much of the latest to read (default: a day, or what fits)")

	durationVar(flags, &f.options.MaxDelay, "max-delay", 0, "how late an alert may be and still count as kept")
	durationVar(flags, &f.options.EvaluationInterval, "evaluation-interval", 0,
		"time between evaluations of a rule group that sets none (default: the scrape interval)")
	durationVar(flags, &f.options.RawRetention, "raw-retention", reduce.DefaultRawRetention, "age from which windows replace the samples")
	flags.StringVar(&f.options.ResourceLabel, "resource-label", "", "the label of whose values to keep one in N (default pipeline)")
	flags.StringVar(&f.options.Gauges, "gauges", "max", "how a gauge in your own samples is aggregated unless its queries agree: max, min, sum or avg")
	flags.StringVar(&f.options.Option, "option", "", "choose this option, such as interval=30s+without=field, in place of the recommended one")

	flags.StringVar(&f.destination.Folder, "emit", "", "write the chosen option's node flags, Prometheus config and rules to this folder")
	flags.Lookup("emit").Annotations = map[string][]string{writesAnnotation: reduce.EmittedNames()}
	flags.StringSliceVar(&f.destination.Targets, "target", nil,
		"addresses for the emitted config to scrape (default "+reduce.DefaultTarget+", or the instances in your own samples)")
	flags.StringVar(&f.destination.StoreURL, "store-url", reduce.DefaultStoreURL,
		"where the emitted config forwards to, if the option needs a second server")

	f.nodes = 3
	flags.Var(&f.nodes, "nodes", "number of nodes that are scraped")

	f.study.register(cmd)
	f.register(cmd, " (default: Watchbill's own)")
	f.budget.register(cmd)

	return cmd
}

func (f *reduceFlags) run(cmd *cobra.Command, _ []string) error {
	if err := f.check(cmd); err != nil {
		return badInput(err)
	}

	options, err := f.resolve(cmd)
	if err != nil {
		return err
	}

	var simulated *reduce.Data

	if !f.ownSamples() {
		if simulated, err = f.simulate(cmd); err != nil {
			return err
		}
	}

	progress, finish := showProgress()
	options.Progress = progress

	result, err := reduce.Run(cmd.Context(), simulated, options)

	finish()

	if err != nil {
		return blameInput(err)
	}

	printWarnings(cmd, result.Warnings)

	// The result is worth showing even if its files cannot be written.
	var unwritten error
	if f.destination.Folder != "" {
		unwritten = result.Emit(f.destination)
	}

	return errors.Join(f.output.write(cmd, result, result.Page()), unwritten, overBudget(result.Budget))
}

func (f *reduceFlags) ownSamples() bool {
	return f.from != "" || f.server.url != ""
}

// check refuses flags that do not go together, and a folder that cannot be written, before any long work.
func (f *reduceFlags) check(cmd *cobra.Command) error {
	if !f.ownSamples() && (f.inputs.Match != "" || f.options.Window != 0 || !f.inputs.At.IsZero()) {
		return errors.New("--match, --window and --at need --from or --prometheus")
	}
	if f.from != "" && f.server.url != "" {
		return errors.New("give --from or --prometheus, but not both")
	}

	for _, name := range []string{"filename", "ruleset", "pipelines", "rounds", "labels", "nodes", "scrape-interval"} {
		if f.ownSamples() && cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s is for the simulated fleet, and your own samples are taken as they are", name)
		}
	}

	if f.destination.Folder == "" {
		return nil
	}

	return f.destination.Check()
}

// resolve reads the files that the flags name.
func (f *reduceFlags) resolve(cmd *cobra.Command) (options reduce.Options, err error) {
	options = f.options

	if options.Settings, err = f.pricing.settings(f.budget.limits); err != nil {
		return options, err
	}
	if options.Inputs, err = f.auditFlags.resolve(cmd); err != nil {
		return options, err
	}
	if f.from != "" {
		options.Paths = []string{f.from}
	}

	if options.DefaultRules, options.DefaultDashboards, err = ownQueries(); err != nil {
		return options, fmt.Errorf("build the default rules and dashboards: %w", err)
	}

	return options, nil
}

func (f *reduceFlags) simulate(cmd *cobra.Command) (*reduce.Data, error) {
	study, err := f.study.study(cmd)
	if err != nil {
		return nil, err
	}

	return study.Telemetry(cmd.Context(), bench.CostOptions{ScrapeInterval: f.pricing.scrapeInterval, Nodes: int(f.nodes)})
}

func ownQueries() (rules, boards []audit.File, err error) {
	ruleFiles, err := dashboards.Rules(dashboards.Options{})
	if err != nil {
		return nil, nil, err
	}

	boardFiles, err := dashboards.Dashboards()
	if err != nil {
		return nil, nil, err
	}

	for _, file := range ruleFiles {
		rules = append(rules, audit.File{Name: file.Name, Data: file.Data})
	}
	for _, file := range boardFiles {
		boards = append(boards, audit.File{Name: file.Name, Data: file.Data})
	}

	return rules, boards, nil
}
