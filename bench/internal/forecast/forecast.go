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
	"slices"
	"strings"
	"time"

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

// Without returns a selection less one label.
func Without(selection metrics.Selection, label string) metrics.Selection {
	names := slices.DeleteFunc(selection.Names(), func(name string) bool { return name == label })

	// What is left of a valid list is valid. The comma keeps a label called "none" a label.
	rest, _ := metrics.ParseSelection(strings.Join(names, ",") + ",")

	return rest
}
