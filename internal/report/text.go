package report

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	proseWidth = 96
	columnGap  = "   "
)

// WriteText writes the page for a terminal: the answer, the tables, the
// listings and the notes.
func (p Page) WriteText(w io.Writer) error {
	out := &textWriter{w: bufio.NewWriter(w)}

	if heading := p.heading(); heading != "" {
		out.block(heading)
	}

	for _, paragraph := range p.Answer {
		out.block(paragraph)
	}

	for _, table := range p.Tables {
		if !table.HTMLOnly && !table.isEmpty() {
			out.table(table)
		}
	}

	for _, listing := range p.Listings {
		out.block(listing.Title)

		for _, line := range listing.Lines {
			out.line("  " + Printable(line))
		}
	}

	for _, note := range p.Notes {
		out.block(note)
	}

	return out.w.Flush()
}

// WriteText writes the table alone, in aligned columns. Without a title it is
// just the headings and the rows, as kubectl would print them.
func (t Table) WriteText(w io.Writer) error {
	out := &textWriter{w: bufio.NewWriter(w)}
	out.table(t)

	return out.w.Flush()
}

// A textWriter writes blocks with an empty line between them. Flushing w reports the first error.
type textWriter struct {
	w       *bufio.Writer
	started bool
	err     error
}

func (out *textWriter) line(text string) {
	_, out.err = out.w.WriteString(strings.TrimRight(text, " ") + "\n")
}

func (out *textWriter) paragraph(indent, text string) {
	for _, line := range wrap(text) {
		out.line(indent + line)
	}
}

// block starts a block with a paragraph.
func (out *textWriter) block(paragraph string) {
	if out.started {
		out.line("")
	}

	out.started = true
	out.paragraph("", paragraph)
}

func (out *textWriter) table(t Table) {
	if t.Top > 0 && len(t.Rows) > t.Top {
		t.Note = fmt.Sprintf("The first %s of %s. %s", Count(t.Top), Count(len(t.Rows)), t.Note)
		t.Rows = t.Rows[:t.Top]
	}

	out.block(t.Title)

	indent, shapes := "", t.shapes()
	if t.Title != "" {
		indent = "  "
	}

	if t.hasHeadings() {
		t.Rows = slices.Insert(slices.Clip(t.Rows), 0, texts(t.Columns))
		if len(t.Above) > 0 {
			t.Rows = slices.Insert(t.Rows, 0, texts(t.Above))
		}
	}

	padded := make([]string, len(shapes))

	for row := range t.All() {
		for column, shape := range shapes {
			padded[column] = shape.pad(at(row, column))
		}

		out.line(indent + strings.Join(padded, columnGap))

		if out.err != nil {
			return
		}
	}

	for paragraph := range strings.Lines(t.Note) {
		out.paragraph(indent, paragraph)
	}
}

// A shape is the room that a column needs. Differences stand in a lane of their own, so that the digits stay aligned.
type shape struct {
	numeric                 bool
	valueWidth, changeWidth int
}

func (t Table) shapes() []shape {
	shapes := make([]shape, t.width())
	t.Rows = append(slices.Clip(t.Rows), texts(t.Columns), texts(t.Above))

	for row := range t.All() {
		for column, s := range shapes {
			value, change := at(row, column).lanes()
			shapes[column] = shape{s.numeric || at(row, column).numeric, max(s.valueWidth, textWidth(value)), max(s.changeWidth, len(change))}
		}
	}

	return shapes
}

func (s shape) pad(cell Cell) string {
	value, change := cell.lanes()

	padding := strings.Repeat(" ", s.valueWidth-textWidth(value))
	if !s.numeric {
		return value + padding
	}

	return padding + value + change + strings.Repeat(" ", s.changeWidth-len(change))
}

// lanes returns a cell's value and its difference as text shows them.
func (c Cell) lanes() (value, change string) {
	if c.section {
		return "", ""
	}

	change = c.change()
	if change != "" {
		change = " (" + change + ")"
	}

	return Printable(c.String()), change
}

// textWidth returns the columns that printable text takes in a terminal.
func textWidth(text string) int {
	if isPlain(text) {
		return len(text)
	}

	return uniseg.StringWidth(text)
}

// isPlain reports whether text is all printable ASCII, which is far quicker to measure and needs no escaping.
func isPlain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}

// wrap breaks a paragraph into lines.
func wrap(paragraph string) (lines []string) {
	for _, word := range strings.Fields(paragraph) {
		word = Printable(word)

		if last := len(lines) - 1; last >= 0 && textWidth(lines[last])+1+textWidth(word) <= proseWidth {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}

	return lines
}
