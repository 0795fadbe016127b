package tune

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/watchbill/watchbill/bench"
)

// generation is how many candidates are chosen at a time. It does not depend on the number of cores, so neither does the result.
const generation = 20

// A search is an evolution strategy: each generation varies the best points so far at random.
type search struct {
	*problem

	options *Options
	random  *rand.Rand

	// course is what the candidates run over. It grows when a finalist fails outside it.
	course course
	// tried starts with today's settings.
	tried []*candidate
	byKey map[string]*candidate
	// earlier counts the settings that were tried only over an earlier course.
	earlier int
	// turnedDown is the last finalist that failed where no course can go: in a fleet's other pipelines.
	turnedDown *candidate
	// leastHours rises with each finalist that does not settle, since its neighbours seldom do.
	leastHours float64
}

func newSearch(p *problem, options *Options) *search {
	return &search{
		problem: p, options: options, random: rand.New(rand.NewPCG(options.Seed, 0)),
		course: course{worlds: []int{0}, thirds: tuningThirds}, byKey: map[string]*candidate{},
	}
}

func (s *search) today() *candidate { return s.tried[0] }

// explore tries today's settings, the given points, and then others until it has tried so many, or all that there are.
func (s *search) explore(ctx context.Context, count int, known ...point) error {
	if err := s.race(ctx, s.enter(nil, todayOf(s.space))); err != nil {
		return err
	}

	if failure := s.today().failure; failure != nil {
		return failure
	}

	for points := range slices.Chunk(known, generation) {
		if err := s.race(ctx, s.enter(nil, points...)); err != nil {
			return err
		}
	}

	for len(s.tried) < count {
		// The first fifth of a search is spread over the whole space.
		batch := s.propose(count, len(s.tried) <= count/5)
		if len(batch) == 0 {
			break
		}

		if err := s.race(ctx, batch); err != nil {
			return err
		}

		if len(known) == 0 {
			s.options.Progress.Report("settings", int64(len(s.tried)), int64(count))
		}
	}

	return nil
}

// exploreAgain goes on over a longer course, from the best points and the safest, with a quarter as many candidates.
func (s *search) exploreAgain(ctx context.Context, longer course) error {
	var known []point

	ranked := s.ranked()
	for _, c := range slices.Concat(s.frontier(), ranked[:min(len(ranked), generation/2)]) {
		known = append(known, c.point)
	}

	before := s.byKey
	s.course, s.earlier, s.tried, s.byKey, s.leastHours = longer, s.count(), nil, map[string]*candidate{}, 0

	err := s.explore(ctx, len(known)+s.options.Candidates/4, known...)

	for key := range s.byKey {
		if before[key] != nil {
			s.earlier--
		}
	}

	return err
}

// count returns the number of settings tried.
func (s *search) count() int { return s.earlier + len(s.tried) }

// enter adds to a batch the points that have not been tried. Of those that must not be advised, it takes only today's.
func (s *search) enter(batch []*candidate, points ...point) []*candidate {
	for _, p := range points {
		if key := fmt.Sprint(p); s.byKey[key] == nil && (len(s.tried) == 0 || s.space.recovers(p)) {
			s.byKey[key] = &candidate{point: p}
			s.tried, batch = append(s.tried, s.byKey[key]), append(batch, s.byKey[key])
		}
	}

	return batch
}

// propose returns the next generation. Unless it is spreading, a third of the parents are among the best points, a third
// are on the frontier, and a third were cheaper than the best until they missed the limit. The last two keep other kinds of solution alive.
func (s *search) propose(count int, spreading bool) (batch []*candidate) {
	const attempts, elite = 50 * generation, 4

	best, frontier := s.ranked(), s.frontier()
	missed := s.where(func(c *candidate) bool {
		return c.risk > s.options.MaxShort && len(c.splits) > 0 && c.hours() < best[0].splits[len(c.splits)-1].hours
	})
	slices.SortStableFunc(missed, func(a, b *candidate) int { return cmp.Or(len(b.splits)-len(a.splits), cmp.Compare(a.risk, b.risk)) })

	for attempt := 0; attempt < attempts && len(batch) < generation && len(s.tried) < count; attempt++ {
		switch {
		case spreading || attempt > attempts/2:
			batch = s.enter(batch, s.anywhere())
		case attempt%3 == 0:
			batch = s.enter(batch, s.near(best[s.random.IntN(min(elite, len(best)))].point))
		case attempt%3 == 1 || len(missed) == 0:
			batch = s.enter(batch, s.near(frontier[s.random.IntN(len(frontier))].point))
		default:
			batch = s.enter(batch, s.safer(missed[s.random.IntN(min(generation, len(missed)))].point))
		}
	}

	return batch
}

// safer gives a point a little more headroom or, if no setting is known to do that, moves it at random.
func (s *search) safer(parent point) point {
	p := slices.Clone(parent)

	for i, d := range s.space.dimensions() {
		if d.isHeadroom {
			p[i] = max(0, p[i]-1-s.random.IntN(1+d.levels/16))
		}
	}

	if slices.Equal(p, parent) {
		return s.near(parent)
	}

	return p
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

// where returns the candidates of which something holds.
func (s *search) where(holds func(*candidate) bool) []*candidate {
	return slices.DeleteFunc(slices.Clone(s.tried), func(c *candidate) bool { return !holds(c) })
}

// ranked orders the candidates that finished: first those that could win, the cheapest first, and then the others by their risk.
func (s *search) ranked() []*candidate {
	miss := func(c *candidate) float64 {
		switch {
		case s.couldWin(c):
			return -1
		case c.settles && !c.rejected:
			return c.risk
		default:
			return 1 + c.risk
		}
	}

	return slices.SortedStableFunc(slices.Values(s.where(s.course.isFinishedBy)), func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(miss(a), miss(b)), cmp.Compare(a.hours(), b.hours()), cmp.Compare(a.risk, b.risk))
	})
}

func (s *search) frontier() []*candidate {
	return distinctFrontier(s.where(s.course.isFinishedBy), func(c *candidate) bench.Score {
		return bench.Score{WorkerHours: c.hours(), ExceededShare: c.risk}
	})
}

// distinctFrontier is [bench.Frontier] with only the first of those that have one score.
func distinctFrontier[T any](all []T, score func(T) bench.Score) []T {
	return slices.CompactFunc(bench.Frontier(all, score), func(a, b T) bool { return score(a) == score(b) })
}
