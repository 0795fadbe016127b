package forecast

import (
	"context"
	"math"
	"slices"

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

// A frame holds a batch of scrapes of one set of series.
type frame struct {
	times  []int64
	values [][]float64 // by series, then by scrape
}

func newFrame(series, scrapes int) *frame {
	f := &frame{times: make([]int64, scrapes), values: make([][]float64, series)}
	for i := range f.values {
		f.values[i] = make([]float64, scrapes)
	}

	return f
}

// open sizes the frame for the scrapes from first on, as many as it holds and short of limit.
func (f *frame) open(s schedule, first, limit int) {
	f.times = f.times[:min(cap(f.times), limit-first)]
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

// emit simulates one of the sets of [model.together] until the plan's horizon, and gives each track's samples to its sink.
func (m *model) emit(ctx context.Context, tracks []track, p *plan) error {
	environments := m.start(tracks, p)

	if m.byRound {
		return m.emitRounds(ctx, tracks, environments)
	}

	s := m.schedule(tracks[0].node, p.horizon)

	for _, life := range s.lifetimes() {
		if err := m.emitLifetime(ctx, tracks, environments, s, life); err != nil {
			return err
		}
	}

	for _, t := range tracks {
		t.seen.unsteady = slices.ContainsFunc(t.sampled, m.isStillGrowing) || slices.ContainsFunc(environments, isStillChanging)
	}

	return nil
}

func (m *model) emitLifetime(ctx context.Context, tracks []track, environments []*stepper, s schedule, life lifetime) error {
	var scratch pipeline.Outcome

	for _, t := range tracks {
		t.out.begin(m.seriesOf(t.unit, life), t.weight)
	}

	for first := life.from; first < life.to; first += cap(tracks[0].frame.times) {
		for _, t := range tracks {
			t.frame.open(s, first, life.to)
			t.frame.fill(m.identityOf)

			if err := m.scrapeInto(ctx, t.sampled, s, first, &scratch, t.unseen); err != nil {
				return err
			}

			if t.unseen != nil {
				t.seen.uncertain += t.unseen.add(t.frame, first, first == life.from)
			}

			if err := m.scrapeInto(ctx, t.rare, s, first, &scratch, nil); err != nil {
				return err
			}
		}

		if err := m.scrapeInto(ctx, environments, s, first, &scratch, nil); err != nil {
			return err
		}

		for _, t := range tracks {
			t.out.add(t.frame.times, t.frame.values)
			t.seen.scraped(t.frame, first, s.scrapes)
		}
	}

	// A new process counts from 0.
	for _, t := range tracks {
		for _, r := range t.runners {
			t.seen.counted(m, r, t.weight)
			r.clearCounters()
		}

		for _, extra := range t.rare {
			extra.runners[0].clearCounters()
		}

		if err := t.frame.finish(s, life, t.out); err != nil {
			return err
		}
	}

	return nil
}

// scrapeInto runs the groups through the scrapes of the open frames, and folds their runners' tallies into each.
// Unless unseen is nil, the groups are lone pipelines.
func (m *model) scrapeInto(
	ctx context.Context, groups []*stepper, s schedule, first int, scratch *pipeline.Outcome, unseen *unseenChanges,
) error {
	for _, g := range groups {
		if err := ctx.Err(); err != nil {
			return err
		}

		if unseen != nil {
			copy(unseen.before, g.runners[0].tally)
		}

		for scrape := range g.runners[0].frame.times {
			if err := m.runTo(ctx, g, s.roundsBy(first+scrape, g.interval), scratch); err != nil {
				return err
			}

			for _, r := range g.runners {
				values := r.frame.values
				for _, c := range r.columns {
					c.fold(&values[c.series][scrape], r)
				}
			}

			if unseen != nil {
				unseen.note(g.runners[0], scrape)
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
