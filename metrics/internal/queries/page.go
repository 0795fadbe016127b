package queries

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

// SkippedTable lists the inputs that were not read as queries.
func SkippedTable(skipped []Skipped) report.Table {
	table := report.Table{
		Title:   "Inputs that were not read as queries",
		Columns: []string{"Where", "Kind", "Why"},
		Note:    "Every metric and label that they mention is kept.",
	}

	// What was not understood matters more than what is known not to be PromQL.
	for _, one := range slices.SortedStableFunc(slices.Values(skipped), func(a, b Skipped) int { return cmp.Compare(b.Kind, a.Kind) }) {
		table.Add(report.Text(place{one.File, one.Line}.String()), report.Text(one.Kind), report.Text(one.Reason))
	}

	return table
}
