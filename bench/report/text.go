package report

import (
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
)

const (
	proseWidth = 96
	columnGap  = "   "
)

// WriteText writes the page for a terminal: the answer, the tables, the
// listings and the notes.
func (p Page) WriteText(w io.Writer) error {
	var blocks []string

	heading := p.Title
	if p.Subject != "" {
		heading += ": " + p.Subject
	}

	if heading != "" {
		blocks = append(blocks, wrap(heading))
	}

	for _, paragraph := range p.Answer {
		blocks = append(blocks, wrap(paragraph))
	}

	for _, table := range p.Tables {
		if !table.HTMLOnly && len(table.Rows) > 0 {
			blocks = append(blocks, table.text())
		}
	}

	for _, listing := range p.Listings {
		blocks = append(blocks, listing.text())
	}

	for _, note := range p.Notes {
		blocks = append(blocks, wrap(note))
	}

	_, err := io.WriteString(w, strings.Join(blocks, "\n"))

	return err
}

// WriteText writes the table alone, in aligned columns. Without a title it is
// just the headings and the rows, as kubectl would print them.
func (t Table) WriteText(w io.Writer) error {
	_, err := io.WriteString(w, t.text())

	return err
}

func (t Table) text() string {
	var out strings.Builder

	indent := ""
	if t.Title != "" {
		out.WriteString(wrap(t.Title))

		indent = "  "
	}

	lines := make([][]string, 2+len(t.Rows))
	for column := range t.width() {
		for line, text := range t.textColumn(column) {
			lines[line] = append(lines[line], text)
		}
	}

	if strings.Join(t.Columns, "") == "" {
		lines = lines[2:]
	} else if len(t.Above) == 0 {
		lines = lines[1:]
	}

	for _, line := range lines {
		out.WriteString(strings.TrimRight(indent+strings.Join(line, columnGap), " ") + "\n")
	}

	for paragraph := range strings.Lines(t.Note) {
		for line := range strings.Lines(wrap(paragraph)) {
			out.WriteString(indent + line)
		}
	}

	return out.String()
}

// textColumn returns a column's two headings and its cells, padded to one width. The
// differences stand in a lane of their own, so that the digits stay aligned.
func (t Table) textColumn(column int) []string {
	values := []string{printable(t.above(column)), printable(t.heading(column))}
	changes := []string{"", ""}

	for row := range t.Rows {
		cell := t.cell(row, column)
		if cell.section {
			cell = Cell{}
		}

		change := cell.change()
		if change != "" {
			change = " (" + change + ")"
		}

		values = append(values, printable(cell.String()))
		changes = append(changes, change)
	}

	valueWidth, changeWidth, numeric := widest(values), widest(changes), t.numeric(column)

	for i, value := range values {
		padding := strings.Repeat(" ", valueWidth-uniseg.StringWidth(value))
		if numeric {
			values[i] = padding + value + changes[i] + strings.Repeat(" ", changeWidth-len(changes[i]))
		} else {
			values[i] = value + padding
		}
	}

	return values
}

func (l Listing) text() string {
	var out strings.Builder

	out.WriteString(wrap(l.Title))

	for _, line := range l.Lines {
		out.WriteString(strings.TrimRight("  "+printable(line), " ") + "\n")
	}

	return out.String()
}

func widest(texts []string) int {
	width := 0
	for _, text := range texts {
		width = max(width, uniseg.StringWidth(text))
	}

	return width
}

// wrap breaks a paragraph into lines, each ended by a newline.
func wrap(paragraph string) string {
	var out strings.Builder

	used := 0

	for _, word := range strings.Fields(paragraph) {
		word = printable(word)
		width := uniseg.StringWidth(word)

		switch {
		case used == 0:
		case used+1+width > proseWidth:
			out.WriteByte('\n')

			used = 0
		default:
			out.WriteByte(' ')

			used++
		}

		out.WriteString(word)

		used += width
	}

	if out.Len() > 0 {
		out.WriteByte('\n')
	}

	return out.String()
}

// printable spells out, as Go would, the characters that move a terminal's
// cursor or reorder the text around them.
func printable(text string) string {
	var out strings.Builder

	for _, r := range text {
		if unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}

	return out.String()
}
