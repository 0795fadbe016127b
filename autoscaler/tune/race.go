package tune

import (
	"context"
	"slices"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/parallel"
)

const (
	// A history has three thirds, of which a search sees two.
	thirds, tuningThirds = 3, 2
	legsPerThird         = 14
	// firstCut is the number of legs after which costs are first compared. In a week they are 16 hours, so they hold day and night.
	firstCut = 4
)

// A course is what the candidates of a search run over: the first thirds of the history, in some of the worlds, leg by leg.
type course struct {
	worlds []int
	thirds int
}

func (c *course) legs() int { return c.thirds * legsPerThird }

func (c *course) isFinishedBy(runner *candidate) bool { return len(runner.splits) == c.legs() }

// legEnd returns the round at which so many legs of a case end.
func legEnd(c *backtest.Case, legs int) int { return c.Rounds() * legs / (thirds * legsPerThird) }

// A candidate is a point, and what it did on the course.
type candidate struct {
	point point
	// splits has one for each leg that it ran before it finished, or was dropped.
	splits []split
	// risk is its greatest share of time short in a third of a world. Until it has finished, that is a lower bound.
	risk float64
	// harm is the worst that it did to a neighbour, which its risk includes.
	harm harm
	// expectedHours is its cost over the course in the expected world, or 0 until that is needed.
	expectedHours float64
	// settles says that it finished, and settles under steady demand.
	settles bool
	// failure is why it could not run, as when a param makes a rule divide by zero.
	failure error

	// outcome is nil until it has been run over everything. Rejected says that it failed there.
	outcome  *Setting
	rejected bool
}

// A split is what a candidate has come to since the start.
type split struct{ hours, shortSeconds float64 }

func (c *candidate) hours() float64 { return c.splits[len(c.splits)-1].hours }

// couldWin reports whether a candidate has passed every test so far.
func (s *search) couldWin(c *candidate) bool {
	return c.settles && !c.rejected && c.risk <= s.options.MaxShort && c.hours() >= s.leastHours && s.space.recovers(c.point) &&
		(s.turnedDown == nil || isSafer(c, s.turnedDown))
}

// isSafer reports whether a candidate has clearly less risk than another or, if that had none, clearly more replicas.
func isSafer(c, other *candidate) bool {
	if other.risk == 0 {
		return c.risk == 0 && c.hours() >= other.hours()*1.03
	}

	return c.risk <= other.risk*0.9
}

// A field is the candidates that have finished, against which the next are dropped.
type field struct {
	// rivals could win.
	rivals []*candidate
	// mostRisk is the limit or, while nothing is within it, the least risk so far.
	mostRisk float64
}

func (s *search) field() *field {
	f := &field{rivals: s.where(s.couldWin), mostRisk: 1}

	for _, c := range s.tried {
		if c.settles && !c.rejected && s.space.recovers(c.point) {
			f.mostRisk = min(f.mostRisk, max(c.risk, s.options.MaxShort))
		}
	}

	return f
}

// drops reports whether a candidate is not worth another leg: it has too much risk already,
// or one that could win had cost clearly less by then, or had cost no more and been short no longer.
func (f *field) drops(c *candidate) bool {
	const asMuch, clearlyMore = 1.002, 1 + 2*nearEqual

	leg := len(c.splits) - 1

	return c.risk > f.mostRisk || leg+1 >= firstCut && slices.ContainsFunc(f.rivals, func(rival *candidate) bool {
		theirs, own := rival.splits[leg], c.splits[leg]

		return own.hours > theirs.hours*clearlyMore || theirs.hours <= own.hours*asMuch && theirs.shortSeconds <= own.shortSeconds
	})
}

// race runs a batch over the course, on every core, and drops each as soon as it cannot win.
func (s *search) race(ctx context.Context, batch []*candidate) error {
	return s.runAll(ctx, batch, s.field())
}

// finish is race with nothing dropped that is within the limit.
func (s *search) finish(ctx context.Context, batch []*candidate) error {
	batch = slices.DeleteFunc(slices.Clone(batch), s.course.isFinishedBy)

	return s.runAll(ctx, batch, &field{mostRisk: s.options.MaxShort})
}

func (s *search) runAll(ctx context.Context, batch []*candidate, f *field) error {
	_, err := parallel.WithState(ctx, len(batch), func(timelines *[]backtest.Timeline, i int) error {
		if *timelines == nil {
			*timelines = make([]backtest.Timeline, len(s.course.worlds)*len(s.worlds[0]))
		}

		c := batch[i]
		c.splits, c.risk, c.harm = c.splits[:0], 0, harm{}
		c.failure = s.run(ctx, c, f, *timelines)

		return ctx.Err()
	})

	return err
}

// run takes a candidate over the course. It has a timeline for each case of each of the course's worlds.
func (s *search) run(ctx context.Context, c *candidate, f *field, timelines []backtest.Timeline) error {
	count, rulesets := len(s.worlds[0]), make([]*controller.Ruleset, len(s.course.worlds))

	for i, world := range s.course.worlds {
		var err error
		if rulesets[i], err = s.space.compile(c.point, s.worlds[world][0]); err != nil {
			return err
		}

		for j, each := range s.worlds[world] {
			each.Start(rulesets[i], &timelines[i*count+j])
		}
	}

	var so split

	shortInThird := make([]float64, len(s.course.worlds))

	for leg := range s.course.legs() {
		if leg > 0 && f.drops(c) {
			return nil
		}

		if leg%legsPerThird == 0 {
			clear(shortInThird)
		}

		for i, world := range s.course.worlds {
			usage, third, harmed, err := s.runLeg(ctx, s.worlds[world], timelines[i*count:], leg)
			if err != nil {
				return err
			}

			figures := usage.Figures()
			so.hours, so.shortSeconds = so.hours+figures.ReplicaHours, so.shortSeconds+figures.ShortSeconds
			shortInThird[i] += figures.ShortSeconds
			c.harm = c.harm.or(harmed)
			c.risk = max(c.risk, shortInThird[i]/third, harmed.share)
		}

		c.splits = append(c.splits, so)
	}

	verdict, err := s.firstVerdict(ctx, c.point, s.worlds[s.course.worlds[0]], rulesets[0])
	c.settles = err == nil && verdict == explain.Settles

	return err
}

// runLeg runs the cases to the end of a leg. It also returns the seconds of the third that the leg is in and, at its end, the harm in it.
func (p *problem) runLeg(
	ctx context.Context, cases []*backtest.Case, timelines []backtest.Timeline, leg int,
) (u backtest.Usage, third float64, worst harm, _ error) {
	first := leg - leg%legsPerThird

	for i, c := range cases {
		if err := timelines[i].RunTo(ctx, legEnd(c, leg+1)); err != nil {
			return u, 0, harm{}, err
		}

		u.Add(c.Measure(&timelines[i], legEnd(c, leg), legEnd(c, leg+1)))
		third += c.Seconds(legEnd(c, first), legEnd(c, first+legsPerThird)) * float64(c.Len())

		if leg+1 == first+legsPerThird {
			worst = worst.or(p.harmIn(c, &timelines[i], leg/legsPerThird))
		}
	}

	return u, third, worst, nil
}
