package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/histogram"
	"github.com/watchbill/watchbill/internal/report"
)

// columns has empty cells for a latency that was not collected.
func (l *Latency) columns() []report.Column {
	var cells [4]report.Cell
	if l != nil {
		cells = [...]report.Cell{
			report.Elapsed(l.P50Seconds), report.Elapsed(l.P95Seconds), report.Elapsed(l.P99Seconds), report.Elapsed(l.MaxSeconds),
		}
	}

	return []report.Column{
		report.Col("p50", "latencyP50Seconds", cells[0]), report.Col("p95", "latencyP95Seconds", cells[1]),
		report.Col("p99", "latencyP99Seconds", cells[2]), report.Col("max", "latencyMaxSeconds", cells[3]),
	}
}

// isFleet reports whether the comparison has the spread of more than one pipeline.
func (c *Comparison) isFleet() bool {
	return c.Results[0].Latency != nil && (c.Results[0].Pipelines > 1 || len(c.Results) > 1 && !c.paired())
}

func (c *Comparison) latencyTable() report.Table {
	table := report.Table{Title: "Latency", Note: "These are over every round of every pipeline, weighted by time."}

	for _, a := range c.Results {
		if a.Latency == nil {
			continue
		}

		var over int
		for _, bucket := range a.Distribution[1:] {
			over += bucket.Pipelines
		}

		report.AddRow(&table, []report.Column{report.Col("ruleset", "", report.Text(a.Ruleset))}, a.Latency.columns(), []report.Column{
			report.Col("pipelines ever over limit", "", report.Count(over)).ShownIf(c.isFleet()),
		})
	}

	if slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.Latency != nil && a.Latency.P99Seconds >= histogram.Exact }) {
		table.Note += fmt.Sprintf(" From %s, a percentile can be up to 1%% too high.", report.Elapsed(histogram.Exact))
	}

	return table
}

// worstTable has each ruleset's worst pipeline, then each one's second worst, and so on. It has none that is never over its limit.
func (c *Comparison) worstTable() report.Table {
	const placesInText = 3

	table := report.Table{Title: "The worst pipelines", HTMLOnly: c.crowded()}
	if !c.isFleet() {
		return table
	}

	for place := range worstPipelines {
		for _, a := range c.Results {
			if place >= len(a.WorstPipelines) || a.WorstPipelines[place].ExceededShare == 0 {
				continue
			}

			p := a.WorstPipelines[place]
			report.AddRow(&table, []report.Column{
				report.Col("pipeline", "", report.Text(p.Pipeline)),
				report.Col("ruleset", "", report.Text(a.Ruleset)),
				report.Col("time over limit", "", report.Percent(p.ExceededShare)),
				report.Col("at the end", "", report.Text(p.Status)),
				report.Col("max latency", "", report.Elapsed(p.MaxLatencySeconds)),
				report.Col("limit", "", report.Elapsed(p.LatencyLimitSeconds)),
				report.Col("peak queue", "", report.Count(p.PeakQueue)),
				report.Col("worker-hours", "", hours(p.WorkerHours)),
			})

			if table.Note == "" {
				table.Note = "For the causes, run 'watchbill explain'. To see one round by round, run compare with --trace " + p.Pipeline + "."
			}

			if place < placesInText {
				table.Top++
			}
		}
	}

	return table
}

func (c *Comparison) distributionChart() report.Chart {
	chart := report.Bars{
		Title: "Pipelines by their time over the limit", Unit: report.UnitPercent, Note: "A bar is a share of the ruleset's pipelines.",
		Series: c.barSeries(),
	}
	drawn := c.drawnResults()

	// The buckets below the best pipeline and above the worst are left out.
	from, to := len(drawn[0].Distribution), 0

	for _, a := range drawn {
		for i, bucket := range a.Distribution {
			if bucket.Pipelines > 0 {
				from, to = min(from, i), max(to, i)
			}
		}
	}

	for i, bounds := from, shareBounds(); i <= to; i++ {
		name := "never"
		if i > 0 {
			name = fmt.Sprintf("%s to %s", report.Percent(bounds[i-1]), report.Percent(bounds[i]))
		}

		var shares []float64
		for _, a := range drawn {
			shares = append(shares, float64(a.Distribution[i].Pipelines)/float64(a.Pipelines))
		}

		chart.Add(name, shares...)
	}

	return chart
}

// barSeries returns an empty one for each result that is drawn.
func (c *Comparison) barSeries() (all []report.BarSeries) {
	for _, a := range c.drawnResults() {
		series := report.BarSeries{Name: a.Ruleset}
		if !c.paired() {
			series.Legend = a.Ruleset + " (" + words.Pipelines(a.Pipelines) + ")"
		}

		all = append(all, series)
	}

	return all
}

// drawnResults returns those that have a line or a bar of their own in a chart. Many lines cannot be told apart, so of many
// rulesets those are the first and a few along the frontier or, if each has its own pipelines, those that have most.
func (c *Comparison) drawnResults() []Assessment {
	if !c.crowded() {
		return c.Results
	}

	if !c.paired() {
		return slices.SortedStableFunc(slices.Values(c.Results), func(a, b Assessment) int { return b.Pipelines - a.Pipelines })[:mostSides]
	}

	frontier := frontierOf(c.scores())
	names := []string{c.Results[0].Ruleset, frontier[0].Name, frontier[len(frontier)/2].Name, frontier[len(frontier)-1].Name}

	return slices.DeleteFunc(slices.Clone(c.Results), func(a Assessment) bool { return !slices.Contains(names, a.Ruleset) })
}
