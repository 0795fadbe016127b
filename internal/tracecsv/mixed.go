package tracecsv

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// checkOneSeries refuses a file that holds several series at different timestamps, whose points would be averaged or
// would take turns. The series are told apart by a column of names, or by coming one after another in the file.
// The order lists the rows by time.
func (t *table) checkOneSeries(offsets []time.Duration, order []int) error {
	for column := range widest(t.data) {
		if column == t.timeColumn || column == t.valueColumn {
			continue
		}

		if a, b, mixed := t.mixedByColumn(column, offsets, order); mixed {
			return b.errorf("column %d has %.40q here and %.40q on line %d, so the file holds several series; keep one, or give each its own column",
				column+1, b.text, a.text, a.line)
		}
	}

	// Each part is the rows until time goes back.
	const leastRows = 3

	parts, starts := make([]string, len(t.data)), []int{0}

	for i := range parts {
		if i > 0 && offsets[i] < offsets[i-1] {
			if i-starts[len(starts)-1] < leastRows || len(parts)-i < leastRows {
				return nil // rows in no particular order
			}

			starts = append(starts, i)
		}

		parts[i] = strconv.Itoa(len(starts))
	}

	if turns := findTurns(func(i int) string { return parts[i] }, offsets, order); turns.distinctTimes*3 >= (len(order)-1)*2 && len(starts) > 1 {
		return t.data[starts[1]].at(0).errorf("time goes back here, and the rows that follow cover the same period again, " +
			"so the file holds several series; keep one, or sort the rows if they are one")
	}

	return nil
}

// mixedByColumn reports whether a column names several series, and returns two cells that differ.
func (t *table) mixedByColumn(column int, offsets []time.Duration, order []int) (a, b cell, mixed bool) {
	turns := findTurns(func(i int) string { return t.data[i].at(column).text }, offsets, order)
	if turns.count == 0 {
		return cell{}, cell{}, false
	}

	a, b = t.data[turns.first[0]].at(column), t.data[turns.first[1]].at(column)

	// Notes, counters and the days of the week change from row to row too, but have no such heading and are not seconds apart.
	namesSeries := slices.Contains([]string{
		"series", "metric", "__name__", "name", "label", "labels", "instance", "pod", "job", "host", "node", "container",
		"service", "app", "namespace", "queue", "topic", "partition", "shard", "region", "zone",
	}, strings.ToLower(t.heading(column)))

	if namesSeries {
		return a, b, turns.returned || turns.close
	}

	return a, b, !isNumber(a.text) && !isDate(a.text) && turns.close && (turns.returned || len(order) == 2)
}

// turns describes how a label changes from row to row, in order of time.
type turns struct {
	// count is the number of changes, and distinctTimes that of those between rows with different timestamps.
	count, distinctTimes int
	// first holds the two rows of the first change.
	first [2]int
	// returned says that a label came back after another, and close that it changes in most rows, mostly within a minute.
	returned, close bool
}

func findTurns(label func(row int) string, offsets []time.Duration, order []int) (found turns) {
	seen, near := map[string]bool{}, 0

	for n := 1; n < len(order); n++ {
		before, after := order[n-1], order[n]
		if label(before) == label(after) || label(before) == "" || label(after) == "" {
			continue
		}

		if found.count++; found.count == 1 {
			found.first = [2]int{before, after}
		}

		if offsets[after] != offsets[before] {
			found.distinctTimes++
		}

		if offsets[after]-offsets[before] < time.Minute {
			near++
		}

		if !found.returned {
			seen[label(before)] = true
			found.returned = seen[label(after)]
		}
	}

	found.close = near*2 >= found.count && found.count*2 >= len(order)-1

	return found
}
