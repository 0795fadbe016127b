package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

func (p page) tables() []report.Table {
	jobs, namespaces := p.groupTable(p.Jobs), p.groupTable(p.Namespaces)

	// Whoever asks for one grouping does not want to scroll past others.
	jobs.HTMLOnly, namespaces.HTMLOnly = len(p.By) > 0, len(p.By) > 0
	asked := p.groupTable(p.By)

	skipped := queries.SkippedTable(p.Skipped)
	skipped.Top = p.top

	tables := slices.Concat(
		[]report.Table{report.Warnings(p.Warnings)},
		p.askedTables(),
		[]report.Table{asked},
		slices.DeleteFunc([]report.Table{jobs, namespaces}, func(table report.Table) bool { return table.Title == asked.Title }),
		p.unusedTables(),
		[]report.Table{p.growthTable(), p.metricTable(), p.labelTable(), p.labelValueTable(), p.targetTable(), p.footprintTable(), skipped},
	)

	return slices.DeleteFunc(tables, func(table report.Table) bool { return len(table.Rows) == 0 })
}

func (p page) ranking(title, note string) report.Table {
	return report.Table{Title: title, Note: note, Top: p.top}
}

func column(heading string, cell report.Cell) []report.Column {
	return []report.Column{report.Col(heading, "", cell)}
}

func text(heading, value string) []report.Column {
	return column(heading, report.Text(value))
}

// columnIf returns the column, or none.
func columnIf(shown bool, heading string, cell report.Cell) []report.Column {
	if !shown {
		return nil
	}

	return column(heading, cell)
}

// countOrBlank leaves a 0 out, where it means that there is no such figure.
func countOrBlank[N report.Number](n N) report.Cell {
	if n == 0 {
		return report.Cell{}
	}

	return report.Count(n)
}

func (p page) costColumns(series int, cost Cost) []report.Column {
	bytes := "Bytes"
	if p.Current.Bytes.Low != p.Current.Bytes.High {
		bytes = "Bytes at most"
	}

	return slices.Concat(column("Series", report.Count(series)), column("Share", p.share(series)),
		column(bytes, report.Bytes(cost.Bytes)), column("Per month", report.Money(cost.USD)))
}

func (p page) groupTable(groups []Group) report.Table {
	if len(groups) == 0 {
		return report.Table{}
	}

	names := slices.Sorted(maps.Keys(groups[0].Labels))
	table := p.ranking("Cost by "+report.List(names...), "")

	for _, group := range groups {
		var values []report.Column
		for _, name := range names {
			values = append(values, text(name, cmp.Or(group.Labels[name], "(none)"))...)
		}

		report.AddRow(&table, values, p.costColumns(group.Series, group.Cost),
			column("Interval", report.Duration(time.Duration(group.IntervalSeconds*float64(time.Second)))),
			columnIf(p.knowsUse(), "Unread series", report.Count(group.UnusedSeries)))
	}

	return table
}

func (p page) knowsUse() bool {
	return p.Unused != nil && len(p.Unused.Withheld) == 0
}

func (p page) metricTable() report.Table {
	table := p.ranking("Cost by metric", "")
	native := slices.ContainsFunc(p.Metrics, func(metric Metric) bool { return metric.NativeBuckets > 0 })

	for _, metric := range p.activeMetrics() {
		use := "kept"
		if p.unread[metric.Name] {
			use = "unread"
		}

		report.AddRow(&table, text("Metric", metric.Name), p.costColumns(metric.ActiveSeries, metric.Cost),
			columnIf(native, "Native buckets", countOrBlank(metric.NativeBuckets)),
			columnIf(p.Resources != nil && p.Growth == nil, "Growing", report.Count(metric.ResourceSeries)),
			columnIf(p.knowsUse(), "Use", report.Text(use)))
	}

	return table
}

func (p page) growthTable() report.Table {
	table := p.ranking("How each metric grows", "")

	for n := 0; p.Growth != nil && n < len(p.Growth.Metrics); n++ {
		metric, remark := p.Growth.Metrics[n], ""
		if metric.Exponent > 0 {
			remark = "grows as resources^" + report.Decimal(metric.Exponent, 1).String()
		}

		var counts []report.Column
		for at, size := range p.Growth.Sizes {
			counts = append(counts, column("At "+report.Count(size).String(), report.Count(metric.Series[at]))...)
		}

		report.AddRow(&table, text("Metric", metric.Name), counts,
			column("Fixed", report.Count(metric.Fixed)), column("Per resource", report.Decimal(metric.PerResource, 2)), text("Note", remark))
	}

	return table
}

func (p page) labelTable() report.Table {
	table := p.ranking("What aggregating a label away saves",
		"To aggregate is to add series up. Dropping a label by relabelling makes duplicates instead.")
	table.Columns = []string{"Label", "Values", "On series", "Series saved", "Share", ""}

	alone := map[string]int{}
	for _, label := range p.Labels {
		alone[label.String()] = label.SeriesSaved
	}

	for _, label := range p.Labels {
		var remark string

		if label.Structural {
			remark = "cannot be added across"
		} else if len(label.Names) > 1 {
			var savings []string
			for _, name := range label.Names {
				savings = append(savings, report.Count(alone[name]).String())
			}

			remark = "apart: " + strings.Join(savings, " + ")
		}

		table.Add(report.Text(label.String()), countOrBlank(label.Values), report.Count(label.Series),
			report.Count(label.SeriesSaved), p.share(label.SeriesSaved), report.Text(remark))
	}

	return table
}

func (p page) labelValueTable() report.Table {
	table := p.ranking("Cost by label value", "Each label's largest values are listed. --by LABEL gives all the values of one.")
	table.HTMLOnly = len(p.By) > 0

	for _, group := range p.LabelValues {
		if int64(group.Series) == p.Current.ActiveSeries {
			continue
		}

		for name, value := range group.Labels { // There is one.
			report.AddRow(&table, text("Label", name), text("Value", value), p.costColumns(group.Series, group.Cost))
		}
	}

	return table
}

func (p page) targetTable() report.Table {
	table := p.ranking("Samples per scrape, by target", "")

	limited := slices.ContainsFunc(p.Targets, func(target Target) bool { return target.SampleLimit > 0 })
	grows := slices.ContainsFunc(p.Targets, func(target Target) bool { return target.Resources > 0 })

	switch {
	case len(p.Targets) < 2:
		return table // The answer has it all.
	case !limited:
		table.HTMLOnly, table.Note = true, "No sample_limit is known. --sample-limit N holds every target against one."
	case !grows:
		table.Note = "--resource-label gives the headroom in resources, such as pods."
	}

	for _, target := range p.Targets {
		var headroom report.Cell
		if target.SampleLimit > 0 {
			headroom = report.Count(target.Headroom)
		}

		report.AddRow(&table, text("Job", target.Job), text("Instance", target.Instance), column("Samples", report.Count(target.Samples)),
			columnIf(limited, "sample_limit", countOrBlank(target.SampleLimit)), columnIf(limited, "Headroom", headroom),
			columnIf(grows, "Resources", countOrBlank(target.Resources)),
			columnIf(grows && limited, "Fails from", countOrBlank(target.ExceededAtResources)))
	}

	return table
}

func (p page) footprintTable() report.Table {
	footprints := []Footprint{p.Current}
	if p.Projected.Scale != 1 {
		footprints = append(footprints, p.Projected)
	}

	table := report.Table{Title: "Total cost", Columns: []string{""}}
	for _, footprint := range footprints {
		table.Columns = append(table.Columns, scaleWords(footprint.Scale))
	}

	row := func(name string, cell func(Footprint) report.Cell) {
		cells := []report.Cell{report.Text(name)}
		for _, footprint := range footprints {
			cells = append(cells, cell(footprint))
		}
		table.Add(cells...)
	}

	row("Active series", func(f Footprint) report.Cell { return report.Count(f.ActiveSeries) })
	row("Samples per second", func(f Footprint) report.Cell { return report.Decimal(f.SamplesPerSecond, 1) })
	row("One scrape of all targets", func(f Footprint) report.Cell { return report.Bytes(f.ScrapeBytes) })
	row("Blocks over "+report.Seconds(p.RetentionSeconds), func(f Footprint) report.Cell { return report.Text(blockBytes(f)) })
	row("Disk to provision", func(f Footprint) report.Cell { return report.Bytes(f.Disk.Peak) })
	row("Prometheus's memory", func(f Footprint) report.Cell {
		return report.Text(span(report.Bytes(f.Memory.Low), report.Bytes(f.Memory.High)))
	})

	for service, bill := range p.Current.Bills {
		row(bill.Service+", per month", func(f Footprint) report.Cell { return report.Money(f.Bills[service].USD) })
	}

	if p.Current.Account != nil && p.Service != "" {
		row("The whole account at "+p.Service, func(f Footprint) report.Cell { return report.Money(cost.BillAt(f.WholeBills(), p.Service).USD) })
	}

	return table
}
