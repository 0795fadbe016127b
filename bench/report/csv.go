package report

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
)

// WriteCSV writes the page's records.
func (p Page) WriteCSV(w io.Writer) error {
	return p.Records.WriteCSV(w)
}

// WriteCSV writes the headings and the rows. Numbers are bare and unrounded. A
// text that a spreadsheet would run as a formula gets an apostrophe before it.
func (t Table) WriteCSV(w io.Writer) error {
	records := make([][]string, 1+len(t.Rows))

	for column := range t.width() {
		records[0] = append(records[0], Text(t.heading(column)).csv())

		for row := range t.Rows {
			records[1+row] = append(records[1+row], t.cell(row, column).csv())
		}
	}

	return csv.NewWriter(w).WriteAll(records)
}

func (c Cell) csv() string {
	if c.numeric {
		if !finite(c.value) {
			return ""
		}

		return strconv.FormatFloat(c.value, 'f', -1, 64)
	}

	text := printable(c.text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}

	return text
}
