package report

import (
	"iter"
	"slices"
	"strings"
)

// A Table is rows of cells under column headings. A column that holds a number
// is aligned to the right. A row may be shorter than the headings.
type Table struct {
	Title   string
	Columns []string
	// Above, if any, is a line of headings over Columns, such as whose column each is. CSV leaves it out.
	Above []string
	Rows  [][]Cell
	// Stream, if set, yields further rows, too many to keep in memory, and none longer than Columns. It may be run more than once.
	Stream iter.Seq[[]Cell]
	// Note explains the table, beneath it. Its line breaks are kept.
	Note string
	// HTMLOnly keeps a long or minor table out of a page's text form.
	HTMLOnly bool
	// First puts the table before the charts.
	First bool
	// Warnings says that each row is a warning. Markdown gives them after the answer, since its reader sees no standard error.
	Warnings bool
	// Top, if above 0, makes the table a ranking. Text shows only its first Top rows, and HTML lets the reader sort and search them all.
	Top int
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) {
	t.Rows = append(t.Rows, cells)
}

// All yields the rows, and then those of the stream.
func (t Table) All() iter.Seq[[]Cell] {
	return func(yield func([]Cell) bool) {
		for _, row := range t.Rows {
			if !yield(row) {
				return
			}
		}

		if t.Stream != nil {
			t.Stream(yield)
		}
	}
}

// first returns the table with at most so many rows and no stream, and whether it had more.
func (t Table) first(most int) (_ Table, cut bool) {
	rows := t.All()
	t.Rows, t.Stream = nil, nil

	for row := range rows {
		if len(t.Rows) == most {
			return t, true
		}

		t.Add(row...)
	}

	return t, false
}

func (t Table) isEmpty() bool { return len(t.Rows) == 0 && t.Stream == nil }

func (t Table) hasHeadings() bool { return strings.Join(t.Columns, "") != "" }

// AddSection appends a row that heads those after it. In text it is an empty line.
func (t *Table) AddSection(title string) {
	t.Add(Cell{text: title, section: true})
}

// at returns element i of a row or of headings, which is empty past the end.
func at[T any](list []T, i int) (element T) {
	if i < len(list) {
		element = list[i]
	}

	return element
}

// width is the number of columns.
func (t Table) width() int {
	width := len(t.Columns)
	for _, row := range t.Rows {
		width = max(width, len(row))
	}

	return width
}

// Warnings carries into a report the warnings that a terminal gets on standard error.
func Warnings(warnings []string) Table {
	table := Table{Title: "Warnings", Columns: []string{"About the input"}, HTMLOnly: true, Warnings: true}
	for _, warning := range warnings {
		table.Add(Text(warning))
	}

	return table
}

// A Column is one value of a result, with its heading for people and its name for scripts.
type Column struct {
	Heading, Key string
	Cell         Cell
}

// Col returns a [Column].
func Col(heading, key string, cell Cell) Column {
	return Column{Heading: heading, Key: key, Cell: cell}
}

// ShownIf keeps the column from people unless shown is true. Scripts still get it.
func (c Column) ShownIf(shown bool) Column {
	if !shown {
		c.Heading = ""
	}

	return c
}

// IndexOf returns the place of the column with a key, or -1.
func IndexOf(columns []Column, key string) int {
	return slices.IndexFunc(columns, func(c Column) bool { return c.Key == key })
}

// Section returns a column that heads those after it, for [AddSide].
func Section(title string) Column { return Column{Heading: title, Cell: Cell{section: true}} }

// AddSide adds a result to a table for people that has its results side by side, and a row for each heading.
func AddSide(table *Table, name string, columns ...[]Column) {
	shown := slices.DeleteFunc(slices.Concat(columns...), func(c Column) bool { return c.Heading == "" })

	if table.Columns == nil {
		table.Columns = []string{""}

		for _, c := range shown {
			if c.Cell.section {
				table.AddSection(c.Heading)
			} else {
				table.Add(Text(c.Heading))
			}
		}
	}

	table.Columns = append(table.Columns, name)

	for i, c := range shown {
		if !c.Cell.section {
			table.Rows[i] = append(table.Rows[i], c.Cell)
		}
	}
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

func texts(headings []string) []Cell {
	cells := make([]Cell, len(headings))
	for i, heading := range headings {
		cells[i] = Text(heading)
	}

	return cells
}
