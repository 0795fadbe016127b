package pricing

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/chunkenc"

	"github.com/watchbill/watchbill/internal/promapi"
)

// Buckets finds the buckets of classic histograms that hold no observation, which Google does not bill.
// Buckets are cumulative, so a histogram has as many that are not empty as it has distinct counts above 0.
// The zero value is ready to use.
type Buckets struct {
	seen    map[bucketCount]struct{}
	scratch []byte
}

// A bucketCount is a cumulative count in one histogram, which is known by hashes of its name and its other labels.
type bucketCount struct {
	name, labels uint64
	count        float64
}

// Empty takes each series once, in any order, with its latest value.
// It reports true for as many series of a histogram as it has empty buckets.
func (b *Buckets) Empty(series labels.Labels, value float64) bool {
	name := series.Get(model.MetricNameLabel)
	if !strings.HasSuffix(name, "_bucket") || !series.Has(model.BucketLabel) {
		return false
	}

	if b.seen == nil {
		b.seen = map[bucketCount]struct{}{}
	}

	key := bucketCount{name: labels.FromStrings(name, "").Hash(), count: value}
	key.labels, b.scratch = series.HashWithoutLabels(b.scratch, model.BucketLabel)

	_, repeated := b.seen[key]
	b.seen[key] = struct{}{}

	return repeated || value == 0
}

// HistogramBytes returns what a sample of a native histogram takes in a block, from its last few hundred.
//
// It runs Prometheus's encoder. The API gives neither the schema nor the empty buckets, so the
// buckets are laid side by side, which changes only the few bytes of a chunk's header.
func HistogramBytes(times []int64, histograms []promapi.Histogram) float64 {
	const (
		encoded         = 480
		samplesPerChunk = 120
		chunkOverhead   = 14 // its length, encoding and checksum, and its entry in the index
	)

	first := max(0, len(times)-encoded)
	times, histograms = times[first:], histograms[first:]

	seen := map[float64]bool{}
	for _, sample := range histograms {
		for _, bucket := range sample.Buckets {
			seen[bucket.Upper] = true
		}
	}
	bounds := slices.Sorted(maps.Keys(seen))

	chunk := chunkenc.NewHistogramChunk()
	appender, _ := chunk.Appender() // An empty chunk has nothing to fail on.
	header := 0.0

	for i, sample := range histograms {
		// One layout and the gauge type leave the appender no reason to refuse a sample or to start a chunk.
		_, _, _, _ = appender.AppendHistogram(nil, 0, times[i], dense(sample, bounds), true)

		if i == 0 {
			header = float64(len(chunk.Bytes()))
		}
	}

	// The head cuts a chunk at about 1 kB, but not before 10 samples.
	each := (float64(len(chunk.Bytes())) - header) / float64(max(1, len(times)-1))
	perChunk := min(samplesPerChunk, max(chunkenc.MinSamplesPerHistogramChunk, chunkenc.TargetBytesPerHistogramChunk/(each+0.01)))

	return (header + chunkOverhead + each*(perChunk-1)) / perChunk
}

// dense returns a sample with one bucket for each bound.
func dense(sample promapi.Histogram, bounds []float64) *histogram.Histogram {
	counts := make([]int64, len(bounds))
	for _, bucket := range sample.Buckets {
		at, _ := slices.BinarySearch(bounds, bucket.Upper)
		counts[at] = int64(math.Round(bucket.Count))
	}

	// Prometheus holds each bucket as its difference from the one before.
	for i := len(counts) - 1; i > 0; i-- {
		counts[i] -= counts[i-1]
	}

	return &histogram.Histogram{
		CounterResetHint: histogram.GaugeType,
		Count:            uint64(math.Round(max(0, sample.Count))),
		Sum:              sample.Sum,
		PositiveSpans:    []histogram.Span{{Length: uint32(len(counts))}},
		PositiveBuckets:  counts,
	}
}
