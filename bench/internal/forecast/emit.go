package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	prommodel "github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// batch is the number of scrapes that are simulated and then encoded together,
// few enough to stay in the processor's cache.
const batch = 256

// A sink takes sets of series, one set after another.
type sink interface {
	// begin starts a set. Each series stands for weight series, and one without labels is left out.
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
	columns  []column
	backlog  backlog

	reads, idleReads int64
}

func (m *model) start(members []member) []runner {
	runners := make([]runner, len(members))

	for i, member := range members {
		doc := m.Roster.docs.Pipeline(member.index)
		if member.events != nil {
			member.events(&doc.Spec.Simulation)
		}

		runners[i] = runner{
			Pipeline: pipeline.New(doc, m.Ruleset), interval: time.Duration(doc.Spec.Interval),
			weight: member.weight, tally: m.meter.NewTally(), columns: m.columnsOf(doc.Spec.Exported()),
		}
	}

	return runners
}

// runTo runs r until it has done so many rounds.
func (m *model) runTo(ctx context.Context, r *runner, rounds int64, outcome *pipeline.Outcome) error {
	const roundsBetweenChecks = 256

	for r.Round() < rounds {
		if r.Round()%roundsBetweenChecks == 0 && ctx.Err() != nil {
			return ctx.Err()
		}

		if err := r.Step(outcome); err != nil {
			return fmt.Errorf("pipeline %q is stalled in %w", r.Document().Metadata.Name, err)
		}

		m.meter.Record(r.tally, r.Pipeline, outcome)
		r.backlog.note(r.Round(), outcome.Totals.PeakQueue)

		r.reads += outcome.Totals.Reads
		if outcome.Totals.Actions == 0 {
			r.idleReads += outcome.Totals.Reads
		}
	}

	return nil
}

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
	s.fillTimestamps(f.times, first)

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

// finish ends a lifetime's series. If they end before the time does, Prometheus
// marks them stale in the next scrape.
func (f *frame) finish(s schedule, t lifetime, out sink) error {
	if t.to < s.scrapes {
		f.open(s, t.to, t.to+1)
		f.fill(func(int) float64 { return math.Float64frombits(value.StaleNaN) })
		out.add(f.times, f.values)
	}

	return out.end()
}

// emit simulates a unit until the plan's horizon, and gives its samples to out.
func (m *model) emit(ctx context.Context, u *unit, p *plan, out sink, seen *observations) error {
	if m.byRound {
		return m.emitRounds(ctx, u, out)
	}

	s, f := m.schedule(u.node, p.horizon), newFrame(len(m.view.Series()))
	runners, extra, unseen := m.start(u.members), m.start(u.extra), m.newUnseenChanges(u)

	for i := range runners {
		runners[i].backlog = newBacklog(p, runners[i].interval)
	}

	var outcome pipeline.Outcome

	for _, t := range s.lifetimes() {
		out.begin(m.seriesOf(u, t), u.weight)

		for first := t.from; first < t.to; first += batch {
			f.open(s, first, t.to)
			f.fill(m.identityOf)

			if err := m.scrapeInto(ctx, f, runners, s, first, &outcome, unseen); err != nil {
				return err
			}

			if unseen != nil {
				seen.uncertain += unseen.add(f, first, first == t.from)
			}

			if err := m.scrapeInto(ctx, f, extra, s, first, &outcome, nil); err != nil {
				return err
			}

			out.add(f.times, f.values)
			seen.scraped(f, first, s.scrapes)
		}

		// A new process counts from 0.
		for i := range runners {
			seen.counted(m, &runners[i], u.weight)
			runners[i].clearCounters()
		}

		for i := range extra {
			extra[i].clearCounters()
		}

		if err := f.finish(s, t, out); err != nil {
			return err
		}
	}

	seen.growing = slices.ContainsFunc(runners, m.isStillGrowing)

	return nil
}

// scrapeInto runs the runners through the frame's scrapes, and folds their tallies into each.
func (m *model) scrapeInto(
	ctx context.Context, f *frame, runners []runner, s schedule, first int, outcome *pipeline.Outcome, unseen *unseenChanges,
) error {
	for i := range runners {
		r := &runners[i]

		if err := ctx.Err(); err != nil {
			return err
		}

		if unseen != nil {
			copy(unseen.before, r.tally)
		}

		for scrape := range f.times {
			if err := m.runTo(ctx, r, s.roundsBy(first+scrape, r.interval), outcome); err != nil {
				return err
			}

			for _, c := range r.columns {
				c.fold(&f.values[c.series][scrape], r)
			}

			if unseen != nil {
				unseen.note(r, scrape)
			}
		}
	}

	return nil
}

// A column says into which series of a view an entry of a tally goes, and how.
type column struct {
	entry, series int
	gauge         bool
}

// fold takes one entry into its series, with a weight: counters by sum, gauges by max.
func (c column) fold(into *float64, r *runner) {
	if v := float64(r.tally[c.entry]); !c.gauge {
		*into += r.weight * v
	} else if v > *into {
		*into = v
	}
}

// columnsOf returns the columns of a pipeline that exports some fields.
func (m *model) columnsOf(exported spec.FieldSet) []column {
	var columns []column

	for entry := range m.meter.Shape().Series {
		if series := m.view.SeriesIndex(entry); m.has(exported, series) {
			columns = append(columns, column{entry: entry, series: series, gauge: m.view.Series()[series].Metric.Kind() == metrics.Gauge})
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

func (r *runner) clearCounters() {
	r.reads, r.idleReads = 0, 0

	for _, c := range r.columns {
		if !c.gauge {
			r.tally[c.entry] = 0
		}
	}
}

// seriesOf returns the labels of a unit's series as Prometheus stores them. Those that it lacks have none.
func (m *model) seriesOf(u *unit, t lifetime, more ...metrics.Label) []labels.Labels {
	all := make([]labels.Labels, len(m.view.Series()))
	builder, instance := labels.NewScratchBuilder(10), t.instance()

	for i, series := range m.view.Series() {
		if !m.has(u.exported, i) {
			continue
		}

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
