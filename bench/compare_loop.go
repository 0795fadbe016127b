package bench

import (
	"context"
	"fmt"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A share is one core's part of a comparison.
type share struct {
	// idle and scratch serve the runs with nothing done.
	idle    pipeline.Pipeline
	scratch pipeline.Outcome
	ledgers []*ledger
}

// enter runs doc under each ledger's ruleset, and once with nothing done. If charted is true, it returns the runs' timelines.
func (s *share) enter(ctx context.Context, doc *spec.Pipeline, idle *controller.Ruleset, charted bool) (timelines []*history.Timeline, err error) {
	var (
		first                  Sum
		peak                   int64
		timeline, idleTimeline *history.Timeline
	)

	s.idle.Reset(doc, idle)

	if charted {
		idleTimeline = history.NewTimeline(doingNothingName, doc, doc.Spec.Simulation.Rounds)
		idleTimeline.Dashed = true
	}

	alone, err := RunPipeline(ctx, &s.idle, &s.scratch, func() {
		if s.idle.Abandon(); charted {
			idleTimeline.Observe(s.scratch.Round, s.scratch.Incidents, s.scratch.World())
		}
	})
	if err != nil {
		return nil, err
	}

	for i, l := range s.ledgers {
		if charted {
			timeline = history.NewTimeline(l.trial.Name(), doc, doc.Spec.Simulation.Rounds)
			timelines = append(timelines, timeline)
		}

		sum, err := l.enter(ctx, doc, timeline)
		if err != nil {
			return nil, fmt.Errorf("ruleset %q: %w", l.trial.Name(), err)
		}

		if peak = max(peak, sum.Totals.PeakQueue); i == 0 {
			first = sum
		}

		l.overNothing.enter(doc.Metadata.Name, &sum, &alone)
		l.overFirst.enter(doc.Metadata.Name, &sum, &first)
	}

	// Left alone after a crash, a queue grows so long that it would flatten the others' lines.
	const mostTimesLonger = 4

	if charted && alone.Totals.PeakQueue/mostTimesLonger <= peak {
		timelines = append(timelines, idleTimeline)
	}

	return timelines, nil
}

// enter runs doc under the ledger's ruleset, and records every round, also in the timeline unless that is nil.
func (l *ledger) enter(ctx context.Context, doc *spec.Pipeline, timeline *history.Timeline) (Sum, error) {
	p := &l.pipeline
	p.Reset(doc, l.trial.Compiled())
	l.futility.Reset()

	sum, err := RunPipeline(ctx, p, &l.scratch, func() {
		scratch, world := &l.scratch, l.scratch.World()

		l.reads.add(scratch.Read)
		l.recoveries.Observe(&doc.Spec, scratch, world)
		l.futility.Observe(&doc.Spec, scratch.Round, scratch.Moves, world)

		if timeline != nil {
			timeline.Observe(scratch.Round, scratch.Incidents, world)
		}
	})

	l.sum.Add(sum)
	l.roundsByInterval[doc.Spec.Interval] += sum.Rounds
	l.recoveries.EndPipeline()
	l.futileActions += l.futility.Count()
	l.census.Add(l.views[doc.Spec.Exported()], metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}, p.Round())

	return sum, err
}
