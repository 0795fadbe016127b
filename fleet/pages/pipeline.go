package pages

import (
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/report"
)

// DescribePipeline presents one pipeline for a terminal.
func DescribePipeline(r *store.Replay) report.Page {
	p := &r.Pipeline

	page := report.Page{Notes: explanation(r), Tables: []report.Table{
		overviewTable(p), conditionsTable(p.Status.Conditions), worldTable(p), totalsTable(p), actionsTable(&p.Status), valuesTable(r),
	}}

	if rules := &r.Ruleset; lacksValues(r) && len(rules.Values)+len(rules.Windows)+len(rules.Memory) > 0 {
		page.Notes = append(page.Notes, lackingNote(r)...)
	}

	return page
}

// pipelinePage is [DescribePipeline] for a browser: it leads with the answer, and adds charts and the rules.
func pipelinePage(r *store.Replay) report.Page {
	p := &r.Pipeline

	overview := overviewTable(p)
	overview.Title = "Pipeline"

	page := report.Page{
		Title:   p.Metadata.Name,
		Subject: "A pipeline under the ruleset " + p.Spec.Ruleset,
		Figures: pipelineFigures(p),
		Charts:  roundCharts(r),
		Tables: []report.Table{
			actionsTable(&p.Status), valuesTable(r), overview, worldTable(p), conditionsTable(p.Status.Conditions), totalsTable(p),
		},
		Listings: rulesetListing(r),
		Notes:    lackingNote(r),
		Method: []string{"etcd stores where the pipeline stands, and what its last five actions read and changed. The charts, values and " +
			"windows come from running its rounds again under the present documents. They are shown only if that gives the stored reads, totals and state."},
	}

	page.Answer, page.Alarm = pipelineAnswer(p)
	page.Answer = append(page.Answer, explanation(r)...)

	return page
}

// pipelineAnswer says how the pipeline is, and whether that is bad news.
func pipelineAnswer(p *store.Pipeline) (answer []string, alarm bool) {
	status, world, limit := &p.Status, &p.Status.World, p.Spec.LatencyLimit.Seconds()
	ready := status.Condition(pipeline.Ready)

	switch {
	case ready.Status != "True":
		answer, alarm = append(answer, fmt.Sprintf("It is not ready (%s): %s.", ready.Reason, ready.Message)), true
	case ready.Reason != "Running":
		answer = append(answer, fmt.Sprintf("%s: %s.", ready.Reason, ready.Message))
	}

	if status.Round > status.FirstRound {
		standing := "within"
		if world.Latency > limit {
			standing, alarm = "over", true
		}

		text := fmt.Sprintf("After round %s it is %s with %s, and its latency of %s is %s the limit of %s.", report.Count(status.Round-1),
			stateOf(world), report.Quantity(world.Workers, "worker", "workers"), report.Elapsed(world.Latency), standing, report.Elapsed(limit))
		if world.Dropped > 0 {
			text, alarm = text+" Its full queue dropped "+report.Quantity(world.Dropped, "item", "items")+".", true
		}

		answer, alarm = append(answer, text), alarm || world.Hung
	}

	return answer, alarm
}

func pipelineFigures(p *store.Pipeline) []report.Figure {
	status, world := &p.Status, &p.Status.World
	rounds := status.Round - status.FirstRound

	if rounds == 0 {
		return nil
	}

	return []report.Figure{
		{Label: "Workers", Value: report.Count(world.Workers), Note: fmt.Sprintf("%s starting, %s pending", report.Count(world.Starting), report.Count(world.Pending))},
		{Label: "Queue", Value: report.Count(world.Queue), Note: "its peak was " + report.Count(status.Totals.PeakQueue).String()},
		{Label: "Latency", Value: report.Elapsed(world.Latency), Note: "the limit is " + report.Elapsed(p.Spec.LatencyLimit.Seconds()).String()},
		{
			Label: "Time over the limit", Value: report.Percent(float64(status.Totals.ExceededRounds) / float64(rounds)),
			Note: "of " + report.Quantity(rounds, "round", "rounds"),
		},
	}
}

func roundCharts(r *store.Replay) []report.Chart {
	if len(r.Rounds) == 0 {
		return nil
	}

	doc := &r.Pipeline.Pipeline
	line := timeline.New(doc, int64(len(r.Rounds)))

	for i := range r.Rounds {
		line.Observe(r.Rounds[i].Round, r.Rounds[i].Incidents, &r.Rounds[i].World)
	}

	for _, action := range r.Status.Recent {
		if action.Round >= r.Rounds[0].Round {
			line.Mark("recent action", action.Round)
		}
	}

	return timeline.DrawLive(doc, line)
}

func stateOf(world *pipeline.World) string {
	switch {
	case world.Hung:
		return "hung"
	case world.Running:
		return "running"
	default:
		return "stopped"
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

	target := "open"
	if world.TargetClosed {
		target = "maintenance"
	}

	addFact(&table, "Status", fmt.Sprintf("%s, version %d", stateOf(&world), world.Version))
	workers := report.Count(world.Workers).String()
	if world.Starting > 0 {
		workers += fmt.Sprintf(" (%s still starting)", report.Count(world.Starting))
	}

	if world.Pending > 0 {
		workers += fmt.Sprintf(" and %s pending", report.Count(world.Pending))
	}

	addFact(&table, "Workers", fmt.Sprintf("%s; spec.workers is %d", workers, p.Spec.Workers))
	addFact(&table, "Queue", report.Quantity(world.Queue, "item", "items"))
	addFact(&table, "Latency", fmt.Sprintf("%s, limit %s", report.Elapsed(world.Latency), report.Elapsed(p.Spec.LatencyLimit.Seconds())))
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
