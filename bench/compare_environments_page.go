package bench

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

// shared reports whether some pipelines are in an environment.
func (c *Comparison) shared() bool {
	return slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.Alone != nil })
}

// OverloadedShare returns the greatest share of time for which one of the ruleset's targets was overloaded.
func (a *Assessment) OverloadedShare() (share float64) {
	for i := range a.Environments {
		share = max(share, a.Environments[i].OverloadedShare)
	}

	return share
}

// Unrecovered returns the number of the ruleset's pipelines that do not recover in their environments.
func (a *Assessment) Unrecovered() (pipelines int) {
	for i := range a.Environments {
		pipelines += a.Environments[i].Unrecovered
	}

	return pipelines
}

func mostHarmedFirst(a, b EnvironmentResult) int {
	return cmp.Compare(b.OverAlone.AddedExceededRounds, a.OverAlone.AddedExceededRounds)
}

// togetherAnswer says what sharing did to a ruleset's pipelines, in the environment where it did most harm.
func (a *Assessment) togetherAnswer() string {
	e := slices.MinFunc(a.Environments, mostHarmedFirst)

	place := "environment " + e.Name
	if len(a.Environments) > 1 {
		place += fmt.Sprintf(" (the worst of %s)", report.Count(len(a.Environments)))
	}

	if !e.matters() {
		return fmt.Sprintf("Under %s, no limit of %s is reached.", a.Ruleset, place) + e.chainAnswer()
	}

	text := fmt.Sprintf("In %s, %s is over the limit %s of the time, against %s alone.",
		place, a.Ruleset, report.Percent(e.ExceededShare), report.Percent(e.OverAlone.Baseline.ExceededShare))

	if e.Unrecovered > 0 {
		text += " The run ends with " + e.NotRecovered() + "."
	}

	if e.OverloadedRounds > 0 {
		text += fmt.Sprintf(" The target is overloaded %s of the time.", report.Percent(e.OverloadedShare))
	}

	if e.PendingWorkerHours > 0 {
		text += fmt.Sprintf(" %s worker-hours are spent pending.", hours(e.PendingWorkerHours))
	}

	return text + e.chainAnswer()
}

// NotRecovered says how many of the pipelines are not recovered, as in "3 of 100 pipelines not recovered".
func (e EnvironmentResult) NotRecovered() string {
	text := fmt.Sprintf("%s of %s not recovered", report.Count(e.Unrecovered), words.Pipelines(e.Pipelines))
	if e.UnrecoveredAlone > 0 {
		text += fmt.Sprintf(", of which %s would not recover alone either", report.Count(e.UnrecoveredAlone))
	}

	return text
}

// matters reports whether the pipelines would have fared otherwise alone.
func (e EnvironmentResult) matters() bool {
	return e.OverloadedRounds > 0 || e.PendingWorkerHours > 0 || e.Score != e.OverAlone.Baseline
}

// chainAnswer tells of the stage with the most lag, if there is one.
func (e EnvironmentResult) chainAnswer() string {
	if len(e.Stages) == 0 {
		return ""
	}

	last := e.Stages[0]
	for _, stage := range e.Stages {
		if stage.LagSeconds >= last.LagSeconds {
			last = stage
		}
	}

	return fmt.Sprintf(" The lag adds up to %s by the end of %s.", report.Span(last.LagSeconds), last.Name)
}

// environmentAnswers returns a sentence for each ruleset in an environment or, of many, for the one that it harms most.
func (c *Comparison) environmentAnswers() (answers []string) {
	members := slices.DeleteFunc(slices.Clone(c.Results), func(a Assessment) bool { return a.Alone == nil })

	if len(members) > 2 && (c.paired() || c.crowded()) {
		harm := func(a Assessment) int64 { return a.Totals.ExceededRounds - a.Alone.Totals.ExceededRounds }
		members = []Assessment{slices.MaxFunc(members, func(a, b Assessment) int {
			return cmp.Or(cmp.Compare(a.Unrecovered(), b.Unrecovered()), cmp.Compare(harm(a), harm(b)))
		})}
	}

	for i := range members {
		answers = append(answers, members[i].togetherAnswer())
	}

	return answers
}

// mostEnvironments is how many a table shows for one ruleset.
const mostEnvironments = 10

// An environmentRow is one ruleset in one environment.
type environmentRow struct {
	EnvironmentResult

	ruleset string
}

func (c *Comparison) environmentRows() (rows []environmentRow) {
	for _, a := range c.Results {
		worstFirst := slices.SortedStableFunc(slices.Values(a.Environments), mostHarmedFirst)

		for _, e := range worstFirst[:min(len(worstFirst), mostEnvironments)] {
			rows = append(rows, environmentRow{EnvironmentResult: e, ruleset: a.Ruleset})
		}
	}

	return rows
}

func (e environmentRow) columns() []report.Column {
	var suffered string
	if worst := e.OverAlone.Worst; len(worst) > 0 && worst[0].AddedExceededRounds > 0 {
		suffered = fmt.Sprintf("%s (+%s)", worst[0].Pipeline, report.Count(worst[0].AddedExceededRounds))
	}

	return []report.Column{
		report.Col("environment", "", report.Text(e.Name)),
		report.Col("pipelines", "", report.Count(e.Pipelines)),
		report.Col("over limit alone", "", report.Percent(e.OverAlone.Baseline.ExceededShare)),
		report.Col("over limit together", "", report.Percent(e.ExceededShare)),
		report.Col("not recovered", "", report.Count(e.Unrecovered)),
		report.Col("target overloaded", "", report.Percent(e.OverloadedShare)),
		report.Col("worker-hours pending", "", hours(e.PendingWorkerHours)),
		report.Col("suffered most", "", report.Text(suffered)),
	}
}

func (c *Comparison) environmentTable() report.Table {
	table := report.Table{
		Title: "Alone and together",
		Note: "Alone, a pipeline has no quota and its target no limit. A pipeline is not recovered if it is over its limit for most of " +
			"the last tenth of the run. Who suffered most is the pipeline with the most added rounds over the limit.",
	}

	rows := c.environmentRows()
	if !slices.ContainsFunc(rows, environmentRow.matters) {
		return table
	}

	for _, row := range rows {
		if len(rows) <= mostSides {
			report.AddSide(&table, row.ruleset, row.columns())
		} else {
			report.AddRow(&table, []report.Column{report.Col("ruleset", "", report.Text(row.ruleset))}, row.columns())
		}
	}

	if slices.ContainsFunc(c.Results, func(a Assessment) bool { return len(a.Environments) > mostEnvironments }) {
		table.Note += fmt.Sprintf(" These are each ruleset's %d worst environments; the JSON has all.", mostEnvironments)
	}

	return table
}

func (c *Comparison) stageTable() report.Table {
	table := report.Table{
		Title: "Stages",
		Note:  "The lag is a stage's peak latency, plus that of every stage before it and one round for each step.",
	}

	for _, e := range c.environmentRows() {
		for _, s := range e.Stages {
			report.AddRow(&table, []report.Column{
				report.Col("stage", "", report.Text(s.Name)),
				report.Col("feeds", "", report.Text(s.Feeds)),
				report.Col("ruleset", "", report.Text(e.ruleset)),
				report.Col("over limit", "", report.Percent(s.ExceededShare)),
				report.Col("worker-hours", "", hours(s.WorkerHours)),
				report.Col("peak latency", "", report.Elapsed(s.PeakLatencySeconds)),
				report.Col("after", "", report.Elapsed(s.PeakAtSeconds)),
				report.Col("lag", "", report.Elapsed(s.LagSeconds)),
			})
		}
	}

	return table
}

func (c *Comparison) togetherChart() report.Chart {
	chart := report.Bars{
		Title: "Time over the limit, alone and together", Unit: report.UnitPercent,
		Note:   "A bar is over all of the ruleset's pipelines, also those in no environment.",
		Series: []report.BarSeries{{Name: "alone"}, {Name: "together"}},
	}

	for _, a := range c.Results {
		if a.Alone != nil {
			chart.Add(a.Ruleset, a.Alone.ExceededShare, a.ExceededShare)
		}
	}

	return chart
}

// environmentRecord returns the last columns of a result's record, which a comparison with no environment lacks.
func (c *Comparison) environmentRecord(a *Assessment) []report.Column {
	if !c.shared() {
		return nil
	}

	alone := cmp.Or(a.Alone, &Alone{Score: a.Score})

	// A group has no figures of whole environments.
	var overloaded, unrecovered report.Cell
	if len(c.by) == 0 {
		overloaded, unrecovered = report.Percent(a.OverloadedShare()), report.Count(a.Unrecovered())
	}

	return []report.Column{
		report.Col("", "exceededShareAlone", report.Percent(alone.ExceededShare)),
		report.Col("", "workerHoursAlone", hours(alone.WorkerHours)),
		report.Col("", "overloadedShare", overloaded),
		report.Col("", "pendingWorkerHours", hours(a.PendingWorkerHours)),
		report.Col("", "unrecoveredPipelines", unrecovered),
	}
}
