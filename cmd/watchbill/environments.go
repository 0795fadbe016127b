package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// mostEnvironmentsShown keeps status to about a screen.
const mostEnvironmentsShown = 10

// environmentListing has a cell for a limit that is left out: empty in CSV, and <none> in a table.
func environmentListing(output format) listing[store.Environment] {
	columns := []string{"name", "members", "ready", "reason", "round", "workers", "quota", "pending", "load", "leader"}

	none := "<none>"
	if output == formatCSV {
		none, columns = "", append(columns, "term", "connections", "overloadedRounds")
	}

	return listing[store.Environment]{columns, func(e *store.Environment) []report.Cell {
		status, quota, load := &e.Status, report.Text(none), report.Text(none)
		ready := status.Condition(pipeline.Ready)

		if e.Spec.WorkerQuota != nil {
			quota = report.Count(*e.Spec.WorkerQuota)
		}

		if e.Spec.Capacity > 0 {
			load = report.Decimal(status.Target.Load, 2)
		}

		return []report.Cell{
			report.Text(e.Metadata.Name), report.Count(status.Members), report.Text(ready.Status), report.Text(ready.Reason),
			report.Count(status.Round), report.Count(status.Workers), quota, report.Count(status.Pending), load,
			report.Text(cmp.Or(status.Leader, none)),
			report.Count(status.Term), report.Count(status.Target.Connections), report.Count(status.OverloadedRounds),
		}[:len(columns)]
	}}
}

// memberListing is the listing of pipelines, with their workers at the end.
func memberListing(output format) listing[store.Pipeline] {
	plain := pipelineListing(output)

	return listing[store.Pipeline]{append(plain.columns, "workers", "pending"), func(p *store.Pipeline) []report.Cell {
		return append(plain.row(p), report.Count(p.Status.World.Workers), report.Count(p.Status.World.Pending))
	}}
}

func addMembership(table *report.Table, p *store.Pipeline) {
	environment := p.Spec.Environment
	if p.Status.FirstRound > 0 {
		environment += ", since round " + report.Count(p.Status.FirstRound).String()
	}

	if environment != "" {
		addFact(table, "Environment", environment)
	}

	if p.Spec.Feeds != "" {
		addFact(table, "Feeds", p.Spec.Feeds)
	}
}

func describeEnvironment(e *store.Environment) report.Page {
	var overview report.Table

	status, records := &e.Status, environmentListing(formatCSV)

	addFact(&overview, "Name", e.Metadata.Name)
	addFact(&overview, "Labels", describeLabels(e.Metadata.Labels))
	addFact(&overview, "Members", report.Count(status.Members).String())
	addFact(&overview, "Generation", fmt.Sprintf("%d, observed %d", e.Metadata.Generation, status.ObservedGeneration))
	addFact(&overview, "Leader", describeLeader(status.Leader, status.Term))
	addFact(&overview, "Rounds", report.Count(status.Round).String()+" done")
	addNotReplayed(&overview, status.RoundsNotReplayed)

	return report.Page{
		Tables:  []report.Table{overview, conditionsTable(status.Conditions), sharedTable(e), sharesTable(status.ByRuleset)},
		Records: report.Table{Columns: records.columns, Rows: [][]report.Cell{records.row(e)}},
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

// environmentsTable is the part of status.
func environmentsTable(environments []store.Environment) report.Table {
	table, all := report.Table{Title: "Environments"}, environmentListing(formatTable)

	for _, column := range all.columns {
		table.Columns = append(table.Columns, strings.ToUpper(column))
	}

	for i := range min(len(environments), mostEnvironmentsShown) {
		table.Add(all.row(&environments[i])...)
	}

	if len(environments) > mostEnvironmentsShown {
		table.Note = fmt.Sprintf("'watchbill get environments' lists all %s.", report.Count(len(environments)))
	}

	return table
}
