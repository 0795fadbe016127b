package bench

import (
	"fmt"
	"strings"
	"time"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// An Inspection is what was found in somebody's own series.
type Inspection struct {
	*inspect.Result

	// Top is how many rows of each ranking a page shows. JSON and CSV have them all.
	Top int `json:"-"`
}

// Page presents the inspection.
func (i Inspection) Page() report.Page {
	var sources []string
	for _, source := range i.Sources {
		sources = append(sources, source.Name)
	}

	return report.Page{
		Title:   "Where the series come from",
		Subject: someOf(sources, 3),
		Answer:  i.answer(),
		Figures: []report.Figure{
			{Label: "Series", Value: report.Count(i.Series), Note: "in " + report.Quantity(len(i.Metrics), "metric", "metrics")},
			{Label: "Active series", Value: report.Count(i.Projected.ActiveSeries), Note: scaleWords(i.Projected.Scale)},
			{Label: "Blocks at most", Value: report.Bytes(i.Projected.Bytes.High.Total), Note: "over " + promDuration(i.RetentionSeconds) + ", " + scaleWords(i.Projected.Scale)},
			{Label: "A month", Value: report.Money(cost.Dearest(i.Projected.Bills).USD), Note: "at " + cost.Dearest(i.Projected.Bills).Service + ", " + scaleWords(i.Projected.Scale)},
		},
		Charts:  i.charts(),
		Tables:  append([]report.Table{warningTable(i.Warnings), i.metricTable(), i.labelTable(), i.footprintTable()}, i.unusedTables()...),
		Notes:   i.notes(),
		Records: i.records(),
		Method: []string{
			"Series are counted exactly, with empty labels left out as Prometheus does. A saving is the series less the distinct label sets that remain without the label, over all metrics.",
			"Labels are listed together if the group saves more than its parts do apart, as when a pod's UID still tells apart what its name did.",
			"Bytes come from encoding a sample of the series as Prometheus would, with its chunks, index and compaction, and scaling to all of them and to the retention.",
		},
	}
}

func scaleWords(scale float64) string {
	if scale == 1 {
		return "now"
	}

	return fmt.Sprintf("at %v×", scale)
}

func byteRange(bytes inspect.Range) string {
	if bytes.Low == bytes.High {
		return report.Bytes(bytes.High.Total).String()
	}

	return fmt.Sprintf("%s to %s", report.Bytes(bytes.Low.Total), report.Bytes(bytes.High.Total))
}

func (i Inspection) share(series int) report.Cell {
	return report.Percent(float64(series) / float64(max(1, i.Series)))
}

func (i Inspection) answer() []string {
	first := fmt.Sprintf("%s series in %s.", report.Count(i.Series), report.Quantity(len(i.Metrics), "metric", "metrics"))

	for _, label := range i.Labels {
		if !label.Structural && label.SeriesSaved > 0 {
			first += fmt.Sprintf(" Aggregating away %s saves the most: %s (%s).", label, report.Count(label.SeriesSaved), i.share(label.SeriesSaved))
			break
		}
	}

	answer := []string{first}

	if stored := i.Stored; stored != nil {
		text := fmt.Sprintf("The samples run from %s to %s, and %s series are active at the end.",
			stored.From.Format(time.DateTime), stored.To.Format(time.DateTime+" MST"), report.Count(i.Current.ActiveSeries))
		if stored.Samples > 0 {
			text += fmt.Sprintf(" Measured in %s: %s samples in %s of chunks and %s of index, %s bytes a sample.",
				report.Quantity(stored.Blocks, "block", "blocks"), report.Count(stored.Samples), report.Bytes(stored.Bytes.Chunks),
				report.Bytes(stored.Bytes.Index), report.Decimal(float64(stored.Bytes.Total)/float64(stored.Samples), 2))
		}
		answer = append(answer, text)
	}

	if resources := i.Resources; resources != nil {
		text := fmt.Sprintf("%s series carry %s and grow, beside %s fixed.",
			report.Count(resources.ResourceSeries), strings.Join(resources.Labels, " or "), report.Count(resources.FixedSeries))
		if len(resources.Labels) == 1 && resources.Values[0] > 1 {
			text += fmt.Sprintf(" That is %s for each of its %s.",
				report.Decimal(float64(resources.ResourceSeries)/float64(resources.Values[0]), 1), report.Quantity(resources.Values[0], "value", "values"))
		}
		if i.Projected.Scale != 1 {
			text += fmt.Sprintf(" At %v times as many there are %s series, and %s of blocks over %s.",
				i.Projected.Scale, report.Count(i.Projected.Series), byteRange(i.Projected.Bytes), promDuration(i.RetentionSeconds))
		}
		answer = append(answer, text)
	}

	if unused := i.Unused; unused != nil {
		text := fmt.Sprintf("The %s of the rules and dashboards leave %s unused, with %s series (%s).", report.Quantity(unused.Queries, "query", "queries"),
			report.Quantity(len(unused.Metrics), "metric", "metrics"), report.Count(unused.Series), i.share(unused.Series))
		if len(unused.Labels) > 0 {
			text += " No query needs the labels " + someOf(unused.Labels, i.Top) + "."
		}
		answer = append(answer, text)
	}

	return answer
}

// topOf returns the first rows of a ranking, and a note if there are more.
func topOf[T any](ranking []T, top int) ([]T, string) {
	if len(ranking) <= top {
		return ranking, ""
	}

	return ranking[:top], fmt.Sprintf("The first %d of %s; --top shows more. ", top, report.Count(len(ranking)))
}

func (i Inspection) metricTable() report.Table {
	metrics, note := topOf(i.Metrics, i.Top)
	table := report.Table{Title: "Series by metric", Columns: []string{"Metric", "Series", "Share"}, Note: strings.TrimSpace(note)}

	if i.Resources != nil {
		table.Columns = append(table.Columns, "Fixed", "Growing")
	}

	for _, metric := range metrics {
		row := []report.Cell{report.Text(metric.Name), report.Count(metric.Series), i.share(metric.Series)}
		if i.Resources != nil {
			row = append(row, report.Count(metric.Series-metric.ResourceSeries), report.Count(metric.ResourceSeries))
		}
		table.Add(row...)
	}

	return table
}

func (i Inspection) labelTable() report.Table {
	labels, note := topOf(i.Labels, i.Top)
	table := report.Table{
		Title:   "What aggregating a label away saves",
		Columns: []string{"Label", "Values", "On series", "Saves", "Share", "Note"},
		Note:    note + "To aggregate is to add series up. Dropping a label by relabelling makes duplicates instead.",
	}

	for _, label := range labels {
		values, remark := report.Count(label.Values), ""

		if len(label.Names) > 1 {
			values, remark = report.Cell{}, "apart: "+i.savingsApart(label)
		}
		if label.Structural {
			remark = "cannot be added across"
		}

		table.Add(report.Text(label.String()), values, report.Count(label.Series), report.Count(label.SeriesSaved), i.share(label.SeriesSaved), report.Text(remark))
	}

	return table
}

// savingsApart lists what each label of a group saves alone.
func (i Inspection) savingsApart(group inspect.Label) string {
	var savings []string

	for _, name := range group.Names {
		for _, label := range i.Labels {
			if len(label.Names) == 1 && label.Names[0] == name {
				savings = append(savings, report.Count(label.SeriesSaved).String())
			}
		}
	}

	return strings.Join(savings, " + ")
}

func (i Inspection) footprintTable() report.Table {
	footprints := []inspect.Footprint{i.Current}
	if i.Projected.Scale != 1 {
		footprints = append(footprints, i.Projected)
	}

	table := report.Table{Title: "Cost", Columns: []string{""}}
	for _, footprint := range footprints {
		table.Columns = append(table.Columns, scaleWords(footprint.Scale))
	}

	row := func(name string, cell func(inspect.Footprint) report.Cell) {
		cells := []report.Cell{report.Text(name)}
		for _, footprint := range footprints {
			cells = append(cells, cell(footprint))
		}
		table.Add(cells...)
	}

	row("Active series", func(f inspect.Footprint) report.Cell { return report.Count(f.ActiveSeries) })
	row("Samples a second", func(f inspect.Footprint) report.Cell { return report.Decimal(f.SamplesPerSecond, 1) })
	row("Blocks over "+promDuration(i.RetentionSeconds), func(f inspect.Footprint) report.Cell { return report.Text(byteRange(f.Bytes)) })
	row("Prometheus's memory", func(f inspect.Footprint) report.Cell {
		return report.Text(fmt.Sprintf("%s to %s", report.Bytes(f.Memory.Low), report.Bytes(f.Memory.High)))
	})

	for service, bill := range i.Current.Bills {
		row(bill.Service+", a month", func(f inspect.Footprint) report.Cell { return report.Money(f.Bills[service].USD) })
	}

	return table
}

func (i Inspection) unusedTables() []report.Table {
	if i.Unused == nil {
		return nil
	}

	sizes := map[string]int{}
	for _, metric := range i.Metrics {
		sizes[metric.Name] = metric.Series
	}

	names, note := topOf(i.Unused.Metrics, i.Top)
	metrics := report.Table{
		Title: "Metrics that nothing uses", Columns: []string{"Metric", "Series"},
		Note: note + "Queries that people type by hand are not seen here.",
	}
	for _, name := range names {
		metrics.Add(report.Text(name), report.Count(sizes[name]))
	}

	aggregations, note := topOf(i.Unused.Aggregations, i.Top)
	labels := report.Table{Title: "Labels that no query of a metric needs", Columns: []string{"Metric", "Labels", "Aggregate by", "Saves"}, Note: strings.TrimSpace(note)}
	for _, a := range aggregations {
		labels.Add(report.Text(a.Metric), report.Text(strings.Join(a.Labels, ", ")), report.Text(a.Function), report.Count(a.SeriesSaved))
	}

	return []report.Table{metrics, labels}
}

func (i Inspection) charts() []report.Chart {
	const bars = 12

	fixed, growing := report.BarSeries{Name: "fixed"}, report.BarSeries{Name: "grow with the resources"}
	byMetric := report.Bars{Title: "Series in the largest metrics", Stacked: true}

	for _, metric := range i.Metrics[:min(bars, len(i.Metrics))] {
		byMetric.Categories = append(byMetric.Categories, metric.Name)
		fixed.Values = append(fixed.Values, float64(metric.Series-metric.ResourceSeries))
		growing.Values = append(growing.Values, float64(metric.ResourceSeries))
	}

	if byMetric.Series = []report.BarSeries{fixed, growing}; i.Resources == nil {
		byMetric.Series = []report.BarSeries{{Name: "series", Values: fixed.Values}}
	}

	byLabel := report.Bars{Title: "Series saved by aggregating labels away", Series: []report.BarSeries{{Name: "series"}}}

	for _, label := range i.Labels {
		if !label.Structural && label.SeriesSaved > 0 && len(byLabel.Categories) < bars {
			byLabel.Categories = append(byLabel.Categories, label.String())
			byLabel.Series[0].Values = append(byLabel.Series[0].Values, float64(label.SeriesSaved))
		}
	}

	return []report.Chart{byMetric, byLabel}
}

func (i Inspection) notes() []string {
	notes := []string{"A dump does not show how values move, so bytes are a range: from values that never change to random floats, " +
		"with no series coming or going. Bills and budgets take the high end."}
	if i.Stored != nil {
		notes = []string{"Blocks over the retention are projected from the real values of a sample of the series, over the last day at most."}
	}

	notes = append(notes, "Prices are list prices, dated and unconfirmed unless your price file says otherwise.")

	for _, verdict := range i.Budget {
		note := fmt.Sprintf("Budget: %s, %s.", scaleWords(i.Projected.Scale), verdict)
		if verdict.ExceededAt > 0 {
			note += fmt.Sprintf(" It is first passed at --scale %d.", verdict.ExceededAt)
		}
		notes = append(notes, note)
	}

	return notes
}

func (i Inspection) records() report.Table {
	table := report.Table{Columns: []string{"kind", "name", "series", "values", "seriesSaved"}}

	table.Add(report.Text("total"), report.Text("series"), report.Count(i.Series))
	table.Add(report.Text("total"), report.Text("projected"), report.Count(i.Projected.Series))

	for _, metric := range i.Metrics {
		table.Add(report.Text("metric"), report.Text(metric.Name), report.Count(metric.Series))
	}

	for _, label := range i.Labels {
		kind, values := "label", report.Count(label.Values)
		if len(label.Names) > 1 {
			kind, values = "group", report.Cell{}
		}
		table.Add(report.Text(kind), report.Text(label.String()), report.Count(label.Series), values, report.Count(label.SeriesSaved))
	}

	for n := 0; i.Unused != nil && n < len(i.Unused.Metrics); n++ {
		table.Add(report.Text("unused"), report.Text(i.Unused.Metrics[n]))
	}

	return table
}
