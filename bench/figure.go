package bench

import (
	"slices"

	"github.com/watchbill/watchbill/bench/report"
)

// A figure is one value of a result, with its heading for people and its column name for scripts.
type figure struct {
	label, key string
	cell       report.Cell
}

// addLabelled adds a row of figures to a table for people, and sets its headings.
func addLabelled(table *report.Table, figures ...[]figure) {
	addRow(table, slices.Concat(figures...), func(f figure) string { return f.label })
}

// addRecord adds a row of figures to a table for scripts, and sets its column names.
func addRecord(table *report.Table, figures ...[]figure) {
	addRow(table, slices.Concat(figures...), func(f figure) string { return f.key })
}

func addRow(table *report.Table, figures []figure, heading func(figure) string) {
	row := make([]report.Cell, len(figures))
	table.Columns = make([]string, len(figures))

	for i, f := range figures {
		table.Columns[i], row[i] = heading(f), f.cell
	}

	table.Add(row...)
}

// relativeTo words a count against a baseline, as in "20% more bytes".
func relativeTo(count, baseline int64, plural string) string {
	switch {
	case count == baseline:
		return "as many " + plural
	case baseline == 0:
		return report.Count(count).String() + " " + plural + " instead of none"
	case count == 0:
		return "no " + plural
	case count < baseline:
		return report.Percent(1-float64(count)/float64(baseline)).String() + " fewer " + plural
	default:
		return report.Percent(float64(count)/float64(baseline)-1).String() + " more " + plural
	}
}
