package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/report"
)

// whyAnswer says, for each metric that was asked about, whether anything keeps it.
func (i Inspection) whyAnswer() []string {
	var answer []string

	for _, why := range i.Why {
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

func (i Inspection) whyTables() []report.Table {
	var tables []report.Table

	for _, why := range i.Why {
		table := report.Table{Title: "What keeps " + why.Metric, Columns: []string{"Kept by", "Where", "Through"}}
		for _, reason := range why.Reasons {
			table.Add(reasonCells(reason)...)
		}
		tables = append(tables, table)
	}

	return tables
}

// unusedTables show what nothing reads, and what keeps the rest.
func (i Inspection) unusedTables() []report.Table {
	if i.Unused == nil {
		return nil
	}

	labels := i.ranking("Labels that no query of a metric needs", "")
	labels.Columns = []string{"Metric", "Labels", "Aggregate by", "Series saved"}

	for _, a := range i.Unused.Aggregations {
		labels.Add(report.Text(a.Metric), report.Text(strings.Join(a.Labels, ", ")), report.Text(a.FunctionName()), report.Count(a.SeriesSaved))
	}

	return []report.Table{i.unreadTable(), labels, i.unreadRuleTable(), i.keeperTable()}
}

// unreadTable shares out the fall of the bill, as the emitted drops do. With a fee or tiers, that differs from the metrics' share of the bill.
func (i Inspection) unreadTable() report.Table {
	unread := i.unread()
	metrics := slices.DeleteFunc(slices.Clone(i.Metrics), func(metric Metric) bool { return !unread[metric.Name] })

	share := 0.0
	for _, metric := range metrics {
		share += metric.USD
	}

	table := i.ranking("What dropping each unread metric saves", "--emit FOLDER writes the rules that drop them.")

	for _, metric := range metrics {
		if share > 0 {
			metric.USD *= i.Savings.USD / share
		}

		report.AddRow(&table, text("Metric", metric.Name), i.costColumns(metric.ActiveSeries, metric.Cost))
	}

	return table
}

// unread returns the set of the metrics that nothing reads.
func (i Inspection) unread() map[string]bool {
	unread := map[string]bool{}
	for n := 0; i.Unused != nil && n < len(i.Unused.Metrics); n++ {
		unread[i.Unused.Metrics[n]] = true
	}

	return unread
}

func reasonCells(reason Reason) []report.Cell {
	return []report.Cell{report.Text(Reason{Kind: reason.Kind, Name: reason.Name}.String()), report.Text(reason.Place), report.Text(reason.Through)}
}

func (i Inspection) keeperTable() report.Table {
	const shown = 5

	table := report.Table{
		Title:   "What keeps the most",
		Columns: []string{"Series", "Metrics", "Kept by", "Where", "Through"},
		Note:    "--why METRIC lists everything that keeps one metric.",
	}

	for _, keeper := range i.Unused.KeptBy[:min(len(i.Unused.KeptBy), shown, i.Top)] {
		table.Add(append([]report.Cell{report.Count(keeper.Series), report.Count(keeper.Metrics)}, reasonCells(keeper.Reason)...)...)
	}

	return table
}

func (i Inspection) unreadRuleTable() report.Table {
	table := report.Table{
		Title:   "Recording rules that nothing reads",
		Columns: []string{"Rule", "Series", "Where"},
		Note:    "The metrics that they read count as used until you delete them.",
		Top:     i.Top,
	}

	for _, rule := range i.Unused.RecordingRules {
		table.Add(report.Text(rule.Name), report.Count(rule.Series), report.Text(rule.Place))
	}

	return table
}

func (i Inspection) skippedTable() report.Table {
	// What was not understood matters more than what is known not to be PromQL.
	sorted := slices.SortedStableFunc(slices.Values(i.Skipped), func(a, b Skipped) int { return cmp.Compare(b.Kind, a.Kind) })

	table := report.Table{
		Title:   "Inputs that were not read as queries",
		Columns: []string{"Where", "Kind", "Why"},
		Note:    "Every metric and label that they mention is kept.",
		Top:     i.Top,
	}

	for _, one := range sorted {
		table.Add(report.Text(strings.TrimSuffix(one.String(), ": "+one.Reason)), report.Text(one.Kind), report.Text(one.Reason))
	}

	return table
}
