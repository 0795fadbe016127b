package sample_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/watchbill/watchbill/internal/sample"
)

func ExampleSpaced() {
	fmt.Println(sample.Spaced(100, 5), sample.Spaced(3, 5), sample.Spaced(0, 5), sample.Spaced(100, 0))
	// Output: [10 30 50 70 90] [0 1 2] [] []
}

func TestAStratifiedSampleKeepsTheSharesOfItsKeys(t *testing.T) {
	const size, count = 320_000, 100

	for name, key := range map[string]func(int) int{
		"in blocks":                   func(i int) int { return i * 4 / size },
		"in a period that steps meet": func(i int) int { return i % 4 },
	} {
		chosen := sample.Stratified(size, count, key, cmp.Compare)

		var perKey [4]int
		for _, i := range chosen {
			perKey[key(i)]++
		}

		if slices.Min(perKey[:]) < 23 || slices.Max(perKey[:]) > 27 {
			t.Errorf("%s: four equal kinds got %v", name, perKey)
		}

		if !slices.Equal(chosen, sample.Stratified(size, count, key, cmp.Compare)) {
			t.Errorf("%s: a second draw differs", name)
		}
	}
}

func TestAStratifiedSampleHasNoRepeats(t *testing.T) {
	for size := range 70 {
		for _, count := range []int{0, 1, 2, 69} {
			chosen := sample.Stratified(size, count, func(i int) int { return i % 3 }, cmp.Compare)
			slices.Sort(chosen)

			if len(slices.Compact(chosen)) != min(size, count) || len(chosen) > 0 && chosen[len(chosen)-1] >= size {
				t.Errorf("%d of %d: %v", count, size, chosen)
			}
		}
	}
}

func TestHashIsSplitMix64(t *testing.T) {
	if got := sample.Hash(0); got != 0xe220a8397b1dcdaf {
		t.Errorf("the first output from the seed 0 is %#x", got)
	}
}
