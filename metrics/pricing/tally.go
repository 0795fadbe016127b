package pricing

import (
	"math"
	"time"

	"github.com/watchbill/watchbill/metrics/cost"
)

// Facts are what a [Tally] needs to know of an active series.
type Facts struct {
	Interval time.Duration

	// SampleBytes is a rough size of one sample, by which measured bytes are shared out.
	SampleBytes float32

	LineBytes int32 // in a scrape
	Buckets   int32 // of a native histogram, that are not empty

	Native      bool
	EmptyBucket bool // of a classic histogram
}

// A Tally adds up active series.
type Tally struct {
	Series, PerSecond float64
	BytesPerSecond    float64 // by the rough sizes
	LineBytes         float64
	Histograms        cost.Histograms
}

// Add counts a series so many times.
func (t *Tally) Add(series Facts, times float64) {
	perSecond := times / series.Interval.Seconds()

	t.Series += times
	t.PerSecond += perSecond
	t.BytesPerSecond += perSecond * float64(series.SampleBytes)
	t.LineBytes += times * float64(series.LineBytes)

	switch h := &t.Histograms; {
	case series.EmptyBucket:
		h.EmptyBucketsPerSecond += perSecond
	case series.Native:
		h.NativeSeries += times
		h.NativeSamplesPerSecond += perSecond
		h.NativeBuckets += times * float64(series.Buckets)
		h.NativeBucketsPerSecond += perSecond * float64(series.Buckets)
	}
}

// Plus returns the tally with another added so many times.
func (t Tally) Plus(other Tally, times float64) Tally {
	t.Series += times * other.Series
	t.PerSecond += times * other.PerSecond
	t.BytesPerSecond += times * other.BytesPerSecond
	t.LineBytes += times * other.LineBytes

	t.Histograms.EmptyBucketsPerSecond += times * other.Histograms.EmptyBucketsPerSecond
	t.Histograms.NativeSeries += times * other.Histograms.NativeSeries
	t.Histograms.NativeSamplesPerSecond += times * other.Histograms.NativeSamplesPerSecond
	t.Histograms.NativeBuckets += times * other.Histograms.NativeBuckets
	t.Histograms.NativeBucketsPerSecond += times * other.Histograms.NativeBucketsPerSecond

	return t
}

// Load returns what the series ask a server to ingest.
func (t Tally) Load() cost.Load {
	return cost.Load{Series: int64(math.Round(t.Series)), SamplesPerSecond: t.PerSecond, Histograms: t.Histograms}
}
