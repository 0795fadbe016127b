package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Page presents the costing. The words are about the first ruleset, and set the others against it.
func (c *Costing) Page() report.Page {
	first := c.Results[0]
	prices := make([]Price, len(c.Results))

	for i, r := range c.Results {
		prices[i] = r.Price
	}

	return report.Page{
		Title:   "What the telemetry costs",
		Subject: c.Settings.String() + "; " + labelPhrase(first.Labels),
		Answer:  slices.Concat(budgetAnswer(prices), slices.Insert(c.answer(), 1, warnings(prices)...)),
		Figures: []report.Figure{
			{Label: "Active series", Value: report.Count(first.Series), Note: "under " + first.Ruleset},
			{Label: "Blocks on disk", Value: report.Bytes(first.Bytes.Total), Note: first.methodText()},
			{Label: "Disk to provision", Value: report.Bytes(first.Disk.Peak), Note: "with WAL and compaction"},
			{Label: "A month, managed", Value: report.Money(cost.Dearest(first.Bills).USD), Note: "at the dearest, " + cost.Dearest(first.Bills).Service},
		},
		Charts: c.charts(),
		Tables: []report.Table{
			c.summaryTable(), budgetTable(prices), c.metricTable(),
			c.savingsTable("Saved without each label", "label", func(r CostResult) []Saving { return r.ByLabel },
				"A label left out is aggregated away. Savings do not add up."),
			c.savingsTable("Saved without each rule", "rule", func(r CostResult) []Saving { return r.ByRule },
				"A rule that alone reads a field also saves that field's series. The pipelines behave differently without it, which can cost bytes."),
			c.whatIfTable(), c.growthTable(),
		},
		Notes:   slices.Concat(priceNotes(prices), c.unpricedNotes()),
		Method:  costMethod(c.Settings),
		Records: priceRecords(prices),
	}
}

// String describes the settings in words.
func (s CostSettings) String() string {
	text := fmt.Sprintf("%s scraped every %s, kept for %s", report.Quantity(s.Nodes, "node", "nodes"), flagDuration(s.ScrapeIntervalSeconds), flagDuration(s.RetentionSeconds))

	if s.JitterSeconds > 0 {
		text += ", up to " + flagDuration(s.JitterSeconds) + " late"
	}

	if s.FailoversPerDay > 0 {
		text += ", " + report.Quantity(s.FailoversPerDay, "failover", "failovers") + " a day"
	}

	return text
}

// flagDuration writes seconds as a flag takes them.
func flagDuration(seconds float64) string {
	return model.Duration(time.Duration(seconds*1000+0.5) * time.Millisecond).String()
}

func labelList(names []string) string {
	return cmp.Or(strings.Join(names, ","), "none")
}

// labelPhrase names a selection in prose.
func labelPhrase(names []string) string {
	if len(names) == 0 {
		return "without labels"
	}

	return "labelled by " + report.List(names...)
}

func (p Price) methodText() string {
	if p.Projection == nil {
		return string(p.Method)
	}

	return fmt.Sprintf("%s ±%s", p.Method, report.Percent(max(roundTo(p.Projection.Error, 3), 0.001)))
}

func (c *Costing) answer() []string {
	first := c.Results[0]

	answer := []string{fmt.Sprintf("With ruleset %s, %s %s and %s of blocks over %s (%s). Give Prometheus %s of disk and %s to %s of memory. A managed service would charge %s.",
		first.Ruleset, pipelinesMake(first.Pipelines), report.Quantity(first.Series, "series", "series"),
		report.Bytes(first.Bytes.Total), flagDuration(c.Settings.RetentionSeconds), first.methodText(),
		report.Bytes(first.Disk.Peak), report.Bytes(first.Memory.Low), report.Bytes(first.Memory.High), billRange(first.Bills))}

	if len(first.Growth) > 1 {
		most := first.Growth[len(first.Growth)-1]
		answer = append(answer, fmt.Sprintf("At %d times the size, that is %s, %s and %s.",
			most.Pipelines/int64(first.Pipelines), report.Quantity(most.Series, "series", "series"), report.Bytes(most.Bytes), billRange(most.Bills)))
	}

	var others []string

	for _, r := range c.Results[1:] {
		others = append(others, fmt.Sprintf("%s has %s and %s", r.Ruleset, moreOrLess(r.Series, first.Series, "series"), moreOrLess(r.Bytes.Total, first.Bytes.Total, "bytes")))
	}

	if len(others) > 0 {
		answer = append(answer, "Against "+first.Ruleset+", "+strings.Join(others, "; ")+".")
	}

	return append(answer, causeAnswer(first))
}

func pipelinesMake(count int) string {
	return report.Quantity(count, "pipeline makes", "pipelines make")
}

func causeAnswer(r CostResult) string {
	bySeries := func(a, b Saving) int { return cmp.Or(cmp.Compare(a.Series, b.Series), cmp.Compare(a.Bytes, b.Bytes)) }
	share := func(part, whole int64) report.Cell { return report.Percent(min(float64(part)/float64(whole), 0.999)) }

	text := fmt.Sprintf("The largest metric of %s is %s, with %s of the bytes.", r.Ruleset, r.ByMetric[0].Metric, share(r.ByMetric[0].Bytes, r.Bytes.Total))

	if len(r.ByLabel) > 0 {
		if label := slices.MaxFunc(r.ByLabel, bySeries); label.Series > 0 {
			text += fmt.Sprintf(" The dearest label is %s: without it, %s would be left.", label.Name, report.Quantity(r.Series-label.Series, "series", "series"))
		}
	}

	if len(r.ByRule) > 0 {
		if rule := slices.MaxFunc(r.ByRule, bySeries); rule.Series > 0 {
			text += fmt.Sprintf(" The dearest rule is %s, with %s of the series.", rule.Name, share(rule.Series, r.Series))
		}
	}

	return text
}

func moreOrLess(amount, baseline int64, noun string) string {
	switch change := roundTo(float64(amount-baseline)/float64(baseline), 3); {
	case change > 0:
		return fmt.Sprintf("%s more %s", report.Percent(change), noun)
	case change < 0:
		return fmt.Sprintf("%s fewer %s", report.Percent(-change), noun)
	default:
		return "as many " + noun
	}
}

func billRange(bills []cost.Bill) string {
	if len(bills) == 0 {
		return "an unknown amount"
	}

	cheapest, dearest := slices.MinFunc(bills, func(a, b cost.Bill) int { return cmp.Compare(a.USD, b.USD) }), cost.Dearest(bills)
	if len(bills) == 1 {
		return fmt.Sprintf("%s a month at %s", report.Money(dearest.USD), dearest.Service)
	}

	return fmt.Sprintf("%s to %s a month", report.Money(cheapest.USD), report.Money(dearest.USD))
}

// budgetAnswer says whether there is a budget and it holds.
func budgetAnswer(prices []Price) []string {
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
		return []string{"The budget holds."}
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

// warnings say why the prices are of something that nobody should run.
func warnings(prices []Price) []string {
	var text []string

	if slices.ContainsFunc(prices, func(p Price) bool { return slices.Contains(p.Labels, metrics.LabelRound) }) {
		text = append(text, "The round label makes series without bound: these figures are reached within one retention, and grow for as long as a node lives.")
	}

	if slices.ContainsFunc(prices, func(p Price) bool { return p.IndexTooLarge }) {
		text = append(text, "One server cannot hold this: a block's index would pass 64 GiB, which Prometheus cannot write.")
	}

	return text
}

// priceNotes are the caveats of any list of prices.
func priceNotes(prices []Price) []string {
	var notes, dated []string

	if slices.ContainsFunc(prices, func(p Price) bool { return p.Projection != nil }) {
		notes = append(notes, "Counts of series are exact. Projected bytes are scaled from a sample, which --effort enlarges; --exact measures everything.")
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

func costMethod(settings CostSettings) []string {
	retention := time.Duration(settings.RetentionSeconds) * time.Second

	return []string{
		"Every pipeline runs for the whole retention, through the round function that a live node runs. Its series are scraped from the node that a live fleet would place it on, with job and instance labels. The nodes' own series, a few dozen each, are left out.",
		fmt.Sprintf("Block bytes follow Prometheus 3 with its default settings: XOR chunks of about 120 samples, and compaction into blocks of up to %s at this retention. Tests hold the count to a real TSDB. Samples still in the head are counted as the blocks they will become.", model.Duration(cost.LongestBlock(retention))),
		"A projection simulates a sample of the pipelines, for all or part of the time, and computes the index for the whole fleet. Its error is two standard errors of the sample, plus allowances for the index and for the time left out.",
		"The disk to provision adds the write-ahead log and the head's chunk files at their largest, and two of the longest blocks: one that waits to expire, and one that a compaction is writing. Memory comes from a calibration against real servers of up to 250,000 series, and leaves out queries and rules.",
		"A failover replaces one node by a process with a new instance label, whose counters start from 0. Bills are for 30 days at list prices.",
	}
}
