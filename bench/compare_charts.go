package bench

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/timeline"
	"github.com/watchbill/watchbill/internal/report"
)

// charts returns those of what the rulesets achieved and did, and of the first pipeline's rounds.
func (c *Comparison) charts() []report.Chart {
	var charts []report.Chart

	if c.paired() {
		charts = append(charts, TradeOffChart(c.scores()))
	}

	if c.shared() {
		charts = append(charts, c.togetherChart())
	}

	charts = append(charts, c.actionsChart())

	// A comparison that was decoded from JSON has no rounds.
	if len(c.timelines) == 0 {
		return charts
	}

	return append(charts, timeline.Draw(c.charted, c.drawn()...)...)
}

// drawn returns the timelines that charts show. Many lines cannot be told
// apart, so of many rulesets they are the first, and a few along the frontier.
func (c *Comparison) drawn() []*timeline.Timeline {
	if !c.paired() || !c.crowded() {
		return c.timelines
	}

	names, frontier := []string{c.Results[0].Ruleset}, frontierOf(c.scores())
	for _, i := range []int{0, len(frontier) / 2, len(frontier) - 1} {
		names = append(names, frontier[i].Name)
	}

	return slices.DeleteFunc(slices.Clone(c.timelines), func(t *timeline.Timeline) bool { return !slices.Contains(names, t.Name) })
}

func (c *Comparison) actionsChart() report.Chart {
	chart := report.Bars{Title: "Actions per pipeline", Stacked: true, Series: []report.BarSeries{{Name: "useful"}, {Name: "futile"}}}

	for _, result := range c.Results {
		pipelines := float64(result.Pipelines)
		chart.Add(result.Ruleset, float64(result.Totals.Actions-result.FutileActions)/pipelines, float64(result.FutileActions)/pipelines)
	}

	return chart
}

func (c *Comparison) readsChart() report.Chart {
	chart := report.Bars{Title: "Reads per pipeline", Stacked: true}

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
