package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/dashboards"
)

func newDashboardsCommand() *cobra.Command {
	var (
		dir, runbookURL string
		budget          = countFlag(dashboards.DefaultSeriesBudget)
	)

	cmd := &cobra.Command{
		Use:   "dashboards --out DIR",
		Short: "Write the Grafana dashboards, and Prometheus's rules and alerts",
		Long: `Write four Grafana dashboards as *.json, and the recording rules and alerts as
*.rules.yaml. The dashboards need the recording rules: add both rule files to
rule_files in the Prometheus that scrapes the nodes.`,
		Example: `  watchbill dashboards --out monitoring
  watchbill dashboards --out monitoring --series-budget 250000`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if dir == "" {
				return badInput(errors.New("name the folder to write to, with --out DIR"))
			}

			paths, err := dashboards.Write(dir, dashboards.Options{SeriesBudget: int(budget), RunbookURL: runbookURL})
			if err != nil {
				return err
			}

			for _, path := range paths {
				fmt.Fprintln(cmd.OutOrStdout(), path)
			}

			return nil
		},
	}

	cmd.Flags().StringVar(&dir, "out", "", "`folder` to write to; it is created if need be")
	cmd.Flags().Var(&budget, "series-budget", "series that a fleet's pipelines may have before an alert fires")
	cmd.Flags().StringVar(&runbookURL, "runbook-url", dashboards.DefaultRunbookURL,
		"where you serve docs/alerts.md; each alert links to its section")

	return cmd
}
