package inspect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// whyAnswer says, for each metric that was asked about, whether anything keeps it.
func (p page) whyAnswer() []string {
	var answer []string

	for _, why := range p.Why {
		switch len(why.Reasons) {
		case 0:
			answer = append(answer, fmt.Sprintf("Nothing that was given reads or mentions %s.", why.Metric))
		case 1:
			answer = append(answer, fmt.Sprintf("%s is kept: %s.", why.Metric, why.Reasons[0]))
		default:
			answer = append(answer, fmt.Sprintf("%s is kept: %s, and %d more.", why.Metric, why.Reasons[0], len(why.Reasons)-1))
		}
	}

	return answer
}

// askedTables answer --dropped and --why.
func (p page) askedTables() []report.Table {
	tables := []report.Table{p.Dropped.table()}

	for _, why := range p.Why {
		table := report.Table{Title: "What keeps " + why.Metric, Columns: []string{"Kept by", "Where", "Through"}}
		for _, reason := range why.Reasons {
			table.Add(reasonCells(reason)...)
		}
		tables = append(tables, table)
	}

	return tables
}

// unusedTables show what nothing reads, and what keeps the rest.
func (p page) unusedTables() []report.Table {
	if p.Unused == nil {
		return nil
	}

	labels := p.ranking("Labels that no query of a metric needs", "")
	labels.Columns = []string{"Metric", "Labels", "Aggregate by", "Series saved"}

	for _, a := range p.Unused.Aggregations {
		labels.Add(report.Text(a.Metric), report.Text(strings.Join(a.Labels, ", ")),
			report.Text(queries.FoldName(a.Function)), report.Count(a.SeriesSaved))
	}

	return []report.Table{p.unreadTable(), labels, p.unreadRuleTable(), p.keeperTable()}
}

// unreadTable shares out the fall of the bill, as the emitted drops do.
// With a fee or tiers, that differs from the metrics' share of the bill.
func (p page) unreadTable() report.Table {
	metrics := slices.DeleteFunc(slices.Clone(p.Metrics), func(metric Metric) bool { return !p.unread[metric.Name] })

	share := 0.0
	for _, metric := range metrics {
		share += metric.USD
	}

	table := p.ranking("What dropping each unread metric saves", "--emit FOLDER writes the rules that drop them.")

	for _, metric := range metrics {
		if share > 0 {
			metric.USD *= p.Savings.USD / share
		}

		report.AddRow(&table, text("Metric", metric.Name), p.costColumns(metric.ActiveSeries, metric.Cost))
	}

	return table
}

func reasonCells(reason queries.Reason) []report.Cell {
	reader := queries.Reason{Kind: reason.Kind, Name: reason.Name}

	return []report.Cell{report.Text(reader.String()), report.Text(reason.Place), report.Text(reason.Through)}
}

func (p page) keeperTable() report.Table {
	const shown = 5

	table := report.Table{
		Title:   "What keeps the most",
		Columns: []string{"Series", "Metrics", "Kept by", "Where", "Through"},
		Note:    "--why METRIC lists everything that keeps one metric.",
	}

	for _, keeper := range p.Unused.KeptBy[:min(len(p.Unused.KeptBy), shown, p.top)] {
		table.Add(append([]report.Cell{report.Count(keeper.Series), report.Count(keeper.Metrics)}, reasonCells(keeper.Reason)...)...)
	}

	return table
}

func (p page) unreadRuleTable() report.Table {
	table := p.ranking("Recording rules that nothing reads", "The metrics that they read count as used until you delete them.")
	table.Columns = []string{"Rule", "Series", "Where"}

	for _, rule := range p.Unused.RecordingRules {
		table.Add(report.Text(rule.Name), report.Count(rule.Series), report.Text(rule.Place))
	}

	return table
}
