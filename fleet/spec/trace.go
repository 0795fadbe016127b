package spec

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/tracecsv"
)

const (
	// MaxTraceValues is the most values of one trace: 173 days at one per 15 s. A fleet stores fewer.
	MaxTraceValues = 1_000_000

	maxTraceValue = 1_000_000_000
	maxTracePer   = Duration(7 * 24 * time.Hour)
)

// A Trace is a recorded load. It starts in round 0, and starts over when it ends.
type Trace struct {
	// File is a CSV file of timestamp,value rows, relative to the document. Reading the document replaces it with values and step.
	File string `json:"file,omitempty"`
	// Column is the heading of the file's values, or their column's number from 1.
	Column string `json:"column,omitempty"`
	// Events says that each row of the file is one arrival.
	Events bool `json:"events,omitempty"`
	// Gaps says what a gap in the file is: hold (the default) keeps the value before it, and outage also makes the measurements missing.
	Gaps GapMode `json:"gaps,omitempty"`
	// Nominal is the value that stands for simulation.arrivals. Left out, the values are items per round as they are.
	Nominal float64 `json:"nominal,omitempty" range:"0.001,1000000000"`
	// Step is the number of rounds for which each value holds. Left out, it is 1.
	Step int64 `json:"step,omitempty" range:"1,1000000000"`
	// Values holds the load of each step in turn.
	Values []float64 `json:"values,omitempty" range:"0,1000000000"`
	// Per makes each value a rate over this time, such as 1s. Fractions of an item are then carried from round to round.
	Per Duration `json:"per,omitempty"`
	// Shift is the number of rounds of the trace that have passed before round 0.
	Shift int64 `json:"shift,omitempty" range:"0,1000000000"`
	// Percent scales every value: 200 doubles them. Left out, it is 100.
	Percent int64 `json:"percent,omitempty" range:"1,100000"`
	// Missing lists, in order, the values that were not recorded. The load goes on, but its measurements are missing.
	Missing []Span `json:"missing,omitempty"`
}

// A Span is a run of a trace's values, by their positions from 0.
type Span struct {
	// From is the first position.
	From int64 `json:"from" range:"0,1000000000" required:"true"`
	// To is the last position.
	To int64 `json:"to" range:"0,1000000000" required:"true"`
}

// A GapMode says what a gap in a trace's file stands for.
type GapMode string

// The modes of a gap.
const (
	GapsHold   GapMode = "hold"
	GapsOutage GapMode = "outage"
)

// Choices lists the modes.
func (GapMode) Choices() []string { return []string{string(GapsHold), string(GapsOutage)} }

// resolve checks the trace and makes it self-contained. Relative file names start from the source's
// folder; if it has none, the document may name no file. It returns what the author should know.
func (t *Trace) resolve(from *source, roundLength time.Duration) (warnings []string, err error) {
	switch {
	case (t.File == "") == (len(t.Values) == 0):
		return nil, errors.New("give either file, a CSV of timestamp,value rows, or values, a list of numbers")
	case len(t.Values) > MaxTraceValues:
		return nil, fmt.Errorf("%d values are past the limit of %d; use fewer, with a longer step", len(t.Values), MaxTraceValues)
	case t.Per > maxTracePer:
		return nil, fmt.Errorf("per is %s, which is past the limit of %s", t.Per, maxTracePer)
	case t.Events && t.Per != 0 && t.Per != Duration(roundLength):
		return nil, fmt.Errorf("events are counted in each round; remove per, or set it to the round's length of %s to carry fractions",
			Duration(roundLength))
	case t.Events && t.Gaps == GapsOutage:
		return nil, errors.New("a time without events cannot be told from a gap; remove gaps, and add a metricOutage incident")
	case t.File == "" && (t.Column != "" || t.Events || t.Gaps != ""):
		return nil, errors.New("column, events and gaps say how to read a file; remove them, and list any gaps in the values under missing")
	case t.File == "":
		return nil, t.checkMissing()
	case t.Step != 0 || len(t.Missing) > 0:
		return nil, errors.New("the file's timestamps decide the step and what is missing; remove step and missing")
	case from.dir == "":
		return nil, errors.New("a file cannot be read from here; list the numbers under values")
	}

	name := t.File
	if !filepath.IsAbs(name) {
		name = filepath.Join(from.dir, name)
	}

	from.files = append(from.files, name)

	if warnings, err = t.readFile(from.traces, name, roundLength); err != nil {
		return nil, input.FileError(name, err)
	}

	if t.Column != "" {
		name += ", column " + t.Column
	}

	for i := range warnings {
		warnings[i] = name + ": " + warnings[i]
	}

	t.File, t.Column, t.Events, t.Gaps = "", "", false, ""

	return warnings, nil
}

func (t *Trace) checkMissing() error {
	next := int64(0)

	for _, span := range t.Missing {
		if span.From < next || span.To < span.From || span.To >= int64(len(t.Values)) {
			return fmt.Errorf("missing has {from: %d, to: %d}; list positions from 0 to %d, in order and without overlap",
				span.From, span.To, len(t.Values)-1)
		}

		next = span.To + 1
	}

	return nil
}

func (t *Trace) readFile(reader *tracecsv.Reader, name string, roundLength time.Duration) (warnings []string, err error) {
	series, err := reader.Read(name, tracecsv.Options{Column: t.Column, Events: t.Events})
	if err != nil {
		return nil, err
	}

	for _, point := range series.Points {
		if point.Value > maxTraceValue {
			return nil, fmt.Errorf("the value %.0f is past the limit of %d; record it in a larger unit", point.Value, maxTraceValue)
		}
	}

	switch gaps := series.DescribeGaps(); {
	case gaps == "":
	case t.Gaps == GapsOutage:
		warnings = append(warnings, gaps+"; in a gap the load stays as it was, and the measurements are missing")
	default:
		warnings = append(warnings, gaps+"; in a gap the load stays as it was; to make it a metric outage too, set gaps: outage")
		series.Gaps = nil
	}

	grid, err := series.Resample(roundLength, MaxTraceValues)
	if err != nil {
		return nil, err
	}

	t.Step, t.Values = grid.Step, grid.Values
	for i, value := range t.Values {
		t.Values[i] = shortened(value)

		if value > maxTraceValue {
			return nil, fmt.Errorf("a round's events add up to %.0f, which is past the limit of %d; record them in a larger unit",
				value, maxTraceValue)
		}
	}

	for _, span := range grid.Missing {
		t.Missing = append(t.Missing, Span(span))
	}

	if caution := series.Caution(); caution != "" {
		warnings = append(warnings, caution)
	}

	return warnings, nil
}

// shortened keeps nine digits, and at most six decimal places, which bounds a value's stored size.
func shortened(value float64) float64 {
	if value == math.Trunc(value) {
		return value
	}

	short, _ := strconv.ParseFloat(strconv.FormatFloat(math.Round(value*1e6)/1e6, 'g', 9, 64), 64)

	return short
}
