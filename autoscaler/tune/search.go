package tune

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/parallel"
)

// generation is how many candidates are chosen at a time. It does not depend on the number of cores, so neither does the result.
const generation = 20

// A candidate is a point, and what it did in the tuning part of the history.
type candidate struct {
	point  point
	tuning backtest.Figures
	// risk is the greater of its shares of time short in the two halves of that part.
	risk float64
	// failure is why it could not run, as when a param makes a rule divide by zero.
	failure error

	// outcome is nil until it has been run over the held-out part too.
	outcome *Setting
}

// A search is an evolution strategy: each generation varies the best points so far at random.
type search struct {
	space   space
	cases   []*backtest.Case
	options *Options

	random *rand.Rand
	// tried starts with today's settings.
	tried []*candidate
	byKey map[string]*candidate
}

func newSearch(space space, cases []*backtest.Case, options *Options) *search {
	random := rand.New(rand.NewPCG(options.Seed, 0))

	return &search{space: space, cases: cases, options: options, random: random, byKey: map[string]*candidate{}}
}

func (s *search) today() *candidate { return s.tried[0] }

// explore tries as many points as the options allow, or all that there are.
func (s *search) explore(ctx context.Context) error {
	if err := s.try(ctx, s.enter(nil, todayOf(s.space))); err != nil {
		return err
	}

	if failure := s.today().failure; failure != nil {
		return failure
	}

	for len(s.tried) < s.options.Candidates {
		batch := s.propose()
		if len(batch) == 0 {
			break
		}

		if err := s.try(ctx, batch); err != nil {
			return err
		}

		s.options.Progress.Report("settings", int64(len(s.tried)), int64(s.options.Candidates))
	}

	return nil
}

// enter adds a point to a batch, unless it has been tried.
func (s *search) enter(batch []*candidate, p point) []*candidate {
	key := fmt.Sprint(p)
	if s.byKey[key] != nil {
		return batch
	}

	s.byKey[key] = &candidate{point: p}
	s.tried = append(s.tried, s.byKey[key])

	return append(batch, s.byKey[key])
}

// propose returns the next generation. The first fifth of a search is spread over the whole space. After that, half the
// parents are among the best points and half are on the frontier, which keeps other kinds of solution alive.
func (s *search) propose() (batch []*candidate) {
	const attempts, elite = 50 * generation, 4

	spreading := len(s.tried) <= s.options.Candidates/5
	best, frontier := s.ranked(), distinctFrontier(s.runnable(), func(c *candidate) bench.Score {
		return bench.Score{WorkerHours: c.tuning.ReplicaHours, ExceededShare: c.risk}
	})

	for attempt := 0; attempt < attempts && len(batch) < generation && len(s.tried) < s.options.Candidates; attempt++ {
		switch {
		case spreading || attempt > attempts/2:
			batch = s.enter(batch, s.anywhere())
		case attempt%2 == 0:
			batch = s.enter(batch, s.near(best[s.random.IntN(min(elite, len(best)))].point))
		default:
			batch = s.enter(batch, s.near(frontier[s.random.IntN(len(frontier))].point))
		}
	}

	return batch
}

// anywhere returns a point that has each setting at random or, one time in three, as it is today.
func (s *search) anywhere() point {
	p := slices.Clone(s.today().point)

	for i, d := range s.space.dimensions() {
		if s.random.IntN(3) > 0 {
			p[i] = s.random.IntN(d.levels)
		}
	}

	return p
}

// near moves one or more settings of a point, mostly by a little.
func (s *search) near(parent point) point {
	p, dims := slices.Clone(parent), s.space.dimensions()

	for more := len(dims) > 0; more; more = s.random.IntN(2) == 0 {
		i := s.random.IntN(len(dims))
		step := s.random.NormFloat64() * float64(dims[i].levels) / float64(int(4)<<s.random.IntN(4))
		p[i] = min(max(p[i]+int(math.Copysign(math.Ceil(math.Abs(step)), step)), 0), dims[i].levels-1)
	}

	return p
}

// try runs the candidates over the tuning part, on every core. They never see the held-out part.
func (s *search) try(ctx context.Context, batch []*candidate) error {
	_, err := parallel.WithState(ctx, len(batch), func(timeline *backtest.Timeline, i int) error {
		batch[i].failure = s.score(ctx, batch[i], timeline)

		return ctx.Err()
	})

	return err
}

func (s *search) score(ctx context.Context, c *candidate, timeline *backtest.Timeline) error {
	ruleset, err := s.space.compile(c.point)
	if err != nil {
		return err
	}

	var first, second backtest.Usage

	for _, each := range s.cases {
		end := tuningRounds(each.Rounds())
		if err := each.Run(ctx, ruleset, end, timeline); err != nil {
			return err
		}

		first.Add(each.Measure(timeline, 0, end/2))
		second.Add(each.Measure(timeline, end/2, end))
	}

	c.risk = max(first.Figures().ShortShare, second.Figures().ShortShare)
	first.Add(second)
	c.tuning = first.Figures()

	return nil
}

// tuningRounds is the length of the part that the search sees. The rest is held out.
func tuningRounds(rounds int) int { return rounds * 2 / 3 }

func (s *search) runnable() []*candidate {
	return slices.DeleteFunc(slices.Clone(s.tried), func(c *candidate) bool { return c.failure != nil })
}

// ranked puts first the candidates that are within the limit, the cheapest first, and then the others by how far they miss it.
func (s *search) ranked() []*candidate {
	return slices.SortedStableFunc(slices.Values(s.runnable()), func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(max(a.risk, s.options.MaxShort), max(b.risk, s.options.MaxShort)),
			cmp.Compare(a.tuning.ReplicaHours, b.tuning.ReplicaHours), cmp.Compare(a.risk, b.risk),
			cmp.Compare(a.tuning.ScaleEvents, b.tuning.ScaleEvents))
	})
}

// distinctFrontier is [bench.Frontier] with only the first of those that have one score.
func distinctFrontier[T any](all []T, score func(T) bench.Score) []T {
	return slices.CompactFunc(bench.Frontier(all, score), func(a, b T) bool { return score(a) == score(b) })
}
