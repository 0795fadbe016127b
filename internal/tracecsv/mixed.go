package tracecsv

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// checkOneSeries refuses a file that holds several series at different timestamps, whose points would be averaged or
// would take turns. The series are told apart by a column of names, or by coming one after another in the file.
func (c *selection) checkOneSeries() error {
	for _, column := range c.nameColumns {
		if column == c.valueColumn {
			continue
		}

		if a, b, mixed := c.mixedByColumn(column); mixed {
			return b.errorf("column %d has %.40q here and %.40q on line %d, so the file holds several series; "+
				"keep one, or give each its own column", column+1, b.text, a.text, a.line)
		}
	}

	if second, found := samePeriodAgain(c.offsets, c.order); found {
		return c.rows[second].at(0).errorf("time goes back here, and the rows that follow cover the same period again, " +
			"so the file holds several series; keep one, or sort the rows if they are one")
	}

	return nil
}

// findNameColumns returns the columns that have a label's heading, or hold anything but values and blanks.
func (t *table) findNameColumns() (columns []int) {
	hasText := make([]bool, widest(t.data))

	for _, r := range t.data {
		for column, text := range r.cells {
			hasText[column] = hasText[column] || !isGap(text) && !isNumber(text)
		}
	}

	for column := range hasText {
		if column != t.timeColumn && (hasText[column] || isLabel(t.heading(column))) {
			columns = append(columns, column)
		}
	}

	return columns
}

func isLabel(heading string) bool {
	return slices.Contains([]string{
		"series", "metric", "__name__", "name", "label", "labels", "instance", "pod", "job", "host", "node", "container",
		"service", "app", "namespace", "queue", "topic", "partition", "shard", "region", "zone",
	}, strings.ToLower(heading))
}

// shortestPartOfDay is the least time for which a word of the calendar holds, such as "morning" or "Monday".
const shortestPartOfDay = 6 * time.Hour

// mixedByColumn reports whether a column names several series, and returns the cells of its first change.
func (c *selection) mixedByColumn(column int) (a, b cell, mixed bool) {
	offsets, order := c.offsets, c.order

	var (
		changes, withinAMinute, withinHours int
		returned                            bool // a name came back after another
		seen                                = map[string]bool{}
	)

	for n := 1; n < len(order); n++ {
		before, after := c.rows[order[n-1]].at(column), c.rows[order[n]].at(column)
		if before.text == after.text || before.text == "" || after.text == "" {
			continue
		}

		if changes == 0 {
			a, b = before, after
		}

		changes++

		apart := offsets[order[n]] - offsets[order[n-1]]
		if apart < time.Minute {
			withinAMinute++
		}

		if apart < shortestPartOfDay {
			withinHours++
		}

		if !returned {
			seen[before.text] = true
			returned = seen[after.text]
		}
	}

	rapid := changes > 0 && changes*2 >= len(order)-1 && withinAMinute*2 >= changes

	// Notes, counters and the days of the week change from row to row too, but have no such heading and are not seconds apart.
	if isLabel(c.heading(column)) {
		return a, b, returned || rapid
	}

	// Further apart, the turns must be many and in nearly every row, which notes are not, and of words, which clock times are not.
	const leastTurns = 10

	first, _ := utf8.DecodeRuneInString(a.text)
	wordsTakeTurns := returned && withinHours >= leastTurns && withinHours*10 >= (len(order)-1)*9 && unicode.IsLetter(first)

	return a, b, !isNumber(a.text) && !isDate(a.text) && (wordsTakeTurns || rapid && (returned || len(order) == 2))
}

// samePeriodAgain cuts the rows into parts wherever time goes back. If, in order of time, the parts take turns
// at two steps in three or more, it returns the row at which the second part begins.
func samePeriodAgain(offsets []time.Duration, order []int) (second int, found bool) {
	const leastRows = 3

	partOf := make([]int, len(offsets)) // the row at which each row's part begins

	for i := 1; i < len(offsets); i++ {
		switch {
		case offsets[i] >= offsets[i-1]:
			partOf[i] = partOf[i-1]
		case i-partOf[i-1] < leastRows || len(offsets)-i < leastRows:
			return 0, false // rows in no particular order
		default:
			partOf[i], second = i, cmp.Or(second, i)
		}
	}

	turns := 0

	for n := 1; n < len(order); n++ {
		if before, after := order[n-1], order[n]; partOf[before] != partOf[after] && offsets[before] != offsets[after] {
			turns++
		}
	}

	return second, second > 0 && turns*3 >= (len(order)-1)*2
}
