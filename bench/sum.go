package bench

import (
	"cmp"
	"context"
	"math"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A Sum is what some pipelines did.
type Sum struct {
	Totals pipeline.Totals
	// Rounds counts the rounds of all the pipelines, and WorkerRounds sums the workers of each.
	Rounds, WorkerRounds int64

	// These are model time, since pipelines can differ in their round length.
	seconds, exceededSeconds, workerSeconds, pendingSeconds float64
	usd                                                     float64
	// monthlyMicros is the millionths of a dollar that a month would cost at each pipeline's rate. It is whole, so that adding is exact.
	monthlyMicros float64
	// These are the model time of one pipeline, in seconds.
	shortestRun, longestRun int64
	// unpriced says that some pipeline has no worker price, so that usd is not the whole cost.
	unpriced bool
}

// SumOf returns the sum of one pipeline that has run from round 0 with so many worker-rounds.
func SumOf(s *spec.PipelineSpec, totals pipeline.Totals, rounds, workerRounds int64) Sum {
	length, run := float64(s.Simulation.RoundSeconds()), s.Simulation.RoundSeconds()*rounds

	return Sum{
		Totals: totals, Rounds: rounds, WorkerRounds: workerRounds,
		seconds:         length * float64(rounds),
		exceededSeconds: length * float64(totals.ExceededRounds),
		workerSeconds:   length * float64(workerRounds),
		pendingSeconds:  length * float64(totals.PendingWorkerRounds),
		usd:             length * float64(workerRounds) / 3600 * s.WorkerPrice,
		monthlyMicros:   math.Round(float64(workerRounds) / float64(max(1, rounds)) * cost.Month.Hours() * s.WorkerPrice * 1e6),
		shortestRun:     run,
		longestRun:      run,
		unpriced:        s.WorkerPrice == 0,
	}
}

// Add adds other to s.
func (s *Sum) Add(other Sum) {
	s.Totals.Add(other.Totals)
	s.Rounds += other.Rounds
	s.WorkerRounds += other.WorkerRounds
	s.seconds += other.seconds
	s.exceededSeconds += other.exceededSeconds
	s.workerSeconds += other.workerSeconds
	s.pendingSeconds += other.pendingSeconds
	s.usd += other.usd
	s.monthlyMicros += other.monthlyMicros
	s.shortestRun = min(cmp.Or(s.shortestRun, other.shortestRun), cmp.Or(other.shortestRun, s.shortestRun))
	s.longestRun = max(s.longestRun, other.longestRun)
	s.unpriced = s.unpriced || other.unpriced
}

// Extend takes in later rounds of the same pipelines.
func (s *Sum) Extend(later Sum) {
	before := *s

	s.Add(later)
	s.monthlyMicros = before.monthlyMicros*s.ShareOf(before.seconds) + later.monthlyMicros*s.ShareOf(later.seconds)
	s.shortestRun, s.longestRun = before.shortestRun+later.shortestRun, before.longestRun+later.longestRun
}

// Period returns the seconds of model time that each pipeline ran for, or 0 if they differ.
func (s *Sum) Period() int64 {
	if s.shortestRun != s.longestRun {
		return 0
	}

	return s.longestRun
}

// Score returns the two figures by which the pipelines' ruleset is judged.
func (s *Sum) Score() Score {
	score := Score{ExceededShare: s.ShareOf(s.exceededSeconds), WorkerHours: s.workerSeconds / 3600}

	if !s.unpriced {
		score.WorkerUSD = math.Round(s.usd*1e6) / 1e6 // so that the order of the pipelines does not show
		score.WorkerUSDPerMonth, score.PeriodSeconds = s.monthlyMicros/1e6, s.Period()
	}

	return score
}

// ShareOf returns so many seconds as a share of all the pipelines' model time.
func (s *Sum) ShareOf(seconds float64) float64 { return seconds / max(1, s.seconds) }

// PendingWorkerHours returns the model time of the workers that were asked for and not granted.
func (s *Sum) PendingWorkerHours() float64 { return s.pendingSeconds / 3600 }

// SumOfRun returns the sum of a pipeline that has run from round 0.
func SumOfRun(p *pipeline.Pipeline) Sum {
	return SumOf(&p.Document().Spec, p.Totals(), p.Round(), p.Period().WorkerRounds)
}

// RunGroup is [pipeline.Group.Run] to the group's end, unless the context ends first. It is the inner loop of every study.
func RunGroup(ctx context.Context, g *pipeline.Group, scratch *pipeline.Outcome, observe pipeline.Observer) error {
	const stepsBetweenChecks = 4096

	rounds, stride := cmp.Or(g.Member(0).Document().Spec.Simulation.Rounds, math.MaxInt64), int64(max(1, stepsBetweenChecks/g.Len()))

	for {
		if err := g.Run(min(rounds, g.Round()+stride), scratch, observe); err != nil || g.Done() {
			return err
		}

		if err := ctx.Err(); err != nil {
			return err
		}
	}
}
