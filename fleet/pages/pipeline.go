package pages

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/report"
)

// DescribePipeline presents one pipeline.
func DescribePipeline(p *store.Pipeline) report.Page {
	return report.Page{
		Tables: []report.Table{overviewTable(p), conditionsTable(p.Status.Conditions), worldTable(p), totalsTable(p), actionsTable(&p.Status)},
	}
}

func overviewTable(p *store.Pipeline) (table report.Table) {
	rounds := report.Count(p.Status.Round).String()
	if last := p.Spec.Simulation.Rounds; last > 0 {
		rounds += " of " + report.Count(last).String()
	}

	ruleset := p.Spec.Ruleset
	if member := p.Status.Canary; member != nil && member.InCanary {
		ruleset += ", as the canary of " + member.Set
	}

	addFact(&table, "Name", p.Metadata.Name)
	addFact(&table, "Labels", describeLabels(p.Metadata.Labels))
	addFact(&table, "Ruleset", ruleset)
	addMembership(&table, p)
	addFact(&table, "Generation", fmt.Sprintf("%d, observed %d", p.Metadata.Generation, p.Status.ObservedGeneration))
	addFact(&table, "Leader", describeLeader(p.Status.Leader, p.Status.Term))
	addFact(&table, "Rounds", fmt.Sprintf("%s done, one every %s", rounds, p.Spec.Interval))
	addNotReplayed(&table, p.Status.RoundsNotReplayed)

	return table
}

func worldTable(p *store.Pipeline) report.Table {
	table, world := report.Table{Title: "After the last round"}, p.Status.World
	if p.Status.Round == p.Status.FirstRound {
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
	workers := report.Count(world.Workers).String()
	if world.Starting > 0 {
		workers += fmt.Sprintf(" (%s still starting)", report.Count(world.Starting))
	}

	if world.Pending > 0 {
		workers += fmt.Sprintf(" and %s pending", report.Count(world.Pending))
	}

	addFact(&table, "Workers", fmt.Sprintf("%s, desired %d", workers, p.Spec.Workers))
	addFact(&table, "Queue", report.Quantity(world.Queue, "item", "items"))
	addFact(&table, "Latency", fmt.Sprintf("%s s, limit %s s", report.Count(world.Latency), report.Count(p.Spec.LatencyLimit.Seconds())))
	addFact(&table, "Target", target)

	return table
}

// totalsTable has a row for each ruleset that has run the pipeline.
func totalsTable(p *store.Pipeline) report.Table {
	table := report.Table{Title: "Totals", Columns: []string{
		"RULESET", "ROUNDS", "ACTIONS", "RESTARTS", "WORKER CHANGES", "PEAK QUEUE", "ROUNDS OVER LIMIT", "READS",
	}}

	for _, account := range p.Accounts() {
		totals := account.Totals
		table.Add(report.Text(account.Ruleset), report.Count(account.Rounds), report.Count(totals.Actions), report.Count(totals.Restarts),
			report.Count(totals.WorkerChanges), report.Count(totals.PeakQueue), report.Count(totals.ExceededRounds), report.Count(totals.Reads))
	}

	var notes []string
	if dropped := p.Status.Totals.Dropped; dropped > 0 {
		notes = append(notes, "The full queue has dropped "+report.Quantity(dropped, "item", "items")+".")
	}

	if pending := p.Status.Totals.PendingWorkerRounds; pending > 0 {
		notes = append(notes, "Its workers have waited for the quota for "+report.Quantity(pending, "worker-round", "worker-rounds")+".")
	}

	table.Note = strings.Join(notes, " ")

	return table
}

func actionsTable(status *store.Status) report.Table {
	table := report.Table{Title: "Recent actions", Columns: []string{"ROUND", "RULE", "ACTION", "CHANGED", "READ"}}
	firstDetailed := len(status.Recent) - len(status.ActionDetails)

	for i, action := range status.Recent {
		changed, read := "not recorded", "not recorded"
		if i >= firstDetailed {
			detail := status.ActionDetails[i-firstDetailed]
			changed, read = describeChanges(detail.Changed), describeReads(detail.Read)
		}

		table.Add(report.Count(action.Round), report.Text(action.Rule), report.Text(action.Action), report.Text(changed), report.Text(read))
	}

	return table
}

func describeChanges(changes []store.ValueChange) string {
	texts := make([]string, len(changes))

	for i, change := range changes {
		switch change.Name {
		case "running":
			texts[i] = "stopped -> running"
		case "hung":
			texts[i] = "hung -> running"
		default:
			texts[i] = fmt.Sprintf("%s %d -> %d", change.Name, change.From, change.To)
		}
	}

	return cmp.Or(strings.Join(texts, ", "), "nothing")
}

func describeReads(reads []store.FieldValue) string {
	texts := make([]string, len(reads))

	for i, read := range reads {
		value := "missing"
		if read.Value != nil {
			value = cmp.Or(read.Value.Text(), read.Value.String())
		}

		texts[i] = strings.TrimPrefix(read.Field, "pipeline.") + "=" + value
	}

	return cmp.Or(strings.Join(texts, " "), "nothing")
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
