package forecast

import (
	"context"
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
	count := max(leastBirths, int(min(2*steps/each, counts.everSeen/float64(len(values)))))
	units := m.birthUnits(count)

	type timetable struct {
		schedule schedule
		tenures  []tenure
	}

	var (
		store      cost.Store
		timetables = map[int]timetable{}
		births     = make([]birth, count)
		sinks      = make([]storeSink, count)
		rounds     = map[int64]bool{}
		mostRounds int64
		sampled    float64
	)

	for i := range births {
		u := &units[i%len(units)]
		if _, found := timetables[u.node]; !found {
			s := m.schedule(u.node, m.Retention)
			timetables[u.node] = timetable{s, s.tenures()}
		}

		// Even steps could keep time with the failovers.
		place := 0.5
		if m.FailoversPerDay > 0 {
			place = fraction(i)
		}

		s := timetables[u.node].schedule
		all := s.roundsBy(s.scrapes-1, u.interval)
		births[i] = birth{unit: u, round: int64((float64(i) + place) / float64(count) * float64(all)), weight: float64(all), values: values}
		rounds[births[i].round], mostRounds, sampled = true, max(mostRounds, all), sampled+float64(all)
	}

	err := forEach(ctx, count, func(ctx context.Context, i int) error {
		b, table := births[i], timetables[births[i].unit.node]
		b.weight *= counts.everSeen / float64(len(values)) / sampled
		sinks[i].store = &store

		return m.emitBirth(ctx, b, table.schedule, table.tenures, newFrame(len(values)), &sinks[i])
	})
	if err != nil {
		return measurement{}, err
	}

	copies := m.valueCopies(units)
	copies[metrics.LabelRound] = float64(mostRounds) / float64(len(rounds))

	blocks, err := store.Blocks(m.Retention, cost.Projection{Values: copies})

	return measurement{blocks: blocks, doubt: indexDoubt + samplingDoubt(sinks, 0) + 1/float64(count)}, err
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
