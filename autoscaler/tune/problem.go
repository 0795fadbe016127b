package tune

import (
	"context"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/report"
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
}

// A judge returns the verdict that explain would give a point.
type judge func(context.Context, point) (explain.Verdict, error)

func (p *problem) expected() []*backtest.Case { return p.worlds[len(p.worlds)-1] }

// ratedLength returns the time that a setting's rated cost is for. For a fleet it is the mean of its pipelines'.
func (p *problem) ratedLength() (mean time.Duration) {
	for _, c := range p.expected() {
		from := 0
		if p.fleet != nil {
			from = legEnd(c, tuningThirds*legsPerThird)
		}

		mean += time.Duration(c.Seconds(from, c.Rounds()) * float64(time.Second) / float64(len(p.expected())))
	}

	return mean
}

// spareRuns returns how many settings can be run over everything only to be shown.
func (p *problem) spareRuns() int {
	const rounds = 100_000_000

	if p.fleet == nil {
		return othersOnFrontier
	}

	return rounds / (p.fleet.Len() * int(p.fleet.Rounds()))
}

// outcome runs a point over the whole history in every world, or over the whole fleet.
func (p *problem) outcome(ctx context.Context, at point) (*Setting, error) {
	s := &Setting{Changes: append([]autoscaler.Change{}, p.space.changes(at)...), Worst: Worst{ShortShare: -1}}

	for world, cases := range p.worlds {
		ruleset, err := p.space.compile(at, cases[0])
		if err != nil {
			return nil, err
		}

		usage, err := p.usage(ctx, cases, ruleset)
		if err != nil {
			return nil, err
		}

		for third, u := range usage {
			if share := u.Figures().ShortShare; share > s.Worst.ShortShare {
				s.Worst.World, s.Worst.ShortShare, s.Worst.world, s.Worst.third = p.names[world], share, world, third
			}
		}

		// Those of the last world stay, and it is the expected one.
		usage[0].Add(usage[1])
		s.Tuning, s.Figures = usage[0].Figures(), usage[2].Figures()

		if p.fleet == nil {
			usage[2].Add(usage[0])
		}

		s.rated = append(s.rated, usage[2].Figures().Cost)

		if s.ReplicaHours >= s.Worst.ReplicaHours {
			s.Worst.Cost = s.Cost
		}

		if world == len(p.worlds)-1 {
			s.Verdict = steadyVerdict(ctx, cases, ruleset)
		}
	}

	return s, ctx.Err()
}

// usage returns what a ruleset comes to in each third of a world's case or, for a fleet, of every pipeline.
func (p *problem) usage(ctx context.Context, cases []*backtest.Case, ruleset *controller.Ruleset) (sum [thirds]backtest.Usage, _ error) {
	// A fleet is added up in fixed batches, so that its dollars do not depend on which core ran what.
	const batch = 256

	count, caseAt := len(cases), func(i int) *backtest.Case { return cases[i] }
	if p.fleet != nil {
		count, caseAt = p.fleet.Len(), func(i int) *backtest.Case { return backtest.CaseOf(p.fleet.Pipeline(i)) }
	}

	sums := make([][thirds]backtest.Usage, (count+batch-1)/batch)

	_, err := parallel.WithState(ctx, len(sums), func(timeline *backtest.Timeline, b int) error {
		for i := b * batch; i < min((b+1)*batch, count); i++ {
			c := caseAt(i)
			if err := c.Run(ctx, ruleset, c.Rounds(), timeline); err != nil {
				return err
			}

			for third := range thirds {
				sums[b][third].Add(c.Measure(timeline, legEnd(c, third*legsPerThird), legEnd(c, (third+1)*legsPerThird)))
			}
		}

		return nil
	})

	for _, each := range sums {
		for third := range thirds {
			sum[third].Add(each[third])
		}
	}

	return sum, err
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
