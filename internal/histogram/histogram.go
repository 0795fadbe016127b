// Package histogram gives percentiles of many whole numbers, in memory that grows only with the logarithm of the greatest.
// It holds sums of integers, so the order in which values are added and histograms are merged does not show.
package histogram

import "math/bits"

// precision is the number of a value's leading bits that choose its bucket.
const precision = 8

// Exact is the value below which a percentile is exact. From there on it is too high by less than 1%.
const Exact = 1 << precision

// A Histogram holds values from 0 up, each with a weight. The zero Histogram is empty.
type Histogram struct {
	weights []int64
	max     int64
}

// Add takes in a value. It counts as the greatest even with a weight of 0.
func (h *Histogram) Add(value, weight int64) {
	bucket := int(value)
	if value >= Exact {
		shift := bits.Len64(uint64(value)) - precision
		bucket = shift*Exact/2 + int(value>>shift)
	}

	if value >= h.max {
		h.max = value
		h.reach(bucket + 1)
	}

	h.weights[bucket] += weight
}

func (h *Histogram) reach(buckets int) {
	if buckets > len(h.weights) {
		h.weights = append(h.weights, make([]int64, buckets-len(h.weights))...)
	}
}

// Merge takes in the values of other.
func (h *Histogram) Merge(other *Histogram) {
	h.max = max(h.max, other.max)
	h.reach(len(other.weights))

	for bucket, weight := range other.weights {
		h.weights[bucket] += weight
	}
}

// Empty reports whether no value has been added.
func (h *Histogram) Empty() bool { return len(h.weights) == 0 }

// Max returns the greatest value, exactly.
func (h *Histogram) Max() int64 { return h.max }

// Percentile returns the least value that the given percentage of the weight does not exceed. See [Exact].
func (h *Histogram) Percentile(percent int64) int64 {
	var total int64
	for _, weight := range h.weights {
		total += weight
	}

	left := total/100*percent + (total%100*percent+99)/100

	for bucket, weight := range h.weights {
		left -= weight
		if left <= 0 {
			return min(highestOf(bucket), h.max)
		}
	}

	return 0
}

func highestOf(bucket int) int64 {
	shift := max(0, bucket/(Exact/2)-1)

	return int64(bucket-shift*Exact/2)<<shift | (1<<shift - 1)
}
