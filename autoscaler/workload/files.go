package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/input"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/internal/tracecsv"
)

// FileOptions name the CSV files of a history.
type FileOptions struct {
	// Loads hold the demand: one for each metric, in the order in which the autoscalers first name them.
	Loads []string
	// Columns, if any, choose the column of each load in turn.
	Columns []string
	// Events says that each row of a load is one arrival. The demand is then arrivals per second.
	Events bool
	// Replicas holds the recorded replicas, if it is given.
	Replicas string
	Step     time.Duration
	// CapacityKnown says that what a pod can clear is known, without which no queue can be replayed.
	CapacityKnown bool
}

// Files is a history from CSV files. It is the same for every workload, and lasts as long as the first load.
type Files struct {
	start         time.Time
	step, spacing time.Duration
	steps         int
	loads         []*Series
	replicas      *Series
	warnings      []string

	capacityKnown bool
}

// ReadFiles reads the files. Its errors name the file.
func ReadFiles(options FileOptions) (*Files, error) {
	if len(options.Columns) > 0 && len(options.Columns) != len(options.Loads) {
		return nil, setting.Errorf("give {column} once for each {load}, in the same order")
	}

	f, reader := &Files{step: options.Step, capacityKnown: options.CapacityKnown}, &tracecsv.Reader{}

	for i, name := range options.Loads {
		format := tracecsv.Options{Events: options.Events}
		if len(options.Columns) > 0 {
			format.Column = options.Columns[i]
		}

		load, err := f.read(reader, name, format)
		if err != nil {
			return nil, &input.Error{File: name, Err: err}
		}

		f.loads = append(f.loads, load)
	}

	if options.Replicas != "" {
		var err error
		if f.replicas, err = f.read(reader, options.Replicas, tracecsv.Options{Fixed: true}); err != nil {
			return nil, &input.Error{File: options.Replicas, Err: err}
		}
	}

	return f, nil
}

func (f *Files) read(reader *tracecsv.Reader, name string, format tracecsv.Options) (*Series, error) {
	file, err := reader.Read(name, format)
	if err != nil {
		return nil, err
	}

	if caution := file.Caution(); caution != "" {
		f.warnings = append(f.warnings, name+": "+caution)
	}

	if f.steps == 0 {
		if err := checkLength(file.Length, f.step); err != nil {
			return nil, fmt.Errorf("%w; shorten it, or look for a stray date", err)
		}

		if !format.Events {
			f.spacing = file.Length
			for _, gap := range file.Gaps {
				f.spacing -= gap.Length
			}

			f.spacing = (f.spacing / time.Duration(len(file.Points))).Round(time.Second)
		}

		f.start, f.steps = file.Start.UTC(), int((file.Length+f.step-1)/f.step)
	}

	values := f.sample
	if format.Events {
		values = f.rates
	}

	series := NewSeries(values(file))
	if series == nil {
		return nil, errors.New("none of its times lie within those of the first load")
	}

	return series, nil
}

// sample gives each step the last row at or before it, which is what a controller would have read.
func (f *Files) sample(file *tracecsv.Series) []float64 {
	values, points, gaps := unrecorded(f.steps), file.Points, file.Gaps

	for i := range values {
		at := f.start.Sub(file.Start) + time.Duration(i)*f.step

		for len(points) > 1 && points[1].After <= at {
			points = points[1:]
		}

		for len(gaps) > 0 && gaps[0].After+gaps[0].Length <= at {
			gaps = gaps[1:]
		}

		if at >= 0 && at < file.Length && (len(gaps) == 0 || at < gaps[0].After) {
			values[i] = points[0].Value
		}
	}

	return values
}

// rates gives each step its arrivals per second.
func (f *Files) rates(file *tracecsv.Series) []float64 {
	values := make([]float64, f.steps)

	for _, point := range file.Points {
		if step := int(math.Floor(float64(file.Start.Sub(f.start)+point.After) / float64(f.step))); step >= 0 && step < f.steps {
			values[step] += point.Value / f.step.Seconds()
		}
	}

	return values
}

// Read gives the first autoscaler's metrics the loads in order. A later autoscaler's metric gets the load
// that the same metric has already, or else the first that is left, so its order does not matter.
func (f *Files) Read(_ context.Context, autoscalers []*autoscaler.Autoscaler) (*History, error) {
	h := &History{Start: f.start, Step: f.step, Spacing: f.spacing, Replicas: f.replicas, Warnings: slices.Clone(f.warnings)}

	var held []measure // by each load that is in use

	for _, a := range autoscalers {
		wanted, names := measuresOf(a)
		if len(names) > len(f.loads) {
			return nil, setting.Errorf("it scales on %s; give {load} once for each, in that order", report.List(names...))
		}

		demand, positions := make([]*Series, len(wanted)), map[measure]int{}

		for i, m := range wanted {
			position, found := positions[m]
			if !found {
				position = f.place(m, wanted, held, positions)
			}

			positions[m], demand[i] = position, f.loads[position]

			if position == len(held) {
				held = append(held, m)
			} else if other := held[position]; other != m && (other.resource || m.resource) {
				h.warn("One load stands for both %s and %s, which have different units. Give each its own.", other.name, m.name)
			}
		}

		h.Demand = append(h.Demand, demand)
	}

	if len(held) < len(f.loads) {
		h.warn("There are %d loads for %s, so the rest are not used.", len(f.loads), report.Quantity(len(held), "metric", "metrics"))
	}

	return h, nil
}

// A measure is what a metric reads. Metrics with equal measures have one demand.
type measure struct {
	name, detail string
	resource     bool
}

// measuresOf returns the measure of each of a's metrics, and the names of those that need a load. A queue and its inflow share one.
func measuresOf(a *autoscaler.Autoscaler) (measures []measure, names []string) {
	for i, metric := range a.Metrics {
		m := measure{metric.Name, fmt.Sprint([]string{metric.Container, metric.Object, metric.Selector}), metric.Kind == autoscaler.Resource}

		switch {
		case carriesArrivals(a, i):
			m = measure{name: queryArrivals}
		case !m.resource && metric.Trigger != nil:
			// Triggers of one type have one name, and only a query tells what they read.
			m.detail = cmp.Or(metric.Trigger.Query, QueryName(a, i))
		}

		if !slices.Contains(measures, m) {
			names = append(names, metric.Name)
		}

		measures = append(measures, m)
	}

	return measures, names
}

// place returns the position of the load for one of an autoscaler's measures: the load that holds it, or else
// the next that is not in use, or else the first that none of its other measures wants or has taken.
func (f *Files) place(m measure, wanted, held []measure, taken map[measure]int) int {
	if position := slices.Index(held, m); position >= 0 {
		return position
	}

	if len(held) < len(f.loads) {
		return len(held)
	}

	position := 0
	for slices.Contains(wanted, held[position]) || slices.Contains(slices.Collect(maps.Values(taken)), position) {
		position++
	}

	return position
}

// HasArrivals reports whether a load is taken for the arrivals of a's backlog without being told so.
// It is for a trigger whose type is a queue. Any other metric's load is that metric.
func (f *Files) HasArrivals(a *autoscaler.Autoscaler) bool {
	trigger := a.Metrics[a.QueueIndex()].Trigger

	return f.capacityKnown && trigger != nil && trigger.Query == ""
}

// Length returns the length of the history.
func (f *Files) Length() time.Duration { return time.Duration(f.steps) * f.step }

// Values returns what the files hold as text that their layout does not change. Baselines hold its checksum.
func (f *Files) Values() []byte {
	text := fmt.Append(nil, f.start.Unix())
	for _, series := range append(slices.Clone(f.loads), f.replicas) {
		if series == nil {
			text = fmt.Append(text, nil)
		} else {
			text = fmt.Appendf(text, "&{%v %v}", series.Values, series.Missing)
		}
	}

	return text
}
