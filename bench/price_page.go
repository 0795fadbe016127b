package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/internal/words"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

const (
	withinBudget              = "The cost is within the budget."
	environmentsKeepTheirSize = "More pipelines come in more environments of the same size; use --pipelines to price larger ones."
)

// Page returns what every page of prices has: the subject, whether the budget holds, the notes, the method and the records.
// The caller adds the rest of the answer, with [PriceList.Warnings], and the tables, with [PriceList.BudgetTable].
func (l PriceList) Page(title string, settings CostSettings) report.Page {
	subject := settings.String()
	if !slices.ContainsFunc(l, func(p Price) bool { return !slices.Equal(p.Labels, l[0].Labels) }) {
		subject += "; " + words.Labelled(l[0].Labels)
	}

	return report.Page{
		Title: title, Subject: subject, Answer: l.budgetAnswer(), Notes: l.notes(), Method: settings.method(), Records: l.records(),
	}
}

// Summary says in a sentence what the pipelines make, and what that costs.
func (p Price) Summary() string {
	return words.Telemetry(p.Pipelines, p.Series, p.Bytes.Total) + ", for " + words.Bills(p.Bills) + "."
}

// Accuracy says how the bytes were obtained, and their error.
func (p Price) Accuracy() string {
	switch {
	case p.Projection == nil:
		return string(p.Method)
	case p.Unbounded():
		return string(p.Method) + ", error not bounded"
	default:
		return fmt.Sprintf("%s ±%s", p.Method, report.Percent(max(report.RoundTo(p.Projection.Error, 3), 0.001)))
	}
}

// String describes the settings in words.
func (s CostSettings) String() string {
	text := fmt.Sprintf("%s scraped every %s, kept for %s",
		report.Quantity(s.Nodes, "node", "nodes"), report.Seconds(s.ScrapeIntervalSeconds), report.Seconds(s.RetentionSeconds))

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

func (l PriceList) budgetAnswer() []string {
	over := slices.DeleteFunc(slices.Clone(l), func(p Price) bool { return cost.Exceeded(p.Budget) == nil })

	switch {
	case len(l[0].Budget) == 0:
		return nil
	case len(over) == 0:
		return []string{withinBudget}
	case len(l) == 1:
		return []string{"The budget is exceeded: " + report.List(cost.Exceeded(over[0].Budget)...) + "."}
	default:
		return []string{fmt.Sprintf("The budget is exceeded in %d of %d cases. With ruleset %s at %s, %s.",
			len(over), len(l), over[0].Ruleset, words.Pipelines(over[0].Pipelines), report.List(cost.Exceeded(over[0].Budget)...))}
	}
}

// Warnings say why the prices are of something that nobody should run.
func (l PriceList) Warnings() (warnings []string) {
	if slices.ContainsFunc(l, func(p Price) bool { return slices.Contains(p.Labels, metrics.LabelRound) }) {
		warnings = append(warnings, "The round label makes series without bound: "+
			"these figures are reached within one retention, and grow for as long as a node lives.")
	}

	if slices.ContainsFunc(l, func(p Price) bool { return p.IndexTooLarge }) {
		warnings = append(warnings, "One server cannot hold this: a block's index would pass 64 GiB, which Prometheus cannot write.")
	}

	return append(warnings, l.unboundedWarnings()...)
}

// unboundedWarnings name the setting that would bound the error of the first projection whose error is not bounded.
func (l PriceList) unboundedWarnings() []string {
	i := slices.IndexFunc(l, Price.Unbounded)
	if i < 0 {
		return nil
	}

	from := l[i].Projection

	advice := fmt.Sprintf("Use --effort %g to simulate them.", from.EffortToBound)
	if from.EffortToBound > mostEffort {
		advice = "No --effort is enough to simulate them: shorten --retention, or lengthen --scrape-interval and the documents' interval."
	}

	cause := fmt.Sprintf("Only the first %s were simulated, and events come later or last longer, or a queue is still growing.",
		report.Seconds(from.Seconds))

	if all := l[i].Environments; all > 0 {
		sample := words.Pipelines(from.Pipelines)
		if from.Environments < all {
			sample += fmt.Sprintf(" and %s of %s environments", report.Count(from.Environments), report.Count(all))
		}

		cause = fmt.Sprintf("They come from the first %s of %s. Events that come later, or to other members, "+
			"can make an environment collapse or recover.", report.Seconds(from.Seconds), sample)
	}

	return []string{fmt.Sprintf("The error in the bytes of %s is not bounded. %s %s", l[i].Ruleset, cause, advice)}
}

func (l PriceList) notes() []string {
	var notes, dated []string

	if slices.ContainsFunc(l, func(p Price) bool { return p.Projection != nil }) {
		notes = append(notes, "Counts of series are exact. Bytes are projected from a sample: "+
			"--effort makes it larger, and --exact measures everything.")
	}

	for _, bill := range l[0].Bills {
		if !bill.Confirmed {
			dated = append(dated, bill.Service+" as of "+bill.AsOf)
		}
	}

	if len(dated) > 0 {
		notes = append(notes, "These prices are unconfirmed: "+strings.Join(dated, ", ")+". --prices takes your own.")
	}

	return notes
}

func (s CostSettings) method() []string {
	longestBlock := model.Duration(cost.LongestBlock(time.Duration(s.RetentionSeconds) * time.Second))

	return []string{
		"Every pipeline runs for the whole retention, through the round function that a live node runs. " +
			"Its series are scraped from the node that a live fleet would place it on, with job and instance labels. " +
			"The nodes' own series count only against a budget of series.",
		"Block bytes follow Prometheus 3 with its default settings: XOR chunks of about 120 samples, " +
			"and compaction into blocks of up to " + longestBlock.String() + " at this retention. Tests hold the count to a real TSDB. " +
			"Samples still in the head are counted as the blocks they will become.",
		"A projection simulates a sample of the pipelines, for long enough to include the events in their documents, " +
			"and computes the index for the whole fleet. Its error is the sample's 99% confidence interval, " +
			"plus terms for rare events, for aggregated series and for the time left out.",
		"The disk to provision adds the write-ahead log and the head's chunk files at their largest, and two of the longest blocks: " +
			"one that waits to expire, and one that a compaction is writing. " +
			"Memory comes from a calibration against real servers of up to 250,000 series, and leaves out queries and rules.",
		"A failover replaces one node by a process with a new instance label, whose counters start from 0. Bills are for 30 days at list prices.",
	}
}

// BudgetTable has a row for each price and limit.
func (l PriceList) BudgetTable() report.Table {
	table := report.Table{
		Title: "Budget", Columns: []string{"ruleset", "pipelines", "resource", "used", "limit", "verdict", "exceeded at"},
		Note: "Series include the nodes' own. The last column is for more pipelines of the same kind; for bytes it is an estimate.",
	}

	if slices.ContainsFunc(l, func(p Price) bool { return !p.Grows() }) {
		table.Note += " Without the pipeline label, series do not grow with the fleet, and bytes hardly do."
	}

	if slices.ContainsFunc(l, func(p Price) bool { return p.Grows() && p.Environments > 0 }) {
		table.Note += " " + environmentsKeepTheirSize
	}

	for _, p := range l {
		for _, v := range p.Budget {
			amount := map[cost.Resource]func(float64) report.Cell{
				cost.ResourceSeries: report.Count[float64], cost.ResourceBytes: report.Bytes[float64], cost.ResourceUSD: report.Money,
			}[v.Resource]

			verdict, size := "within", "no size"
			if v.Exceeded {
				verdict, size = "over", "this size"
			}

			if v.ExceededAt > 0 {
				size = words.Pipelines(v.ExceededAt)
			}

			table.Add(report.Text(p.Ruleset), report.Count(p.Pipelines), report.Text(string(v.Resource)),
				amount(v.Used), amount(v.Most), report.Text(verdict), report.Text(size))
		}
	}

	return table
}

func (l PriceList) records() (table report.Table) {
	for _, p := range l {
		stated := report.Percent(cmp.Or(p.Projection, &Projection{}).Error)
		if p.Unbounded() {
			stated = report.Cell{}
		}

		record := []report.Column{
			report.Col("", "ruleset", report.Text(p.Ruleset)),
			report.Col("", "pipelines", report.Count(p.Pipelines)),
			report.Col("", "labels", report.Text(words.LabelFlag(p.Labels))),
			report.Col("", "series", report.Count(p.Series)),
			report.Col("", "seriesEverSeen", report.Count(p.SeriesEverSeen)),
			report.Col("", "samples", report.Count(p.Samples)),
			report.Col("", "samplesPerSecond", report.Decimal(p.SamplesPerSecond, 4)),
			report.Col("", "scrapeBytes", report.Bytes(p.ScrapeBytes)),
			report.Col("", "chunkBytes", report.Bytes(p.Bytes.Chunks)),
			report.Col("", "indexBytes", report.Bytes(p.Bytes.Index)),
			report.Col("", "totalBytes", report.Bytes(p.Bytes.Total)),
			report.Col("", "method", report.Text(string(p.Method))),
			report.Col("", "error", stated),
			report.Col("", "walBytes", report.Bytes(p.Disk.WAL)),
			report.Col("", "headChunkBytes", report.Bytes(p.Disk.HeadChunks)),
			report.Col("", "peakDiskBytes", report.Bytes(p.Disk.Peak)),
			report.Col("", "memoryLowBytes", report.Bytes(p.Memory.Low)),
			report.Col("", "memoryHighBytes", report.Bytes(p.Memory.High)),
			report.Col("", "readsPerRound", report.Decimal(p.Reads.PerRound, 4)),
			report.Col("", "readsPerDay", report.Count(p.Reads.PerDay)),
			report.Col("", "idleReadShare", report.Percent(p.Reads.IdleShare)),
		}

		for _, bill := range p.Bills {
			record = append(record, report.Col("", "usd "+bill.Service, report.Money(bill.USD)))
		}

		report.AddRecord(&table, record)
	}

	return table
}
