package bench

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/internal/pareto"
)

// A Score is how often a ruleset missed the latency limit, and what its workers cost.
type Score struct {
	// ExceededShare is the share of model time, from 0 to 1, in rounds that ended over the latency limit or dropped items.
	ExceededShare float64 `json:"exceededShare"`
	// WorkerHours is the model time of all workers, starting ones included.
	WorkerHours float64 `json:"workerHours"`
	// WorkerUSD is what those hours cost. It is 0 unless every pipeline has a worker price.
	WorkerUSD float64 `json:"workerUsd,omitempty"`
	// PeriodSeconds is the model time that those dollars are for. It is 0 if the pipelines' runs differ in length.
	PeriodSeconds int64 `json:"periodSeconds,omitempty"`
	// WorkerUSDPerMonth is what 30 days would cost, with each pipeline spending as it did in its run.
	WorkerUSDPerMonth float64 `json:"workerUsdPerMonth,omitempty"`
}

// cost returns the dollars of a score that has them, and otherwise its worker-hours.
func (s Score) cost() float64 { return cmp.Or(s.WorkerUSD, s.WorkerHours) }

// Against compares the score with that of a baseline over the same pipelines.
func (s Score) Against(baseline Score) pareto.Standing {
	return pareto.Compare(s.figures(), baseline.figures())
}

func (s Score) figures() []float64 { return []float64{s.cost(), s.ExceededShare} }

// Frontier returns those that no other is better than, the cheapest first.
func Frontier[T any](all []T, score func(T) Score) []T {
	order := func(a, b T) int { return slices.Compare(score(a).figures(), score(b).figures()) }

	return pareto.Front(all, order, func(each T) float64 { return score(each).ExceededShare })
}

// A Scored is a ruleset's name with its score.
type Scored struct {
	Name  string
	Score Score
}

func frontierOf(all []Scored) []Scored { return Frontier(all, func(s Scored) Score { return s.Score }) }
