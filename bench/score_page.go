package bench

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

const month = int64(cost.Month / time.Second)

// Pricing is how a table or a chart shows the dollars of several scores. The zero Pricing shows none.
type Pricing struct {
	priced bool
	// period is the model time that the dollars of a run are for, or 0 if that differs.
	period int64
}

// PricingOf returns the pricing of scores that are shown together.
func PricingOf(all []Scored) (p Pricing) {
	for _, s := range all {
		if s.Score.WorkerUSD == 0 {
			continue
		}

		if p.priced && s.Score.PeriodSeconds != p.period {
			return Pricing{priced: true}
		}

		p = Pricing{priced: true, period: s.Score.PeriodSeconds}
	}

	return p
}

// Note is a sentence to append where scores are judged, if their monthly costs need not be in the order of their standing.
func (p Pricing) Note() string {
	if !p.priced || p.period > 0 {
		return ""
	}

	return " Rulesets are judged by their cost in the whole run. The pipelines' runs differ in length, so the order per month can differ."
}

// Columns returns time over the limit, worker-hours and their cost. The monthly cost is for people; scripts get [Score.MonthlyRecord].
func (s Score) Columns(p Pricing) []report.Column {
	// Workers that have no price are not free.
	var usd, monthly report.Cell
	if s.WorkerUSD > 0 || s.WorkerHours == 0 && p.priced {
		usd, monthly = report.Money(s.WorkerUSD), report.Money(s.WorkerUSDPerMonth)
	}

	return []report.Column{
		report.Col("time over limit", "exceededShare", report.Percent(s.ExceededShare)),
		report.Col("worker-hours", "workerHours", hours(s.WorkerHours)),
		report.Col("cost "+report.Period(p.period), "workerUsd", usd).ShownIf(p.priced),
		report.Col("per month", "", monthly).ShownIf(p.priced && p.period != month),
	}
}

// MonthlyRecord returns the monthly cost, as a column for scripts.
func (s Score) MonthlyRecord() report.Column {
	column := report.Col("", "workerUsdPerMonth", report.Cell{})
	if s.WorkerUSD > 0 || s.PeriodSeconds > 0 {
		column.Cell = report.Money(s.WorkerUSDPerMonth)
	}

	return column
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
		text += ", which cost " + report.Spending(s.Score.WorkerUSD, s.Score.PeriodSeconds, s.Score.WorkerUSDPerMonth)
	}

	return text + "."
}

// Verdict says in a sentence how a ruleset compares with a baseline, and gives the figures of both.
func (s Scored) Verdict(baseline Scored) string {
	a, b := s.Score, baseline.Score

	percent := func(x float64) report.Cell { return report.Percent(x / 100) }

	misses := compared(100*a.ExceededShare, 100*b.ExceededShare, percent, "%s%%", "less", "more", "time over the latency limit", "")
	spent := compared(a.WorkerHours, b.WorkerHours, hours, "%s", "fewer", "more", "worker-hours", "")

	if a.WorkerUSD > 0 || b.WorkerUSD > 0 {
		monthly := report.Money(a.WorkerUSDPerMonth).String()
		if a.WorkerUSD != b.WorkerUSD {
			monthly += " against " + report.Money(b.WorkerUSDPerMonth).String()
		}

		// Where runs differ in length, the monthly costs can be in another order than those by which the standing goes.
		inOrder := cmp.Compare(a.WorkerUSD, b.WorkerUSD) == cmp.Compare(a.WorkerUSDPerMonth, b.WorkerUSDPerMonth)

		period := " " + report.Period(a.PeriodSeconds)
		if a.PeriodSeconds != month && (a.PeriodSeconds > 0 || inOrder) {
			period += ", or " + monthly + " per month"
		}

		spent = compared(a.WorkerUSD, b.WorkerUSD, report.Money, "$%s", "a lower", "a higher", "worker cost", period)
	}

	switch standing := a.Against(b); {
	case standing == pareto.Same:
		return fmt.Sprintf("%s ties with %s: %s and %s.", s.Name, baseline.Name, misses, spent)
	case standing != pareto.TradeOff:
		return fmt.Sprintf("%s is %s than %s: %s and %s.", s.Name, standing, baseline.Name, misses, spent)
	case a.ExceededShare > b.ExceededShare:
		misses, spent = spent, misses // the gain comes first
	}

	return fmt.Sprintf("%s is a trade-off against %s: %s, but %s.", s.Name, baseline.Name, misses, spent)
}

// compared says "fewer worker-hours (1,797 against 1,953)". The figures read as in a
// table's cell, unless that shows them alike; then they get more decimal places, and the unit. The period follows them.
func compared(value, baseline float64, cell func(float64) report.Cell, unit, lower, higher, noun, period string) string {
	a, b := cell(value).String(), cell(baseline).String()
	if value == baseline {
		return fmt.Sprintf("the same %s (%s%s)", noun, a, period)
	}

	for places := 2; a == b && places <= 9; places++ {
		a, b = fmt.Sprintf(unit, report.Decimal(value, places)), fmt.Sprintf(unit, report.Decimal(baseline, places))
	}

	if value < baseline {
		higher = lower
	}

	return fmt.Sprintf("%s %s (%s against %s%s)", higher, noun, a, b, period)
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

	frontier, pricing := frontierOf(all), PricingOf(all)

	// The axis must order the rulesets as their standing does, which the monthly cost does only if all runs are as long.
	if pricing.period > 0 {
		chart.X = report.Axis{Label: "worker cost per month", Unit: report.UnitMoney}
	} else if pricing.priced {
		chart.X = report.Axis{Label: "worker cost " + report.Period(0), Unit: report.UnitMoney}
	}

	for _, s := range all {
		spent := s.Score.cost()
		if pricing.period > 0 {
			spent = s.Score.WorkerUSDPerMonth
		}

		costs, misses = append(costs, spent), append(misses, s.Score.ExceededShare)
		chart.Marks = append(chart.Marks, report.Mark{Label: s.Name, X: spent, Y: s.Score.ExceededShare, Frontier: slices.Contains(frontier, s)})
	}

	wide := func(values []float64) bool {
		return slices.Min(values) > 0 && slices.Max(values) > widestLinear*slices.Min(values)
	}
	chart.X.Log, chart.Y.Log = wide(costs), wide(misses)

	return chart
}
