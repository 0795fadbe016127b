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

	// Local is set if its server has remote writes and none of them forwards it, so that no service bills it.
	Local bool
}

// A Tally adds up active series.
type Tally struct {
	Sum

	// Billed leaves out the series that stay local.
	Billed Sum
}

// Add counts a series so many times.
func (t *Tally) Add(series Facts, times float64) {
	t.add(series, times)

	if !series.Local {
		t.Billed.add(series, times)
	}
}

// Plus returns the tally with another added so many times.
func (t Tally) Plus(other Tally, times float64) Tally {
	return Tally{Sum: t.plus(other.Sum, times), Billed: t.Billed.plus(other.Billed, times)}
}

// A Sum is the facts of some series, added up.
type Sum struct {
	Series, PerSecond float64
	BytesPerSecond    float64 // by the rough sizes
	LineBytes         float64
	Histograms        cost.Histograms
}

func (s *Sum) add(series Facts, times float64) {
	perSecond := times / series.Interval.Seconds()

	s.Series += times
	s.PerSecond += perSecond
	s.BytesPerSecond += perSecond * float64(series.SampleBytes)
	s.LineBytes += times * float64(series.LineBytes)

	switch h := &s.Histograms; {
	case series.EmptyBucket:
		h.EmptyBucketsPerSecond += perSecond
	case series.Native:
		h.NativeSeries += times
		h.NativeSamplesPerSecond += perSecond
		h.NativeBuckets += times * float64(series.Buckets)
		h.NativeBucketsPerSecond += perSecond * float64(series.Buckets)
	}
}

func (s Sum) plus(other Sum, times float64) Sum {
	s.Series += times * other.Series
	s.PerSecond += times * other.PerSecond
	s.BytesPerSecond += times * other.BytesPerSecond
	s.LineBytes += times * other.LineBytes

	s.Histograms.EmptyBucketsPerSecond += times * other.Histograms.EmptyBucketsPerSecond
	s.Histograms.NativeSeries += times * other.Histograms.NativeSeries
	s.Histograms.NativeSamplesPerSecond += times * other.Histograms.NativeSamplesPerSecond
	s.Histograms.NativeBuckets += times * other.Histograms.NativeBuckets
	s.Histograms.NativeBucketsPerSecond += times * other.Histograms.NativeBucketsPerSecond

	return s
}

// Load returns what the series ask a server to ingest.
func (s Sum) Load() cost.Load {
	return cost.Load{Series: int64(math.Round(s.Series)), SamplesPerSecond: s.PerSecond, Histograms: s.Histograms}
}
