package sweep

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Page presents the grid.
func (g *Grid) Page() report.Page {
	// At one size, the rules are what was swept.
	growth := slices.Concat(g.growthAnswer(), g.rulesAnswer())
	if len(g.Fits) == 0 {
		growth = slices.Concat(g.rulesAnswer(), g.growthAnswer())
	}

	prices := g.Prices()
	page := prices.Page("How the cost grows", g.Settings)
	page.Answer = slices.Concat(page.Answer, g.limitAnswers(), growth, prices.Warnings(), []string{g.ladderAnswer()})
	page.Charts = g.charts()
	page.Tables = []report.Table{
		g.limitTable(), g.resultTable(), g.fitTable(), g.ladderTable(), prices.BudgetTable(), report.Warnings(g.Warnings),
	}
	page.Method = append(page.Method, "Each line is fitted by least squares of the relative error, so that small and large fleets "+
		"weigh alike. Where bytes are projected, a fixed cost that is smaller than their error may be zero.")

	return page
}

func billOf(p bench.Price) float64 { return cost.MostExpensive(p.Bills).USD }

func (g *Grid) labelSets() []string {
	var sets []string

	for _, r := range g.Results {
		sets = append(sets, words.LabelFlag(r.Labels))
	}

	return slices.Compact(sets)
}

// largest returns each ruleset's largest result under a label set.
func (g *Grid) largest(labels string) []GridResult {
	var results []GridResult

	for _, r := range g.Results {
		switch last := len(results) - 1; {
		case words.LabelFlag(r.Labels) != labels:
		case last >= 0 && results[last].Ruleset == r.Ruleset:
			results[last] = r
		default:
			results = append(results, r)
		}
	}

	return results
}

// byRules returns the largest results under a label set, by rising number of rules.
func (g *Grid) byRules(labels string) []GridResult {
	results := g.largest(labels)
	slices.SortStableFunc(results, func(a, b GridResult) int { return cmp.Compare(a.Rules, b.Rules) })

	return results
}

// growthAnswer tells of the ladder's ruleset under each label set.
func (g *Grid) growthAnswer() []string {
	var answer []string

	for _, labels := range g.labelSets() {
		largest := g.largest(labels)
		r := largest[slices.IndexFunc(largest, func(r GridResult) bool { return r.Ruleset == g.Ladder.Ruleset })]

		text := "With ruleset " + r.Ruleset
		if len(g.labelSets()) > 1 {
			text += ", " + words.Labelled(r.Labels)
		}

		text += ", " + r.Summary()
		fit := slices.IndexFunc(g.Fits, func(f Fit) bool { return f.Ruleset == r.Ruleset && words.LabelFlag(f.Labels) == labels })

		if !r.Grows() {
			text += " Without the pipeline label, more pipelines add no series."
		} else if fit >= 0 {
			text += fmt.Sprintf(" Each further pipeline adds %s and %s.",
				words.Series(g.Fits[fit].Series.PerPipeline), report.Bytes(g.Fits[fit].Bytes.PerPipeline))
		}

		answer = append(answer, text)
	}

	return answer
}

func (g *Grid) rulesAnswer() []string {
	results := g.byRules(g.labelSets()[0])

	least, most := results[0], results[len(results)-1]
	if least.Rules == most.Rules || least.Pipelines != most.Pipelines {
		return nil
	}

	size := func(r GridResult) string {
		return fmt.Sprintf("%s (%s over %s)", r.Ruleset,
			report.Quantity(r.Rules, "rule", "rules"), report.Quantity(r.Fields, "field", "fields"))
	}

	return []string{fmt.Sprintf("Going from ruleset %s to %s takes %s from %s to %s series, and from %s to %s of blocks.",
		size(least), size(most), words.Pipelines(most.Pipelines),
		report.Count(least.Series), report.Count(most.Series), report.Bytes(least.Bytes.Total), report.Bytes(most.Bytes.Total))}
}

func (g *Grid) ladderAnswer() string {
	text := fmt.Sprintf("Each label multiplies the number of series. Without labels, %s has %s",
		g.Ladder.Ruleset, words.Series(g.Ladder.Rungs[0].Series))
	lead, verb := ". Adding the label", " multiplies that"

	for _, rung := range g.Ladder.Rungs[1:] {
		if rung.Times > 1 {
			text += fmt.Sprintf("%s %s%s by %s", lead, rung.Label, verb, factor(rung.Times))
			lead, verb = ",", ""
		}
	}

	return text + "."
}

func factor(times float64) report.Cell {
	if times >= 100 || times == math.Round(times) {
		return report.Count(times)
	}

	return report.Decimal(times, 2)
}

func (g *Grid) charts() []report.Chart {
	series, bytes := report.Axis{Label: "series"}, report.Axis{Label: "blocks", Unit: report.UnitBytes}
	money := report.Axis{Label: "per month", Unit: report.UnitMoney}

	bill := g.againstPipelines("Monthly bill against pipelines, at the most expensive service", money, billOf)
	if len(g.Fits) == 0 {
		bill = g.againstRules("Monthly bill against rules, at the most expensive service", money, billOf)
	}

	return []report.Chart{
		g.againstPipelines("Series against pipelines", series, seriesOf), g.againstPipelines("Block bytes against pipelines", bytes, bytesOf),
		g.againstRules("Series against rules", series, seriesOf), g.againstRules("Block bytes against rules", bytes, bytesOf),
		bill, g.ladderChart(),
	}
}

// lineName tells a result's line from the others in a chart.
func (g *Grid) lineName(r GridResult) string {
	if len(g.labelSets()) == 1 {
		return r.Ruleset
	}

	return r.Ruleset + ": " + words.LabelFlag(r.Labels)
}

func (g *Grid) againstPipelines(title string, y report.Axis, amount func(bench.Price) float64) report.Lines {
	chart := report.Lines{Title: title, X: report.Axis{Label: "pipelines", Log: true}, Y: y}
	if len(g.Fits) == 0 {
		return chart
	}

	chart.Y.Log = true
	chart.Note = "Both axes are logarithmic: proportional growth is a straight line."

	// Many lines cannot be told apart, and the outer ones bound the rest.
	const mostLines = 8

	byRules := g.byRules(g.labelSets()[0])
	crowded := len(g.Fits) > mostLines && len(byRules) > 2

	if crowded {
		chart.Note += " Only the smallest and the largest ruleset are drawn."
	}

	for _, r := range g.Results {
		if crowded && r.Ruleset != byRules[0].Ruleset && r.Ruleset != byRules[len(byRules)-1].Ruleset {
			continue
		}

		if last := len(chart.Series) - 1; last < 0 || chart.Series[last].Name != g.lineName(r) {
			chart.Series = append(chart.Series, report.Series{Name: g.lineName(r)})
		}

		line := &chart.Series[len(chart.Series)-1]
		line.Points = append(line.Points, report.Point{X: float64(r.Pipelines), Y: amount(r.Price)})
	}

	return chart
}

func (g *Grid) againstRules(title string, y report.Axis, amount func(bench.Price) float64) report.Lines {
	chart := report.Lines{Title: title, X: report.Axis{Label: "rules"}, Y: y}
	if len(g.rulesAnswer()) == 0 {
		return chart
	}

	chart.Y.Log = len(g.labelSets()) > 1
	chart.Note = "At " + words.Pipelines(g.Ladder.Pipelines) + ". A rule that reads a new field adds the most."

	for _, labels := range g.labelSets() {
		var line report.Series
		if len(g.labelSets()) > 1 {
			line.Name = "labels " + labels
		}

		for _, r := range g.byRules(labels) {
			line.Points = append(line.Points, report.Point{X: float64(r.Rules), Y: amount(r.Price)})
		}

		chart.Series = append(chart.Series, line)
	}

	return chart
}

func (g *Grid) ladderChart() report.Bars {
	chart := report.Bars{Title: "Series as labels are added", Log: true, Series: []report.BarSeries{{}}}
	chart.Note = g.ladderNote() + " Lengths are logarithmic."

	for _, rung := range g.Ladder.Rungs {
		name := rungName(rung)
		if rung.Label != "" {
			name += fmt.Sprintf(" (×%s)", factor(rung.Times))
		}

		chart.Add(name, float64(rung.Series))
	}

	return chart
}

func rungName(rung Rung) string {
	if rung.Label == "" {
		return "none"
	}

	return "+ " + rung.Label
}

func (g *Grid) ladderNote() string {
	return fmt.Sprintf("For ruleset %s and %s. Each step keeps the labels before it.", g.Ladder.Ruleset, words.Pipelines(g.Ladder.Pipelines))
}

func (g *Grid) ladderTable() report.Table {
	table := report.Table{Title: "Series as labels are added", Columns: []string{"labels", "series", "factor"}, Note: g.ladderNote()}

	for _, rung := range g.Ladder.Rungs {
		table.Add(report.Text(rungName(rung)), report.Count(rung.Series), factor(rung.Times))
	}

	return table
}

// rowHead names a row by its ruleset and, if there are several label sets, by its labels.
func (g *Grid) rowHead(ruleset string, labels []string) []report.Column {
	return []report.Column{
		report.Col("labels", "", report.Text(words.LabelFlag(labels))).ShownIf(len(g.labelSets()) > 1),
		report.Col("ruleset", "", report.Text(ruleset)),
	}
}

func (g *Grid) resultTable() report.Table {
	table := report.Table{Title: "Cost", Note: "Fields are those that the rules read. The bill is that of the most expensive service."}

	for _, r := range g.Results {
		report.AddRow(&table, g.rowHead(r.Ruleset, r.Labels), []report.Column{
			report.Col("rules", "", report.Count(r.Rules)),
			report.Col("fields", "", report.Count(r.Fields)),
			report.Col("pipelines", "", report.Count(r.Pipelines)),
			report.Col("series", "", report.Count(r.Series)),
			report.Col("block bytes", "", report.Bytes(r.Bytes.Total)),
			report.Col("monthly bill", "", report.Money(billOf(r.Price))),
			report.Col("method", "", report.Text(r.Accuracy())),
		})
	}

	return table
}

func (g *Grid) fitTable() report.Table {
	table := report.Table{
		Title: "Fitted growth: a fixed part, and a part per pipeline",
		Note: "The error is the largest gap between the fitted line and a size that was priced. " +
			"A fixed part within that error, or below 0, stands for none.",
	}

	for _, f := range g.Fits {
		report.AddRow(&table, g.rowHead(f.Ruleset, f.Labels), []report.Column{
			report.Col("fixed series", "", report.Count(f.Series.Fixed)),
			report.Col("series per pipeline", "", report.Decimal(f.Series.PerPipeline, 2)),
			report.Col("fixed bytes", "", report.Bytes(f.Bytes.Fixed)),
			report.Col("bytes per pipeline", "", report.Bytes(f.Bytes.PerPipeline)),
			report.Col("largest error", "", report.Percent(max(f.Series.Residual, f.Bytes.Residual))),
		})
	}

	return table
}
