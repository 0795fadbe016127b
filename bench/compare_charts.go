package bench

import (
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

// charts returns those of the rounds, and of what the rulesets achieved and did.
func (c *Comparison) charts() []report.Chart {
	charts := slices.Clone(c.overTime)

	if c.paired() {
		charts = append(charts, TradeOffChart(c.scores()))
	}

	if c.shared() {
		charts = append(charts, c.togetherChart())
	}

	if c.isFleet() {
		charts = append(charts, c.distributionChart())
	}

	return slices.Concat(charts, c.groupCharts(), []report.Chart{c.actionsChart()})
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
