package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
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

	for _, group := range groupByPipelines(s.Trials) {
		if err := comparison.addGroup(ctx, group, idle, s.Labels, progress); err != nil {
			return nil, err
		}
	}

	comparison.judge()

	return comparison, nil
}

// doingNothing starts a pipeline with its workers, as a person would have. It runs for one round only.
func doingNothing() controller.Definition {
	return controller.Definition{Rules: []controller.Rule{
		{Name: "start", When: "true", Do: "start()"},
		{Name: "staff", When: "true", Do: "scale(spec.workers)"},
	}}
}

// groupByPipelines keeps the trials together if they all run the same pipelines, and apart otherwise.
func groupByPipelines(trials []*Trial) [][]*Trial {
	first := trials[0]

	differs := func(t *Trial) bool {
		return t.Len() != first.Len() || t.Pipeline(0).Metadata.Name != first.Pipeline(0).Metadata.Name
	}

	if slices.ContainsFunc(trials, differs) {
		return slices.Collect(slices.Chunk(trials, 1))
	}

	return [][]*Trial{trials}
}

// addGroup runs each pipeline under all the trials before it takes the next,
// so that they can be set against each other with nothing kept.
func (c *Comparison) addGroup(ctx context.Context, trials []*Trial, idle *controller.Ruleset, labels metrics.Selection, progress Progress) error {
	views := make([]views, len(trials))
	for i, trial := range trials {
		views[i] = viewsOf(trial, labels)
	}

	count, first := trials[0].Len(), len(c.Results) == 0

	shares, err := parallel.WithState(ctx, count, func(s *share, i int) error {
		if s.ledgers == nil {
			s.ledgers = newLedgers(trials, views)
		}

		defer progress.Report("compare", int64(i+1), int64(count))

		timelines, err := s.enter(ctx, trials[0].Pipeline(i), idle, first && i == 0)
		if timelines != nil {
			c.timelines = timelines
		}

		return err
	})
	if err != nil {
		return err
	}

	for i, whole := range newLedgers(trials, views) {
		for _, s := range shares {
			if s.ledgers != nil {
				whole.merge(s.ledgers[i])
			}
		}

		c.Results = append(c.Results, whole.assessment(i > 0))
	}

	return nil
}
