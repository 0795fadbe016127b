package main

import "github.com/spf13/cobra"

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "watchbill",
		Short: "What will this ruleset do at scale, and what will its telemetry cost?",
		Long: `Watchbill runs simulated pipelines, each under its own leader-elected controller,
and measures what their rulesets do and what their telemetry costs in Prometheus.`,
		Example: `  watchbill run
  watchbill compare --pipelines 100000
  watchbill cost --pipelines 15000 --retention 30d`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}

	addGroup(root, "study", "Study rulesets and their cost:",
		newRunCommand(),
		newCompareCommand(),
		newExplainCommand(),
		newLevelsCommand(),
		newCostCommand(),
		newSweepCommand(),
		newReduceCommand(),
		newInspectCommand(),
	)

	addGroup(root, "operate", "Operate a fleet:",
		newNodeCommand(),
		newApplyCommand(),
		newDeleteCommand(),
		newGetCommand(),
		newDescribeCommand(),
		newStatusCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newDashboardsCommand(),
	)

	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})

	for _, cmd := range commands {
		cmd.GroupID = id
		root.AddCommand(cmd)
	}
}
