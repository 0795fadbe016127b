package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/timeline"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
)

const doingNothingName = "doing nothing"

// Compare runs every round of every pipeline in memory, on every core, and keeps
// no pipeline past its last round. It counts series as one node would export them.
func Compare(ctx context.Context, s *Study, progress Progress) (*Comparison, error) {
	if err := s.CheckFinite(); err != nil {
		return nil, err
	}

	idle, err := controller.Compile(doingNothing(), spec.Schema())
	if err != nil {
		return nil, fmt.Errorf("compile the baseline: %w", err)
	}

	comparison := &Comparison{Warnings: s.Warnings, charted: s.Trials[0].Pipeline(0)}

	together := len(s.Trials)
	if s.divided() {
		together = 1
	}

	for group := range slices.Chunk(s.Trials, together) {
		if err := comparison.addGroup(ctx, newLedgers(group, s.Labels), idle, progress); err != nil {
			return nil, err
		}
	}

	scores := comparison.scores()
	frontier := frontierOf(scores)

	for i := range comparison.Results {
		comparison.Results[i].Frontier = !comparison.paired() || slices.Contains(frontier, scores[i])
		comparison.Results[i].Verdict = comparison.standing(i) + " " + comparison.detail(i)
	}

	return comparison, nil
}

// doingNothing starts a pipeline with its workers, as a person would have. It runs for one round only.
func doingNothing() controller.Definition {
	return controller.Definition{Rules: []controller.Rule{
		{Name: "start", When: "true", Do: "start()"},
		{Name: "staff", When: "true", Do: "scale(spec.workers)"},
	}}
}

// addGroup runs each pipeline under all the ledgers' trials before it takes the next,
// so that they can be set against each other with nothing kept.
func (c *Comparison) addGroup(ctx context.Context, totals []*ledger, idle *controller.Ruleset, progress Progress) error {
	pipelines := totals[0].trial
	count, firstGroup := pipelines.Len(), len(c.Results) == 0

	shares, err := parallel.WithState(ctx, count, func(s *share, i int) error {
		for _, total := range totals[len(s.ledgers):] {
			s.ledgers = append(s.ledgers, newLedger(total.trial, total.views))
		}

		defer progress.Report("compare", int64(i+1), int64(count))

		timelines, err := s.enter(ctx, pipelines.Pipeline(i), idle, firstGroup && i == 0)
		if timelines != nil {
			c.timelines = timelines
		}

		return err
	})
	if err != nil {
		return err
	}

	for _, s := range shares {
		for i, l := range s.ledgers {
			totals[i].merge(l)
		}
	}

	for i, total := range totals {
		c.Results = append(c.Results, total.assessment(i > 0))
	}

	return nil
}

// A share is one core's part of a comparison.
type share struct {
	// idle and scratch serve the runs with nothing done.
	idle    pipeline.Pipeline
	scratch pipeline.Outcome
	ledgers []*ledger
}

// enter runs doc under each ledger's ruleset, and once with nothing done. If charted is true, it returns the runs' timelines.
func (s *share) enter(ctx context.Context, doc *spec.Pipeline, idle *controller.Ruleset, charted bool) ([]*timeline.Timeline, error) {
	var (
		first          Sum
		peak           int64
		line, idleLine *timeline.Timeline
		lines          []*timeline.Timeline
	)

	s.idle.Reset(doc, idle)

	if charted {
		idleLine = timeline.New(doingNothingName, doc, doc.Spec.Simulation.Rounds)
		idleLine.Dashed = true
	}

	alone, err := RunPipeline(ctx, &s.idle, &s.scratch, func() {
		s.idle.Abandon()

		if charted {
			idleLine.Observe(s.scratch.Round, s.scratch.Incidents, s.scratch.World())
		}
	})
	if err != nil {
		return nil, err
	}

	for i, l := range s.ledgers {
		if charted {
			line = timeline.New(l.trial.Name(), doc, doc.Spec.Simulation.Rounds)
			lines = append(lines, line)
		}

		sum, err := l.enter(ctx, doc, line)
		if err != nil {
			return nil, fmt.Errorf("ruleset %q: %w", l.trial.Name(), err)
		}

		if i == 0 {
			first = sum
		}

		peak = max(peak, sum.Totals.PeakQueue)

		l.overNothing.enter(doc.Metadata.Name, &sum, &alone)
		l.overFirst.enter(doc.Metadata.Name, &sum, &first)
	}

	// Left alone after a crash, a queue grows so long that it would flatten the others' lines.
	const mostTimesLonger = 4

	if charted && alone.Totals.PeakQueue/mostTimesLonger <= peak {
		lines = append(lines, idleLine)
	}

	return lines, nil
}

// paired reports whether there are several rulesets, and they ran the same pipelines.
func (c *Comparison) paired() bool { return len(c.Results) > 1 && c.Results[1].OverFirst != nil }

func (c *Comparison) scores() []Scored {
	scores := make([]Scored, len(c.Results))
	for i, a := range c.Results {
		scores[i] = Scored{Name: a.Ruleset, Score: a.Score}
	}

	return scores
}
