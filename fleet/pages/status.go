package pages

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// mostEnvironmentsShown keeps status to about a screen.
const mostEnvironmentsShown = 10

func statusOverview(s *store.Summary) (overview report.Table) {
	addFact(&overview, "Prefix", s.Prefix)
	addFact(&overview, "Nodes", report.Count(len(s.Nodes)).String())
	addFact(&overview, "Pipelines", fmt.Sprintf("%s (%s ready, %s reconciling, %s stalled; %s without a leader)",
		report.Count(s.Pipelines), report.Count(s.Ready), report.Count(s.Reconciling), report.Count(s.Stalled), report.Count(s.Leaderless)))
	addFact(&overview, "Lag", fmt.Sprintf("%s s at most; %s lagging",
		report.Decimal(s.MaxLagSeconds, 1), report.Quantity(s.Lagging, "pipeline is", "pipelines are")))

	if s.Etcd.Version != "" {
		etcd := fmt.Sprintf("%s, with a database of %s", s.Etcd.Version, report.Bytes(s.Etcd.DatabaseBytes))
		if s.Etcd.QuotaBytes > 0 {
			etcd += fmt.Sprintf(" and a quota of %s", report.Bytes(s.Etcd.QuotaBytes))
		}

		addFact(&overview, "etcd", etcd)
	}

	return overview
}

// canaryTable gives rates, since the two parts of a set differ in size.
func canaryTable(canaries []store.Canary) report.Table {
	table := report.Table{
		Title:   "Canaries",
		Columns: []string{"SET", "PART", "RULESET", "PIPELINES", "ROUNDS", "OVER LIMIT", "MEAN WORKERS", "ACTIONS", "RESTARTS"},
		Note:    "Both parts count from when the canary began or last changed. Actions and restarts are per 100 rounds.",
	}

	add := func(set, part string, group store.CanaryGroup) {
		perRound := func(count int64) float64 { return float64(count) / float64(group.Rounds) }
		totals := group.Totals

		table.Add(report.Text(set), report.Text(part), report.Text(cmp.Or(group.Ruleset, "-")),
			report.Count(group.Pipelines), report.Count(group.Rounds),
			report.Percent(perRound(totals.ExceededRounds)), report.Decimal(perRound(group.WorkerRounds), 2),
			report.Decimal(100*perRound(totals.Actions), 2), report.Decimal(100*perRound(totals.Restarts), 2))
	}

	for _, canary := range canaries {
		add(canary.Set, "canary", canary.Canary)
		add(canary.Set, "control", canary.Control)
	}

	return table
}

// Status presents a whole fleet.
func Status(s *store.Summary) report.Page {
	nodes := report.Table{Title: "Nodes", Columns: []string{"NAME", "PIPELINES", "MEMBER"}}
	for _, node := range s.Nodes {
		nodes.Add(report.Text(node.Name), report.Count(node.Pipelines), report.Text(node.Member))
	}

	rulesets := report.Table{Title: "Rulesets", Columns: []string{
		"NAME", "PIPELINES", "READY", "ROUNDS", "ACTIONS", "RESTARTS", "ROUNDS OVER LIMIT",
	}}
	for _, r := range s.Rulesets {
		rulesets.Add(report.Text(r.Ruleset), report.Count(r.Pipelines), report.Count(r.Ready), report.Count(r.Rounds),
			report.Count(r.Totals.Actions), report.Count(r.Totals.Restarts), report.Count(r.Totals.ExceededRounds))
	}

	troubles := report.Table{Title: "Not ready", Columns: []string{"REASON", "PIPELINES", "EXAMPLE", "MESSAGE"}}
	for _, trouble := range s.NotReady {
		troubles.Add(report.Text(trouble.Reason), report.Count(trouble.Pipelines), report.Text(trouble.Example), report.Text(trouble.Message))
	}

	columns := []string{"ruleset", "pipelines", "ready", "rounds", "actions", "restarts", "exceededRounds"}

	return report.Page{
		Tables:  []report.Table{statusOverview(s), nodes, rulesets, environmentsTable(s.Environments), canaryTable(s.Canaries), troubles},
		Notes:   statusNotes(s),
		Records: report.Table{Columns: columns, Rows: rulesets.Rows},
	}
}

func statusNotes(s *store.Summary) (notes []string) {
	isFull := func(alarm string) bool { return strings.Contains(alarm, "NOSPACE") }

	switch {
	case len(s.Nodes) > 0:
	case slices.ContainsFunc(s.Etcd.Alarms, isFull):
		notes = append(notes, "No node can join the fleet while etcd is full.")
	default:
		notes = append(notes, "No node is running under this prefix. Start one with 'watchbill node'.")
	}

	if s.Pipelines == 0 {
		notes = append(notes, "The fleet has no pipelines. Add some with 'watchbill apply -f FILE'.")
	}

	if age := s.ReportAgeSeconds; age != nil {
		notes = append(notes, fmt.Sprintf("These figures come from the nodes' reports, which are up to %.0f s old. "+
			"--exact reads every pipeline.", *age))
	}

	if s.Lagging > 0 && s.ReportAgeSeconds == nil {
		notes = append(notes, "More pipelines may be lagging. Rounds with no action are not committed, so they count as on time here. "+
			"Each node's watchbill_node_lag_seconds covers them too.")
	}

	if quota := cmp.Or(s.Etcd.QuotaBytes, store.DefaultQuota); quota > 0 && s.Etcd.DatabaseBytes >= quota/4*3 {
		notes = append(notes, "etcd is near its quota, where nodes stop writing. A node's /-/ready says whether it has, and what to do.")
	}

	if s.NotReplayed > 0 {
		notes = append(notes, fmt.Sprintf("The latest rounds of %s are left out, because they are too expensive to replay here. "+
			"They took no action.", report.Quantity(s.NotReplayed, "pipeline", "pipelines")))
	}

	for _, alarm := range s.Etcd.Alarms {
		if isFull(alarm) {
			alarm = store.QuotaAdvice
		} else {
			alarm = "etcd reports: " + strings.TrimSpace(alarm)
		}

		notes = append(notes, alarm+".")
	}

	return slices.Compact(notes)
}

// environmentsTable is the part of status.
func environmentsTable(environments []store.Environment) report.Table {
	table := report.Table{Title: "Environments", Columns: []string{
		"NAME", "MEMBERS", "READY", "REASON", "ROUND", "WORKERS", "QUOTA", "PENDING", "LOAD", "LEADER",
	}}

	for i := range min(len(environments), mostEnvironmentsShown) {
		table.Add(EnvironmentRow(&environments[i], "<none>")[:len(table.Columns)]...)
	}

	if len(environments) > mostEnvironmentsShown {
		table.Note = fmt.Sprintf("'watchbill get environments' lists all %s.", report.Count(len(environments)))
	}

	return table
}

// EnvironmentRow returns an environment's cells in a list. None stands for what it does not have.
func EnvironmentRow(e *store.Environment, none string) []report.Cell {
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
	}
}
