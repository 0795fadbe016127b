package forecast

import (
	"context"
	"maps"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Under the round label, each round is the birth of a set of series that keep
// that round's values until their process ends. Where pipelines of different
// intervals share series, those are born at the pace of the fastest.

// emitRounds simulates a unit, and gives out the series of every round.
func (m *model) emitRounds(ctx context.Context, u *unit, out sink) error {
	var outcome pipeline.Outcome

	s, runners, f := m.schedule(u.node, m.Retention), m.start(u), newFrame(len(m.view.Series()))
	tenures, values := s.tenures(), make([]float64, len(m.view.Series()))

	for round := range s.roundsBy(s.scrapes-1, u.interval) {
		for series := range values {
			values[series] = m.identityOf(series)
		}

		for i := range runners {
			r := &runners[i]
			if round >= s.roundsBy(s.scrapes-1, r.interval) {
				continue
			}

			m.clearCounters(r)

			if err := m.runTo(r, round+1, &outcome); err != nil {
				return err
			}

			for entry, c := range m.columns {
				c.fold(&values[c.series], r.tally[entry], r.weight)
			}
		}

		if err := m.emitBirth(ctx, birth{unit: u, round: round, weight: 1, values: values}, s, tenures, f, out); err != nil {
			return err
		}
	}

	return nil
}

// A birth is the series of one round of one unit.
type birth struct {
	unit   *unit
	round  int64
	weight float64
	values []float64
}

func (m *model) emitBirth(ctx context.Context, b birth, s schedule, tenures []tenure, f *frame, out sink) error {
	born := s.firstFrom(time.Duration(b.round) * b.unit.interval)
	t := tenures[sort.Search(len(tenures), func(i int) bool { return tenures[i].to > born })]

	out.begin(m.seriesOf(b.unit, t, metrics.Label{Name: metrics.LabelRound, Value: strconv.FormatInt(b.round, 10)}), b.weight)

	for first := born; first < t.to; first += batch {
		if err := ctx.Err(); err != nil {
			return err
		}

		f.open(s, first, t.to)

		if first == born {
			f.fill(func(series int) float64 { return b.values[series] })
		}

		out.add(f.times, f.values)
	}

	return f.finish(s, t, out)
}

// projectRounds prices a sample of births, spread evenly over the retention and
// over the units. A series that never changes takes the same bytes whatever its
// value, so all have the given values and nothing is simulated.
func (m *model) projectRounds(ctx context.Context, steps float64, counts census, values []float64) (measurement, error) {
	each := counts.samples/counts.everSeen + stepsPerSet
	if leastBirths*each*float64(len(values)) > mostSamples {
		return measurement{}, ErrTooFine
	}

	// With no simulation, a step is several times as cheap.
	sets := counts.everSeen / float64(len(values))
	count := max(leastBirths, int(min(2*steps/each, sets)))
	units := m.birthUnits(count)
	births := m.drawBirths(units, count, sets)

	tenures, rounds := map[int][]tenure{}, map[int64]bool{}

	for _, b := range births {
		rounds[b.round] = true

		if tenures[b.unit.node] == nil {
			tenures[b.unit.node] = m.schedule(b.unit.node, m.Retention).tenures()
		}
	}

	var store cost.Store

	sinks := make([]storeSink, len(births))

	err := forEach(ctx, len(births), func(ctx context.Context, i int) error {
		b := births[i]
		b.values, sinks[i].store = values, &store

		return m.emitBirth(ctx, b, m.schedule(b.unit.node, m.Retention), tenures[b.unit.node], newFrame(len(values)), &sinks[i])
	})
	if err != nil {
		return measurement{}, err
	}

	copies := m.valueCopies(units)
	copies[metrics.LabelRound] = float64(slices.Max(slices.Collect(maps.Keys(rounds)))+1) / float64(len(rounds))

	blocks, err := store.Blocks(m.Retention, cost.Projection{Values: copies})

	return measurement{blocks: blocks, doubt: indexDoubt + samplingDoubt(sinks, 0) + 1/float64(count)}, err
}

// drawBirths returns up to count births, earliest first, that together stand for so many sets of series.
func (m *model) drawBirths(units []unit, count int, sets float64) []birth {
	type identity struct {
		unit  *unit
		round int64
	}

	var (
		births  []birth
		indexes = map[identity]int{}
		total   float64
	)

	for i := range count {
		// Even steps could keep time with the failovers.
		place := 0.5
		if m.FailoversPerDay > 0 {
			place = fraction(i)
		}

		u := &units[i%len(units)]
		s := m.schedule(u.node, m.Retention)
		rounds := float64(s.roundsBy(s.scrapes-1, u.interval))
		id := identity{unit: u, round: int64((float64(i) + place) / float64(count) * rounds)}

		if _, drawn := indexes[id]; !drawn {
			indexes[id], births = len(births), append(births, birth{unit: u, round: id.round})
		}

		births[indexes[id]].weight += rounds
		total += rounds
	}

	for i := range births {
		births[i].weight *= sets / total
	}

	return births
}

// birthUnits returns up to count units, in an order that has no pattern.
func (m *model) birthUnits(count int) []unit {
	var units []unit

	if m.byPipeline {
		units = m.pipelineUnits(count)
	} else {
		for i := range min(count, len(m.groups)) {
			g := m.groups[midpoint(i, min(count, len(m.groups)), len(m.groups))]
			units = append(units, unit{node: g.node, labels: g.labels, interval: g.interval})
		}
	}

	for i := range units {
		other := int(fraction(i) * float64(i+1))
		units[i], units[other] = units[other], units[i]
	}

	return units
}
