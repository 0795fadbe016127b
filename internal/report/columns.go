package report

import (
	"slices"
)

// A Column is one value of a result, with its heading for people and its name for scripts.
type Column struct {
	Heading, Key string
	Cell         Cell
}

// Col returns a [Column].
func Col(heading, key string, cell Cell) Column {
	return Column{Heading: heading, Key: key, Cell: cell}
}

// AddRow adds a row to a table for people, and sets its headings.
func AddRow(table *Table, columns ...[]Column) {
	add(table, slices.Concat(columns...), func(c Column) string { return c.Heading })
}

// AddRecord adds a row to a table for scripts, and sets its column names.
func AddRecord(table *Table, columns ...[]Column) {
	add(table, slices.Concat(columns...), func(c Column) string { return c.Key })
}

// add leaves out a column that has no name in this kind of table.
func add(table *Table, columns []Column, name func(Column) string) {
	row := make([]Cell, 0, len(columns))
	table.Columns = make([]string, 0, len(columns))

	for _, c := range columns {
		if name(c) != "" {
			table.Columns, row = append(table.Columns, name(c)), append(row, c.Cell)
		}
	}

	table.Add(row...)
}
