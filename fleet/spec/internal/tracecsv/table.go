package tracecsv

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	separator  rune
	above      []row
	data       []row
	timeColumn int
}

// findTable takes the separator under which some row has a timestamp and a
// number. The comma comes last because it may also be a decimal mark.
func findTable(text string) (table, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)

	for _, separator := range "\t;," {
		rows := split(text, separator)

		for first, r := range rows {
			column := timeColumn(r, rows[max(0, first-3):first])
			if column < 0 {
				continue
			}

			// Rows just above that have a gap or a slip of the pen are data, not headings.
			for first > 0 && looksLikeData(rows[first-1].at(column).text) {
				first--
			}

			return table{separator: separator, above: rows[:first], data: rows[first:], timeColumn: column}, nil
		}
	}

	const shape = "a row is a timestamp and a number, as in 2024-01-31 14:05:00,94"

	lines := strings.Split(strings.TrimRight(text, " \t\n;,"), "\n")
	if last := lines[len(lines)-1]; last != "" {
		return table{}, fmt.Errorf("no row has both a timestamp and a value: line %d, the last, is %.60q; %s", len(lines), last, shape)
	}

	return table{}, errors.New("the file is empty; " + shape)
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

// timeColumn returns where r has its timestamp, or -1 if it is not a row of data.
func timeColumn(r row, above []row) int {
	column := slices.IndexFunc(r.cells, isDate)

	// Only the row's first number may be a time: in "60,41000" the second is a value, though it fits a spreadsheet's days.
	if first := slices.IndexFunc(r.cells, isNumber); column < 0 && first >= 0 && isNumericTime(r.cells[first]) {
		column = first
	}

	for _, heading := range above {
		if named := heading.named("timestamp", "time"); named >= 0 && isNumericTime(r.at(named).text) {
			column = named
		}
	}

	for other, text := range r.cells {
		if other != column && isNumber(text) {
			return column
		}
	}

	return -1
}

func looksLikeData(stamp string) bool {
	return isDate(stamp) || stamp != "" && strings.Trim(stamp, "0123456789-/.:+TZ ") == "" && strings.ContainsAny(stamp, "0123456789")
}

// cells returns the timestamp and the value of each row that has a value.
func (t table) cells() (stamps, amounts []cell, err error) {
	column, err := t.valueColumn()
	if err != nil {
		return nil, nil, err
	}

	headings := 0
	for _, r := range t.above {
		headings = max(headings, len(r.cells))
	}

	for _, r := range t.data {
		if t.separator == ',' && headings > column && len(r.cells) > headings && isNumber(r.cells[headings]) {
			return nil, nil, r.at(0).errorf("%d cells under %d headings; if a number has a comma in it, "+
				"quote the number or separate the columns with semicolons", len(r.cells), headings)
		}

		if stamp, amount := r.at(t.timeColumn), r.at(column); !isGap(amount.text) || !looksLikeData(stamp.text) {
			stamps, amounts = append(stamps, stamp), append(amounts, amount)
		}
	}

	return stamps, amounts, nil
}

// valueColumn returns the column headed "value", or else the only one with numbers.
func (t table) valueColumn() (int, error) {
	for _, r := range slices.Backward(t.above) {
		if column := r.named("value"); column >= 0 && column != t.timeColumn {
			return column, nil
		}
	}

	found := -1

	for _, r := range t.data {
		for column, text := range r.cells {
			if column == t.timeColumn || column == found || !isNumber(text) {
				continue
			}

			if found >= 0 {
				return 0, r.at(0).errorf(`columns %d and %d both hold numbers; head the one to use "value", `+
					"and quote a number that has a comma in it", found+1, column+1)
			}

			found = column
		}
	}

	return found, nil
}
