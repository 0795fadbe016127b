package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/bench/report"
)

// Page presents the comparison.
func (c *Comparison) Page() report.Page {
	page := report.Page{
		Title:   "Rulesets compared",
		Subject: c.subject(),
		Charts:  append(history.Charts(c.charted, c.runs...), c.actionsChart(), c.readsChart()),
		Tables:  []report.Table{c.totalsTable(), c.recoveryTable(), c.contrastTable()},
		Method:  compareMethod(),
		Records: c.records(),
	}

	for _, result := range c.Results {
		page.Answer = append(page.Answer, result.Verdict)
	}

	// Where rulesets are set against the first, that is the answer, and the first's own account follows.
	if len(c.Results) > 1 && c.Results[1].OverFirst != nil {
		page.Answer = append(page.Answer[1:], page.Answer[0])
	}

	if c.Results[0].Rounds > chartedRounds {
		page.Method = append(page.Method, fmt.Sprintf("The charts of queue and workers end at round %s.", report.Count(chartedRounds)))
	}

	if c.Manual != nil {
		page.Answer = append(page.Answer, c.Manual.verdict())
		page.Tables = append(page.Tables, c.manualTable(), c.Manual.runbookTable())
	}

	if c.Results[0].Trace != nil {
		page.Tables = append(c.traceTables(), page.Tables...)
		page.Records = c.traceRecords()
	}

	return page
}

func compareMethod() []string {
	return []string{
		"Every figure is counted over every round of every pipeline, by the round function that live nodes run. " +
			"Load and incidents depend only on the seed, the pipeline's name and the round, so each ruleset meets the same.",
		"An action is futile if it starts a running pipeline, scales to the workers already there, restarts without clearing " +
			"a hang or bringing workers back, adds workers that the same round removes or, above spec.workers, that never process a reading, " +
			"or removes workers that return within three rounds.",
		"An incident lasts from the round in which it strikes through the first that ends with the pipeline running, " +
			"within its latency limit, with its target open and any lost workers back.",
		"Doing nothing starts each pipeline with spec.workers and never acts again.",
	}
}

func (c *Comparison) subject() string {
	if len(c.Results) > 1 && c.Results[1].OverFirst == nil {
		return "each over the pipelines that name it"
	}

	pipelines := report.Quantity(c.Results[0].Pipelines, "pipeline", "pipelines")
	if c.Results[0].Pipelines == 1 {
		pipelines = "pipeline " + c.charted.Metadata.Name
	}

	return pipelines + ", " + report.Quantity(c.Results[0].Rounds, "round", "rounds")
}

// byRuleset returns a table with a column for each ruleset.
func (c *Comparison) byRuleset(title string) report.Table {
	table := report.Table{Title: title, Columns: []string{""}}
	for _, result := range c.Results {
		table.Columns = append(table.Columns, result.Ruleset)
	}

	return table
}

// row returns a row for [Comparison.byRuleset], with differences from the first ruleset where they mean something.
func (c *Comparison) row(name string, cell func(*Assessment) report.Cell) []report.Cell {
	row := []report.Cell{report.Text(name)}

	for i := range c.Results {
		next := cell(&c.Results[i])
		if c.Results[i].OverFirst != nil {
			next = next.Against(row[1])
		}

		row = append(row, next)
	}

	return row
}

func (c *Comparison) totalsTable() report.Table {
	table := c.byRuleset("Totals")
	count := func(name string, value func(*Assessment) int64) {
		table.Add(c.row(name, func(a *Assessment) report.Cell { return report.Count(value(a)) })...)
	}

	if len(c.Results) > 1 && c.Results[1].OverFirst == nil {
		count("pipelines", func(a *Assessment) int64 { return int64(a.Pipelines) })
	} else if len(c.Results) > 1 {
		table.Note = "Beside a figure stands its difference from " + c.Results[0].Ruleset + ". "
	}

	count("actions", func(a *Assessment) int64 { return a.Totals.Actions })
	count("restarts", func(a *Assessment) int64 { return a.Totals.Restarts })
	count("worker changes", func(a *Assessment) int64 { return a.Totals.WorkerChanges })
	count("futile actions", func(a *Assessment) int64 { return a.FutileActions })
	count("peak queue", func(a *Assessment) int64 { return a.Totals.PeakQueue })
	count("exceeded rounds", func(a *Assessment) int64 { return a.Totals.ExceededRounds })
	count("worker-rounds", func(a *Assessment) int64 { return a.WorkerRounds })
	count("reads", func(a *Assessment) int64 { return a.Totals.Reads })

	for _, field := range c.fieldsRead() {
		count("  of "+field, func(a *Assessment) int64 { return a.ReadsByField[field] })
	}

	count("series", func(a *Assessment) int64 { return a.Series })

	table.Note += "A futile action changed nothing for the better. An exceeded round ended over the latency limit."

	return table
}

func (c *Comparison) fieldsRead() []string {
	fields := map[string]int64{}
	for _, result := range c.Results {
		maps.Copy(fields, result.ReadsByField)
	}

	return slices.Sorted(maps.Keys(fields))
}

func (c *Comparison) recoveryTable() report.Table {
	table := report.Table{
		Title:   "Rounds from an incident to recovery",
		Columns: []string{"incident", "ruleset", "incidents", "median", "p95", "unrecovered"},
	}

	rounds := func(percentile *int64) report.Cell {
		if percentile == nil {
			table.Note = "A dash stands for an incident that outlasted the run."

			return report.Text("-")
		}

		return report.Count(*percentile)
	}

	var recoveries [][]report.Cell

	for _, result := range c.Results {
		for _, r := range result.Recovery {
			// The sum of one kind, or of none, says nothing new.
			if r.Kind != allIncidents || len(result.Recovery) > 2 {
				recoveries = append(recoveries, []report.Cell{
					report.Text(r.Kind), report.Text(result.Ruleset), report.Count(r.Incidents), rounds(r.Median), rounds(r.P95), report.Count(r.Unrecovered),
				})
			}
		}
	}

	slices.SortStableFunc(recoveries, func(a, b []report.Cell) int { return cmp.Compare(a[0].String(), b[0].String()) })
	table.Rows = recoveries

	return table
}

func (c *Comparison) contrastTable() report.Table {
	table := report.Table{
		Title:   "Harm added, pipeline by pipeline",
		Columns: []string{"ruleset", "against", "exceeded rounds", "mean peak queue", "better", "same", "worse", "worst"},
		Note:    "Below 0 is harm avoided. A pipeline is better with fewer exceeded rounds or, at a tie, a lower peak queue.",
	}

	add := func(ruleset, baseline string, contrast *Contrast) {
		worst := ""
		if len(contrast.Worst) > 0 {
			worst = contrast.Worst[0].Pipeline
		}

		table.Add(report.Text(ruleset), report.Text(baseline), report.Count(contrast.AddedExceededRounds), report.Count(contrast.AddedPeakQueue),
			report.Count(contrast.Better), report.Count(contrast.Same), report.Count(contrast.Worse), report.Text(worst))
	}

	for _, result := range c.Results {
		add(result.Ruleset, "doing nothing", &result.OverDoingNothing)
	}

	for _, result := range c.Results {
		if result.OverFirst != nil {
			add(result.Ruleset, c.Results[0].Ruleset, result.OverFirst)
		}
	}

	return table
}

func (c *Comparison) actionsChart() report.Chart {
	chart := report.Bars{Title: "Actions a pipeline", Stacked: true, Series: []report.BarSeries{{Name: "of use"}, {Name: "futile"}}}

	for _, result := range c.Results {
		chart.Categories = append(chart.Categories, result.Ruleset)
		chart.Series[0].Values = append(chart.Series[0].Values, float64(result.Totals.Actions-result.FutileActions)/float64(result.Pipelines))
		chart.Series[1].Values = append(chart.Series[1].Values, float64(result.FutileActions)/float64(result.Pipelines))
	}

	return chart
}

func (c *Comparison) readsChart() report.Chart {
	chart := report.Bars{Title: "Reads a pipeline", Stacked: true}

	for _, result := range c.Results {
		chart.Categories = append(chart.Categories, result.Ruleset)
	}

	for _, field := range c.fieldsRead() {
		series := report.BarSeries{Name: field}
		for _, result := range c.Results {
			series.Values = append(series.Values, float64(result.ReadsByField[field])/float64(result.Pipelines))
		}

		chart.Series = append(chart.Series, series)
	}

	return chart
}

func (c *Comparison) records() report.Table {
	table := report.Table{Columns: []string{
		"ruleset", "pipelines", "rounds", "actions", "restarts", "workerChanges", "peakQueue", "exceededRounds", "reads", "series",
		"workerRounds", "futileActions", "incidents", "unrecovered", "recoveryMedian", "recoveryP95",
		"exceededRoundsOverDoingNothing", "peakQueueOverDoingNothing", "betterThanFirst", "sameAsFirst", "worseThanFirst",
	}}

	optional := func(value *int64) report.Cell {
		if value == nil {
			return report.Cell{}
		}

		return report.Count(*value)
	}

	for _, r := range c.Results {
		all := r.Recovery[0]
		row := []report.Cell{
			report.Text(r.Ruleset), report.Count(r.Pipelines), report.Count(r.Rounds), report.Count(r.Totals.Actions),
			report.Count(r.Totals.Restarts), report.Count(r.Totals.WorkerChanges), report.Count(r.Totals.PeakQueue),
			report.Count(r.Totals.ExceededRounds), report.Count(r.Totals.Reads), report.Count(r.Series),
			report.Count(r.WorkerRounds), report.Count(r.FutileActions),
			report.Count(all.Incidents), report.Count(all.Unrecovered), optional(all.Median), optional(all.P95),
			report.Count(r.OverDoingNothing.AddedExceededRounds), report.Decimal(r.OverDoingNothing.AddedPeakQueue, 1),
		}

		if r.OverFirst != nil {
			row = append(row, report.Count(r.OverFirst.Better), report.Count(r.OverFirst.Same), report.Count(r.OverFirst.Worse))
		}

		table.Add(row...)
	}

	if c.Manual != nil {
		c.Manual.addRecords(&table)
	}

	return table
}
