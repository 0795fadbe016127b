package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
)

type backtestFlags struct {
	paths     []string
	history   historyFlags
	output    outputFlags
	gate      gateFlags
	trace     bool
	documents outputPath
}

func newBacktestCommand() *cobra.Command {
	var flags backtestFlags

	cmd := &cobra.Command{
		Use:   "backtest -f MANIFEST",
		Short: "Replay an HPA or a ScaledObject over its workload's history",
		Long: `Backtest replays each HorizontalPodAutoscaler and KEDA ScaledObject over its workload's demand, and gives its
cost, its time short of capacity, and what bound its decisions. With --prometheus it finds the replicas,
requests and start-up time by itself, and the flags override them. Of several manifests for one workload, give today's first.`,
		Example: `  watchbill backtest -f hpa.yaml --prometheus http://localhost:9090 --last 14d --report backtest.html
  watchbill backtest -f hpa.yaml -f proposed.yaml --load cpu.csv --capacity 500m --startup 45s
  kubectl get hpa -A -o yaml | watchbill backtest -f - --prometheus http://localhost:9090 --last 7d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}

	cmd.Flags().StringArrayVarP(&flags.paths, "filename", "f", nil, "a file or folder of manifests, or - for standard input; may repeat")
	flags.history.register(cmd)
	flags.output.register(cmd)
	cmd.Flags().BoolVar(&flags.trace, "trace", false, "also show every sync")
	cmd.Flags().Var(&flags.documents, "write-documents",
		"also save the one manifest and its history as a Ruleset and a Pipeline, for the other studies")
	flags.gate.register(cmd, backtest.Measures(), "exit 1 above a limit, such as shortShare=1% or, from the baseline, replicaHours=+5%")
	cmd.MarkFlagsMutuallyExclusive("trace", "baseline")

	return cmd
}

func (f *backtestFlags) run(cmd *cobra.Command) error {
	if len(f.paths) == 0 {
		return badInput(errors.New("name the manifests with -f"))
	}

	manifests, err := autoscaler.Load(cmd.InOrStdin(), f.paths...)
	if err != nil {
		return badInput(err)
	}

	if f.documents != "" && len(manifests.Autoscalers) > 1 {
		return badInput(errors.New("--write-documents takes one autoscaler, and the files hold several"))
	}

	source, err := f.history.source(cmd, manifests.Autoscalers...)
	if err != nil {
		return err
	}

	replay := &backtest.Revision{
		Source: source, Manifests: manifests, Options: f.history.replayOptions(cmd), EndGiven: cmd.Flags().Changed("end"),
	}

	shared := []string{
		"last", "namespace", "match", "query", "replicas", "capacity", "cpu-request", "memory-request",
		"startup", "metric-delay", "sync-period", "replica-price", "backlog", "max-wait", "partitions",
	}
	if f.history.demandScale != 1 {
		shared = append(shared, "demand-scale")
	}

	if err := f.gate.open(cmd, &f.output, replay.Gate, shared...); err != nil {
		return err
	}

	progress, finish := showProgress()
	replay.Options.Trace, replay.Options.Charts, replay.Options.Progress = f.trace, f.output.report != "", progress
	result, err := backtest.Run(cmd.Context(), replay.Source, manifests, replay.Options)

	finish()

	if err != nil {
		return replayError(err)
	}

	printWarnings(cmd, result.Warnings)

	var unchecked error
	if len(f.gate.budget.limits) > 0 {
		unchecked = replay.Unchecked(result)
	}

	if err := writeGated(cmd, &f.gate, &f.output, result, result.Page(), unchecked); err != nil || f.documents == "" {
		return err
	}

	documents, err := replay.Documents(cmd.Context())
	if err != nil {
		return replayError(err)
	}

	return writeFile(cmd, f.documents, documents)
}
