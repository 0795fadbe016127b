package pages

import (
	"fmt"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// DescribeEnvironment presents one environment.
func DescribeEnvironment(e *store.Environment) report.Page {
	var overview report.Table

	status := &e.Status

	addFact(&overview, "Name", e.Metadata.Name)
	addFact(&overview, "Labels", describeLabels(e.Metadata.Labels))
	addFact(&overview, "Members", report.Count(status.Members).String())
	addFact(&overview, "Generation", fmt.Sprintf("%d, observed %d", e.Metadata.Generation, status.ObservedGeneration))
	addFact(&overview, "Leader", describeLeader(status.Leader, status.Term))
	addFact(&overview, "Rounds", report.Count(status.Round).String()+" done")
	addNotReplayed(&overview, status.RoundsNotReplayed)

	return report.Page{
		Tables: []report.Table{overview, conditionsTable(status.Conditions), sharedTable(e), sharesTable(status.ByRuleset)},
	}
}

// sharedTable sets what the members use against the limits.
func sharedTable(e *store.Environment) report.Table {
	table, status, limits := report.Table{Title: "After the last round"}, &e.Status, &e.Spec
	if status.Round == 0 {
		return table
	}

	workers := report.Count(status.Workers).String() + ", with no quota"
	if limits.WorkerQuota != nil {
		workers = fmt.Sprintf("%s of a quota of %s, and %s pending",
			report.Count(status.Workers), report.Count(*limits.WorkerQuota), report.Count(status.Pending))
	}

	connections := report.Count(status.Target.Connections).String()
	if limits.Connections > 0 {
		connections += fmt.Sprintf("; above %s the target slows down", report.Count(limits.Connections))
	}

	addFact(&table, "Workers", workers)
	addFact(&table, "Connections", connections)

	if status.InMaintenance > 0 {
		addFact(&table, "Target", "in maintenance for "+report.Quantity(status.InMaintenance, "member", "members"))
	}

	if limits.Capacity > 0 {
		addFact(&table, "Target's load", fmt.Sprintf("%s times what it could accept; its capacity is %s per round",
			report.Decimal(status.Target.Load, 2), report.Quantity(limits.Capacity, "item", "items")))
		addFact(&table, "Overloaded", fmt.Sprintf("in %s so far (%s)",
			report.Quantity(status.OverloadedRounds, "round", "rounds"), report.Percent(float64(status.OverloadedRounds)/float64(status.Round))))
	}

	return table
}

func sharesTable(shares []store.Share) report.Table {
	table := report.Table{Title: "Members", Columns: []string{
		"RULESET", "MEMBERS", "WORKERS", "PENDING", "ACTIONS", "RESTARTS", "ROUNDS OVER LIMIT", "PENDING WORKER-ROUNDS",
	}}

	for _, share := range shares {
		totals := share.Totals
		table.Add(report.Text(share.Ruleset), report.Count(share.Members), report.Count(share.Workers), report.Count(share.Pending),
			report.Count(totals.Actions), report.Count(totals.Restarts), report.Count(totals.ExceededRounds),
			report.Count(totals.PendingWorkerRounds))
	}

	return table
}
