package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
)

// Columns returns time over the limit, worker-hours and their cost. People see the last only if priced is true.
func (s Score) Columns(priced bool) []report.Column {
	// Workers that have no price are not free.
	var usd report.Cell
	if priced && (s.WorkerUSD > 0 || s.WorkerHours == 0) {
		usd = report.Money(s.WorkerUSD)
	}

	return []report.Column{
		report.Col("time over limit", "exceededShare", report.Percent(s.ExceededShare)),
		report.Col("worker-hours", "workerHours", hours(s.WorkerHours)),
		report.Col("worker cost", "workerUsd", usd).ShownIf(priced),
	}
}

func hours(hours float64) report.Cell {
	if hours >= 1000 {
		return report.Decimal(hours, 0)
	}

	return report.Decimal(hours, 1)
}

// Summary says one ruleset's score in a sentence.
func (s Scored) Summary() string {
	text := fmt.Sprintf("%s is over the latency limit %s of the time, and uses %s worker-hours",
		s.Name, report.Percent(s.Score.ExceededShare), hours(s.Score.WorkerHours))
	if s.Score.WorkerUSD > 0 {
		text += " (" + report.Money(s.Score.WorkerUSD).String() + ")"
	}

	return text + "."
}

// Verdict says in a sentence how a ruleset compares with a baseline, and gives the figures of both.
func (s Scored) Verdict(baseline Scored) string {
	a, b := s.Score, baseline.Score

	percent := func(x float64) report.Cell { return report.Percent(x / 100) }

	misses := compared(100*a.ExceededShare, 100*b.ExceededShare, percent, "%s%%", "less", "more", "time over the latency limit")
	cost := compared(a.WorkerHours, b.WorkerHours, hours, "%s", "fewer", "more", "worker-hours")

	if a.WorkerUSD > 0 || b.WorkerUSD > 0 {
		cost = compared(a.WorkerUSD, b.WorkerUSD, report.Money, "$%s", "a lower", "a higher", "worker cost")
	}

	switch standing := a.Against(b); {
	case standing == pareto.Same:
		return fmt.Sprintf("%s ties with %s: %s and %s.", s.Name, baseline.Name, misses, cost)
	case standing != pareto.TradeOff:
		return fmt.Sprintf("%s is %s than %s: %s and %s.", s.Name, standing, baseline.Name, misses, cost)
	case a.ExceededShare > b.ExceededShare:
		misses, cost = cost, misses // the gain comes first
	}

	return fmt.Sprintf("%s is a trade-off against %s: %s, but %s.", s.Name, baseline.Name, misses, cost)
}

// compared says "fewer worker-hours (1,797 against 1,953)". The figures read as in a
// table's cell, unless that shows them alike; then they get more decimal places, and the unit.
func compared(value, baseline float64, cell func(float64) report.Cell, unit, lower, higher, noun string) string {
	a, b := cell(value).String(), cell(baseline).String()
	if value == baseline {
		return fmt.Sprintf("the same %s (%s)", noun, a)
	}

	for places := 2; a == b && places <= 9; places++ {
		a, b = fmt.Sprintf(unit, report.Decimal(value, places)), fmt.Sprintf(unit, report.Decimal(baseline, places))
	}

	if value < baseline {
		higher = lower
	}

	return fmt.Sprintf("%s %s (%s against %s)", higher, noun, a, b)
}

// TradeOffChart draws the cost of rulesets that ran the same pipelines against their time over the limit.
func TradeOffChart(all []Scored) report.Scatter {
	const widestLinear = 100 // the ratio of values from which the low ones would run together

	chart := report.Scatter{
		Title: "Cost against time over the latency limit",
		Note:  "Lower and further left is better.",
		X:     report.Axis{Label: "worker-hours"},
		Y:     report.Axis{Label: "time over the limit", Unit: report.UnitPercent},
	}

	var costs, misses []float64

	frontier := frontierOf(all)

	for _, s := range all {
		if s.Score.WorkerUSD > 0 {
			chart.X = report.Axis{Label: "worker cost", Unit: report.UnitMoney}
		}

		cost := s.Score.cost()
		costs, misses = append(costs, cost), append(misses, s.Score.ExceededShare)
		chart.Marks = append(chart.Marks, report.Mark{Label: s.Name, X: cost, Y: s.Score.ExceededShare, Frontier: slices.Contains(frontier, s)})
	}

	wide := func(values []float64) bool {
		return slices.Min(values) > 0 && slices.Max(values) > widestLinear*slices.Min(values)
	}
	chart.X.Log, chart.Y.Log = wide(costs), wide(misses)

	return chart
}
