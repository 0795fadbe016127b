// Package tracecsv reads a recorded series from CSV as people and spreadsheets
// save it. A file gives the points that its clean form would, or an error that
// names the line and the cause. Where two readings are possible it does not guess.
package tracecsv

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A Point is one recorded value.
type Point struct {
	// After is the time since the earliest point.
	After time.Duration
	// Value is finite and not negative.
	Value float64
}

// A cell is a timestamp or a value as written, with its line in the file.
type cell struct {
	line int
	text string
}

func (c cell) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", c.line, fmt.Errorf(format, args...))
}

// Parse returns at least one point, in order of time. A row without a value is
// a gap, and gives no point.
func Parse(file []byte) ([]Point, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), file)
	if err != nil {
		return nil, fmt.Errorf("decode text: %w", err)
	}

	found, err := findTable(string(text))
	if err != nil {
		return nil, err
	}

	stamps, amounts, err := found.cells()
	if err != nil {
		return nil, err
	}

	if len(stamps) == 0 {
		return nil, errors.New("no row has a value")
	}

	offsets, err := parseTimes(stamps)
	if err != nil {
		return nil, err
	}

	values, err := parseValues(amounts, found.separator)
	if err != nil {
		return nil, err
	}

	return inOrder(stamps, offsets, values)
}

// inOrder sorts the points and drops a row that merely repeats another.
func inOrder(stamps []cell, offsets []time.Duration, values []float64) ([]Point, error) {
	order := make([]int, len(stamps))
	for i := range order {
		order[i] = i
	}

	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(offsets[a], offsets[b]) })

	points := make([]Point, 0, len(order))

	for n, i := range order {
		if n == 0 || offsets[order[n-1]] != offsets[i] {
			points = append(points, Point{After: offsets[i] - offsets[order[0]], Value: values[i]})
		} else if earlier := order[n-1]; values[earlier] != values[i] {
			return nil, stamps[i].errorf("timestamp %q is also on line %d, with another value; keep one series a file, "+
				"with the date and the time in one column, in UTC if the clocks changed", stamps[i].text, stamps[earlier].line)
		}
	}

	return points, nil
}
