package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "watchbill",
		Short: "What does a control rule do, and what does its telemetry cost?",
		Long: `Watchbill benchmarks fleets of simulated, leader-elected controllers, backtests Kubernetes
autoscalers on their own history, and finds the series in a Prometheus that nothing reads.`,
		Example: `  watchbill run
  watchbill backtest -f hpa.yaml --prometheus http://localhost:9090
  watchbill inspect --prometheus http://localhost:9090 --by job`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}

	addGroup(root, "study", "Study rulesets and their cost:",
		newRunCommand(),
		newCompareCommand(),
		newExplainCommand(),
		newTestCommand(),
		newLevelsCommand(),
		newCostCommand(),
		newSweepCommand(),
	)

	addGroup(root, "autoscalers", "Backtest your autoscalers:",
		newBacktestCommand(),
		newTuneCommand(),
		newConvertCommand(),
	)

	addGroup(root, "audit", "Audit your Prometheus:",
		newInspectCommand(),
		newReduceCommand(),
	)

	addGroup(root, "operate", "Operate a fleet:",
		newNodeCommand(),
		newDiffCommand(),
		newApplyCommand(),
		newDeleteCommand(),
		newGetCommand(),
		newDescribeCommand(),
		newStatusCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newDashboardsCommand(),
	)

	root.AddCommand(newExamplesCommand(), newVersionCommand())

	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})

	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}
