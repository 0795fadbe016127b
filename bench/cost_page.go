package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Page presents the costing. The words are about the first ruleset, and set the others against it.
func (c *Costing) Page() report.Page {
	first, prices := c.Results[0], c.Prices()
	highest := cost.MostExpensive(first.Bills)

	page := prices.Page("What the telemetry costs", c.Settings)
	if slices.Contains(page.Answer, withinBudget) && c.totalWarnings() != nil {
		page.Answer = []string{"Each ruleset is within the budget."}
	}

	page.Answer = slices.Concat(page.Answer, c.totalAnswer(), []string{c.firstAnswer()}, prices.Warnings(), c.contrastAnswer())
	page.Answer = append(page.Answer, first.causeAnswer())
	page.Figures = []report.Figure{
		{Label: "Active series", Value: report.Count(first.Series), Note: "under " + first.Ruleset},
		{Label: "Blocks on disk", Value: report.Bytes(first.Bytes.Total), Note: first.Accuracy()},
		{Label: "Disk to provision", Value: report.Bytes(first.Disk.Peak), Note: "with WAL and compaction"},
		{Label: "Managed, per month", Value: report.Money(highest.USD), Note: "at the most expensive, " + highest.Service},
	}
	page.Charts = c.charts()
	page.Tables = []report.Table{
		c.summaryTable(), prices.BudgetTable(), c.metricTable(),
		c.savingsTable("label", func(r CostResult) []Saving { return r.ByLabel },
			"Without a label, the series that differ only in it are merged. Savings do not add up."),
		c.savingsTable("rule", func(r CostResult) []Saving { return r.ByRule },
			"If no other rule reads a field, its series go too. A negative saving means that the pipelines behave worse without the rule."),
		c.whatIfTable(), c.growthTable(), report.Warnings(c.inputWarnings),
	}
	page.Notes = append(page.Notes, c.unpricedNotes()...)

	return page
}

func (c *Costing) totalAnswer() []string {
	if c.total == nil {
		return nil
	}

	return append(c.totalWarnings(), "In all, "+c.total.Summary()+" Each ruleset is priced below over the pipelines that name it.")
}

// totalWarnings say that the sum is over the budget, which is held against each ruleset alone.
func (c *Costing) totalWarnings() []string {
	if c.total == nil || cost.Exceeded(c.total.Budget) == nil {
		return nil
	}

	limits := report.List(cost.Exceeded(c.total.Budget)...)

	return []string{"The budget is checked for each ruleset alone. For the rulesets together, " + limits + "."}
}

func (c *Costing) firstAnswer() string {
	first := c.Results[0]

	text := fmt.Sprintf("With ruleset %s, %s over %s (%s). A managed service would charge %s.", first.Ruleset,
		words.Telemetry(first.Pipelines, first.Series, first.Bytes.Total), report.Seconds(c.Settings.RetentionSeconds),
		first.Accuracy(), words.Bills(first.Bills))
	text += fmt.Sprintf(" Your own Prometheus would need %s of disk and %s to %s of memory.",
		report.Bytes(first.Disk.Peak), report.Bytes(first.Memory.Low), report.Bytes(first.Memory.High))

	for _, s := range first.WhatIf {
		if s.Change == lateChange(typicalLateShare) && s.Bytes > first.Bytes.Total {
			text += fmt.Sprintf(" If %s of scrapes are late, as is typical, the blocks are %s larger.",
				report.Percent(typicalLateShare), report.Percent(float64(s.Bytes)/float64(first.Bytes.Total)-1))
		}
	}

	return text
}

// contrastAnswer sets a larger fleet, and the other rulesets, against the first result.
func (c *Costing) contrastAnswer() []string {
	var answer, others []string

	first := c.Results[0]
	if len(first.Growth) > 1 {
		most := first.Growth[len(first.Growth)-1]

		size := report.Count(most.Pipelines).String()
		if most.Environments > 0 {
			size += fmt.Sprintf(", in %s environments of the same size", report.Count(most.Environments))
		}

		answer = append(answer, fmt.Sprintf("With %d times as many pipelines (%s), that is %s, %s of blocks and %s.",
			most.Pipelines/int64(first.Pipelines), size,
			words.Series(most.Series), report.Bytes(most.Bytes), words.Bills(most.Bills)))
	}

	for _, r := range c.Results[1:] {
		others = append(others, fmt.Sprintf("%s has %s and %s", r.Ruleset,
			report.MoreOrFewer(r.Series, first.Series, "series"), report.MoreOrFewer(r.Bytes.Total, first.Bytes.Total, "bytes")))
	}

	if len(others) > 0 && !c.divided {
		answer = append(answer, "Compared with "+first.Ruleset+", "+strings.Join(others, "; ")+".")
	}

	return answer
}

func (r CostResult) causeAnswer() string {
	bySeries := func(a, b Saving) int { return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Bytes, b.Bytes)) }
	share := func(part, whole int64) report.Cell { return report.Percent(min(float64(part)/float64(whole), 0.999)) }

	text := fmt.Sprintf("The largest metric of %s is %s, with %s of the bytes.",
		r.Ruleset, r.ByMetric[0].Metric, share(r.ByMetric[0].Bytes, r.Bytes.Total))

	if len(r.ByLabel) > 0 {
		if label := slices.MaxFunc(r.ByLabel, bySeries); label.Series > 0 {
			text += fmt.Sprintf(" The most expensive label is %s: without it, %s would be left.", label.Name, words.Series(r.Series-label.Series))
		}
	}

	if len(r.ByRule) > 0 {
		if rule := slices.MaxFunc(r.ByRule, bySeries); rule.Series > 0 {
			text += fmt.Sprintf(" The most expensive rule is %s, with %s of the series.", rule.Name, share(rule.Series, r.Series))
		}
	}

	return text
}

func (c *Costing) unpricedNotes() []string {
	var notes []string

	for _, r := range c.Results {
		note := func(change, unpriced string) {
			if unpriced == tooManyMembers {
				notes = append(notes, fmt.Sprintf("Some changes to %s have no price: %s.", r.Ruleset, unpriced))
			} else if unpriced != "" {
				notes = append(notes, fmt.Sprintf("%s %s has no price: %s.", r.Ruleset, change, unpriced))
			}
		}

		for _, s := range slices.Concat(r.ByLabel, r.ByRule) {
			note("without "+s.Name, s.Unpriced)
		}

		for _, s := range r.WhatIf {
			note("with "+s.Change, s.Unpriced)
		}
	}

	return slices.Compact(notes)
}
