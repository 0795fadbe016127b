package tracecsv

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/internal/hint"
)

// A row is a line that is not blank, without its empty cells at the end.
type row struct {
	line  int
	cells []string
}

func (r row) at(column int) cell {
	if column >= len(r.cells) {
		return cell{line: r.line}
	}

	return cell{line: r.line, text: r.cells[column]}
}

// named returns the column with the first of the names that the row has, or -1.
func (r row) named(names ...string) int {
	for _, name := range names {
		if column := slices.IndexFunc(r.cells, func(text string) bool { return strings.EqualFold(text, name) }); column >= 0 {
			return column
		}
	}

	return -1
}

// A table is the data of a file, below any title and headings.
type table struct {
	Options

	separator rune
	above     []row
	data      []row
	// valueColumn is -1 if the rows are only counted.
	timeColumn, valueColumn int
}

// findTable takes the separator under which some row has a timestamp and a
// number. The comma comes last because it may also be a decimal mark.
func findTable(text string, options Options) (*table, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	counted := options.Events && options.Column == ""

	for _, separator := range "\t;," {
		if separator != ',' && !strings.ContainsRune(text, separator) {
			continue
		}

		rows := split(text, separator)

		for first, r := range rows {
			column := timeColumn(r, rows[max(0, first-3):first])

			if column < 0 || !counted && !hasNumberBeside(r, column) {
				continue
			}

			// The comma may yet split this cell into a timestamp and more.
			if counted && separator != ',' && strings.Contains(r.cells[column], ",") && !isTimestamp(r.cells[column]) {
				break
			}

			// Rows just above that have a gap or a slip of the pen are data, not headings.
			for first > 0 && looksLikeData(rows[first-1].at(column).text) {
				first--
			}

			t := &table{Options: options, separator: separator, above: rows[:first], data: rows[first:], timeColumn: column, valueColumn: -1}
			if counted {
				return t, nil
			}

			return t, t.findValueColumn()
		}
	}

	return nil, noTable(text, counted)
}

func noTable(text string, counted bool) error {
	const shape = "a row is a timestamp and a number, as in 2024-01-31 14:05:00,94"

	lines := strings.Split(strings.TrimRight(text, " \t\n;,"), "\n")

	switch last := lines[len(lines)-1]; {
	case last == "":
		return errors.New("the file is empty; " + shape)
	case counted:
		return fmt.Errorf("no row has a timestamp such as 2024-01-31 14:05:00: line %d, the last, is %.60q", len(lines), last)
	default:
		return fmt.Errorf("no row has both a timestamp and a value: line %d, the last, is %.60q; %s, "+
			"or one arrival if the events setting is on; a number can have no unit, and a timestamp cannot count from 0",
			len(lines), last, shape)
	}
}

func split(text string, separator rune) []row {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'

	var rows []row

	// With lazy quotes and rows of any length, the only error is the end of the text.
	for cells, err := reader.Read(); err == nil; cells, err = reader.Read() {
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}

		for len(cells) > 0 && cells[len(cells)-1] == "" {
			cells = cells[:len(cells)-1]
		}

		if line, _ := reader.FieldPos(0); len(cells) > 0 {
			rows = append(rows, row{line: line, cells: cells})
		}
	}

	return rows
}

// timeColumn returns where r has its timestamp, or -1.
func timeColumn(r row, above []row) int {
	column := slices.IndexFunc(r.cells, isDate)

	// A version or a path is shaped like a date too.
	if column >= 0 && slices.ContainsFunc(r.cells[column+1:], isDate) {
		column = max(column, slices.IndexFunc(r.cells, func(text string) bool { return isDate(text) && isTimestamp(text) }))
	}

	// Only the row's first number may be a time: in "60,41000" the second is a value, though it fits a spreadsheet's days.
	if first := slices.IndexFunc(r.cells, isNumber); column < 0 && first >= 0 && isNumericTime(r.cells[first]) {
		column = first
	}

	for _, heading := range above {
		if named := heading.named("timestamp", "time"); named >= 0 && isNumericTime(r.at(named).text) {
			column = named
		}
	}

	return column
}

// widest returns the most cells that one of the rows has.
func widest(rows []row) (width int) {
	for _, r := range rows {
		width = max(width, len(r.cells))
	}

	return width
}

func hasNumberBeside(r row, column int) bool {
	for other, text := range r.cells {
		if other != column && isNumber(text) {
			return true
		}
	}

	return false
}

func looksLikeData(stamp string) bool {
	return isDate(stamp) || stamp != "" && strings.Trim(stamp, "0123456789-/.:+TZ ") == "" && strings.ContainsAny(stamp, "0123456789")
}

func isTimestamp(text string) bool {
	_, dayFirst := newCalendar(true).parse(text)
	_, monthFirst := newCalendar(false).parse(text)

	return dayFirst || monthFirst
}

func (t *table) column(column int) []cell {
	cells := make([]cell, len(t.data))
	for i, r := range t.data {
		cells[i] = r.at(column)
	}

	return cells
}

// heading returns the text just above a column.
func (t *table) heading(column int) string {
	if len(t.above) == 0 {
		return ""
	}

	return t.above[len(t.above)-1].at(column).text
}

// dropBlanks takes the rows without a value out of the data, and returns their timestamps.
func (t *table) dropBlanks() (blank []cell, err error) {
	if t.valueColumn < 0 {
		return nil, nil
	}

	headings := widest(t.above)
	kept := t.data[:0]

	for _, r := range t.data {
		if t.separator == ',' && headings > t.valueColumn && len(r.cells) > headings && isNumber(r.cells[headings]) {
			return nil, r.at(0).errorf("%d cells under %d headings; if a number has a comma in it, "+
				"quote the number or separate the columns with semicolons", len(r.cells), headings)
		}

		if stamp := r.at(t.timeColumn); isGap(r.at(t.valueColumn).text) && looksLikeData(stamp.text) {
			blank = append(blank, stamp)
		} else {
			kept = append(kept, r)
		}
	}

	t.data = kept
	if len(kept) == 0 {
		return nil, errors.New("no row has a value")
	}

	return blank, nil
}

// findValueColumn takes the column that was asked for, the one headed "value", or else the only one with numbers.
func (t *table) findValueColumn() error {
	for _, r := range slices.Backward(t.above) {
		if column := r.named(cmp.Or(strings.TrimSpace(t.Column), "value")); column >= 0 && column != t.timeColumn {
			t.valueColumn = column

			return t.checkHeadingIsUnique(r)
		}
	}

	if t.Column != "" {
		return t.findNumberedColumn()
	}

	for _, r := range t.data {
		for column, text := range r.cells {
			if column == t.timeColumn || column == t.valueColumn || !isNumber(text) {
				continue
			}

			if t.valueColumn >= 0 {
				return r.at(0).errorf(`columns %d and %d both hold numbers; choose one with the column setting, or head it "value", `+
					"and quote a number that has a comma in it", t.valueColumn+1, column+1)
			}

			t.valueColumn = column
		}
	}

	return nil
}

func (t *table) checkHeadingIsUnique(headings row) error {
	later := row{cells: headings.cells[t.valueColumn+1:]}
	if again := later.named(headings.cells[t.valueColumn]); again >= 0 {
		return headings.at(0).errorf("columns %d and %d are both headed %.60q; give column the number of one",
			t.valueColumn+1, t.valueColumn+again+2, headings.cells[t.valueColumn])
	}

	return nil
}

func (t *table) findNumberedColumn() error {
	width := widest(t.data)

	if number, err := strconv.Atoi(t.Column); err == nil && number >= 1 && number <= width && number-1 != t.timeColumn {
		t.valueColumn = number - 1

		return nil
	}

	var headings []string

	for column := range width {
		if column != t.timeColumn {
			headings = append(headings, cmp.Or(t.heading(column), strconv.Itoa(column+1)))
		}
	}

	return fmt.Errorf("the file has no column %.60q of values%s", t.Column, hint.For(t.Column, headings))
}
