// Package report presents a study's result to people: as text for a terminal,
// as CSV, as Markdown for a pull request, or as one HTML page that needs no network.
//
// A result describes itself once, as a [Page], and knows nothing of the
// formats. Every string in a Page is plain text and stays so: it cannot become
// markup in HTML, SVG or Markdown, a formula in a spreadsheet, or a control sequence in a
// terminal.
package report

import (
	"iter"
	"strings"
)

// A Page is one study's result, in the order in which a reader wants it.
type Page struct {
	// Title names the study, such as "Rulesets compared".
	Title string
	// Subject says in one line what was studied, such as "300 pipelines, 80 rounds each".
	Subject string
	// Answer is the conclusion in words, a paragraph an element.
	Answer []string
	// Figures are up to four headline numbers. Only HTML shows them.
	Figures []Figure
	// Charts appear only in HTML.
	Charts []Chart
	// Tables appear in text and in HTML. One without rows is left out.
	Tables []Table
	// Listings follow the tables.
	Listings []Listing
	// Notes are what no reader may miss, such as that a figure is projected.
	Notes []string
	// Method says how the figures were obtained, a paragraph an element. Only HTML shows it.
	Method []string
	// Origin records the command and the inputs that gave the result, a line an element. Only HTML shows it.
	Origin []string
	// Records is the whole of the CSV form, and appears nowhere else: one row a
	// result, under column names that scripts can rely on.
	Records Table
}

// A Figure is a headline number.
type Figure struct {
	Label string
	Value Cell
	// Note qualifies the value in a few words.
	Note string
}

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

// topRows cuts a ranking down to its first rows.
func (t Table) topRows() Table {
	if t.Top > 0 && len(t.Rows) > t.Top {
		t.Note = strings.TrimSpace("The first " + Count(t.Top).String() + " of " + Count(len(t.Rows)).String() + ". " + t.Note)
		t.Rows = t.Rows[:t.Top]
	}

	return t
}

// AddSection appends a row that heads those after it. In text it is an empty line.
func (t *Table) AddSection(title string) {
	t.Add(Cell{text: title, section: true})
}

// A Listing is lines whose layout matters, such as a YAML document.
type Listing struct {
	Title string
	Lines []string
	// TextOnly keeps a picture made of characters out of HTML, where a chart shows the same.
	TextOnly bool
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
