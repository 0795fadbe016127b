package tune

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/internal/parallel"
)

const (
	// leastSaving is the share of the replica-hours below which a difference is not worth a change.
	leastSaving = 0.005
	// nearEqual is the share of the replica-hours that is worth paying for less risk.
	nearEqual = 0.02
	// mostFinalists bounds how often the choice can go back to the search.
	mostFinalists = 25
	// othersOnFrontier is how many settings are run in full for the frontier, beside today's and the best.
	othersOnFrontier = 5
)

// choose fills in the result from the candidates that were tried.
func (s *search) choose(ctx context.Context, t *Tuning) (err error) {
	if t.Current, err = s.outcome(ctx, s.today().point); err != nil {
		return err
	}

	s.today().outcome = t.Current

	if err := s.examine(ctx, s.today()); err != nil {
		return err
	}

	if !s.today().rejected && s.space.recovers(s.today().point) {
		t.Best = t.Current
	}

	if err := s.findWinner(ctx, t); err != nil {
		return err
	}

	t.Candidates, t.Improved = s.count(), t.Best != nil && t.Best != t.Current
	t.Unsettled += len(s.where(func(c *candidate) bool {
		return s.course.isFinishedBy(c) && !c.settles && c.risk <= s.options.MaxShort && c != s.today()
	}))

	t.Spared = s.spared()

	return s.drawFrontier(ctx, t)
}

func (s *search) holds(outcome *Setting) bool { return outcome.Worst.ShortShare <= s.options.MaxShort }

// findWinner takes finalists until one holds everywhere, and leaves today's as the best unless that one is worth the change.
func (s *search) findWinner(ctx context.Context, t *Tuning) error {
	for range mostFinalists {
		if err := s.revive(ctx); err != nil {
			return err
		}

		c, err := s.finalist(ctx)
		if c == nil || err != nil || c == s.today() && t.Best != nil {
			return err
		}

		simpler, err := s.simplify(ctx, c)
		if err != nil {
			return err
		}

		if err := s.examine(ctx, simpler); err != nil {
			return err
		}

		outcome := simpler.outcome
		if !simpler.rejected {
			saves := outcome.ratedHours() < t.Current.ratedHours()*(1-leastSaving) && outcome.ReplicaHours <= t.Current.ReplicaHours
			if t.Best == nil || saves {
				t.Best, t.winner = outcome, simpler.point
			}

			return nil
		}

		switch longer, grew := s.course.with(outcome); {
		case outcome == nil || s.holds(outcome):
			t.Unsettled++
			s.leastHours = c.hours() * (1 + leastSaving*float64(t.Unsettled-1))
		case grew:
			t.TurnedDown, t.SawHeldOut = t.TurnedDown+1, longer.thirds == thirds

			if err := s.exploreAgain(ctx, longer); err != nil {
				return err
			}
		default:
			t.TurnedDown, s.turnedDown = t.TurnedDown+1, simpler
		}
	}

	return nil
}

// with returns the course that also has the world and the third in which a setting did worst.
func (c *course) with(outcome *Setting) (longer course, grew bool) {
	longer = *c
	if outcome == nil {
		return longer, false
	}

	longer.thirds = max(c.thirds, outcome.Worst.third+1)
	if !slices.Contains(c.worlds, outcome.Worst.world) {
		longer.worlds = append(slices.Clone(c.worlds), outcome.Worst.world)
	}

	return longer, longer.thirds > c.thirds || len(longer.worlds) > len(c.worlds)
}

// dropped returns the candidates that were dropped for their cost, the cheapest first.
func (s *search) dropped() []*candidate {
	dropped := s.where(func(c *candidate) bool {
		return c.failure == nil && !s.course.isFinishedBy(c) && len(c.splits) >= firstCut && c.risk <= s.options.MaxShort
	})
	slices.SortStableFunc(dropped, func(a, b *candidate) int { return cmp.Compare(a.splits[firstCut-1].hours, b.splits[firstCut-1].hours) })

	return dropped
}

// revive runs again the candidates that were dropped for a rival which has since failed.
func (s *search) revive(ctx context.Context) error {
	for batch := range slices.Chunk(s.dropped(), generation/4) {
		if err := s.race(ctx, slices.DeleteFunc(batch, s.field().drops)); err != nil {
			return err
		}
	}

	return nil
}

// finalist returns the safest of the candidates that cost about as little as any that could win, or nil if none could.
func (s *search) finalist(ctx context.Context) (*candidate, error) {
	const compared = 8

	cheapest := s.ranked()[0]
	if !s.couldWin(cheapest) {
		return nil, nil
	}

	// One that cost a little more was dropped if it had been no safer until then. It may have been, later.
	lead := func(c *candidate) float64 { return c.hours() / cheapest.splits[len(c.splits)-1].hours }

	near := slices.DeleteFunc(s.dropped(), func(c *candidate) bool { return lead(c) > 1+nearEqual })
	slices.SortStableFunc(near, func(a, b *candidate) int { return cmp.Compare(lead(b), lead(a)) })

	if err := s.finish(ctx, near[:min(len(near), compared)]); err != nil {
		return nil, err
	}

	bySafety := func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(a.risk, b.risk), cmp.Compare(a.expectedHours, b.expectedHours))
	}

	ranked := s.ranked()
	cheapest = ranked[0]
	near = slices.DeleteFunc(ranked[1:], func(c *candidate) bool { return !s.couldWin(c) || c.hours() > cheapest.hours()*(1+nearEqual) })
	slices.SortStableFunc(near, bySafety)
	near = append(near[:min(len(near), compared)], cheapest)

	if err := s.price(ctx, near...); err != nil {
		return nil, err
	}

	least := slices.MinFunc(near, func(a, b *candidate) int { return cmp.Compare(a.expectedHours, b.expectedHours) }).expectedHours
	near = slices.DeleteFunc(near, func(c *candidate) bool { return c.expectedHours > least*(1+nearEqual) })

	return slices.MinFunc(near, bySafety), nil
}

// price finds the expected hours of candidates that have finished. A harsh world hides some costs, such as that of a minimum.
func (s *search) price(ctx context.Context, batch ...*candidate) error {
	_, err := parallel.WithState(ctx, len(batch), func(timeline *backtest.Timeline, i int) error {
		c := batch[i]
		if len(s.worlds) == 1 || c.expectedHours > 0 {
			c.expectedHours = cmp.Or(c.expectedHours, c.hours())

			return nil
		}

		expected := s.expected()[0]
		rounds := legEnd(expected, s.course.legs())

		ruleset, err := s.space.compile(c.point, expected)
		if err == nil && expected.Run(ctx, ruleset, rounds, timeline) == nil {
			c.expectedHours = expected.Measure(timeline, 0, rounds).Figures().ReplicaHours
		} else {
			c.expectedHours = math.Inf(1) // it will be rejected, if it is ever examined
		}

		return ctx.Err()
	})

	return err
}

// simplify moves each setting of a finalist back toward today's for as long as that makes no real difference.
func (s *search) simplify(ctx context.Context, c *candidate) (*candidate, error) {
	if err := s.price(ctx, s.today()); err != nil {
		return nil, err
	}

	hours, mostRisk := c.expectedHours, c.risk+s.options.MaxShort/20
	mostHours := max(hours, min(hours*(1+leastSaving), (hours+s.today().expectedHours)/2))
	// What costs this much more in the harsh world is not worth pricing.
	farMore := c.hours() * (1 + nearEqual)

	for i, d := range slices.Backward(s.space.dimensions()) {
		// Today's level is tried first. After that, the way to the nearest level that made a difference is halved.
		for level, tooFar := d.today, d.today; level != c.point[i]; level = c.point[i] + (tooFar-c.point[i])/2 {
			p := slices.Clone(c.point)
			p[i] = level

			other, err := s.try(ctx, p)
			if err != nil {
				return nil, err
			}

			isAlike := other != nil && s.couldWin(other) && other.risk <= mostRisk && other.hours() <= farMore
			if isAlike {
				if err := s.price(ctx, other); err != nil {
					return nil, err
				}
			}

			if isAlike && other.expectedHours <= mostHours {
				c = other
			} else {
				tooFar = level
			}
		}
	}

	return c, nil
}

// try runs a point until it finishes or misses the limit. It returns nil for one that must not be advised.
func (s *search) try(ctx context.Context, p point) (*candidate, error) {
	s.enter(nil, p)

	c := s.byKey[fmt.Sprint(p)]
	if c == nil {
		return nil, nil
	}

	return c, s.finish(ctx, []*candidate{c})
}

// examine runs a finalist over everything, and rejects it unless it holds and settles there.
func (s *search) examine(ctx context.Context, c *candidate) (err error) {
	if c.outcome == nil {
		c.outcome, _ = s.outcome(ctx, c.point) // one that cannot run has none
	}

	holds := c.outcome != nil && s.holds(c.outcome)
	if holds && c.outcome.Verdict == explain.Settles && len(s.environments) == 0 {
		c.outcome.Verdict, err = s.explains(ctx, c.point)
	}

	c.rejected = !holds || c.outcome.Verdict != explain.Settles

	return cmp.Or(err, ctx.Err())
}

// drawFrontier reports today's settings, the best, the safest, and some that show what other costs would buy.
func (s *search) drawFrontier(ctx context.Context, t *Tuning) error {
	outcomes := []*Setting{t.Best, t.Current}

	for _, c := range s.samples(min(othersOnFrontier, s.spareRuns())) {
		if outcome, err := s.outcome(ctx, c.point); err == nil {
			outcomes = append(outcomes, outcome)
		}
	}

	farOver := max(0.05, 3*s.options.MaxShort, t.Current.Worst.ShortShare)
	outcomes = slices.DeleteFunc(outcomes, func(o *Setting) bool { return o == nil || o.Worst.ShortShare > farOver })
	t.Frontier = distinctFrontier(outcomes, func(o *Setting) bench.Score {
		return bench.Score{WorkerHours: o.ReplicaHours, ExceededShare: o.Worst.ShortShare}
	})

	return ctx.Err()
}

// samples returns up to count candidates: the safest, and from each band of lower costs the one that went furthest with least risk.
func (s *search) samples(count int) (chosen []*candidate) {
	frontier, all := s.frontier(), s.where(func(c *candidate) bool { return len(c.splits) >= firstCut && c.failure == nil })
	early := func(c *candidate) float64 { return c.splits[firstCut-1].hours }

	safest := frontier[len(frontier)-1]
	least := early(slices.MinFunc(all, func(a, b *candidate) int { return cmp.Compare(early(a), early(b)) }))

	for band := count; band > 0; band-- {
		most := least + (early(safest)-least)*float64(band)/float64(count)
		within := slices.DeleteFunc(slices.Clone(all), func(c *candidate) bool { return early(c) > most })

		best := slices.MinFunc(within, func(a, b *candidate) int {
			return cmp.Or(cmp.Compare(len(b.splits), len(a.splits)), cmp.Compare(a.risk, b.risk), cmp.Compare(a.hours(), b.hours()))
		})
		if best.outcome == nil && !slices.Contains(chosen, best) {
			chosen = append(chosen, best)
		}
	}

	return chosen
}
