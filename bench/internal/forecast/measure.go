package forecast

import (
	"context"
	"math"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A budget is the work that a forecast may take.
type budget struct {
	steps float64
	rough bool // no work is spent on the error bound

	// mostShared is the most steps that environments may take, however few the other steps are.
	mostShared float64
}

// A measurement is the blocks of a plan, and what was seen on the way.
type measurement struct {
	plan   plan
	sinks  []storeSink    // for each of the plan's units
	seen   []observations // likewise
	blocks cost.Blocks

	errorBound, extrapolation, roundLabelBytes float64
}

func (m *model) measure(ctx context.Context, work budget, counts census, whole bool) (found measurement, err error) {
	switch {
	case whole && m.sharedSteps(m.everyMember().environments, m.Retention) > work.mostShared:
		return measurement{}, ErrTooManyMembers
	case m.byRound:
		return m.measureRounds(ctx, work, counts, whole)
	case whole:
		return m.run(ctx, m.wholePlan())
	}

	var events []chanceEvent

	if !work.rough {
		if events, err = m.probeChanceEvents(ctx); err != nil {
			return measurement{}, err
		}
	}

	lasting := slices.ContainsFunc(events, func(e chanceEvent) bool { return e.lasting && !e.once })

	p, err := m.samplePlan(work, lasting || !work.rough && m.mayChangeLate())
	if err != nil {
		return measurement{}, err
	}

	if found, err = m.run(ctx, p); err != nil || work.rough || p.whole {
		return found, err
	}

	if p.horizon < m.Retention && slices.ContainsFunc(found.seen, func(o observations) bool { return o.unsteady }) {
		if found, err = m.runForLonger(ctx, work, found); err != nil || found.plan.whole {
			return found, err
		}
	}

	found.errorBound, err = m.errorBound(ctx, found, events)

	return found, err
}

// runForLonger replaces a measurement by one of the whole retention or, if the work does not allow that, marks its error as not bounded.
func (m *model) runForLonger(ctx context.Context, work budget, short measurement) (measurement, error) {
	p, err := m.samplePlan(work, true)
	if err != nil || p.horizon < m.Retention {
		short.plan.stepsToBound = p.stepsToBound

		return short, err
	}

	return m.run(ctx, p)
}

// measureRounds takes the reads and typical values from the fleet without the
// round label, and the blocks from the fleet with it.
func (m *model) measureRounds(ctx context.Context, work budget, counts census, whole bool) (measurement, error) {
	plain := m.Fleet
	plain.Labels = m.Labels.Without(metrics.LabelRound)

	found, err := plain.model().measure(ctx, budget{steps: work.steps / 4, rough: true, mostShared: work.mostShared}, census{}, whole)
	if err != nil {
		return measurement{}, err
	}

	var rounds measurement

	if whole {
		rounds, err = m.run(ctx, found.plan)
	} else {
		rounds, err = m.projectRounds(ctx, work.steps, counts, found.seen[0].last())
	}

	found.blocks, found.errorBound, found.extrapolation = rounds.blocks, rounds.errorBound, rounds.extrapolation
	found.plan.whole, found.plan.stepsToBound = whole, 0
	found.roundLabelBytes = float64(len(`round="",`)) + math.Ceil(math.Log10(counts.everSeen/float64(m.unitCount()*len(m.view.Series()))+1))

	return found, err
}

// run carries a plan out.
func (m *model) run(ctx context.Context, p plan) (measurement, error) {
	var store cost.Store

	found, err := m.encode(ctx, p, &store)
	if err != nil {
		return measurement{}, err
	}

	found.extrapolation = float64(m.Roster.size) / float64(p.pipelines()) * float64(m.Retention) / float64(p.horizon)
	projection := m.valueCopies(p.units)
	projection.Measured, projection.Span, projection.Repeated = p.horizon, m.Retention, p.repeated
	found.blocks, err = store.BlocksContext(ctx, m.Retention, projection)

	return found, err
}

// encode simulates a plan's units, and puts their series into a store.
func (m *model) encode(ctx context.Context, p plan, store *cost.Store) (measurement, error) {
	const mostDetailed = 2048

	found := measurement{plan: p, sinks: make([]storeSink, len(p.units)), seen: make([]observations, len(p.units))}
	sets := m.together(&p)

	return found, parallel.Each(ctx, len(sets), func(set int) error {
		tracks := make([]track, len(sets[set]))

		for j, i := range sets[set] {
			found.sinks[i].store, found.seen[i].lastOnly = store, i%(len(p.units)/mostDetailed+1) != 0
			tracks[j] = track{unit: &p.units[i], out: &found.sinks[i], seen: &found.seen[i]}
		}

		return m.emit(ctx, tracks, &p)
	})
}

// A storeSink puts series into a store.
type storeSink struct {
	store *cost.Store
	open  []*cost.Appender // nil for a series that is left out

	// These are of the finished sets, without their weight.
	sets     float64
	bytes    float64   // of chunks
	bySeries []float64 // the same, for each series of a set
}

func (s *storeSink) begin(series []labels.Labels, weight float64) {
	s.open = make([]*cost.Appender, len(series))

	for i, names := range series {
		if !names.IsEmpty() {
			s.open[i] = s.store.Add(names, weight)
		}
	}
}

func (s *storeSink) add(times []int64, values [][]float64) {
	for i, appender := range s.open {
		if appender != nil {
			appender.Append(times, values[i])
		}
	}
}

func (s *storeSink) end() error {
	s.sets++

	if s.bySeries == nil {
		s.bySeries = make([]float64, len(s.open))
	}

	for i, appender := range s.open {
		if appender != nil {
			bytes := float64(appender.ChunkBytes())
			s.bytes, s.bySeries[i] = s.bytes+bytes, s.bySeries[i]+bytes
		}
	}

	return nil
}
