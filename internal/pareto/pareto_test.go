package pareto_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/watchbill/watchbill/internal/pareto"
)

func TestCompare(t *testing.T) {
	for want, figures := range map[pareto.Standing][]float64{
		pareto.Better: {1, 2}, pareto.Worse: {2, 3}, pareto.Same: {2, 2}, pareto.TradeOff: {1, 3},
	} {
		if got := pareto.Compare(figures, []float64{2, 2}); got != want {
			t.Errorf("%v is %s, want %s", figures, got, want)
		}
	}
}

func TestTheFrontIsWhatNothingIsBetterThan(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))

		all := make([][]float64, random.IntN(12))
		for i := range all {
			all[i] = []float64{float64(random.IntN(5)), float64(random.IntN(5))}
		}

		want := slices.DeleteFunc(slices.SortedFunc(slices.Values(all), slices.Compare), func(point []float64) bool {
			return slices.ContainsFunc(all, func(other []float64) bool { return pareto.Compare(other, point) == pareto.Better })
		})

		got := pareto.Front(all, slices.Compare, func(point []float64) float64 { return point[1] })
		if !slices.EqualFunc(got, want, slices.Equal) {
			t.Fatalf("the front of %v is %v, want %v", all, got, want)
		}
	}
}
