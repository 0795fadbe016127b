package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/report"
)

// A page is a result on its way to people.
type page struct {
	*Result

	top    int
	unread map[string]bool // metrics
}

// Page presents the result. Its text shows the top rows of each ranking, and the other formats have more.
func (r *Result) Page(top int) report.Page {
	p := page{Result: r, top: top, unread: r.unread()}

	var sources []string
	for _, source := range p.Sources {
		sources = append(sources, source.Name)
	}

	size := []string{p.totalAnswer(), strings.Join(p.Current.Explanation(), " "), p.storedAnswer(), p.growthAnswer()}
	if p.Growth != nil {
		slices.Reverse(size) // Whoever fits dumps came for the growth.
	}

	answer := slices.Concat(p.Gaps.Paragraphs(), p.Dropped.answer(), p.whyAnswer(), []string{p.unreadAnswer()},
		size, []string{p.limitAnswer(), p.labelAnswer()})

	return report.Page{
		Title:   "What your series cost",
		Subject: strings.TrimSpace(report.SomeOf(sources, 3) + " " + p.Match),
		Answer:  slices.DeleteFunc(answer, func(paragraph string) bool { return paragraph == "" }),
		Figures: p.figures(),
		Charts:  p.charts(),
		Tables:  p.tables(),
		Notes:   append(p.budgetNotes(), "Assumptions. "+strings.Join(p.Assumptions, " ")),
		Records: p.records(),
		Method: []string{
			"Series are counted exactly, with empty labels left out as Prometheus does. " +
				"A label's saving is the series less the distinct label sets that remain without it, over all metrics.",
			"Labels are listed together if the group saves more than its parts do apart, as when a pod's UID still tells apart what its name did.",
			"Bytes come from encoding a sample of the series as Prometheus would, with its chunks, index and compaction, " +
				"and scaling to all of them and to the retention.",
			"A row's dollars are its share of the bill, by what the service meters, so rows add up to the bill. " +
				"With a fee or tiers, dropping a row can save less than its share.",
		},
	}
}

func scaleWords(scale float64) string {
	if scale == 1 {
		return "now"
	}

	return fmt.Sprintf("at %v times the resources", scale)
}

// span writes a range, or one value if its ends read the same.
func span(low, high report.Cell) string {
	if low.String() == high.String() {
		return high.String()
	}

	return fmt.Sprintf("%s to %s", low, high)
}

func blockBytes(f Footprint) string {
	text := span(report.Bytes(f.Bytes.Low.Total), report.Bytes(f.Bytes.High.Total))
	if f.BytesError >= 0.001 {
		text += " ± " + report.Percent(f.BytesError).String()
	}

	return text
}

func (p page) share(series int) report.Cell {
	return report.Percent(float64(series) / float64(max(1, p.Current.ActiveSeries)))
}

func (p page) unreadAnswer() string {
	unused, savings := p.Unused, p.Savings

	switch {
	case unused == nil || savings == nil:
		return ""
	case len(unused.Withheld) > 0 && unused.Queries == 0:
		return "Nothing is offered for dropping, because no query was found."
	case len(unused.Withheld) > 0:
		return "Nothing is offered for dropping until those gaps are closed, or taken on with --waive ID."
	case savings.Series == 0 && len(unused.KeptBy) > 0:
		return fmt.Sprintf("No metric can be dropped: something reads or mentions each. The most series are kept by %s.",
			unused.KeptBy[0].Reason)
	case savings.Series == 0:
		return "No metric can be dropped."
	}

	text := fmt.Sprintf("%s of your series, %s per month, are read by nothing. That is %s series in %s, checked against %s.",
		report.Percent(savings.Share), report.Money(savings.USD), report.Count(savings.Series),
		report.Quantity(len(unused.Metrics), "metric", "metrics"), report.Quantity(unused.Queries, "query", "queries"))

	if len(p.Gaps.Open()) > 0 {
		text += " That is no advice to drop them until the gaps are closed, or taken on with --waive ID."
	}
	if savings.USD == 0 && p.Service != "" {
		text += " The bill does not fall, because " + p.whyNoFall() + "."
	}
	if rest := savings.Series - savings.Droppable; rest > 0 {
		text += fmt.Sprintf(" %s of these series come from no scrape job, and must be dropped where they are written.", report.Count(rest))
	}

	return text
}

func (p page) whyNoFall() string {
	billed := func(metric Metric) bool { return p.unread[metric.Name] && metric.USD > 0 }
	if p.Current.Forwarded != nil && !slices.ContainsFunc(p.Metrics, billed) {
		return "remote write does not forward them"
	}

	return "it is a flat fee at this size"
}

func (p page) activeMetrics() []Metric {
	return slices.DeleteFunc(slices.Clone(p.Metrics), func(metric Metric) bool { return metric.ActiveSeries == 0 })
}

func (p page) totalAnswer() string {
	now := p.Current

	text := fmt.Sprintf("%s active series in %s",
		report.Count(now.ActiveSeries), report.Quantity(len(p.activeMetrics()), "metric", "metrics"))
	if p.Service != "" {
		text += fmt.Sprintf(" would cost %s per month at %s, or", report.Money(now.Bill().USD), p.Service)
	}

	text += fmt.Sprintf(" need %s of disk for %s on your own server.", report.Bytes(now.Disk.Peak), report.Seconds(p.RetentionSeconds))

	if len(p.Jobs) > 1 && p.Jobs[0].Labels["job"] != "" {
		job := p.Jobs[0]
		text += fmt.Sprintf(" The most expensive job is %s, with %s of the series and %s per month.",
			job.Labels["job"], p.share(job.Series), report.Money(job.USD))
	}
	if ended := int64(p.Series) - now.ActiveSeries; ended > 0 {
		text += fmt.Sprintf(" Another %s series have ended, so dropping them saves nothing.", report.Count(ended))
	}
	if p.Unused == nil {
		text += " To learn which series nothing reads, add --rules and --dashboards."
	}

	return text
}

func (p page) storedAnswer() string {
	stored := p.Stored
	if stored == nil {
		return ""
	}

	text := fmt.Sprintf("The samples run from %s to %s.", stored.From.Format(time.DateTime), stored.To.Format(time.DateTime+" MST"))
	if stored.Samples > 0 {
		text += fmt.Sprintf(" Measured in %s: %s samples in %s of chunks and %s of index, which is %s bytes per sample.",
			report.Quantity(stored.Blocks, "block", "blocks"), report.Count(stored.Samples), report.Bytes(stored.Bytes.Chunks),
			report.Bytes(stored.Bytes.Index), report.Decimal(float64(stored.Bytes.Total)/float64(stored.Samples), 2))
	}

	return text
}

func series[N report.Number](n N) string {
	return report.Quantity(n, "series", "series")
}

func (p page) growthAnswer() string {
	var text string

	switch resources, growth := p.Resources, p.Growth; {
	case growth != nil:
		var sizes []string
		for _, size := range growth.Sizes {
			sizes = append(sizes, report.Count(size).String())
		}

		shown := fmt.Sprintf("%s that are fixed, and %s per resource", series(growth.Fixed), series(growth.PerResource))
		if growth.Fixed < 0 {
			shown = fmt.Sprintf("series that grow faster than the resources, by %s per resource on average", series(growth.PerResource))
		}

		text = fmt.Sprintf("The dumps at %s resources show %s. The costs here are those of the largest dump.", report.List(sizes...), shown)
	case resources != nil:
		text = fmt.Sprintf("%s carry %s and grow, and %s fixed.",
			series(resources.ResourceSeries), strings.Join(resources.Labels, " or "), report.Quantity(resources.FixedSeries, "is", "are"))

		if len(resources.Labels) == 1 && resources.Values[0] > 1 {
			text += fmt.Sprintf(" That is %s for each of the label's %s values.",
				series(float64(resources.ResourceSeries)/float64(resources.Values[0])), report.Count(resources.Values[0]))
		}
	}

	if then := p.Projected; then.Scale != 1 {
		text += fmt.Sprintf(" At %v times the resources (%s) there are %s", then.Scale, report.Count(then.Resources), series(then.ActiveSeries))
		if then.ActiveSeriesLow != then.ActiveSeriesHigh {
			text += fmt.Sprintf(", within a range of %s", span(report.Count(then.ActiveSeriesLow), report.Count(then.ActiveSeriesHigh)))
		}

		text += fmt.Sprintf(", and %s of blocks over %s.", blockBytes(then), report.Seconds(p.RetentionSeconds))
	}

	return text
}

// limitAnswer is about the target that is nearest to its sample_limit.
func (p page) limitAnswer() string {
	if len(p.Targets) == 0 || p.Targets[0].SampleLimit == 0 {
		return ""
	}

	target := p.Targets[0]

	text := fmt.Sprintf("One scrape of %s has %s, which is %s of its sample_limit of %s.",
		strings.TrimSpace(target.Job+" "+target.Instance), report.Quantity(target.Samples, "sample", "samples"),
		report.Percent(float64(target.Samples)/float64(target.SampleLimit)), report.Count(target.SampleLimit))
	if target.ExceededAtResources > 0 {
		text += fmt.Sprintf(" It has %s, and every scrape fails from %s.",
			report.Quantity(target.Resources, "resource", "resources"), report.Count(target.ExceededAtResources))
	}

	return text
}

func (p page) labelAnswer() string {
	var text string

	if at := slices.IndexFunc(p.Labels, func(label Label) bool { return !label.Structural && label.SeriesSaved > 0 }); at >= 0 {
		label := p.Labels[at]
		text = fmt.Sprintf("Of the labels, %s adds the most series: aggregating it away would save %s (%s).",
			label, report.Count(label.SeriesSaved), p.share(label.SeriesSaved))
	}
	if p.Unused != nil && len(p.Unused.Labels) > 0 {
		text += " No query needs these labels: " + report.SomeOf(p.Unused.Labels, p.top) + "."
	}

	return strings.TrimSpace(text)
}

func (p page) figures() []report.Figure {
	then := p.Projected
	when := scaleWords(then.Scale)

	figures := []report.Figure{
		{Label: "Active series", Value: report.Count(then.ActiveSeries), Note: when},
		{Label: "Per month", Value: report.Money(then.Bill().USD), Note: "at " + then.Bill().Service + ", " + when},
		{Label: "Disk to provision", Value: report.Bytes(then.Disk.Peak), Note: "for " + report.Seconds(p.RetentionSeconds) + ", " + when},
	}

	if s := p.Savings; s != nil && len(p.Unused.Withheld) == 0 {
		note := fmt.Sprintf("%s, %s per month", series(s.Series), report.Money(s.USD))

		return slices.Insert(figures, 0, report.Figure{Label: "Read by nothing", Value: report.Percent(s.Share), Note: note})
	}

	return append(figures, report.Figure{Label: "One scrape of all targets", Value: report.Bytes(then.ScrapeBytes), Note: "as text, " + when})
}

func (p page) budgetNotes() []string {
	var notes []string

	for _, verdict := range p.Budget {
		note := fmt.Sprintf("Budget: %s, %s.", scaleWords(p.Projected.Scale), verdict)

		switch {
		case verdict.ExceededAtResources > 0:
			note += fmt.Sprintf(" It is exceeded from %s, which is %s times today's size.",
				report.Quantity(verdict.ExceededAtResources, "resource", "resources"),
				report.Decimal(float64(verdict.ExceededAtResources)/float64(p.Current.Resources), 2))
		case verdict.ExceededAt > 0:
			note += fmt.Sprintf(" It is exceeded from %s times today's size.", report.Count(verdict.ExceededAt))
		}

		notes = append(notes, note)
	}

	return notes
}

// records lists metrics and labels, or else the groups that were asked for.
func (p page) records() report.Table {
	if len(p.By) > 0 {
		return p.groupRecords()
	}

	table := report.Table{Columns: []string{"kind", "name", "series", "values", "seriesSaved"}}

	table.Add(report.Text("total"), report.Text("series"), report.Count(p.Series))
	table.Add(report.Text("total"), report.Text("projected"), report.Count(p.Projected.Series))

	for _, metric := range p.Metrics {
		table.Add(report.Text("metric"), report.Text(metric.Name), report.Count(metric.Series))
	}

	for _, label := range p.Labels {
		kind, values := "label", report.Count(label.Values)
		if len(label.Names) > 1 {
			kind, values = "group", report.Cell{}
		}
		table.Add(report.Text(kind), report.Text(label.String()), report.Count(label.Series), values, report.Count(label.SeriesSaved))
	}

	for _, name := range p.unusedMetrics() {
		table.Add(report.Text("unused"), report.Text(name))
	}

	return table
}

func (p page) groupRecords() report.Table {
	names := slices.Sorted(maps.Keys(p.By[0].Labels))
	table := report.Table{Columns: slices.Concat(names, []string{"series", "samplesPerSecond", "bytes", "usd", "unusedSeries"})}

	for _, group := range p.By {
		var row []report.Cell
		for _, name := range names {
			row = append(row, report.Text(group.Labels[name]))
		}

		table.Add(append(row, report.Count(group.Series), report.Decimal(group.SamplesPerSecond, 1),
			report.Bytes(group.Bytes), report.Money(group.USD), report.Count(group.UnusedSeries))...)
	}

	return table
}
