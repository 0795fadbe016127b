// Package forecast works out what Prometheus would store for a fleet that runs
// for a whole retention.
//
// It runs the real round function, meters it as a node does, and gives the
// samples to package cost. Counts of series are exact at any size. Bytes are
// measured when that is within the effort allowed, and otherwise projected from
// a sample of pipelines and of time, with a bound on the error. The same
// input always gives the same forecast.
package forecast

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/spec"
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
	// until Horizon, in and beside so many Environments, and the fleet is Extrapolation times that sample.
	Measured      bool
	Pipelines     int
	Environments  int
	Horizon       time.Duration
	Extrapolation float64

	// Error is the share by which the true block bytes may differ. If StepsToBound is
	// not 0, Error leaves out events after the Horizon or members of environments, which that many steps would include.
	Error        float64
	StepsToBound float64
}

// model is a Fleet with what follows from it.
type model struct {
	Fleet

	meter               *meter.Meter
	view                *metrics.View
	needs               []spec.FieldSet // for each of the view's series, what a pipeline must export to have it
	groups              []group
	roundsPerDay        float64
	byPipeline, byRound bool
}

func (f Fleet) model() *model {
	// One meter serves all, with every field that some pipeline exports.
	var exported spec.FieldSet

	f.Roster.docs.EachSpec(func(s *spec.PipelineSpec) { exported |= s.Exported() })

	m := &model{Fleet: f, byPipeline: f.Labels.Has(metrics.LabelPipeline), byRound: f.Labels.Has(metrics.LabelRound)}
	m.meter = meter.New(f.Name, f.Ruleset, exported)
	m.view = f.Labels.View(m.meter.Shape())
	m.needs = m.exportsNeeded(exported)
	m.groups = f.Roster.groups(m.view, m.byPipeline)

	for _, g := range m.groups {
		m.roundsPerDay += g.roundsPerDay
	}

	return m
}

func (m *model) exportsNeeded(exported spec.FieldSet) []spec.FieldSet {
	needs := make([]spec.FieldSet, len(m.view.Series()))

	for i, field := range spec.Schema().Fields {
		if exported.Has(i) && !slices.Contains(m.Ruleset.Fields(), i) {
			needs[slices.Index(m.view.Series(), metrics.Series{Metric: metrics.GaugeOf(field.Name)})] = 1 << i
		}
	}

	return needs
}

// has reports whether pipelines that export some fields have one of the view's series.
func (m *model) has(exported spec.FieldSet, series int) bool { return m.needs[series]&^exported == 0 }

func (m *model) schedule(node int, until time.Duration) schedule {
	return m.Scraping.schedule(node, m.Roster.nodes, until)
}

// A Size is how large a fleet's telemetry is, as far as arithmetic can tell.
type Size struct {
	Series, EverSeen float64

	// Steps is the work of measuring all of it; see [Fleet.Forecast].
	Steps float64
}

// Size simulates nothing.
func (f Fleet) Size() Size {
	m := f.model()
	counts := m.census()

	return Size{Series: counts.active, EverSeen: counts.everSeen, Steps: m.wholeSteps(counts)}
}

// Forecast measures the fleet if that takes up to twice the given steps, and
// otherwise spends the steps on a sample. A step is one pipeline through one
// round or one scrape, whichever come more often.
func (f Fleet) Forecast(ctx context.Context, steps float64) (*Forecast, error) {
	return f.forecast(ctx, budget{steps: steps, mostShared: mostSharedSteps})
}

// Rough is [Fleet.Forecast] with no work spent on the error, the WAL or the series by metric, which it leaves at zero.
// It gives up sooner on large environments.
func (f Fleet) Rough(ctx context.Context, steps float64) (*Forecast, error) {
	const mostOverspent = 64

	return f.forecast(ctx, budget{steps: steps, rough: true, mostShared: max(mostOverspent*steps, cheapSteps)})
}

func (f Fleet) forecast(ctx context.Context, work budget) (*Forecast, error) {
	m := f.model()

	counts := m.census()
	if counts.samples > 4e18 {
		return nil, cost.ErrTooLarge
	}

	whole := max(m.wholeSteps(counts), m.stepsOf(0, m.everyMember().environments, m.Retention)) <= 2*work.steps

	found, err := m.measure(ctx, work, counts, whole)
	if err != nil {
		return nil, err
	}

	nodes := m.busyNodes()
	line := m.lineBytes(found.plan.units, found.seen)

	forecast := &Forecast{
		Load: cost.Load{
			Series:           int64(counts.active),
			HeadSeries:       int64(counts.head),
			SamplesPerSecond: counts.active / m.Interval.Seconds(),
			TextBytes:        line + found.roundLabelBytes,
		},
		Blocks:        found.blocks,
		EverSeen:      int64(counts.everSeen),
		Samples:       int64(counts.samples),
		Reads:         m.readsOf(found.seen),
		Measured:      found.plan.whole,
		Pipelines:     found.plan.pipelines(),
		Environments:  found.plan.environments,
		Horizon:       found.plan.horizon,
		Extrapolation: found.extrapolation,
		Error:         found.errorBound,
		StepsToBound:  found.plan.stepsToBound,
	}
	forecast.ScrapeBytes = int64(math.Round(counts.active*forecast.Load.TextBytes + nodes*m.headerBytes()))

	if !work.rough {
		forecast.Load.WALBytesPerSample, forecast.SeriesByMetric = m.walBytesPerSample(found.seen, counts.active/nodes), m.seriesByMetric()
	}

	if found.plan.whole {
		forecast.Samples, forecast.Pipelines, forecast.Horizon = found.blocks.Samples, m.Roster.size, m.Retention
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
