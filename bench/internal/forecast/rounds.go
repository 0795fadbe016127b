package forecast

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Under the round label, each round adds a set of series that keep that round's
// values until their process ends. Where pipelines of different intervals share
// series, those are added at the pace of the fastest.

// emitRounds simulates tracks that have been started, and gives out the series of every round.
func (m *model) emitRounds(ctx context.Context, tracks []track, environments []*stepper) error {
	var scratch pipeline.Outcome

	s := m.schedule(tracks[0].node, m.Retention)
	lifetimes, values, groups := s.lifetimes(), make([]float64, len(m.view.Series())), slices.Clone(environments)

	for _, t := range tracks {
		groups = append(groups, t.sampled...)
	}

	for round := int64(0); ; round++ {
		isOver := func(interval time.Duration) bool { return round >= s.roundsBy(s.scrapes-1, interval) }

		groups = slices.DeleteFunc(groups, func(g *stepper) bool { return isOver(g.interval) })
		if len(groups) == 0 {
			return nil
		}

		for _, g := range groups {
			if err := m.runTo(ctx, g, round+1, &scratch); err != nil {
				return err
			}
		}

		for i := range tracks {
			t := &tracks[i]
			if isOver(t.interval) {
				continue
			}

			t.runners = slices.DeleteFunc(t.runners, func(r *runner) bool { return isOver(r.interval) })
			m.takeRound(values, t.runners)

			set := roundSet{unit: t.unit, round: round, weight: 1, values: values}
			if err := m.emitRoundSet(ctx, set, s, lifetimes, t.frame, t.out); err != nil {
				return err
			}
		}
	}
}

// takeRound sets the values to the runners' tallies, and clears their counters.
func (m *model) takeRound(values []float64, runners []*runner) {
	for series := range values {
		values[series] = m.identityOf(series)
	}

	for _, r := range runners {
		for _, c := range r.columns {
			c.fold(&values[c.series], r)
		}

		r.clearCounters()
	}
}

// A roundSet is the series of one round of one unit.
type roundSet struct {
	unit   *unit
	round  int64
	weight float64
	values []float64
}

func (m *model) emitRoundSet(ctx context.Context, b roundSet, s schedule, lifetimes []lifetime, f *frame, out sink) error {
	appears := s.firstFrom(time.Duration(b.round) * b.unit.interval)
	t := lifetimes[sort.Search(len(lifetimes), func(i int) bool { return lifetimes[i].to > appears })]

	out.begin(m.seriesOf(b.unit, t, metrics.Label{Name: metrics.LabelRound, Value: strconv.FormatInt(b.round, 10)}), b.weight)

	for first := appears; first < t.to; first += cap(f.times) {
		if err := ctx.Err(); err != nil {
			return err
		}

		f.open(s, first, t.to)

		if first == appears {
			f.fill(func(series int) float64 { return b.values[series] })
		}

		out.add(f.times, f.values)
	}

	return f.finish(s, t, out)
}

// projectRounds prices a sample of round sets, spread evenly over the retention and
// over the units. A series that never changes takes the same bytes whatever its
// value, so all have the given values and nothing is simulated.
func (m *model) projectRounds(ctx context.Context, steps float64, counts census, values []float64) (measurement, error) {
	each := counts.samples/counts.everSeen + stepsPerSet
	if leastRoundSets*each*float64(len(values)) > mostSamples {
		return measurement{}, ErrTooFine
	}

	// With no simulation, a step is several times as cheap.
	sets := m.censusOf(func(series int) bool { return m.view.Series()[series].Metric == metrics.Rounds }).everSeen
	count := max(leastRoundSets, int(min(2*steps/each, sets)))
	units := m.roundSetUnits(count)
	roundSets := m.drawRoundSets(units, count, sets)

	lifetimes, rounds := map[int][]lifetime{}, map[int64]bool{}

	for _, b := range roundSets {
		rounds[b.round] = true

		if lifetimes[b.unit.node] == nil {
			lifetimes[b.unit.node] = m.schedule(b.unit.node, m.Retention).lifetimes()
		}
	}

	var store cost.Store

	sinks := make([]storeSink, len(roundSets))

	err := parallel.Each(ctx, len(roundSets), func(i int) error {
		b := roundSets[i]
		b.values, sinks[i].store = values, &store

		return m.emitRoundSet(ctx, b, m.schedule(b.unit.node, m.Retention), lifetimes[b.unit.node], newFrame(len(values), batch), &sinks[i])
	})
	if err != nil {
		return measurement{}, err
	}

	copies := m.valueCopies(units)
	copies.Values[metrics.LabelRound] = float64(slices.Max(slices.Collect(maps.Keys(rounds)))+1) / float64(len(rounds))

	blocks, err := store.BlocksContext(ctx, m.Retention, copies)

	draws := make([]draw, len(roundSets))
	for i, b := range roundSets {
		draws[i] = draw{weight: b.weight, bytes: sinks[i].bytes}
	}

	// Each set stands for a stretch of rounds, over which the bytes fall by 1 ÷ count of the first set's.
	bound := indexAllowance + samplingError(draws) + 1/float64(count)

	return measurement{blocks: blocks, errorBound: bound, extrapolation: sets / float64(len(roundSets))}, err
}

// drawRoundSets returns up to count round sets, earliest first, that together stand for so many sets of series.
func (m *model) drawRoundSets(units []unit, count int, sets float64) []roundSet {
	type identity struct {
		unit  *unit
		round int64
	}

	var (
		roundSets []roundSet
		indexes   = map[identity]int{}
		total     float64
	)

	for i := range count {
		// Even steps could keep time with the failovers.
		place := 0.5
		if m.FailoversPerDay > 0 {
			place = uniform(i)
		}

		u := &units[i%len(units)]
		s := m.schedule(u.node, m.Retention)
		rounds := float64(s.roundsBy(s.scrapes-1, u.interval))
		id := identity{unit: u, round: int64((float64(i) + place) / float64(count) * rounds)}

		if _, drawn := indexes[id]; !drawn {
			indexes[id], roundSets = len(roundSets), append(roundSets, roundSet{unit: u, round: id.round})
		}

		roundSets[indexes[id]].weight += rounds
		total += rounds
	}

	for i := range roundSets {
		roundSets[i].weight *= sets / total
	}

	return roundSets
}

// roundSetUnits returns up to count units, in an order that has no pattern.
func (m *model) roundSetUnits(count int) []unit {
	var units []unit

	if m.byPipeline {
		units = m.pipelineUnits(m.Roster.cellMembers(func(cell) bool { return true }), count)
	} else {
		for _, i := range sample.Spaced(len(m.groups), count) {
			units = append(units, unit{group: m.groups[i]})
		}
	}

	for i := range units {
		other := int(uniform(i) * float64(i+1))
		units[i], units[other] = units[other], units[i]
	}

	return units
}
