package forecast

import (
	"context"
	"fmt"
	"math"
	"time"

	prommodel "github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/metrics"
)

// batch is the number of scrapes that are simulated and then encoded together,
// few enough to stay in the processor's cache.
const batch = 256

// A sink takes sets of series, one set after another.
type sink interface {
	// begin starts a set. Each series stands for weight series.
	begin(series []labels.Labels, weight float64)
	// add gives each series of the set a sample at each time. It keeps no slice.
	add(times []int64, values [][]float64)
	// end finishes the set.
	end() error
}

// A runner is a pipeline being simulated.
type runner struct {
	*pipeline.Pipeline

	interval time.Duration
	weight   float64
	tally    metrics.Tally

	reads, idleReads int64
}

func (m *model) start(u *unit) []runner {
	runners := make([]runner, len(u.members))

	for i, member := range u.members {
		doc := m.Roster.pipeline(member.index)
		runners[i] = runner{Pipeline: pipeline.New(doc, m.Ruleset), interval: time.Duration(doc.Spec.Interval), weight: member.weight, tally: m.meter.NewTally()}
	}

	return runners
}

// runTo runs r until it has done so many rounds.
func (m *model) runTo(r *runner, rounds int64, outcome *pipeline.Outcome) error {
	for r.Round() < rounds {
		if err := r.Step(outcome); err != nil {
			return &StallError{Pipeline: r.Document().Metadata.Name, Err: err}
		}

		m.meter.Record(r.tally, r.Pipeline, outcome)

		r.reads += outcome.Totals.Reads
		if outcome.Totals.Actions == 0 {
			r.idleReads += outcome.Totals.Reads
		}
	}

	return nil
}

// A StallError says that a pipeline met a round that it cannot run.
type StallError struct {
	Pipeline string
	Err      error
}

func (e *StallError) Error() string {
	return fmt.Sprintf("pipeline %q is stalled in %v", e.Pipeline, e.Err)
}

func (e *StallError) Unwrap() error { return e.Err }

// A frame holds a batch of scrapes of one set of series.
type frame struct {
	times  []int64
	values [][]float64 // by series, then by scrape
}

func newFrame(series int) *frame {
	f := &frame{times: make([]int64, batch), values: make([][]float64, series)}
	for i := range f.values {
		f.values[i] = make([]float64, batch)
	}

	return f
}

// open sizes the frame for the scrapes from first on, up to a batch and short of limit.
func (f *frame) open(s schedule, first, limit int) {
	f.times = f.times[:min(batch, limit-first)]
	s.stamp(f.times, first)

	for i := range f.values {
		f.values[i] = f.values[i][:len(f.times)]
	}
}

// fill gives each series one value throughout.
func (f *frame) fill(valueOf func(series int) float64) {
	for series, values := range f.values {
		v := valueOf(series)
		for i := range values {
			values[i] = v
		}
	}
}

// scrape returns a copy of the values in one of the frame's scrapes.
func (f *frame) scrape(i int) []float64 {
	values := make([]float64, len(f.values))
	for series := range values {
		values[series] = f.values[series][i]
	}

	return values
}

// finish ends a tenure's series. If they end before the time does, Prometheus
// marks them stale in the next scrape.
func (f *frame) finish(s schedule, t tenure, out sink) error {
	if t.to < s.scrapes {
		f.open(s, t.to, t.to+1)
		f.fill(func(int) float64 { return math.Float64frombits(value.StaleNaN) })
		out.add(f.times, f.values)
	}

	return out.end()
}

// emit simulates a unit until the horizon, and gives its samples to out.
func (m *model) emit(ctx context.Context, u *unit, horizon time.Duration, out sink, seen *observations) error {
	if m.byRound {
		return m.emitRounds(ctx, u, out)
	}

	var outcome pipeline.Outcome

	s, runners, f := m.schedule(u.node, horizon), m.start(u), newFrame(len(m.view.Series()))
	unseen := m.newUnseenChanges(u)

	for _, t := range s.tenures() {
		out.begin(m.seriesOf(u, t), u.weight)

		for first := t.from; first < t.to; first += batch {
			if err := ctx.Err(); err != nil {
				return err
			}

			f.open(s, first, t.to)
			f.fill(m.identityOf)

			for i := range runners {
				if err := m.scrapeInto(f, &runners[i], s, first, &outcome, unseen); err != nil {
					return err
				}
			}

			if unseen != nil {
				seen.restored += unseen.restore(f, first, first == t.from)
			}

			out.add(f.times, f.values)
			seen.scraped(f, first, s.scrapes)
		}

		// A new process counts from 0.
		for i := range runners {
			seen.counted(m, &runners[i], u.weight)
			m.clearCounters(&runners[i])
		}

		if err := f.finish(s, t, out); err != nil {
			return err
		}
	}

	return nil
}

// scrapeInto runs r through the frame's scrapes, and folds its tally into each.
func (m *model) scrapeInto(f *frame, r *runner, s schedule, first int, outcome *pipeline.Outcome, unseen *unseenChanges) error {
	if unseen != nil {
		copy(unseen.before, r.tally)
	}

	for scrape := range f.times {
		if err := m.runTo(r, s.roundsBy(first+scrape, r.interval), outcome); err != nil {
			return err
		}

		for i, c := range m.columns {
			c.fold(&f.values[c.series][scrape], r.tally[i], r.weight)
		}

		if unseen != nil {
			unseen.note(m.columns, r, scrape)
		}
	}

	return nil
}

// A column says into which series of a view an entry of a tally goes, and how.
type column struct {
	series int
	gauge  bool
}

// fold is [metrics.View.Fold] for one entry, with a weight.
func (c column) fold(into *float64, entry int64, weight float64) {
	if v := float64(entry); !c.gauge {
		*into += weight * v
	} else if v > *into {
		*into = v
	}
}

// columnsOf asks the view where it folds each entry.
func columnsOf(view *metrics.View, entries int) []column {
	columns := make([]column, entries)

	for i := range columns {
		tally, values := make(metrics.Tally, entries), make([]int64, len(view.Series()))
		tally[i] = 1
		view.Fold(values, tally)

		for series, v := range values {
			if v == 1 {
				columns[i] = column{series: series, gauge: view.Series()[series].Metric.Kind() == metrics.Gauge}
			}
		}
	}

	return columns
}

// identityOf returns a series' value before anything is folded into it.
func (m *model) identityOf(series int) float64 {
	if m.view.Series()[series].Metric.Kind() == metrics.Gauge {
		return math.Inf(-1)
	}

	return 0
}

func (m *model) clearCounters(r *runner) {
	r.reads, r.idleReads = 0, 0

	for i, c := range m.columns {
		if !c.gauge {
			r.tally[i] = 0
		}
	}
}

// seriesOf returns the labels of a unit's series as Prometheus stores them.
func (m *model) seriesOf(u *unit, t tenure, more ...metrics.Label) []labels.Labels {
	all := make([]labels.Labels, len(m.view.Series()))
	builder, instance := labels.NewScratchBuilder(10), t.instance()

	for i, series := range m.view.Series() {
		builder.Reset()
		builder.Add(prommodel.MetricNameLabel, series.Metric.Name())
		builder.Add(prommodel.InstanceLabel, instance)
		builder.Add(prommodel.JobLabel, "watchbill")

		for _, list := range [][]metrics.Label{u.labels, series.Labels(), more} {
			for _, label := range list {
				builder.Add(label.Name, label.Value)
			}
		}

		builder.Sort()
		all[i] = builder.Labels()
	}

	return all
}
