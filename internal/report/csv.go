package report

import (
	"encoding/csv"
	"io"
	"slices"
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
	out, record := csv.NewWriter(w), make([]string, t.width())

	t.Rows = slices.Insert(slices.Clip(t.Rows), 0, texts(t.Columns))

	for row := range t.All() {
		for column := range record {
			record[column] = at(row, column).csv()
		}

		if err := out.Write(record); err != nil {
			return err
		}
	}

	out.Flush()

	return out.Error()
}

func (c Cell) csv() string {
	if c.numeric {
		if !finite(c.value) {
			return ""
		}

		return strconv.FormatFloat(c.value, 'f', -1, 64)
	}

	text := Printable(c.text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@") == 0 {
		return "'" + text
	}

	return text
}
