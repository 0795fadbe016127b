package main

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
)

// historyFlags say where backtest and tune find a workload's history, and what they cannot find there.
type historyFlags struct {
	prometheus prometheusFlags
	server     workload.ServerOptions
	queries    []string
	files      workload.FileOptions

	options              backtest.Options
	replicas             int64
	price, demandScale   float64
	startup, metricDelay time.Duration
	backlog              bool
}

func (f *historyFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()

	f.prometheus.register(cmd)
	durationVar(flags, &f.server.Last, "last", 14*24*time.Hour, "length of the history to read from the server")
	flags.TimeVar(&f.server.End, "end", time.Time{}, []string{time.RFC3339, time.DateOnly},
		"when that history ends, as 2026-03-01 or in RFC 3339 (default: now)")
	flags.StringVarP(&f.server.Namespace, "namespace", "n", "", "the namespace of manifests that give none (default: look it up)")
	flags.StringVar(&f.server.Match, "match", "", "label `matchers` for the standard queries and the triggers', such as 'cluster=\"eu\"'")
	flags.StringArrayVar(&f.queries, "query", nil, "replace a query that the output lists, as `NAME=PROMQL`; may repeat")

	flags.StringArrayVar(&f.files.Loads, "load", nil, "a CSV `file` of timestamp,value rows of total demand; once for each metric")
	flags.StringArrayVar(&f.files.Columns, "column", nil, "the `heading` or number of the values' column in each --load")
	flags.BoolVar(&f.files.Events, "events", false, "take each row of a --load for one request")
	flags.StringVar(&f.files.Replicas, "recorded", "", "a CSV `file` of the replicas that really ran, to check the replay against")

	flags.Int64Var(&f.replicas, "replicas", 0, "replicas at the start")
	flags.Var((*quantityFlag)(&f.options.Capacity), "capacity", "demand that one pod can serve; for a queue, items per second")
	flags.Var((*quantityFlag)(&f.options.Requests.CPU), "cpu-request", "CPU that one pod requests")
	flags.Var((*quantityFlag)(&f.options.Requests.Memory), "memory-request", "memory that one pod requests")
	durationVar(flags, &f.startup, "startup", 0, "time until a new pod is ready")
	durationVar(flags, &f.metricDelay, "metric-delay", 0, "age of the metrics that the controller reads")
	durationVar(flags, &f.options.SyncPeriod, "sync-period", autoscaler.DefaultSyncPeriod, "time between the controller's syncs")
	flags.Float64Var(&f.price, "replica-price", 0, "`USD` per replica and hour")
	flags.BoolVar(&f.backlog, "backlog", false, "replay the metric as a queue that the pods drain; the demand is then arrivals per second")
	flags.Float64Var(&f.demandScale, "demand-scale", 1, "replay the history at this many `times` its demand")
	flags.Int64Var(&f.options.Partitions, "partitions", 0, "a Kafka topic's partitions, where the manifest does not give them")
	durationVar(flags, &f.options.MaxWait, "max-wait", 0, "count a queue as short of capacity while an item has waited longer than this")
}

// given returns the value of a flag that the command line has, and otherwise nil.
func given[T any](cmd *cobra.Command, name string, value T) *T {
	if !cmd.Flags().Changed(name) {
		return nil
	}

	return &value
}

func (f *historyFlags) isNamed() bool { return f.prometheus.url != "" || len(f.files.Loads) > 0 }

func (f *historyFlags) replayOptions(cmd *cobra.Command) backtest.Options {
	options := f.options
	options.Replicas, options.ReplicaPrice = given(cmd, "replicas", f.replicas), given(cmd, "replica-price", f.price)
	options.Startup, options.MetricDelay = given(cmd, "startup", f.startup), given(cmd, "metric-delay", f.metricDelay)
	options.Backlog, options.DemandScale = given(cmd, "backlog", f.backlog), given(cmd, "demand-scale", f.demandScale)
	options.Describe = func(err error) string { return withFlags(cmd, err) }

	return options
}

// source returns the files or the server that the flags name, for the given autoscalers.
func (f *historyFlags) source(cmd *cobra.Command, autoscalers ...*autoscaler.Autoscaler) (backtest.Source, error) {
	step, err := workload.StepFor(f.options.SyncPeriod)
	if err != nil {
		return nil, badInput(err)
	}

	client, err := f.prometheus.client(cmd)

	switch {
	case err != nil:
		return nil, err
	case client != nil && len(f.files.Loads) > 0:
		return nil, badInput(errors.New("give the history as --prometheus or as --load, not both"))
	case !f.isNamed():
		return nil, badInput(errors.New("give the history as --prometheus URL, or as --load FILE.csv"))
	case client == nil:
		f.files.Step, f.files.CapacityKnown = step, f.options.Capacity > 0
		if err := refuseFlags(cmd, "--prometheus", "last", "end", "match", "query"); err != nil {
			return nil, err
		}

		files, err := workload.ReadFiles(f.files)

		return files, badInput(err)
	}

	if err := refuseFlags(cmd, "--load", "column", "events", "recorded"); err != nil {
		return nil, err
	}

	for _, text := range f.queries {
		query, err := workload.ParseQuery(text)
		if err != nil {
			return nil, badInput(err)
		}

		f.server.Queries = append(f.server.Queries, query)
	}

	f.server.Step, f.server.End = step, cmp.Or(f.server.End, time.Now())
	f.server.HasStartup, f.server.HasPrice = cmd.Flags().Changed("startup"), cmd.Flags().Changed("replica-price")
	f.server.HasRequests = f.options.Requests.CPU > 0 && f.options.Requests.Memory > 0
	server, err := workload.NewServer(client, f.server, autoscalers)

	return server, badInput(err)
}

// refuseFlags fails if any of the flags is given, since they would do nothing without another.
func refuseFlags(cmd *cobra.Command, needed string, names ...string) error {
	for _, name := range names {
		if cmd.Flags().Changed(name) {
			return badInput(fmt.Errorf("--%s needs %s", name, needed))
		}
	}

	return nil
}

// replayError marks an error of a replay as the input's fault, unless it is the server's.
func replayError(err error) error {
	if backtest.IsServerFailure(err) {
		return err
	}

	return badInput(err)
}

// A quantityFlag is an amount above 0, written as Kubernetes writes them.
type quantityFlag float64

func (q *quantityFlag) Type() string { return "quantity" }

func (q *quantityFlag) String() string { return strconv.FormatFloat(float64(*q), 'f', -1, 64) }

func (q *quantityFlag) Set(text string) error {
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() <= 0 || quantity.AsApproximateFloat64() > 1e15 {
		return errors.New("write an amount above 0, like 40, 0.5, 500m or 2Gi")
	}

	*q = quantityFlag(quantity.AsFloat64Slow())

	return nil
}
