// Package tracecsv reads a recorded series from CSV as people and spreadsheets
// save it. A file gives the points that its clean form would, or an error that
// names the line and the cause. Where two readings are possible it does not guess.
package tracecsv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/setting"
)

const maxBytes = 128 << 20

// Options say what to read of a file.
type Options struct {
	// Column is the heading of the values, or their column's number from 1.
	// Left out, it is the column headed "value", or else the only one with numbers.
	Column string
	// Events says that each row is one arrival or, with a Column, as many as that gives.
	Events bool
	// Fixed says that the user can set neither of these for the file, so no message suggests them.
	Fixed bool
}

// counted reports whether the rows are counted, and none of their values is read.
func (o Options) counted() bool { return o.Events && o.Column == "" }

// advise adds to a refusal how to read the file as a log, since a log's rows break any of the rules for values.
func (o Options) advise(err error) error {
	switch {
	case o.Fixed || o.counted():
		return err
	case o.Column == "":
		return setting.Errorf("%w; if each row is one request, set {events} to count the rows", err)
	default:
		return setting.Errorf("%w; if each row is one request, set {events} without {column} to count the rows", err)
	}
}

// A Series is one column of a file. It spans all the file's rows, with a value or without, so that columns stay in step.
type Series struct {
	// Start is the time of the earliest row. A timestamp without a zone is UTC.
	Start time.Time
	// Length is the time until the last row ends. That row lasts as long as the rows usually do, and an event 1 ns.
	Length time.Duration
	// Points are at least one, in order of time. Only events can share a time.
	Points []Point
	// Gaps are in order of time. Events have none.
	Gaps []Gap

	options Options
	// blanks are the times of the rows without a value, in order, and rows counts the others.
	blanks []time.Duration
	rows   int
}

// A Point is one recorded value.
type Point struct {
	// After is the time since the earliest row.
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

// A Reader reads series from files that do not change while it is in use. One more
// series of a file costs the work of its own column. The zero Reader is ready.
type Reader struct {
	// tables has nil for a file that was read once. Most files are, and a table takes several times its file's size.
	tables map[reading]*table
}

// A reading is all that a table depends on.
type reading struct {
	file    string
	counted bool
}

// Read reads one series. Its errors leave the file's name to the caller.
func (r *Reader) Read(name string, options Options) (*Series, error) {
	if r.tables == nil {
		r.tables = map[reading]*table{}
	}

	key := reading{name, options.counted()}

	found, readBefore := r.tables[key]
	if found != nil {
		return found.series(options)
	}

	text, err := readText(name)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}

	if err != nil {
		return nil, err
	}

	if found, err = readTable(text, options); err != nil {
		return nil, err
	}

	r.tables[key] = nil
	if readBefore {
		r.tables[key] = found
	}

	return found.series(options)
}

func readText(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()

	data, err := input.ReadAll(file, maxBytes)
	if err != nil {
		return "", err
	}

	return decode(data)
}

func decode(file []byte) (string, error) {
	text, err := io.ReadAll(input.Text(bytes.NewReader(file)))
	if err != nil {
		return "", fmt.Errorf("decode text: %w", err)
	}

	return strings.ToValidUTF8(string(text), "\uFFFD"), nil
}
