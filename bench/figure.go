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
