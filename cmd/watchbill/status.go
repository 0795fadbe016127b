package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/store"
)

func newStatusCommand() *cobra.Command {
	var (
		fleet  fleetFlags
		output format
	)

	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show a fleet at a glance",
		Example: `  watchbill status
  watchbill status --endpoints 127.0.0.1:2379 -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				summary, err := stored.Summary(ctx)
				if err != nil {
					return err
				}

				return output.write(cmd.OutOrStdout(), summary, statusPage(summary))
			})
		},
	}

	output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func statusPage(s *store.Summary) report.Page {
	var overview report.Table

	addFact(&overview, "Prefix", s.Prefix)
	addFact(&overview, "Nodes", report.Count(len(s.Nodes)).String())
	addFact(&overview, "Pipelines", fmt.Sprintf("%s (%s ready, %s reconciling, %s stalled; %s leaderless)",
		report.Count(s.Pipelines), report.Count(s.Ready), report.Count(s.Reconciling), report.Count(s.Stalled), report.Count(s.Leaderless)))

	if s.Etcd.Version != "" {
		addFact(&overview, "etcd", fmt.Sprintf("%s, with a database of %s", s.Etcd.Version, report.Bytes(s.Etcd.DatabaseBytes)))
	}

	nodes := report.Table{Title: "Nodes", Columns: []string{"NAME", "PIPELINES", "MEMBER"}}
	for _, node := range nodeDocuments(s.Nodes) {
		nodes.Add(nodeListing().row(&node)...)
	}

	rulesets := report.Table{Title: "Rulesets", Columns: []string{"NAME", "PIPELINES", "READY", "ROUNDS", "ACTIONS", "RESTARTS", "EXCEEDED ROUNDS"}}
	for _, r := range s.Rulesets {
		rulesets.Add(report.Text(r.Ruleset), report.Count(r.Pipelines), report.Count(r.Ready), report.Count(r.Rounds),
			report.Count(r.Totals.Actions), report.Count(r.Totals.Restarts), report.Count(r.Totals.ExceededRounds))
	}

	troubles := report.Table{Title: "Not ready", Columns: []string{"REASON", "PIPELINES", "EXAMPLE", "MESSAGE"}}
	for _, trouble := range s.NotReady {
		troubles.Add(report.Text(trouble.Reason), report.Count(trouble.Pipelines), report.Text(trouble.Example), report.Text(trouble.Message))
	}

	return report.Page{
		Tables:  []report.Table{overview, nodes, rulesets, troubles},
		Notes:   statusNotes(s),
		Records: report.Table{Columns: []string{"ruleset", "pipelines", "ready", "rounds", "actions", "restarts", "exceededRounds"}, Rows: rulesets.Rows},
	}
}

func statusNotes(s *store.Summary) (notes []string) {
	if len(s.Nodes) == 0 {
		notes = append(notes, "No node is running under this prefix. Start one with 'watchbill node'.")
	}

	if s.Pipelines == 0 {
		notes = append(notes, "The fleet has no pipelines. Add some with 'watchbill apply -f FILE'.")
	}

	for _, alarm := range s.Etcd.Alarms {
		note := "etcd reports: " + strings.TrimSpace(alarm) + "."
		if strings.Contains(alarm, "NOSPACE") {
			note += " It has reached its quota and takes no writes: run etcdctl compact, defrag and alarm disarm."
		}

		notes = append(notes, note)
	}

	return notes
}
