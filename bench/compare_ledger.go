package bench

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/bench/internal/audit"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

const (
	worstNamed   = 3
	allIncidents = "all"
)

// A ledger sums what one ruleset did over the pipelines that one core ran.
// Its sums are of whole numbers, so the order of pipelines does not show in them.
type ledger struct {
	trial *Trial
	view  *metrics.View

	totals                      pipeline.Totals
	tally                       metrics.Tally
	census                      metrics.Census
	workerRounds, futileActions int64
	roundsByInterval            map[spec.Duration]int64
	recoveries                  audit.Recoveries
	overNothing, overFirst      contrastSum
}

func newLedgers(trials []*Trial, views []*metrics.View) []*ledger {
	ledgers := make([]*ledger, len(trials))
	for i, trial := range trials {
		ledgers[i] = &ledger{trial: trial, view: views[i], tally: trial.meter.NewTally(), roundsByInterval: map[spec.Duration]int64{}}
	}

	return ledgers
}

// enterPipeline runs doc under each ledger's ruleset, and once with nothing done.
func enterPipeline(ctx context.Context, doc *spec.Pipeline, idle *controller.Ruleset, ledgers []*ledger, scratch *pipeline.Outcome) error {
	alone := pipeline.New(doc, idle)
	if err := runToEnd(ctx, alone, scratch, func() {}); err != nil {
		return err
	}

	var first pipeline.Totals

	for i, l := range ledgers {
		totals, err := l.enter(ctx, doc, scratch)
		if err != nil {
			return fmt.Errorf("ruleset %q: %w", l.trial.Name(), err)
		}

		if i == 0 {
			first = totals
		}

		l.overNothing.enter(doc.Metadata.Name, totals, alone.Totals())
		l.overFirst.enter(doc.Metadata.Name, totals, first)
	}

	return nil
}

// runToEnd calls after for each round, which it leaves in scratch.
func runToEnd(ctx context.Context, p *pipeline.Pipeline, scratch *pipeline.Outcome, after func()) error {
	const roundsBetweenChecks = 4096

	for !p.Done() {
		if p.Round()%roundsBetweenChecks == roundsBetweenChecks-1 && ctx.Err() != nil {
			return ctx.Err()
		}

		if err := p.Step(scratch); err != nil {
			return fmt.Errorf("pipeline %q is stalled in %w", p.Document().Metadata.Name, err)
		}

		after()
	}

	return nil
}

func (l *ledger) enter(ctx context.Context, doc *spec.Pipeline, scratch *pipeline.Outcome) (pipeline.Totals, error) {
	var futility audit.Futility

	p := pipeline.New(doc, l.trial.compiled)

	err := runToEnd(ctx, p, scratch, func() {
		world := p.World()

		l.trial.meter.Record(l.tally, p, scratch)
		l.workerRounds += world.Workers
		l.recoveries.Observe(&doc.Spec, scratch, &world)
		futility.Observe(&doc.Spec, scratch.Round, scratch.Moves, &world)
	})

	l.recoveries.EndPipeline()
	l.futileActions += futility.Count()
	l.roundsByInterval[doc.Spec.Interval] += p.Round()
	l.totals.Add(p.Totals())
	l.census.Add(l.view, identityOf(doc), p.Round())

	return p.Totals(), err
}

func (l *ledger) merge(other *ledger) {
	l.totals.Add(other.totals)
	l.census.Merge(&other.census)
	l.workerRounds += other.workerRounds
	l.futileActions += other.futileActions
	l.recoveries.Merge(&other.recoveries)
	l.overNothing.merge(other.overNothing)
	l.overFirst.merge(other.overFirst)

	for i, value := range other.tally {
		l.tally[i] += value
	}

	for interval, rounds := range other.roundsByInterval {
		l.roundsByInterval[interval] += rounds
	}
}

func (l *ledger) assessment(followsFirst bool) Assessment {
	a := Assessment{
		Result: Result{
			Ruleset: l.trial.Name(), Pipelines: l.trial.Len(), Rounds: l.trial.Rounds(),
			Totals: l.totals, ReadsByField: map[string]int64{}, Series: l.census.Series(),
		},
		WorkerRounds:     l.workerRounds,
		FutileActions:    l.futileActions,
		Recovery:         summariseRecoveries(&l.recoveries),
		OverDoingNothing: l.overNothing.contrast(),
	}

	if followsFirst {
		a.OverFirst = new(l.overFirst.contrast())
	}

	for i, series := range l.trial.meter.Shape().Series {
		if series.Metric == metrics.Reads {
			a.ReadsByField[series.Field] += l.tally[i]
		}
	}

	for interval, rounds := range l.roundsByInterval {
		a.pipelineRounds += rounds
		a.wallSeconds += time.Duration(interval).Seconds() * float64(rounds)
	}

	return a
}

func summariseRecoveries(recoveries *audit.Recoveries) []Recovery {
	summarise := func(kind string, lengths audit.Lengths) Recovery {
		r := Recovery{Kind: kind, Incidents: lengths.Count(), Unrecovered: lengths.Unrecovered()}

		if median, ok := lengths.Percentile(50); ok {
			r.Median = &median
		}

		if p95, ok := lengths.Percentile(95); ok {
			r.P95 = &p95
		}

		return r
	}

	var byKind []Recovery

	all := audit.Lengths{}

	for _, kind := range spec.Maintenance.Choices() {
		if lengths := recoveries.ByKind[spec.IncidentKind(kind)]; lengths != nil {
			all.Merge(lengths)
			byKind = append(byKind, summarise(kind, lengths))
		}
	}

	return append([]Recovery{summarise(allIncidents, all)}, byKind...)
}

// A contrastSum is a [Contrast] in the making.
type contrastSum struct {
	Contrast

	addedPeaks int64
}

func (c *contrastSum) enter(name string, got, baseline pipeline.Totals) {
	exceeded, peak := got.ExceededRounds-baseline.ExceededRounds, got.PeakQueue-baseline.PeakQueue

	c.AddedExceededRounds += exceeded
	c.addedPeaks += peak

	switch change := cmp.Or(exceeded, peak); {
	case change < 0:
		c.Better++
	case change == 0:
		c.Same++
	default:
		c.Worse++
		c.rank(Regression{Pipeline: name, AddedExceededRounds: exceeded, AddedPeakQueue: peak})
	}
}

func (c *contrastSum) rank(regressions ...Regression) {
	c.Worst = append(c.Worst, regressions...)

	slices.SortFunc(c.Worst, func(a, b Regression) int {
		return cmp.Or(
			cmp.Compare(b.AddedExceededRounds, a.AddedExceededRounds),
			cmp.Compare(b.AddedPeakQueue, a.AddedPeakQueue),
			cmp.Compare(len(a.Pipeline), len(b.Pipeline)), // so that a set's member 9 comes before its member 10
			cmp.Compare(a.Pipeline, b.Pipeline),
		)
	})

	c.Worst = c.Worst[:min(len(c.Worst), worstNamed)]
}

func (c *contrastSum) merge(other contrastSum) {
	c.AddedExceededRounds += other.AddedExceededRounds
	c.addedPeaks += other.addedPeaks
	c.Better += other.Better
	c.Same += other.Same
	c.Worse += other.Worse
	c.rank(other.Worst...)
}

func (c *contrastSum) contrast() Contrast {
	contrast := c.Contrast
	contrast.AddedPeakQueue = float64(c.addedPeaks) / float64(c.Better+c.Same+c.Worse)
	contrast.Worst = append([]Regression{}, c.Worst...)

	return contrast
}
