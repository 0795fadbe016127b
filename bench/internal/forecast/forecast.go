// Package forecast works out what Prometheus would store for a fleet that runs
// for a whole retention.
//
// It runs the real round function, meters it as a node does, and gives the
// samples to package cost. Counts of series are exact at any size. Bytes are
// measured when that is within the effort allowed, and otherwise projected from
// a sample of pipelines and of time, with an estimate of the error. The same
// input always gives the same forecast.
package forecast

import (
	"context"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A Fleet is pipelines under a ruleset, as Prometheus scrapes them.
type Fleet struct {
	Scraping

	Roster  *Roster
	Name    string // of the ruleset
	Ruleset *controller.Ruleset
	Labels  metrics.Selection
}

// A Forecast is a fleet's telemetry over one retention.
type Forecast struct {
	Load        cost.Load
	Blocks      cost.Blocks
	EverSeen    int64 // series
	Samples     int64
	ScrapeBytes int64 // of text, over all nodes
	Reads       Reads

	SeriesByMetric map[string]int64

	// Measured is true if every sample was encoded. If not, Pipelines were simulated
	// until Horizon, and the block bytes may be off by the share Doubt.
	Measured  bool
	Pipelines int
	Horizon   time.Duration
	Doubt     float64
}

// model is a Fleet with what follows from it.
type model struct {
	Fleet

	meter               *meter.Meter
	view                *metrics.View
	columns             []column
	groups              []group
	roundsPerDay        float64
	byPipeline, byRound bool
}

func (f Fleet) model() *model {
	m := &model{Fleet: f, meter: meter.New(f.Name, f.Ruleset), byPipeline: f.Labels.Has(metrics.LabelPipeline), byRound: f.Labels.Has(metrics.LabelRound)}
	m.view = f.Labels.View(m.meter.Shape())
	m.columns = columnsOf(m.view, len(m.meter.Shape().Series))
	m.groups = f.Roster.groups(m.view, m.byPipeline)

	for _, g := range m.groups {
		m.roundsPerDay += g.roundsPerDay
	}

	return m
}

func (m *model) schedule(node int, until time.Duration) schedule {
	return m.Scraping.schedule(node, m.Roster.nodes, until)
}

// A Size is how large a fleet's telemetry is, as far as arithmetic can tell.
type Size struct {
	Series, EverSeen, Samples float64

	// Steps is the work of measuring all of it; see [Fleet.Forecast].
	Steps float64
}

// Size simulates nothing.
func (f Fleet) Size() Size {
	m := f.model()
	counts := m.census()

	return Size{Series: counts.active, EverSeen: counts.everSeen, Samples: counts.samples, Steps: m.wholeSteps(counts)}
}

// Forecast measures the fleet if that takes up to twice the given steps, and
// otherwise spends the steps on a sample. A step is one pipeline through one
// round or one scrape, whichever come more often.
func (f Fleet) Forecast(ctx context.Context, steps float64) (*Forecast, error) {
	m := f.model()

	counts := m.census()
	if counts.samples > 4e18 {
		return nil, cost.ErrTooLarge
	}

	whole := m.wholeSteps(counts) <= 2*steps

	found, err := m.measure(ctx, steps, counts, whole)
	if err != nil {
		return nil, err
	}

	nodes := m.busyNodes()
	line := m.lineBytes(found.plan.units, found.seen)

	forecast := &Forecast{
		Load: cost.Load{
			Series:            int64(counts.active),
			HeadSeries:        int64(counts.head),
			SamplesPerSecond:  counts.active / m.Interval.Seconds(),
			TextBytes:         line + found.roundLabelBytes,
			WALBytesPerSample: m.walBytesPerSample(found.seen, counts.active/nodes),
		},
		Blocks:         found.blocks,
		EverSeen:       int64(counts.everSeen),
		Samples:        int64(counts.samples),
		Reads:          m.readsOf(found.seen),
		SeriesByMetric: map[string]int64{},
		Measured:       found.whole,
		Pipelines:      found.plan.pipelines(),
		Horizon:        found.plan.horizon,
		Doubt:          found.doubt,
	}
	forecast.ScrapeBytes = int64(math.Round(counts.active*forecast.Load.TextBytes + nodes*m.headerBytes()))

	if found.whole {
		forecast.Samples, forecast.Pipelines, forecast.Horizon = found.blocks.Samples, m.Roster.size, m.Retention
	}

	for _, series := range m.view.Series() {
		forecast.SeriesByMetric[series.Metric.Name()] += forecast.Load.Series / int64(len(m.view.Series()))
	}

	return forecast, nil
}

func (m *model) busyNodes() float64 {
	busy := map[int]bool{}
	for _, g := range m.groups {
		busy[g.node] = true
	}

	return float64(len(busy))
}

// A measurement is the blocks of a plan, and what was seen on the way.
type measurement struct {
	plan   plan
	seen   []observations // for each of the plan's units
	blocks cost.Blocks
	whole  bool
	doubt  float64

	roundLabelBytes float64
}

func (m *model) measure(ctx context.Context, steps float64, counts census, whole bool) (measurement, error) {
	switch {
	case m.byRound:
		return m.measureRounds(ctx, steps, counts, whole)
	case whole:
		return m.run(ctx, m.wholePlan())
	}

	p, err := m.samplePlan(steps)
	if err != nil {
		return measurement{}, err
	}

	found, err := m.run(ctx, p)
	if err != nil || !p.thinned {
		return found, err
	}

	// A sum over a sample of pipelines is rougher than the sum over all, and no
	// variance shows by how much. What the last fourfold growth of the sample
	// changed, each fourfold that is still missing might.
	quarter, err := m.run(ctx, m.planFor(max(p.pipelines()/4, 1), p.horizon))
	change := math.Abs(float64(quarter.blocks.Bytes.Total)/float64(found.blocks.Bytes.Total) - 1)
	found.doubt += max(change, leastSumDoubt) * max(1, math.Log2(float64(m.Roster.size)/float64(p.pipelines()))/2)

	return found, err
}

// measureRounds takes the reads and typical values from the fleet without the
// round label, and the blocks from the fleet with it.
func (m *model) measureRounds(ctx context.Context, steps float64, counts census, whole bool) (measurement, error) {
	plain := m.Fleet
	plain.Labels = Without(m.Labels, metrics.LabelRound)
	plainModel := plain.model()

	found, err := plainModel.measure(ctx, steps/4, census{}, whole)
	if err != nil {
		return measurement{}, err
	}

	var rounds measurement

	if whole {
		rounds, err = m.run(ctx, found.plan)
	} else {
		rounds, err = m.projectRounds(ctx, steps, counts, found.seen[0].last())
	}

	found.blocks, found.doubt, found.whole = rounds.blocks, rounds.doubt, whole
	found.roundLabelBytes = float64(len(`round="",`)) + math.Ceil(math.Log10(counts.everSeen/float64(m.unitCount()*len(m.view.Series()))+1))

	return found, err
}

// Without returns a selection less one label.
func Without(selection metrics.Selection, label string) metrics.Selection {
	names := slices.DeleteFunc(selection.Names(), func(name string) bool { return name == label })

	// What is left of a valid list is valid. The comma keeps a label called "none" a label.
	rest, _ := metrics.ParseSelection(strings.Join(names, ",") + ",")

	return rest
}

// The parts of a projection's doubt that no variance gives. They are set so that
// TestProjectionsHoldAtTenTimesTheSample finds the truth within the doubt.
const (
	indexDoubt    = 0.003 // varints and padding, seen through a sample
	repeatDoubt   = 0.01  // counters' bit patterns, seen over part of the time
	leastSumDoubt = 0.01
)

// run carries a plan out.
func (m *model) run(ctx context.Context, p plan) (measurement, error) {
	const mostDonors = 2048

	var store cost.Store

	sinks, seen := make([]storeSink, len(p.units)), make([]observations, len(p.units))

	err := forEach(ctx, len(p.units), func(ctx context.Context, i int) error {
		sinks[i].store, seen[i].brief = &store, i%(len(p.units)/mostDonors+1) != 0

		return m.emit(ctx, &p.units[i], p.horizon, &sinks[i], &seen[i])
	})
	if err != nil {
		return measurement{}, err
	}

	blocks, err := store.Blocks(m.Retention, cost.Projection{Values: m.valueCopies(p.units), Measured: p.horizon, Span: m.Retention})
	found := measurement{plan: p, seen: seen, blocks: blocks, whole: p.whole}

	if !p.whole {
		found.doubt = indexDoubt + samplingDoubt(sinks, float64(len(p.units))/float64(m.unitCount()))
	}

	if p.horizon < m.Retention {
		found.doubt += blocks.Drift + repeatDoubt*(1-float64(p.horizon)/float64(m.Retention))
	}

	return found, err
}

// samplingDoubt returns two standard errors of the sum of an ordered sample, as a
// share of it. The variance is taken from the differences between neighbours, as
// suits an even draw from a sorted list.
func samplingDoubt(sample []storeSink, shareSampled float64) float64 {
	var sum, squares float64

	for i, s := range sample {
		sum += s.bytes

		if i > 0 {
			squares += (s.bytes - sample[i-1].bytes) * (s.bytes - sample[i-1].bytes) / 2
		}
	}

	count := float64(len(sample))

	return 2 * math.Sqrt(squares*count/max(count-1, 1)*(1-shareSampled)) / sum
}

// A storeSink puts series into a store.
type storeSink struct {
	store  *cost.Store
	open   []*cost.Appender
	weight float64
	bytes  float64 // of the chunks of the finished sets, weighted
}

func (s *storeSink) begin(series []labels.Labels, weight float64) {
	s.weight = weight

	for _, names := range series {
		s.open = append(s.open, s.store.Add(names, weight))
	}
}

func (s *storeSink) add(times []int64, values [][]float64) {
	for i, appender := range s.open {
		appender.Append(times, values[i])
	}
}

func (s *storeSink) end() error {
	for _, appender := range s.open {
		s.bytes += s.weight * float64(appender.ChunkBytes())
	}

	s.open = nil

	return nil
}

// forEach calls visit for 0 to count-1 on every core. If calls fail, it returns
// the error of the lowest index, so that the error does not depend on timing.
func forEach(ctx context.Context, count int, visit func(ctx context.Context, i int) error) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))

	errs := make([]error, count)

	for i := 0; i < count && failed.Err() == nil; i++ {
		group.Go(func() error {
			errs[i] = visit(ctx, i)

			return errs[i]
		})
	}

	if group.Wait() != nil {
		return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}

	return ctx.Err()
}
