package bench

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// Page presents the comparison.
func (c *Comparison) Page() report.Page {
	page := report.Page{
		Title:   "Rulesets compared",
		Subject: Subject(c),
		Answer:  Answer(c, func(i int) string { return c.Results[i].detail(&c.Results[0]) }),
		Charts:  append(Charts(c), c.readsChart()),
		Tables:  []report.Table{ScoreTable(c), c.totalsTable(), c.recoveryTable(), c.contrastTable(), report.Warnings(c.Warnings)},
		Method:  method(),
		Records: c.records(),
	}

	if c.Manual != nil {
		page.Answer = append(page.Answer, c.Manual.verdict())
		page.Tables = append(page.Tables, c.manualTable(), c.Manual.runbookTable())
	}

	if c.Results[0].Trace != nil {
		page.Tables = append(c.traceTables(), page.Tables...)
		page.Records = streamOf(c.Results, report.AddRecord, traceRecord)
	}

	return page
}

func method() []string {
	return []string{
		"Every figure is counted over every round of every pipeline, by the round function that live nodes run. " +
			"Load and incidents depend only on the seed, the pipeline's name and the round, so they are the same for each ruleset.",
		"A ruleset is better than another if it has less time over the limit or a lower worker cost, and is worse in neither. " +
			"The cost is in dollars if every pipeline has a spec.workerPrice, and otherwise in worker-hours.",
		"An action is futile if it starts a running pipeline, scales to the workers already there, restarts without clearing " +
			"a hang or bringing workers back, adds workers that the same round removes or, above spec.workers, that never process an item, " +
			"or removes workers that return within three rounds.",
		"An incident lasts from the round in which it strikes through the first that ends with the pipeline running, " +
			"within its latency limit, with its target open and any lost workers back.",
		"Doing nothing starts each pipeline with spec.workers and never acts again.",
	}
}

// Subject says in a line what was compared.
func Subject(c *Comparison) string {
	if len(c.Results) > 1 && !c.paired() {
		return "each over the pipelines that name it"
	}

	pipelines := report.Quantity(c.Results[0].Pipelines, "pipeline", "pipelines")
	if c.Results[0].Pipelines == 1 {
		pipelines = "pipeline " + c.charted.Metadata.Name
	}

	return pipelines + ", " + report.Quantity(c.Results[0].Rounds, "round", "rounds")
}

// scoreColumns returns the score of result i, with its standing and whether it is on the frontier.
func (c *Comparison) scoreColumns(i int) []report.Column {
	a, priced := &c.Results[i], slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.WorkerUSD > 0 })
	standing, frontier := report.Col("", "standing", report.Cell{}), report.Col("", "frontier", report.Text(fmt.Sprint(a.Frontier)))

	if c.paired() {
		standing.Heading = "against " + c.Results[0].Ruleset
	}

	if a.OverFirst != nil {
		standing.Cell = report.Text(string(a.OverFirst.Standing))
	}

	columns := append(ScoreColumns(a.Score, priced), standing, frontier)

	if c.paired() && len(c.Results) > 2 {
		columns = append(columns, report.Col("frontier", "", report.Text(map[bool]string{true: "yes"}[a.Frontier])))
	}

	return columns
}

// ScoreTable has a row for each ruleset, with the figures by which it is judged.
func ScoreTable(c *Comparison) report.Table {
	table := report.Table{Title: "Service and cost", Note: ScoreNote}

	for i, result := range c.Results {
		report.AddRow(&table, []report.Column{report.Col("ruleset", "", report.Text(result.Ruleset))}, c.scoreColumns(i))
	}

	if c.paired() {
		table.Note += " Better means better in time over the limit or in cost, and worse in neither."
	}

	if c.paired() && len(c.Results) > 2 {
		table.Note += " A ruleset is on the frontier if no other is better."
	}

	return table
}

// TotalsColumns returns the totals of a result, in the order of the CSV.
func TotalsColumns(t pipeline.Totals) []report.Column {
	return []report.Column{
		report.Col("actions", "actions", report.Count(t.Actions)),
		report.Col("restarts", "restarts", report.Count(t.Restarts)),
		report.Col("worker changes", "workerChanges", report.Count(t.WorkerChanges)),
		report.Col("peak queue", "peakQueue", report.Count(t.PeakQueue)),
		report.Col("rounds over limit", "exceededRounds", report.Count(t.ExceededRounds)),
		report.Col("reads", "reads", report.Count(t.Reads)),
	}
}

// DroppedColumn is shown to people only if some ruleset of the comparison dropped items.
func DroppedColumn(c *Comparison, t pipeline.Totals) report.Column {
	column := report.Col("", "dropped", report.Count(t.Dropped))
	if slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.Totals.Dropped > 0 }) {
		column.Heading = "dropped items"
	}

	return column
}

// SideBySide returns a table of the columns of each result i. A few rulesets stand side by side,
// with their differences from the first. Many get a row each, without the columns that are indented.
func SideBySide(c *Comparison, title string, columns func(i int) []report.Column) report.Table {
	table, many := report.Table{Title: title}, len(c.Results) > mostColumns

	for i, result := range c.Results {
		row := []report.Column{report.Col("ruleset", "", report.Text(result.Ruleset))}
		if len(c.Results) > 1 && !c.paired() {
			row = append(row, report.Col("pipelines", "", report.Count(result.Pipelines)))
		}

		report.AddRow(&table, row, slices.DeleteFunc(columns(i), func(c report.Column) bool { return many && strings.HasPrefix(c.Heading, " ") }))
	}

	if many {
		return table
	}

	turned := report.Table{Title: title, Columns: []string{""}}
	for _, result := range c.Results {
		turned.Columns = append(turned.Columns, result.Ruleset)
	}

	for column := 1; column < len(table.Columns); column++ {
		cells := []report.Cell{report.Text(table.Columns[column])}

		for _, row := range table.Rows {
			cell := row[column]
			if c.paired() {
				cell = cell.Against(table.Rows[0][column])
				turned.Note = "In brackets is the difference from " + c.Results[0].Ruleset + ". "
			}

			cells = append(cells, cell)
		}

		turned.Add(cells...)
	}

	return turned
}

func (c *Comparison) totalsTable() report.Table {
	fields := c.fieldsRead()

	table := SideBySide(c, "Totals over all pipelines", func(i int) []report.Column {
		a := &c.Results[i]
		columns := slices.Insert(TotalsColumns(a.Totals), 1, report.Col("futile actions", "", report.Count(a.FutileActions)))

		for _, field := range fields {
			columns = append(columns, report.Col("  of "+field, "", report.Count(a.ReadsByField[field])))
		}

		return append(columns, report.Col("series", "", report.Count(a.Series)), DroppedColumn(c, a.Totals))
	})
	table.Note += "A futile action improved nothing. The peak queue is the longest that any pipeline had."

	return table
}

func (c *Comparison) fieldsRead() []string {
	fields := map[string]int64{}
	for _, result := range c.Results {
		maps.Copy(fields, result.ReadsByField)
	}

	return slices.Sorted(maps.Keys(fields))
}

// percentile returns the cell of a percentile of recovery, or orElse if it falls on an incident that never ended.
func percentile(rounds *int64, orElse report.Cell) report.Cell {
	if rounds == nil {
		return orElse
	}

	return report.Count(*rounds)
}

func (c *Comparison) recoveryTable() report.Table {
	table := report.Table{
		Title:    "Rounds from an incident to recovery",
		Columns:  []string{"incident", "ruleset", "incidents", "median", "p95", "not recovered"},
		HTMLOnly: len(c.Results) > mostColumns,
	}

	unreplaced := false

	for _, result := range c.Results {
		for _, r := range result.Recovery {
			// The sum of one kind, or of none, says nothing new.
			if r.Kind == allIncidents && len(result.Recovery) <= 2 {
				continue
			}

			dash := report.Decimal(math.NaN(), 0)
			table.Add(report.Text(r.Kind), report.Text(result.Ruleset), report.Count(r.Incidents), percentile(r.Median, dash), percentile(r.P95, dash), report.Count(r.Unrecovered))

			if r.P95 == nil {
				table.Note = "A dash means that too many incidents were still going on when the run ended. "
			}

			unreplaced = unreplaced || r.Kind == string(spec.LostWorkers) && r.Unrecovered > 0
		}
	}

	if unreplaced {
		table.Note += "Lost workers are not recovered until they are replaced, even if the load no longer needs them."
	}

	table.Note = strings.TrimSpace(table.Note)

	slices.SortStableFunc(table.Rows, func(a, b []report.Cell) int { return cmp.Compare(a[0].String(), b[0].String()) })

	return table
}

func (c *Comparison) contrastTable() report.Table {
	table := report.Table{
		Title:    "Number of pipelines in which a ruleset is better or worse",
		Columns:  []string{"ruleset", "against", "better", "same", "trade-off", "worse", "largest regression"},
		Note:     "Doing nothing starts a pipeline with spec.workers, and never acts again.",
		HTMLOnly: len(c.Results) > mostColumns || c.Results[0].Pipelines == 1,
	}

	add := func(ruleset, baseline string, contrast *Contrast) {
		worst := ""
		if len(contrast.Worst) > 0 {
			worst = contrast.Worst[0].Pipeline
		}

		table.Add(report.Text(ruleset), report.Text(baseline), report.Count(contrast.Better), report.Count(contrast.Same),
			report.Count(contrast.TradeOff), report.Count(contrast.Worse), report.Text(worst))
	}

	for _, result := range c.Results {
		if result.OverFirst != nil {
			add(result.Ruleset, c.Results[0].Ruleset, result.OverFirst)
		}
	}

	for _, result := range c.Results {
		add(result.Ruleset, doingNothingName, &result.OverDoingNothing)
	}

	return table
}

// RecordHead returns the first columns of a result's record.
func RecordHead(r Result) []report.Column {
	return append([]report.Column{
		report.Col("", "ruleset", report.Text(r.Ruleset)),
		report.Col("", "pipelines", report.Count(r.Pipelines)),
		report.Col("", "rounds", report.Count(r.Rounds)),
	}, TotalsColumns(r.Totals)...)
}

func (c *Comparison) records() report.Table {
	var table report.Table

	for i, r := range c.Results {
		all := r.Recovery[0]

		var better, same, worse, tradeOff report.Cell
		if o := r.OverFirst; o != nil {
			better, same, worse, tradeOff = report.Count(o.Better), report.Count(o.Same), report.Count(o.Worse), report.Count(o.TradeOff)
		}

		report.AddRecord(&table, RecordHead(r.Result), []report.Column{
			report.Col("", "series", report.Count(r.Series)),
			report.Col("", "workerRounds", report.Count(r.WorkerRounds)),
			report.Col("", "futileActions", report.Count(r.FutileActions)),
			report.Col("", "incidents", report.Count(all.Incidents)),
			report.Col("", "unrecovered", report.Count(all.Unrecovered)),
			report.Col("", "recoveryMedian", percentile(all.Median, report.Cell{})),
			report.Col("", "recoveryP95", percentile(all.P95, report.Cell{})),
			report.Col("", "exceededRoundsOverDoingNothing", report.Count(r.OverDoingNothing.AddedExceededRounds)),
			report.Col("", "peakQueueOverDoingNothing", report.Decimal(r.OverDoingNothing.AddedPeakQueue, 1)),
			report.Col("", "betterThanFirst", better),
			report.Col("", "sameAsFirst", same),
			report.Col("", "worseThanFirst", worse),
		}, c.Manual.records(i), c.scoreColumns(i), []report.Column{report.Col("", "tradeOffWithFirst", tradeOff), DroppedColumn(c, r.Totals)})
	}

	return table
}
