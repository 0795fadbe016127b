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

func statusOverview(s *store.Summary) (overview report.Table) {
	addFact(&overview, "Prefix", s.Prefix)
	addFact(&overview, "Nodes", report.Count(len(s.Nodes)).String())
	addFact(&overview, "Pipelines", fmt.Sprintf("%s (%s ready, %s reconciling, %s stalled; %s without a leader)",
		report.Count(s.Pipelines), report.Count(s.Ready), report.Count(s.Reconciling), report.Count(s.Stalled), report.Count(s.Leaderless)))
	addFact(&overview, "Lag", fmt.Sprintf("%s s at most; %s lagging",
		report.Decimal(s.MaxLagSeconds, 1), report.Quantity(s.Lagging, "pipeline is", "pipelines are")))
	addFact(&overview, "Reads", describeReadRate(s))
	addFact(&overview, "Series", describeSeries(s))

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
	nodes := report.Table{Title: "Nodes", Columns: []string{"NAME", "PIPELINES", "SERIES", "MEMBER"}}
	for _, node := range s.Nodes {
		series := report.Text("unknown")
		if node.Series != nil {
			series = report.Count(*node.Series)
		}

		nodes.Add(report.Text(node.Name), report.Count(node.Pipelines), series, report.Text(node.Member))
	}

	troubles := report.Table{Title: "Not ready", Columns: []string{"REASON", "PIPELINES", "EXAMPLE", "MESSAGE"}, First: true}
	for _, trouble := range s.NotReady {
		example := pipelineLink(trouble.Example, trouble.Example)
		troubles.Add(report.Text(trouble.Reason), report.Count(trouble.Pipelines), example, report.Text(trouble.Message))
	}

	attention := attentionTable(s)
	if len(attention.Rows) == 0 {
		attention = closestTable(s.ClosestToLimit)
	}

	answer, alarm := verdict(s)
	rulesets, records := rulesetsTables(s.Rulesets)

	return report.Page{
		Answer: []string{answer}, Alarm: alarm,
		Tables: []report.Table{
			statusOverview(s), attention, troubles, nodes, environmentsTable(s), canaryTable(s.Canaries), rulesets, readsTable(s), priceTable(s),
		},
		Notes: statusNotes(s), Records: records,
	}
}

func rulesetsTables(rulesets []store.RulesetTally) (table, records report.Table) {
	table = report.Table{Title: "Rulesets", Columns: []string{
		"NAME", "PIPELINES", "READY", "ROUNDS", "ACTIONS", "RESTARTS", "ROUNDS OVER LIMIT", "READS PER SECOND",
	}}
	records.Columns = []string{"ruleset", "pipelines", "ready", "rounds", "actions", "restarts", "exceededRounds", "readsPerSecond"}

	for _, r := range rulesets {
		shown, recorded := rate(r.ReadsPerSecond), rate(r.ReadsPerSecond)
		if r.ReadsUnknown > 0 {
			shown, recorded = report.Text("unknown"), report.Cell{}
		}

		row := []report.Cell{
			report.Text(r.Ruleset), report.Count(r.Pipelines), report.Count(r.Ready), report.Count(r.Rounds),
			report.Count(r.Totals.Actions), report.Count(r.Totals.Restarts), report.Count(r.Totals.ExceededRounds),
		}
		table.Add(append(slices.Clip(row), shown)...)
		records.Add(append(slices.Clip(row), recorded)...)
	}

	return table, records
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

	if age := s.ReportAgeSeconds; age != nil {
		notes = append(notes, fmt.Sprintf("These figures come from the nodes' reports, which are up to %.0f s old. "+
			"'watchbill status --exact' reads every pipeline.", *age))
	}

	if len(s.OlderNodes) > 0 {
		notes = append(notes, "Nodes of an earlier release do not report their reads, their environments, or which of their pipelines "+
			"need a look, so these are left out. Those nodes are: "+report.SomeOf(s.OlderNodes, store.MostNamed)+".")
	}

	if len(s.Environments) == 0 && s.EnvironmentCount > 0 {
		notes = append(notes, "No node has reported on an environment. 'watchbill get environments' lists them.")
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

// environmentsTable has those that most need a look.
func environmentsTable(s *store.Summary) report.Table {
	columns := strings.Fields(strings.ToUpper(strings.Join(EnvironmentColumns(), " ")))
	table := report.Table{Title: "Environments", Columns: append(columns, "NEED A LOOK")}

	environments := slices.Clone(s.Environments)
	slices.SortStableFunc(environments, func(a, b store.Environment) int { return a.Status.Compare(&b.Status) })

	for _, e := range environments[:min(len(environments), store.MostNamed)] {
		who := cmp.Or(e.Status.Worst, "<none>")
		if e.Status.NeedALook > 1 {
			who += fmt.Sprintf(" and %s more", report.Count(e.Status.NeedALook-1))
		}

		row := EnvironmentRow(&e, "<none>")[:len(columns)]
		if e.Status.InMaintenance == e.Status.Members && e.Status.Members > 0 {
			row[slices.Index(columns, "LOAD")] = report.Text("maintenance")
		}

		table.Add(append(row, pipelineLink(who, e.Status.Worst))...)
	}

	if s.EnvironmentCount > len(table.Rows) {
		table.Note = fmt.Sprintf("Worst first. 'watchbill get environments' lists all %s.", report.Count(s.EnvironmentCount))
	}

	return table
}

// EnvironmentColumns names the cells of an [EnvironmentRow] that a table shows.
func EnvironmentColumns() []string {
	return []string{"name", "members", "ready", "reason", "round", "workers", "quota", "pending", "load", "leader"}
}

// EnvironmentRow returns an environment's cells in a list, and then its term, connections and overloaded rounds. None stands for what it does not have.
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
