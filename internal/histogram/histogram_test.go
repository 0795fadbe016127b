package histogram_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/watchbill/watchbill/internal/histogram"
)

func TestPercentilesAreThoseOfTheSortedValuesOrUnderOnePercentAbove(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))

	for size := range 63 {
		var (
			halves [2]histogram.Histogram
			sorted []int64
		)

		for i := range 300 {
			value, weight := random.Int64N(math.MaxInt64>>size), 1+random.IntN(4)
			halves[i%2].Add(value, int64(weight))
			sorted = append(sorted, slices.Repeat([]int64{value}, weight)...)
		}

		slices.Sort(sorted)
		halves[0].Merge(&halves[1])

		for _, percent := range []int{1, 50, 95, 99, 100} {
			want, got := sorted[(len(sorted)*percent+99)/100-1], halves[0].Percentile(int64(percent))

			slack := want / 100
			if want < histogram.Exact || percent == 100 {
				slack = 0
			}

			if got < want || got-want > slack {
				t.Errorf("p%d is %d, want %d", percent, got, want)
			}
		}
	}
}
