package tracecsv

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"regexp"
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

// A table is the data of a file, below any title and headings, and what all its columns share. It does not change once it is read.
type table struct {
	separator  rune
	above      []row
	data       []row
	timeColumn int
	times      timeline
	// nameColumns are those that might tell several series apart.
	nameColumns []int
}

func readTable(text string, options Options) (*table, error) {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)

	var t *table

	// Where two separators both give a table, the one that also splits the headings is the file's.
	for _, separator := range likeliestSeparators(text) {
		if other := findTable(text, separator, options.counted()); t == nil || other != nil && other.hasHeadings() {
			t = other
		}

		if t != nil && t.hasHeadings() {
			break
		}
	}

	if t == nil {
		return nil, noTable(text, options)
	}

	t.findTimeOfDay()

	var err error
	if t.times, err = parseTimes(cellsOf(t.data, t.timeColumn)); err != nil {
		return nil, err
	}

	t.nameColumns = t.findNameColumns()

	return t, nil
}

// likeliestSeparators returns those under which the most of the first rows have a timestamp, since
// any of them may also be in a cell's text. The comma comes last because it may be a decimal mark.
func likeliestSeparators(text string) (likeliest []rune) {
	const sampledRows = 100

	most, isTimestamp := 0, timestampTest()

	for _, separator := range "\t;," {
		if separator != ',' && !strings.ContainsRune(text, separator) {
			continue
		}

		rows, stamps := split(text, separator, sampledRows), 0

		for _, r := range rows {
			if column := timeColumn(r, rows[:1]); column >= 0 && isTimestamp(r.cells[column]) {
				stamps++
			}
		}

		if stamps > most {
			most, likeliest = stamps, nil
		}

		if stamps == most {
			likeliest = append(likeliest, separator)
		}
	}

	return likeliest
}

// findTable returns nil unless some row has a timestamp and, if the rows are not merely counted, a number.
func findTable(text string, separator rune, counted bool) *table {
	rows := split(text, separator, math.MaxInt)

	for first, r := range rows {
		column := timeColumn(r, rows[max(0, first-3):first])
		if column < 0 || !counted && !hasNumberBeside(r, column) {
			continue
		}

		// Rows just above that have a gap or a slip of the pen are data, not headings.
		for first > 0 && looksLikeData(rows[first-1].at(column).text) {
			first--
		}

		return &table{separator: separator, above: rows[:first], data: rows[first:], timeColumn: column}
	}

	return nil
}

func (t *table) hasHeadings() bool { return len(t.above) > 0 && len(t.above[len(t.above)-1].cells) > 1 }

func noTable(text string, options Options) error {
	const shape = "a row is a timestamp and a number, as in 2024-01-31 14:05:00,94"

	lines := strings.Split(strings.TrimRight(text, " \t\n;,"), "\n")

	switch last := lines[len(lines)-1]; {
	case last == "":
		return errors.New("the file is empty; " + shape)
	case options.counted():
		return fmt.Errorf("no row has a timestamp such as 2024-01-31 14:05:00: line %d, the last, is %.60q", len(lines), last)
	default:
		return options.advise(fmt.Errorf("no row has both a timestamp and a value: line %d, the last, is %.60q; %s; "+
			"a number can have no unit, and a timestamp cannot count from 0", len(lines), last, shape))
	}
}

// split returns the text's rows, up to a limit.
func split(text string, separator rune, limit int) []row {
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = separator
	reader.FieldsPerRecord = -1
	reader.LazyQuotes = true
	reader.TrimLeadingSpace = separator != '\t'

	var rows []row

	// With lazy quotes and rows of any length, the only error is the end of the text.
	for cells, err := reader.Read(); err == nil && len(rows) < limit; cells, err = reader.Read() {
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
		isTimestamp := timestampTest()
		column = max(column, slices.IndexFunc(r.cells, func(text string) bool { return isDate(text) && isTimestamp(text) }))
	}

	// Only the row's first number may be a time: in "60,41000" the second is a value, though it fits a spreadsheet's days.
	if first := slices.IndexFunc(r.cells, isNumber); column < 0 && first >= 0 && isNumericTime(r.cells[first]) {
		column = first
	}

	for _, heading := range above {
		if named := heading.named("timestamp", "time"); named >= 0 && (isNumericTime(r.at(named).text) || isDate(r.at(named).text)) {
			column = named
		}
	}

	return column
}

// clock matches a time of day that has no date.
var clock = regexp.MustCompile(`(?i)^\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[AP]M)? ?(Z|UTC|GMT|[-+][\d:]+)?$`)

// findTimeOfDay looks further if the timestamps are only dates, and rows share them. It joins
// a column of times of day to the dates, or else takes a column of whole timestamps in their place.
func (t *table) findTimeOfDay() {
	days := map[string]bool{}

	for _, r := range t.data {
		date := r.at(t.timeColumn).text
		if strings.Contains(date, ":") || !isDate(date) {
			return
		}

		days[date] = true
	}

	first, isTimestamp := t.data[0].cells, timestampTest()
	whole := slices.IndexFunc(first, func(text string) bool { return strings.Contains(text, ":") && isTimestamp(text) })

	// A duration is shaped like a time of day too, and stands further from the date.
	column := slices.IndexFunc(first, clock.MatchString)
	if clock.MatchString(t.data[0].at(t.timeColumn + 1).text) {
		column = t.timeColumn + 1
	}

	switch {
	case len(days) == len(t.data):
	case column >= 0:
		for _, r := range t.data {
			r.cells[t.timeColumn] += " " + cmp.Or(r.at(column).text, "(no time)")

			if column < len(r.cells) {
				r.cells[column] = ""
			}
		}
	case whole >= 0:
		t.timeColumn = whole
	}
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
	return isDate(stamp) || isNumericTime(stamp) ||
		strings.Trim(stamp, "0123456789-/.:+TZ ") == "" && strings.ContainsAny(stamp, "0123456789")
}

func cellsOf(rows []row, column int) []cell {
	cells := make([]cell, len(rows))
	for i, r := range rows {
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
