package bench

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
)

// mostGroups is how many groups text and charts show.
const mostGroups = 12

// A groupComparison is the rulesets that ran pipelines of one group, side by side over those. It shares its results with their [Group].
type groupComparison struct {
	// values are those of the labels, in the order in which they were asked for.
	values  []string
	results []*Assessment
}

func (g groupComparison) comparison() *Comparison {
	c := &Comparison{}
	for _, a := range g.results {
		c.Results = append(c.Results, *a)
	}

	return c
}

func (g groupComparison) exceededShare() (most float64) {
	for _, a := range g.results {
		most = max(most, a.ExceededShare)
	}

	return most
}

// shownValues returns the values as people see them.
func (g groupComparison) shownValues() (values []string) {
	for _, value := range g.values {
		values = append(values, cmp.Or(value, "(none)"))
	}

	return values
}

// Groups returns those of each result in turn.
func (c *Comparison) Groups() (groups []Group) {
	for _, result := range c.Results {
		groups = append(groups, result.By...)
	}

	return groups
}

// byGroup sets the results side by side within each group, in the order of their labels' values.
func (c *Comparison) byGroup() (groups []groupComparison) {
	for i := range c.Results {
		for j := range c.Results[i].By {
			group := &c.Results[i].By[j]

			var values []string
			for _, name := range c.by {
				values = append(values, group.Labels[name])
			}

			at, found := slices.BinarySearchFunc(groups, values, func(g groupComparison, values []string) int { return slices.Compare(g.values, values) })
			if !found {
				groups = slices.Insert(groups, at, groupComparison{values: values})
			}

			groups[at].results = append(groups[at].results, &group.Assessment)
		}
	}

	return groups
}

// shownGroups puts the worst first, if they are too many to show all.
func (c *Comparison) shownGroups() []groupComparison {
	groups := c.byGroup()
	if len(groups) > mostGroups {
		slices.SortStableFunc(groups, func(a, b groupComparison) int { return cmp.Compare(b.exceededShare(), a.exceededShare()) })
	}

	return groups
}

// GroupTable breaks the results down by the labels of [Detail.By]. Without any it has no rows.
func (c *Comparison) GroupTable() report.Table {
	table, groups := report.Table{Title: "By " + report.List(c.by...)}, c.shownGroups()
	pricing := c.groupPricing()

	for place, group := range groups {
		if place == mostGroups {
			table.Top = len(table.Rows)
			table.Note = fmt.Sprintf("Of the %s groups, those with most time over the limit come first. JSON and CSV have all.", report.Count(len(groups)))
		}

		var labels []report.Column
		for i, value := range group.shownValues() {
			labels = append(labels, report.Col(c.by[i], "", report.Text(value)))
		}

		within := group.comparison()

		for i, a := range group.results {
			ruleset := []report.Column{report.Col("ruleset", "", report.Text(a.Ruleset))}

			report.AddRow(&table, labels, ruleset, within.scoreColumns(i, pricing), []report.Column{
				report.Col("pipelines", "", report.Count(a.Pipelines)),
				report.Col("p99 latency", "", report.Elapsed(a.Latency.P99Seconds)),
				report.Col("reads", "", report.Count(a.Totals.Reads)),
				report.Col("series", "", report.Count(a.Series)),
			})
		}
	}

	return table
}

// groupPricing may show dollars where the results have none, since a group can have prices that others lack.
func (c *Comparison) groupPricing() Pricing {
	var scores []Scored
	for _, group := range c.Groups() {
		scores = append(scores, Scored{Score: group.Score})
	}

	return PricingOf(scores)
}

func (c *Comparison) groupCharts() []report.Chart {
	groups, by := c.shownGroups(), ", by "+report.List(c.by...)
	if len(groups) == 0 {
		return nil
	}

	chart := func(title string, unit report.Unit, value func(*Assessment) float64) report.Chart {
		bars := report.Bars{Title: title + by, Unit: unit, Series: c.barSeries()}
		if len(groups) > mostGroups {
			bars.Note = fmt.Sprintf("These are the %d of %s groups with most time over the limit.", mostGroups, report.Count(len(groups)))
		}

		for _, group := range groups[:min(len(groups), mostGroups)] {
			values := slices.Repeat([]float64{math.NaN()}, len(bars.Series)) // no bar for a ruleset with no pipelines here

			for _, a := range group.results {
				if i := slices.IndexFunc(bars.Series, func(s report.BarSeries) bool { return s.Name == a.Ruleset }); i >= 0 {
					values[i] = value(a)
				}
			}

			name := strings.Join(group.shownValues(), ", ")
			if c.paired() || len(c.Results) == 1 {
				name += " (" + words.Pipelines(group.results[0].Pipelines) + ")"
			}

			bars.Add(name, values...)
		}

		return bars
	}

	cost := chart("Worker-hours", report.UnitPlain, func(a *Assessment) float64 { return a.WorkerHours })
	if !slices.ContainsFunc(c.Results, func(a Assessment) bool { return a.WorkerUSD == 0 }) {
		cost = chart("Worker cost per month", report.UnitMoney, func(a *Assessment) float64 { return a.WorkerUSDPerMonth })
	}

	return []report.Chart{chart("Time over the limit", report.UnitPercent, func(a *Assessment) float64 { return a.ExceededShare }), cost}
}

// groupRecords has a record for each group and ruleset: the columns of a result, and then the labels.
func (c *Comparison) groupRecords() report.Table {
	table, pricing := report.Table{}, c.groupPricing()

	for _, group := range c.byGroup() {
		within := group.comparison()

		for i := range within.Results {
			columns := c.record(within, i, pricing)

			for j, name := range c.by {
				if report.IndexOf(columns, name) >= 0 {
					name = "labels." + name
				}

				columns = append(columns, report.Col("", name, report.Text(group.values[j])))
			}

			report.AddRecord(&table, columns)
		}
	}

	return table
}
