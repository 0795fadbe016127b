// Package report presents a study's result to people: as text for a terminal,
// as CSV, or as one HTML page that needs no network.
//
// A result describes itself once, as a [Page], and knows nothing of the
// formats. Every string in a Page is plain text and stays so: it cannot become
// markup in HTML or SVG, a formula in a spreadsheet, or a control sequence in a
// terminal.
package report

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
	// Note explains the table, beneath it. Its line breaks are kept.
	Note string
	// HTMLOnly keeps a long or minor table out of a page's text form.
	HTMLOnly bool
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) {
	t.Rows = append(t.Rows, cells)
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

// cell returns the cell at a position, which is empty past the end of a short row.
func (t Table) cell(row, column int) Cell {
	if column >= len(t.Rows[row]) {
		return Cell{}
	}

	return t.Rows[row][column]
}

// width is the number of columns.
func (t Table) width() int {
	width := len(t.Columns)
	for _, row := range t.Rows {
		width = max(width, len(row))
	}

	return width
}

// heading returns a column's heading, if it has one.
func (t Table) heading(column int) string {
	if column >= len(t.Columns) {
		return ""
	}

	return t.Columns[column]
}

// above returns what stands over a column's heading.
func (t Table) above(column int) string {
	if column >= len(t.Above) {
		return ""
	}

	return t.Above[column]
}

// numeric reports whether a column holds a number.
func (t Table) numeric(column int) bool {
	for row := range t.Rows {
		if t.cell(row, column).numeric {
			return true
		}
	}

	return false
}
