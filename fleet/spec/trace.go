package spec

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/fleet/spec/internal/tracecsv"
)

const (
	// maxTraceValues keeps a stored trace under 550 kB, about a third of what etcd takes in one request.
	maxTraceValues = 50_000
	maxTraceValue  = 1_000_000_000
	maxTraceBytes  = 16 << 20
)

// A Trace is a recorded load. It starts in round 0, and starts over when it ends.
type Trace struct {
	// File is a CSV file of timestamp,value rows, relative to the document. Reading the document replaces it with values and step.
	File string `json:"file,omitempty"`
	// Nominal is the value that stands for simulation.arrivals. Left out, the values are readings a round as they are.
	Nominal float64 `json:"nominal,omitempty" range:"0.001,1000000000"`
	// Step is the number of rounds for which each value holds. Left out, it is 1.
	Step int64 `json:"step,omitempty" range:"1,1000000000"`
	// Values holds the load of each step in turn.
	Values []float64 `json:"values,omitempty" range:"0,1000000000"`
}

// resolve checks the trace and makes it self-contained. Relative file names
// start from dir; if dir is empty, the document may name no file.
func (t *Trace) resolve(dir string) error {
	switch {
	case (t.File == "") == (len(t.Values) == 0):
		return errors.New("give either file, a CSV of timestamp,value rows, or values, a list of numbers")
	case len(t.Values) > maxTraceValues:
		return fmt.Errorf("%d values are past the limit of %d; use fewer, with a longer step", len(t.Values), maxTraceValues)
	case t.File == "":
		return nil
	case t.Step != 0:
		return errors.New("the file's timestamps decide the step; remove step")
	case dir == "":
		return errors.New("a file cannot be read from here; list the numbers under values")
	}

	name := t.File
	if !filepath.IsAbs(name) {
		name = filepath.Join(dir, name)
	}

	if err := t.readFile(name); err != nil {
		return fileError(name, err)
	}

	t.File = ""

	return nil
}

func (t *Trace) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()

	text, err := io.ReadAll(io.LimitReader(file, maxTraceBytes+1))
	if err != nil {
		return err
	}

	if len(text) > maxTraceBytes {
		return fmt.Errorf("the file is larger than the limit of %d MiB", maxTraceBytes>>20)
	}

	points, err := tracecsv.Parse(text)
	if err != nil {
		return err
	}

	return t.resample(points)
}

// resample gives each point to its nearest round, which takes the mean of its
// points and holds it until the next round that has any.
func (t *Trace) resample(points []tracecsv.Point) error {
	roundOf := func(p tracecsv.Point) int64 { return int64(p.After.Round(time.Minute) / time.Minute) }

	var step int64

	for _, point := range points {
		if point.Value > maxTraceValue {
			return fmt.Errorf("the value %.0f is past the limit of %d; record it in a larger unit", point.Value, maxTraceValue)
		}

		step = greatestCommonDivisor(step, roundOf(point))
	}

	t.Step = max(1, step)

	count := roundOf(points[len(points)-1])/t.Step + 1
	if count > maxTraceValues {
		return fmt.Errorf("it spans %d steps of %s, which is past the limit of %d; shorten it, record it less often, or look for a stray date",
			count, Duration(time.Duration(t.Step)*time.Minute), maxTraceValues)
	}

	t.Values = make([]float64, count)

	for i := range t.Values {
		sum, taken := 0.0, 0
		for ; taken < len(points) && roundOf(points[taken]) == int64(i)*t.Step; taken++ {
			sum += points[taken].Value
		}

		if points = points[taken:]; taken == 0 {
			t.Values[i] = t.Values[i-1]
		} else {
			t.Values[i] = shortened(sum / float64(taken))
		}
	}

	return nil
}

// shortened keeps nine digits, and at most six decimal places, which bounds a value's stored size.
func shortened(value float64) float64 {
	short, _ := strconv.ParseFloat(strconv.FormatFloat(math.Round(value*1e6)/1e6, 'g', 9, 64), 64)

	return short
}

func greatestCommonDivisor(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}

	return a
}
