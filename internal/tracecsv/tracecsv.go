// Package tracecsv reads a recorded series from CSV as people and spreadsheets
// save it. A file gives the points that its clean form would, or an error that
// names the line and the cause. Where two readings are possible it does not guess.
package tracecsv

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/input"
)

const maxBytes = 128 << 20

// Options say what to read of a file.
type Options struct {
	// Column is the heading of the values, or their column's number from 1.
	// Left out, it is the column headed "value", or else the only one with numbers.
	Column string
	// Events says that each row is one arrival or, with a Column, as many as that gives.
	Events bool
}

// A Series is the content of a file.
type Series struct {
	// Start is the time of the earliest point. A timestamp without a zone is UTC.
	Start time.Time
	// Points are at least one, in order of time. Only events can share a time.
	Points []Point
	// Gaps are in order of time. Events have none.
	Gaps []Gap

	events bool
	// rows counts the rows with a value, and blankEnds those without one before the first point or after the last.
	rows, blankEnds int
}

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

// ReadFile reads one series. A row without a value gives no point. Its errors leave the file's name to the caller.
func ReadFile(name string, options Options) (*Series, error) {
	text, err := readLimited(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}

	if err != nil {
		return nil, err
	}

	return parse(text, options)
}

func readLimited(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	return input.ReadAll(file, maxBytes)
}

func parse(file []byte, options Options) (*Series, error) {
	text, err := io.ReadAll(input.Text(bytes.NewReader(file)))
	if err != nil {
		return nil, fmt.Errorf("decode text: %w", err)
	}

	found, err := findTable(strings.ToValidUTF8(string(text), "\uFFFD"), options)
	if err != nil {
		return nil, err
	}

	blank, err := found.dropBlanks()
	if err != nil {
		return nil, err
	}

	times, err := parseTimes(found.column(found.timeColumn))
	if err != nil {
		return nil, err
	}

	values := slices.Repeat([]float64{1}, len(found.data))
	if found.valueColumn >= 0 {
		if values, err = parseValues(found.column(found.valueColumn), found.separator); err != nil {
			return nil, err
		}
	}

	return found.series(times, values, blank)
}

// series sorts the points, and drops a row that merely repeats another unless rows are events.
func (t *table) series(times timeline, values []float64, blank []cell) (*Series, error) {
	offsets, order := times.offsets, make([]int, len(values))
	for i := range order {
		order[i] = i
	}

	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(offsets[a], offsets[b]) })

	earliest := offsets[order[0]]
	s := &Series{Start: times.first.Add(earliest).UTC(), Points: make([]Point, 0, len(order)), events: t.Events, rows: len(order)}

	for n, i := range order {
		if n == 0 || t.Events || offsets[order[n-1]] != offsets[i] {
			s.Points = append(s.Points, Point{After: offsets[i] - earliest, Value: values[i]})
		} else if earlier := order[n-1]; values[earlier] != values[i] {
			stamp := t.data[i].at(t.timeColumn)

			return nil, stamp.errorf("timestamp %q is also on line %d, with another value; keep one series per file, "+
				"with the date and the time in one column, in UTC if the clocks changed", stamp.text, t.data[earlier].line)
		}
	}

	if t.Events {
		return s, nil
	}

	var blankAt []time.Duration

	for _, stamp := range blank {
		if at, ok := times.calendar.parse(stamp.text); ok {
			blankAt = append(blankAt, at.Sub(s.Start))
		}
	}

	s.findGaps(blankAt)

	return s, t.checkOneSeries(offsets, order)
}
