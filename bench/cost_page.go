package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

const withinBudget = "The cost is within the budget."

// Page presents the costing. The words are about the first ruleset, and set the others against it.
func (c *Costing) Page() report.Page {
	first := c.Results[0]
	prices := make([]Price, len(c.Results))

	for i, r := range c.Results {
		prices[i] = r.Price
	}

	budget := BudgetAnswer(prices)
	if slices.Contains(budget, withinBudget) && c.total.warnings() != nil {
		budget = []string{"Each ruleset is within the budget."}
	}

	return report.Page{
		Title:   "What the telemetry costs",
		Subject: c.Settings.String() + "; " + LabelPhrase(first.Labels),
		Answer:  slices.Concat(budget, c.total.answer(), slices.Insert(c.answer(), 1, Warnings(prices)...)),
		Figures: []report.Figure{
			{Label: "Active series", Value: report.Count(first.Series), Note: "under " + first.Ruleset},
			{Label: "Blocks on disk", Value: report.Bytes(first.Bytes.Total), Note: MethodText(first.Price)},
			{Label: "Disk to provision", Value: report.Bytes(first.Disk.Peak), Note: "with WAL and compaction"},
			{Label: "Managed, per month", Value: report.Money(cost.Dearest(first.Bills).USD), Note: "at the most expensive, " + cost.Dearest(first.Bills).Service},
		},
		Charts: c.charts(),
		Tables: []report.Table{
			c.summaryTable(), BudgetTable(prices), c.metricTable(),
			c.savingsTable("Saved without each label", "label", func(r CostResult) []Saving { return r.ByLabel },
				"Without a label, the series that differ only in it are merged. Savings do not add up."),
			c.savingsTable("Saved without each rule", "rule", func(r CostResult) []Saving { return r.ByRule },
				"If no other rule reads a field, its series go too. A negative saving means that the pipelines behave worse without the rule."),
			c.whatIfTable(), c.growthTable(), report.Warnings(c.inputWarnings),
		},
		Notes:   slices.Concat(PriceNotes(prices), c.unpricedNotes()),
		Method:  CostMethod(c.Settings),
		Records: PriceRecords(prices),
	}
}

// String describes the settings in words.
func (s CostSettings) String() string {
	text := fmt.Sprintf("%s scraped every %s, kept for %s", report.Quantity(s.Nodes, "node", "nodes"), report.Seconds(s.ScrapeIntervalSeconds), report.Seconds(s.RetentionSeconds))

	if s.JitterSeconds > 0 {
		text += ", up to " + report.Seconds(s.JitterSeconds) + " late"
	}

	if s.LateShare > 0 {
		text += ", " + report.Percent(s.LateShare).String() + " of scrapes late"
	}

	if s.FailoversPerDay > 0 {
		text += ", " + report.Quantity(s.FailoversPerDay, "failover", "failovers") + " per day"
	}

	return text
}

func LabelList(names []string) string {
	return cmp.Or(strings.Join(names, ","), "none")
}

// LabelPhrase names a selection in prose.
func LabelPhrase(names []string) string {
	if len(names) == 0 {
		return "without labels"
	}

	return "labelled by " + report.List(names...)
}

// MethodText says how the bytes were obtained, and their error.
func MethodText(p Price) string {
	if p.Projection == nil {
		return string(p.Method)
	}

	if p.Projection.EffortToBound > 0 {
		return string(p.Method) + ", error not bounded"
	}

	return fmt.Sprintf("%s ±%s", p.Method, report.Percent(max(report.RoundTo(p.Projection.Error, 3), 0.001)))
}

func (c *Costing) answer() []string {
	first := c.Results[0]

	answer := []string{fmt.Sprintf("With ruleset %s, %s %s and %s of blocks over %s (%s). A managed service would charge %s. Your own Prometheus would need %s of disk and %s to %s of memory.",
		first.Ruleset, PipelinesMake(first.Pipelines), report.Quantity(first.Series, "series", "series"),
		report.Bytes(first.Bytes.Total), report.Seconds(c.Settings.RetentionSeconds), MethodText(first.Price),
		BillRange(first.Bills), report.Bytes(first.Disk.Peak), report.Bytes(first.Memory.Low), report.Bytes(first.Memory.High))}

	for _, s := range first.WhatIf {
		if s.Change == lateChange(typicalLateShare) && s.Bytes > first.Bytes.Total {
			answer[0] += fmt.Sprintf(" If %s of scrapes are late, as is typical, the blocks are %s larger.",
				report.Percent(typicalLateShare), report.Percent(float64(s.Bytes)/float64(first.Bytes.Total)-1))
		}
	}

	if len(first.Growth) > 1 {
		most := first.Growth[len(first.Growth)-1]
		answer = append(answer, fmt.Sprintf("With %d times as many pipelines (%s), that is %s, %s of blocks and %s.",
			most.Pipelines/int64(first.Pipelines), report.Count(most.Pipelines), report.Quantity(most.Series, "series", "series"), report.Bytes(most.Bytes), BillRange(most.Bills)))
	}

	var others []string

	for _, r := range c.Results[1:] {
		others = append(others, fmt.Sprintf("%s has %s and %s", r.Ruleset, report.MoreOrFewer(r.Series, first.Series, "series"), report.MoreOrFewer(r.Bytes.Total, first.Bytes.Total, "bytes")))
	}

	if len(others) > 0 && !c.divided {
		answer = append(answer, "Compared with "+first.Ruleset+", "+strings.Join(others, "; ")+".")
	}

	return append(answer, causeAnswer(first))
}

func PipelinesMake(count int) string {
	return report.Quantity(count, "pipeline makes", "pipelines make")
}

func causeAnswer(r CostResult) string {
	bySeries := func(a, b Saving) int { return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Bytes, b.Bytes)) }
	share := func(part, whole int64) report.Cell { return report.Percent(min(float64(part)/float64(whole), 0.999)) }

	text := fmt.Sprintf("The largest metric of %s is %s, with %s of the bytes.", r.Ruleset, r.ByMetric[0].Metric, share(r.ByMetric[0].Bytes, r.Bytes.Total))

	if len(r.ByLabel) > 0 {
		if label := slices.MaxFunc(r.ByLabel, bySeries); label.Series > 0 {
			text += fmt.Sprintf(" The most expensive label is %s: without it, %s would be left.", label.Name, report.Quantity(r.Series-label.Series, "series", "series"))
		}
	}

	if len(r.ByRule) > 0 {
		if rule := slices.MaxFunc(r.ByRule, bySeries); rule.Series > 0 {
			text += fmt.Sprintf(" The most expensive rule is %s, with %s of the series.", rule.Name, share(rule.Series, r.Series))
		}
	}

	return text
}

func BillRange(bills []cost.Bill) string {
	if len(bills) == 0 {
		return "an unknown amount"
	}

	cheapest, costliest := slices.MinFunc(bills, func(a, b cost.Bill) int { return cmp.Compare(a.USD, b.USD) }), cost.Dearest(bills)
	if len(bills) == 1 {
		return fmt.Sprintf("%s per month at %s", report.Money(costliest.USD), costliest.Service)
	}

	return fmt.Sprintf("%s to %s per month", report.Money(cheapest.USD), report.Money(costliest.USD))
}

// BudgetAnswer says whether there is a budget and it holds.
func BudgetAnswer(prices []Price) []string {
	if len(prices[0].Budget) == 0 {
		return nil
	}

	var over []Price

	for _, p := range prices {
		if slices.ContainsFunc(p.Budget, func(v cost.Verdict) bool { return v.Exceeded }) {
			over = append(over, p)
		}
	}

	if len(over) == 0 {
		return []string{withinBudget}
	}

	var limits []string

	for _, v := range over[0].Budget {
		if v.Exceeded {
			limits = append(limits, v.String())
		}
	}

	if len(prices) == 1 {
		return []string{"The budget is exceeded: " + report.List(limits...) + "."}
	}

	return []string{fmt.Sprintf("The budget is exceeded in %d of %d cases. With ruleset %s at %s, %s.",
		len(over), len(prices), over[0].Ruleset, report.Quantity(over[0].Pipelines, "pipeline", "pipelines"), report.List(limits...))}
}

// Warnings say why the prices are of something that nobody should run.
func Warnings(prices []Price) []string {
	var text []string

	if slices.ContainsFunc(prices, func(p Price) bool { return slices.Contains(p.Labels, metrics.LabelRound) }) {
		text = append(text, "The round label makes series without bound: these figures are reached within one retention, and grow for as long as a node lives.")
	}

	if slices.ContainsFunc(prices, func(p Price) bool { return p.IndexTooLarge }) {
		text = append(text, "One server cannot hold this: a block's index would pass 64 GiB, which Prometheus cannot write.")
	}

	return append(text, unboundedWarnings(prices...)...)
}

// unboundedWarnings name the setting that would bound the error of the first projection whose error is not bounded.
func unboundedWarnings(prices ...Price) []string {
	i := slices.IndexFunc(prices, func(p Price) bool { return p.Projection != nil && p.Projection.EffortToBound > 0 })
	if i < 0 {
		return nil
	}

	from := prices[i].Projection

	advice := fmt.Sprintf("Use --effort %g to simulate them.", from.EffortToBound)
	if from.EffortToBound > mostEffort {
		advice = "No --effort is enough to simulate them: shorten --retention, or lengthen --scrape-interval and the documents' interval."
	}

	return []string{fmt.Sprintf("The error in the bytes of %s is not bounded. Only the first %s were simulated, and events come later or last longer, or a queue is still growing. %s",
		prices[i].Ruleset, report.Seconds(from.Seconds), advice)}
}

// PriceNotes are the caveats of any list of prices.
func PriceNotes(prices []Price) []string {
	var notes, dated []string

	if slices.ContainsFunc(prices, func(p Price) bool { return p.Projection != nil }) {
		notes = append(notes, "Counts of series are exact. Bytes are projected from a sample: --effort makes it larger, and --exact measures everything.")
	}

	for _, bill := range prices[0].Bills {
		if !bill.Confirmed {
			dated = append(dated, bill.Service+" as of "+bill.AsOf)
		}
	}

	if len(dated) > 0 {
		notes = append(notes, "These prices are unconfirmed: "+strings.Join(dated, ", ")+". --prices takes your own.")
	}

	return notes
}

func (c *Costing) unpricedNotes() []string {
	var notes []string

	for _, r := range c.Results {
		for _, s := range slices.Concat(r.ByLabel, r.ByRule) {
			if s.Unpriced != "" {
				notes = append(notes, fmt.Sprintf("%s without %s has no price: %s.", r.Ruleset, s.Name, s.Unpriced))
			}
		}

		for _, s := range r.WhatIf {
			if s.Unpriced != "" {
				notes = append(notes, fmt.Sprintf("%s with %s has no price: %s.", r.Ruleset, s.Change, s.Unpriced))
			}
		}
	}

	return notes
}

func CostMethod(settings CostSettings) []string {
	retention := time.Duration(settings.RetentionSeconds) * time.Second

	return []string{
		"Every pipeline runs for the whole retention, through the round function that a live node runs. Its series are scraped from the node that a live fleet would place it on, with job and instance labels. The nodes' own series count only against a budget of series.",
		fmt.Sprintf("Block bytes follow Prometheus 3 with its default settings: XOR chunks of about 120 samples, and compaction into blocks of up to %s at this retention. Tests hold the count to a real TSDB. Samples still in the head are counted as the blocks they will become.", model.Duration(cost.LongestBlock(retention))),
		"A projection simulates a sample of the pipelines, for long enough to include the events in their documents, and computes the index for the whole fleet. Its error is the sample's 99% confidence interval, plus terms for rare events, for aggregated series and for the time left out.",
		"The disk to provision adds the write-ahead log and the head's chunk files at their largest, and two of the longest blocks: one that waits to expire, and one that a compaction is writing. Memory comes from a calibration against real servers of up to 250,000 series, and leaves out queries and rules.",
		"A failover replaces one node by a process with a new instance label, whose counters start from 0. Bills are for 30 days at list prices.",
	}
}
