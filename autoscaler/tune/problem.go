package tune

import (
	"context"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/sample"
)

// A problem is some settings, and what they must hold on: a history in its worlds, or a fleet.
type problem struct {
	space space
	// worlds has the cases of each world, the harshest first and the expected last. A fleet has one world, with a sample of it.
	worlds [][]*backtest.Case
	names  []string
	// fleet is nil for a history.
	fleet    *bench.Trial
	explains judge
	// environments has a case for each of the fleet's, and neighboursToday the shares of time that their neighbours are over the limit.
	environments    []*backtest.Case
	neighboursToday map[*backtest.Case]*[thirds][]float64
}

// A judge returns the verdict that explain would give a point.
type judge func(context.Context, point) (explain.Verdict, error)

func (p *problem) expected() []*backtest.Case { return p.worlds[len(p.worlds)-1] }

// spareRuns returns how many settings can be run over everything only to be shown.
func (p *problem) spareRuns() int {
	const rounds = 100_000_000

	if p.fleet == nil {
		return othersOnFrontier
	}

	return rounds / (p.fleet.Whole().Len() * int(p.fleet.Rounds()))
}

// outcome runs a point over the whole history in every world, or over the whole fleet.
func (p *problem) outcome(ctx context.Context, at point) (*Setting, error) {
	s := &Setting{Changes: append([]autoscaler.Change{}, p.space.changes(at)...), Worst: Worst{ShortShare: -1}}

	for world, cases := range p.worlds {
		ruleset, err := p.space.compile(at, cases[0])
		if err != nil {
			return nil, err
		}

		usage, harms, err := p.usage(ctx, cases, ruleset)
		if err != nil {
			return nil, err
		}

		for third, u := range usage {
			if worst := (harm{share: u.Figures().ShortShare}).or(harms[third]); worst.share > s.Worst.ShortShare {
				s.Worst.ShortShare, s.Worst.Neighbour = worst.share, worst.neighbour
				s.Worst.World, s.Worst.world, s.Worst.third = p.names[world], world, third
			}
		}

		// Those of the last world stay, and it is the expected one.
		usage[0].Extend(usage[1])
		s.Tuning, s.Figures = usage[0].Figures(), usage[2].Figures()

		if p.fleet == nil {
			usage[2].Extend(usage[0])
		}

		s.rated = append(s.rated, usage[2].Monthly())
		s.USDPerMonth = s.rated[world].USD

		if s.ReplicaHours >= s.Worst.ReplicaHours {
			s.Worst.Cost = s.Cost
		}

		if world == len(p.worlds)-1 {
			if s.Verdict, err = p.firstVerdict(ctx, at, cases, ruleset); err != nil {
				return nil, err
			}
		}
	}

	return s, ctx.Err()
}

// firstVerdict looks at a few cases of many, which are enough to show a cycle that is the ruleset's own.
// A member of an environment cannot be judged by itself, so a fleet that has any is judged in full at once.
func (p *problem) firstVerdict(ctx context.Context, at point, cases []*backtest.Case, ruleset *controller.Ruleset) (explain.Verdict, error) {
	if len(p.environments) > 0 {
		return p.explains(ctx, at)
	}

	for _, i := range sample.Spaced(len(cases), 3) {
		if verdict := cases[i].Verdict(ctx, ruleset); verdict != explain.Settles {
			return verdict, nil
		}
	}

	return explain.Settles, nil
}

// usage returns what a ruleset comes to in each third of a world's case or, for a fleet, of every pipeline, and the harm that it does there.
func (p *problem) usage(
	ctx context.Context, cases []*backtest.Case, ruleset *controller.Ruleset,
) (sum [thirds]backtest.Usage, worst [thirds]harm, _ error) {
	// Lone pipelines are added up in fixed batches, so that their dollars do not depend on which core ran what.
	const batch = 256

	lone := &spec.Documents{}
	if p.fleet != nil {
		cases, lone = p.environments, p.fleet.Lone()
	}

	count := lone.Len()
	sums := make([][thirds]backtest.Usage, len(cases)+(count+batch-1)/batch)
	harms := make([][thirds]harm, len(sums))

	_, err := parallel.WithState(ctx, len(sums), func(timeline *backtest.Timeline, b int) (err error) {
		add := func(c *backtest.Case) error {
			if err := c.Run(ctx, ruleset, c.Rounds(), timeline); err != nil {
				return err
			}

			for third := range thirds {
				sums[b][third].Add(c.Measure(timeline, legEnd(c, third*legsPerThird), legEnd(c, (third+1)*legsPerThird)))
				harms[b][third] = harms[b][third].or(p.harmIn(c, timeline, third))
			}

			return nil
		}

		if b < len(cases) {
			return add(cases[b])
		}

		first := (b - len(cases)) * batch
		for i := first; i < min(first+batch, count) && err == nil; i++ {
			err = add(backtest.CaseOf(lone.Pipeline(i)))
		}

		return err
	})

	for b := range sums {
		for third := range thirds {
			sum[third].Add(sums[b][third])
			worst[third] = worst[third].or(harms[b][third])
		}
	}

	return sum, worst, err
}

// charts draws today's replicas and a point's over the expected history, or over a fleet's middle pipeline.
func (p *problem) charts(ctx context.Context, name string, best point) ([]report.Chart, error) {
	c := p.expected()[len(p.expected())/2]

	var timelines [2]backtest.Timeline

	for i, at := range []point{todayOf(p.space), best} {
		ruleset, err := p.space.compile(at, c)
		if err != nil {
			return nil, err
		}

		if err := c.Run(ctx, ruleset, c.Rounds(), &timelines[i]); err != nil {
			return nil, err
		}
	}

	if p.fleet != nil {
		name = "The pipeline " + c.Pipeline.Metadata.Name
	}

	return c.BeforeAndAfter(name, &timelines[0], &timelines[1]), nil
}
