package forecast

import (
	"context"
	"math"
	"runtime"
	"slices"

	"github.com/prometheus/prometheus/model/labels"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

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

	return m.run(ctx, p)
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

// The parts of a projection's doubt that no variance gives. They are set so that
// TestProjectionsHoldAtTenTimesTheSample finds the truth within the doubt.
const (
	indexDoubt  = 0.003 // varints and padding, seen through a sample
	repeatDoubt = 0.01  // counters' bit patterns, seen over part of the time
	sumDoubt    = 0.01  // for each fourfold by which a sum's pipelines are thinned, for events never seen
	changeDoubt = 0.3   // bytes, of the one or two that each change put back into a sum takes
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
		found.doubt = indexDoubt + samplingDoubt(sinks, float64(len(p.units))/float64(m.unitCount())) + thinningDoubt(p.units, sinks, seen)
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

// thinningDoubt returns the share of the bytes that is in doubt because sums were taken over samples.
func thinningDoubt(units []unit, sinks []storeSink, seen []observations) float64 {
	var doubt, bytes float64

	for i, u := range units {
		bytes += sinks[i].bytes

		if u.thinning > 1 {
			doubt += sinks[i].bytes*sumDoubt*max(1, math.Log2(u.thinning)/2) + u.weight*seen[i].restored*changeDoubt
		}
	}

	return doubt / bytes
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
