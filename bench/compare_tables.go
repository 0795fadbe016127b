package bench

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

func (c *Comparison) pricing() Pricing { return PricingOf(c.scores()) }

// scoreColumns returns the score of result i, with its standing and whether it is on the frontier.
func (c *Comparison) scoreColumns(i int, pricing Pricing) []report.Column {
	a := &c.Results[i]

	var standing, mark string
	if a.OverFirst != nil {
		standing = string(a.OverFirst.Standing)
	}

	if a.Frontier {
		mark = "yes"
	}

	return append(a.Columns(pricing),
		report.Col("against "+c.Results[0].Ruleset, "standing", report.Text(standing)).ShownIf(c.paired()),
		report.Col("", "frontier", report.Text(fmt.Sprint(a.Frontier))),
		report.Col("frontier", "", report.Text(mark)).ShownIf(c.paired() && len(c.Results) > 2))
}

// scoreTable has a row for each ruleset, with the figures by which it is judged.
func (c *Comparison) scoreTable() report.Table {
	table, pricing := report.Table{Title: "Service and cost", Note: words.OverLimit}, c.pricing()

	for i, result := range c.Results {
		report.AddRow(&table, []report.Column{report.Col("ruleset", "", report.Text(result.Ruleset))}, c.scoreColumns(i, pricing))
	}

	if c.paired() {
		table.Note += " Better means better in time over the limit or in cost, and worse in neither." + pricing.Note()
	}

	if c.paired() && len(c.Results) > 2 {
		table.Note += " A ruleset is on the frontier if no other is better."
	}

	if len(c.unpriced) > 0 {
		table.Note += " Dollars need a spec.workerPrice for every pipeline, and there is none in " + report.SomeOf(c.unpriced, 3) + "."
	}

	return table
}

// totalsColumns returns the totals of a result, in the order of the CSV.
func totalsColumns(t pipeline.Totals) []report.Column {
	return []report.Column{
		report.Col("actions", "actions", report.Count(t.Actions)),
		report.Col("restarts", "restarts", report.Count(t.Restarts)),
		report.Col("worker changes", "workerChanges", report.Count(t.WorkerChanges)),
		report.Col("peak queue", "peakQueue", report.Count(t.PeakQueue)),
		report.Col("rounds over limit", "exceededRounds", report.Count(t.ExceededRounds)),
		report.Col("reads", "reads", report.Count(t.Reads)),
	}
}

// droppedColumn is shown to people only if some ruleset dropped items.
func (c *Comparison) droppedColumn(t pipeline.Totals) report.Column {
	someDropped := slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.Totals.Dropped > 0 })

	return report.Col("dropped items", "dropped", report.Count(t.Dropped)).ShownIf(someDropped)
}

// sideBySide returns the table of totals, with the columns of each result i. A few rulesets
// stand side by side, with their differences from the first. Many get a row each.
func (c *Comparison) sideBySide(note string, columnsOf func(i int) []report.Column) report.Table {
	table, first := report.Table{Title: "Totals over all pipelines", Note: note}, columnsOf(0)

	for i, result := range c.Results {
		size := []report.Column{report.Col("pipelines", "", report.Count(result.Pipelines)).ShownIf(len(c.Results) > 1 && !c.paired())}
		columns := columnsOf(i)

		if c.crowded() {
			report.AddRow(&table, []report.Column{report.Col("ruleset", "", report.Text(result.Ruleset))}, size, columns)

			continue
		}

		if c.paired() {
			table.Note = "In brackets is the difference from " + c.Results[0].Ruleset + ". " + note

			for j := range columns {
				columns[j].Cell = columns[j].Cell.Against(first[j].Cell)
			}
		}

		report.AddSide(&table, result.Ruleset, size, columns)
	}

	return table
}

func (c *Comparison) totalsTable() report.Table {
	const note = "A futile action improved nothing. The peak queue is the longest that any pipeline had."

	fields := c.fieldsRead()

	return c.sideBySide(note, func(i int) []report.Column {
		a := &c.Results[i]
		columns := slices.Insert(totalsColumns(a.Totals), 1, report.Col("futile actions", "", report.Count(a.FutileActions)))

		for _, field := range fields {
			columns = append(columns, report.Col("  of "+field, "", report.Count(a.ReadsByField[field])).ShownIf(!c.crowded()))
		}

		return append(columns, report.Col("series", "", report.Count(a.Series)), c.droppedColumn(a.Totals))
	})
}

func (c *Comparison) fieldsRead() []string {
	fields := map[string]int64{}
	for _, result := range c.Results {
		maps.Copy(fields, result.ReadsByField)
	}

	return slices.Sorted(maps.Keys(fields))
}

// percentile returns the cell of a percentile of recovery. One that falls on an incident that never ended has no value.
func percentile(length *int64, cell func(float64) report.Cell) report.Cell {
	if length == nil {
		return cell(math.NaN())
	}

	return cell(float64(*length))
}

func (c *Comparison) recoveryTable() report.Table {
	table := report.Table{
		Title:    "Time from an incident to recovery",
		Columns:  []string{"incident", "ruleset", "incidents", "median", "p95", "not recovered"},
		HTMLOnly: c.crowded(),
	}

	var unreplaced, hung bool

	for _, result := range c.Results {
		for _, r := range result.Recovery {
			// The sum of one kind, or of none, says nothing new.
			if r.Kind == allIncidents && len(result.Recovery) <= 2 {
				continue
			}

			table.Add(report.Text(r.Kind), report.Text(result.Ruleset), report.Count(r.Incidents),
				percentile(r.MedianSeconds, report.Elapsed), percentile(r.P95Seconds, report.Elapsed), report.Count(r.Unrecovered))

			if r.P95 == nil {
				table.Note = "A dash means that too many incidents were still going on when the run ended. "
			}

			unreplaced = unreplaced || r.Kind == string(spec.LostWorkers) && r.Unrecovered > 0
			hung = hung || r.Kind == string(spec.Hang) && r.Unrecovered > 0
		}
	}

	if hung {
		table.Note += "A pipeline that stays hung recovers from no later incident either. "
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
		Title:   "Number of pipelines in which a ruleset is better or worse",
		Columns: []string{"ruleset", "against", "better", "same", "trade-off", "worse", "largest regression"},
		Note: "Doing nothing starts a pipeline with spec.workers, and never acts again. " +
			"The largest regression adds most rounds over the limit, and may be a trade-off.",
		HTMLOnly: c.crowded() || c.Results[0].Pipelines == 1,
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

// recordHead returns the first columns of the result's record.
func (r Result) recordHead() []report.Column {
	return append([]report.Column{
		report.Col("", "ruleset", report.Text(r.Ruleset)),
		report.Col("", "pipelines", report.Count(r.Pipelines)),
		report.Col("", "rounds", report.Count(r.Rounds)),
	}, totalsColumns(r.Totals)...)
}

func (c *Comparison) records() report.Table {
	if len(c.by) > 0 {
		return c.groupRecords()
	}

	table, pricing := report.Table{}, c.pricing()
	for i := range c.Results {
		report.AddRecord(&table, c.record(c, i, pricing))
	}

	return table
}

// record returns the columns of result i of within, which is c or one of its groups.
func (c *Comparison) record(within *Comparison, i int, pricing Pricing) []report.Column {
	r := &within.Results[i]
	all := r.Recovery[0]

	var better, same, worse, tradeOff report.Cell
	if o := r.OverFirst; o != nil {
		better, same, worse, tradeOff = report.Count(o.Better), report.Count(o.Same), report.Count(o.Worse), report.Count(o.TradeOff)
	}

	manual := c.Manual.records(0)
	if within == c {
		manual = c.Manual.records(i)
	} else {
		for j := range manual {
			manual[j].Cell = report.Cell{} // a group has no figures of manual operation
		}
	}

	return slices.Concat(r.recordHead(), []report.Column{
		report.Col("", "series", report.Count(r.Series)),
		report.Col("", "workerRounds", report.Count(r.WorkerRounds)),
		report.Col("", "futileActions", report.Count(r.FutileActions)),
		report.Col("", "incidents", report.Count(all.Incidents)),
		report.Col("", "unrecovered", report.Count(all.Unrecovered)),
		report.Col("", "recoveryMedian", percentile(all.Median, report.Count)),
		report.Col("", "recoveryP95", percentile(all.P95, report.Count)),
		report.Col("", "exceededRoundsOverDoingNothing", report.Count(r.OverDoingNothing.AddedExceededRounds)),
		report.Col("", "peakQueueOverDoingNothing", report.Decimal(r.OverDoingNothing.AddedPeakQueue, 1)),
		report.Col("", "betterThanFirst", better),
		report.Col("", "sameAsFirst", same),
		report.Col("", "worseThanFirst", worse),
	}, manual, within.scoreColumns(i, pricing), []report.Column{report.Col("", "tradeOffWithFirst", tradeOff), c.droppedColumn(r.Totals)},
		c.environmentRecord(r), r.recordTail(), []report.Column{
			report.Col("", "recoveryMedianSeconds", percentile(all.MedianSeconds, report.Count)),
			report.Col("", "recoveryP95Seconds", percentile(all.P95Seconds, report.Count)),
		})
}

// recordTail returns the columns of time and latency, which the records of a live run have too.
func (a *Assessment) recordTail() []report.Column {
	return append([]report.Column{a.MonthlyRecord(), report.Col("", "modelSeconds", report.Count(a.ModelSeconds))}, a.Latency.columns()...)
}
