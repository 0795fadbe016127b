package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/fleet/store"
)

func newDescribeCommand() *cobra.Command {
	var (
		fleet  fleetFlags
		target target
		output format
	)

	cmd := &cobra.Command{
		Use:     "describe pipeline NAME",
		Short:   "Show one pipeline, with its recent actions",
		Example: `  watchbill describe pipeline regions-7`,
		Args: func(_ *cobra.Command, args []string) error {
			if target.parse(args, spec.KindPipeline) != nil || target.name == "" {
				return errors.New("write: describe pipeline NAME; for the other kinds, use get with -o yaml")
			}

			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return fleet.withStore(cmd, func(ctx context.Context, stored *store.Store) error {
				for p, err := range stored.Pipelines(ctx, store.Query{Name: target.name}) {
					if err != nil {
						return err
					}

					if err := output.write(cmd.OutOrStdout(), p, describePipeline(&p)); err != nil {
						return err
					}
				}

				return nil
			})
		},
	}

	output.register(cmd)
	fleet.register(cmd)

	return cmd
}

func describePipeline(p *store.Pipeline) report.Page {
	conditions := report.Table{Title: "Conditions", Columns: []string{"TYPE", "STATUS", "REASON", "MESSAGE"}}
	for _, c := range p.Status.Conditions {
		conditions.Add(report.Text(c.Type), report.Text(c.Status), report.Text(c.Reason), report.Text(c.Message))
	}

	actions := report.Table{Title: "Recent actions", Columns: []string{"ROUND", "RULE", "ACTION"}}
	for _, action := range p.Status.Recent {
		actions.Add(report.Count(action.Round), report.Text(action.Rule), report.Text(action.Action))
	}

	records := pipelineListing(formatCSV)

	return report.Page{
		Tables:  []report.Table{overviewTable(p), conditions, worldTable(p), totalsTable(p.Status.Totals), actions},
		Records: report.Table{Columns: records.columns, Rows: [][]report.Cell{records.row(p)}},
	}
}

// addFact adds a row to a table of two columns.
func addFact(table *report.Table, name, value string) {
	table.Add(report.Text(name+":"), report.Text(value))
}

func overviewTable(p *store.Pipeline) (table report.Table) {
	var labels []string
	for _, name := range slices.Sorted(maps.Keys(p.Metadata.Labels)) {
		labels = append(labels, name+"="+p.Metadata.Labels[name])
	}

	leader := "<none>"
	if p.Status.Term != 0 {
		leader = fmt.Sprintf("%s, in term %d", p.Status.Leader, p.Status.Term)
	}

	rounds := report.Count(p.Status.Round).String()
	if last := p.Spec.Simulation.Rounds; last > 0 {
		rounds += " of " + report.Count(last).String()
	}

	addFact(&table, "Name", p.Metadata.Name)
	addFact(&table, "Labels", cmp.Or(strings.Join(labels, ", "), "<none>"))
	addFact(&table, "Ruleset", p.Spec.Ruleset)
	addFact(&table, "Generation", fmt.Sprintf("%d, observed %d", p.Metadata.Generation, p.Status.ObservedGeneration))
	addFact(&table, "Leader", leader)
	addFact(&table, "Rounds", fmt.Sprintf("%s done, one every %s", rounds, p.Spec.Interval))

	return table
}

func worldTable(p *store.Pipeline) report.Table {
	table, world := report.Table{Title: "After the last round"}, p.Status.World
	if p.Status.Round == 0 {
		return table
	}

	state, target := "stopped", "open"

	switch {
	case world.Hung:
		state = "hung"
	case world.Running:
		state = "running"
	}

	if world.TargetClosed {
		target = "maintenance"
	}

	addFact(&table, "Status", fmt.Sprintf("%s, version %d", state, world.Version))
	addFact(&table, "Workers", fmt.Sprintf("%d, desired %d", world.Workers, p.Spec.Workers))
	addFact(&table, "Queue", report.Count(world.Queue).String())
	addFact(&table, "Latency", fmt.Sprintf("%s s, limit %s s", report.Count(world.Latency), report.Count(p.Spec.LatencyLimit.Seconds())))
	addFact(&table, "Target", target)

	return table
}

func totalsTable(totals pipeline.Totals) report.Table {
	table := report.Table{Title: "Totals", Columns: []string{"ACTIONS", "RESTARTS", "WORKER CHANGES", "PEAK QUEUE", "EXCEEDED ROUNDS", "READS"}}
	table.Add(report.Count(totals.Actions), report.Count(totals.Restarts), report.Count(totals.WorkerChanges),
		report.Count(totals.PeakQueue), report.Count(totals.ExceededRounds), report.Count(totals.Reads))

	return table
}
