package sweep

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Limit is the size at which a ruleset's pipelines stop recovering in their environments.
// A size is the count of every set, as in [Options.Pipelines].
type Limit struct {
	Ruleset string `json:"ruleset"`
	// RecoversAt is the size just below FailsAt or, if none fails, the largest of the grid. It is 0 if a size of 1 fails.
	RecoversAt int `json:"recoversAt"`
	// FailsAt is 0 if the ruleset recovers at every size of the grid.
	FailsAt int `json:"failsAt,omitempty"`
	// Step is the distance between the smaller sizes that were run, and recover. At 1, that is all of them.
	Step int `json:"step"`
	// Rounds is the length of the runs.
	Rounds int64 `json:"rounds"`
	length bench.Length
	// Environment is the one with the most pipelines that do not recover at FailsAt, or else at the largest size.
	// If most of those would not recover alone either, FailsAt is 1, and this is of the largest size too.
	Environment bench.EnvironmentResult `json:"environment"`
}

// limitsOf returns the limit of each ruleset that has pipelines in an environment, unless there is no set to resize.
func limitsOf(ctx context.Context, grid *plan, progress bench.Progress) (limits []Limit, err error) {
	if len(grid.docs.Environments) == 0 || len(grid.docs.Sets) == 0 {
		return nil, nil
	}

	// A price needs no end, but recovery does.
	finite, p := *grid.docs, *grid
	finite.Pipelines, finite.Sets, p.docs = slices.Clone(finite.Pipelines), slices.Clone(finite.Sets), &finite
	finite.EachSpec(func(s *spec.PipelineSpec) {
		s.Simulation.Rounds = cmp.Or(s.Simulation.Rounds, s.Simulation.RoundsPerDay())
	})

	largest, err := p.study(p.sizes[len(p.sizes)-1], nil)
	if err != nil {
		return nil, err
	}

	for i, trial := range largest.Trials {
		progress.Report("recovery", int64(i), int64(len(largest.Trials)))

		if len(trial.Environments()) == 0 {
			continue
		}

		limit := Limit{Ruleset: trial.Name(), Rounds: trial.Rounds(), length: bench.LengthOf(trial)}
		if err := p.search(ctx, &limit, float64(trial.Whole().Len())/float64(p.sizes[len(p.sizes)-1])); err != nil {
			return nil, err
		}

		limits = append(limits, limit)
	}

	return limits, nil
}

// scanRounds bounds the pipelines' rounds in one scan, to some seconds.
const scanRounds = 40e6

// search finds the smallest size that fails, given how many pipelines one more of size adds. Halving a gap is not enough: members
// can fall into step at one size and not at the next. So it scans all the sizes below the grid's first failure, as closely as it can afford.
func (p *plan) search(ctx context.Context, limit *Limit, perSize float64) error {
	if err := p.tryUntilFailure(ctx, limit, p.sizes); err != nil {
		return err
	}

	if limit.FailsAt == 0 && failsAlone(limit.Environment) {
		limit.RecoversAt, limit.FailsAt, limit.Step = 0, 1, 1

		return nil
	}

	for {
		end := cmp.Or(limit.FailsAt, limit.RecoversAt)

		step := max(1, int(math.Ceil(float64(end)*float64(end)/2*perSize*float64(limit.Rounds)/scanRounds)))
		if limit.Step > 0 && 2*step > limit.Step {
			break
		}

		var sizes []int
		for size := step; size < end; size += step {
			sizes = append(sizes, size)
		}

		limit.Step = min(step, end)

		if err := p.tryUntilFailure(ctx, limit, sizes); err != nil {
			return err
		}
	}

	for limit.FailsAt > limit.RecoversAt+1 {
		if err := p.try(ctx, limit, (limit.RecoversAt+limit.FailsAt)/2); err != nil {
			return err
		}
	}

	return nil
}

// tryUntilFailure tries rising sizes.
func (p *plan) tryUntilFailure(ctx context.Context, limit *Limit, sizes []int) error {
	below := 0

	for _, size := range sizes {
		if err := p.try(ctx, limit, size); err != nil {
			return err
		}

		if limit.FailsAt == size {
			limit.RecoversAt = below

			break
		}

		below = size
	}

	return nil
}

// try runs the limit's ruleset at one size, and moves one of its bounds there.
func (p *plan) try(ctx context.Context, limit *Limit, size int) error {
	study, err := p.study(size, nil)
	if err != nil { // the grid's sizes are valid, so this one lacks a member that another feeds by name
		limit.RecoversAt = max(limit.RecoversAt, size)

		return nil //nolint:nilerr // a fleet that cannot be built does not fail
	}

	var worst bench.EnvironmentResult

	// A small set may have no member in its canary.
	study.Trials = slices.DeleteFunc(study.Trials, func(t *bench.Trial) bool { return t.Name() != limit.Ruleset || len(t.Environments()) == 0 })
	if len(study.Trials) > 0 {
		comparison, err := bench.Compare(ctx, study, nil)
		if err != nil {
			return fmt.Errorf("with sets of %d: %w", size, err)
		}

		worst = slices.MaxFunc(comparison.Results[0].Environments, func(a, b bench.EnvironmentResult) int {
			return cmp.Or(failures(a)-failures(b), a.Unrecovered-b.Unrecovered)
		})
	}

	if failures(worst) > 0 {
		limit.FailsAt, limit.Environment = size, worst

		return nil
	}

	if limit.FailsAt == 0 && size > limit.RecoversAt {
		limit.Environment = worst
	}

	limit.RecoversAt = max(limit.RecoversAt, size)

	return nil
}

// failures counts the pipelines that do not recover and would alone. Any fleet may have a few that an incident has struck near the end.
func failures(e bench.EnvironmentResult) int { return e.Unrecovered - e.UnrecoveredAlone }

// failsAlone reports whether most of the pipelines would not recover even alone.
func failsAlone(e bench.EnvironmentResult) bool { return 2*e.UnrecoveredAlone > e.Pipelines }
