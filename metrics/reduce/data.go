package reduce

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Data is the samples to reduce.
type Data struct {
	Series []cost.Series

	// The samples lie from Start, in milliseconds, to just short of Length later.
	// Most series have one each Interval.
	Start    int64
	Length   time.Duration
	Interval time.Duration

	// Replayed is how much of Length, from the start, rules and dashboards run over. 0 is all.
	Replayed time.Duration

	// Fleet is set if Watchbill's nodes export the series.
	Fleet *Fleet

	Warnings []string

	// natives has, by the hash of their labels, the series that are native histograms. Their values are their counts.
	natives map[uint64]*native

	// active has, by the hash of their labels, the intervals of the active series, or 0 for an unknown one.
	// It is nil unless the data is from a store, which can look further back than Series.
	active map[uint64]time.Duration

	// scrapes holds the active series against what their targets report.
	scrapes promdata.Scrapes

	// rest is the active series that the selector leaves out, which share the bill.
	rest pricing.Tally

	times  pool[int64]
	values pool[float64]
}

// A native is what pricing needs to know of a native histogram.
type native struct {
	sampleBytes float64
	buckets     int // that are not empty, in the latest sample
}

// Add appends a copy of a series, which must have a sample. Equal times and equal values are
// held once, as those of one target and of idle series are, so Series must not be changed.
func (d *Data) Add(series cost.Series) {
	series.Times = d.times.share(series.Times, func(at int64) uint64 { return uint64(at) })
	series.Values = d.values.share(series.Values, math.Float64bits)

	d.Series = append(d.Series, series)
}

func (d *Data) warn(format string, arguments ...any) {
	d.Warnings = append(slices.Clip(d.Warnings), fmt.Sprintf(format, arguments...))
}

// A pool holds slices by a hash of their contents.
type pool[T any] map[uint64][]T

// share returns a slice with the same bits as the one given, which it does not keep.
func (p *pool[T]) share(items []T, bits func(T) uint64) []T {
	const multiplier = 0x9e3779b97f4a7c15

	hash := uint64(len(items))
	for _, item := range items {
		hash = (hash ^ hash>>32 ^ bits(item)) * multiplier
	}

	if *p == nil {
		*p = pool[T]{}
	}
	if !slices.EqualFunc((*p)[hash], items, func(a, b T) bool { return bits(a) == bits(b) }) {
		(*p)[hash] = slices.Clone(items)
	}

	return (*p)[hash]
}

// A Fleet can aggregate labels away before they are scraped.
type Fleet struct {
	// Labels are those that the nodes export now. Pinned are not to be taken away.
	Labels metrics.Selection
	Pinned []string

	// Scale is how many pipelines each one in the data stands for: 1 if none is left out.
	Scale float64
}
