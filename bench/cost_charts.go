package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

func (c *Costing) charts() []report.Chart {
	first, pipelines := c.Results[0], report.Axis{Label: "pipelines"}

	bills := report.Lines{
		Title: "Monthly bill against pipelines, under " + first.Ruleset, Note: "Scaled from the fleet priced, through each service's tiers.",
		X: pipelines, Y: report.Axis{Label: "per month", Unit: report.UnitMoney},
	}

	for i, bill := range first.Bills {
		bills.Series = append(bills.Series, growthLine(bill.Service, first, func(g Growth) float64 { return g.Bills[i].USD }))
	}

	bytes := report.Lines{
		Title: "Block bytes against pipelines", Note: "Scaled from the fleet priced.",
		X: pipelines, Y: report.Axis{Label: "blocks", Unit: report.UnitBytes},
	}

	if first.Environments > 0 {
		bytes.Note += " " + environmentsKeepTheirSize
	}

	for _, r := range c.Results {
		bytes.Series = append(bytes.Series, growthLine(r.Ruleset, r, func(g Growth) float64 { return float64(g.Bytes) }))
	}

	series := func(s Saving) (string, int64) { return s.Name, s.Series }
	alone := c.Results[:1] // where the rulesets differ little, and the tables have them all

	return []report.Chart{
		bytes, bills,
		barsOf(c.Results, "Series saved without each label", report.UnitPlain, func(r CostResult) []Saving { return r.ByLabel }, series),
		barsOf(c.Results, "Series saved without each rule", report.UnitPlain, func(r CostResult) []Saving { return r.ByRule }, series),
		barsOf(alone, "Block bytes by metric, under "+first.Ruleset, report.UnitBytes, func(r CostResult) []MetricCost { return r.ByMetric },
			func(m MetricCost) (string, int64) { return strings.TrimPrefix(m.Metric, "watchbill_"), m.Bytes }),
		barsOf(alone, "Block bytes with other settings, under "+first.Ruleset, report.UnitBytes, c.scenarios,
			func(s Scenario) (string, int64) { return s.Change, s.Bytes }),
	}
}

// scenarios returns things as they are, and then each change.
func (c *Costing) scenarios(r CostResult) []Scenario {
	usd := cost.BillAt(r.Bills, c.Service).USD
	asPriced := Scenario{Change: "as priced", Series: r.Series, SeriesEverSeen: r.SeriesEverSeen, Bytes: r.Bytes.Total, USD: usd}

	return append([]Scenario{asPriced}, r.WhatIf...)
}

func growthLine(name string, r CostResult, y func(Growth) float64) report.Series {
	line := report.Series{Name: name, Dashed: true}
	for _, g := range r.Growth {
		line.Points = append(line.Points, report.Point{X: float64(g.Pipelines), Y: y(g)})
	}

	return line
}

// barsOf draws a bar for each ruleset in each of the largest categories.
func barsOf[T any](
	results []CostResult, title string, unit report.Unit, list func(CostResult) []T, read func(T) (string, int64),
) report.Bars {
	const mostCategories = 12

	values, largest := make([]map[string]float64, len(results)), map[string]int64{}
	bars := report.Bars{Title: title, Unit: unit}

	for i, r := range results {
		values[i] = map[string]float64{}

		for _, item := range list(r) {
			name, value := read(item)
			if _, seen := largest[name]; !seen {
				bars.Categories = append(bars.Categories, name)
			}

			values[i][name], largest[name] = float64(value), max(largest[name], value)
		}
	}

	slices.SortStableFunc(bars.Categories, func(a, b string) int { return cmp.Compare(largest[b], largest[a]) })

	if all := len(bars.Categories); all > mostCategories {
		bars.Categories, bars.Note = bars.Categories[:mostCategories], fmt.Sprintf("The largest %d of %d.", mostCategories, all)
	}

	for i, r := range results {
		series := report.BarSeries{Name: r.Ruleset}
		for _, name := range bars.Categories {
			value, has := values[i][name]
			if !has {
				value = math.NaN() // no bar
			}

			series.Values = append(series.Values, value)
		}

		bars.Series = append(bars.Series, series)
	}

	return bars
}
