package bench

import (
	"cmp"
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/pareto"
)

// A Sum is what some pipelines did.
type Sum struct {
	Totals pipeline.Totals
	// Rounds counts the rounds of all the pipelines, and WorkerRounds sums the workers of each.
	Rounds, WorkerRounds int64

	// These are model time, since pipelines can differ in their round length.
	seconds, exceededSeconds, workerSeconds float64
	usd                                     float64
	// unpriced says that some pipeline has no worker price, so that usd is not the whole cost.
	unpriced bool
}

// SumOf returns the sum of one pipeline that has run from round 0 with so many worker-rounds.
func SumOf(s *spec.PipelineSpec, totals pipeline.Totals, rounds, workerRounds int64) Sum {
	length := float64(s.Simulation.RoundSeconds())

	return Sum{
		Totals: totals, Rounds: rounds, WorkerRounds: workerRounds,
		seconds:         length * float64(rounds),
		exceededSeconds: length * float64(totals.ExceededRounds),
		workerSeconds:   length * float64(workerRounds),
		usd:             length * float64(workerRounds) / 3600 * s.WorkerPrice,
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
	s.usd += other.usd
	s.unpriced = s.unpriced || other.unpriced
}

// Score returns the two figures by which the pipelines' ruleset is judged.
func (s *Sum) Score() Score {
	score := Score{ExceededShare: s.exceededSeconds / max(1, s.seconds), WorkerHours: s.workerSeconds / 3600}

	if !s.unpriced {
		score.WorkerUSD = math.Round(s.usd*1e6) / 1e6 // so that the order of the pipelines does not show
	}

	return score
}

// A Score is how often a ruleset missed the latency limit, and what its workers cost.
type Score struct {
	// ExceededShare is the share of model time, from 0 to 1, in rounds that ended over the latency limit or dropped items.
	ExceededShare float64 `json:"exceededShare"`
	// WorkerHours is the model time of all workers, starting ones included.
	WorkerHours float64 `json:"workerHours"`
	// WorkerUSD is what those hours cost. It is 0 unless every pipeline has a worker price.
	WorkerUSD float64 `json:"workerUsd,omitempty"`
}

// Cost returns the dollars of a score that has them, and otherwise its worker-hours.
func (s Score) Cost() float64 { return cmp.Or(s.WorkerUSD, s.WorkerHours) }

// Against compares the score with that of a baseline over the same pipelines.
func (s Score) Against(baseline Score) pareto.Standing {
	return pareto.Compare(s.figures(), baseline.figures())
}

func (s Score) figures() []float64 { return []float64{s.Cost(), s.ExceededShare} }

// Frontier returns those that no other is better than, the cheapest first.
func Frontier[T any](all []T, score func(T) Score) []T {
	order := func(a, b T) int { return slices.Compare(score(a).figures(), score(b).figures()) }

	return pareto.Front(all, order, func(each T) float64 { return score(each).ExceededShare })
}
