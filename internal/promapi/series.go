package promapi

import (
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"
)

// A Series is one series with some of its samples. An instant vector's have one sample each.
type Series struct {
	Labels labels.Labels
	Times  []int64 // Unix milliseconds, rising
	Values []float64

	// Histograms is set for a native histogram, one for each time. Values then holds their counts.
	Histograms []Histogram
}

// Native reports whether the series is a native histogram.
func (s Series) Native() bool {
	return len(s.Histograms) > 0
}

// Slice returns the samples from index i to just short of j.
func (s Series) Slice(i, j int) Series {
	s.Times, s.Values = s.Times[i:j], s.Values[i:j]
	if s.Native() {
		s.Histograms = s.Histograms[i:j]
	}

	return s
}

// Clone returns a series that shares no times or values with this one.
func (s Series) Clone() Series {
	s.Times, s.Values, s.Histograms = slices.Clone(s.Times), slices.Clone(s.Values), slices.Clone(s.Histograms)

	return s
}

// WithoutMarkers removes the staleness markers, in place.
func (s Series) WithoutMarkers() Series {
	return s.Without(value.IsStaleNaN)
}

// Without removes the samples that have some values, in place.
func (s Series) Without(unwanted func(float64) bool) Series {
	kept := 0

	for i, sample := range s.Values {
		if unwanted(sample) {
			continue
		}

		s.Times[kept], s.Values[kept] = s.Times[i], sample
		if s.Native() {
			s.Histograms[kept] = s.Histograms[i]
		}
		kept++
	}

	return s.Slice(0, kept)
}

// PaddedHistograms returns Histograms, with an empty one for each later time.
func (s Series) PaddedHistograms() []Histogram {
	return append(s.Histograms, make([]Histogram, len(s.Times)-len(s.Histograms))...)
}

// Join makes one series of those with equal labels, which must come in order of time, and sorts by labels.
func Join(parts []Series) []Series {
	slices.SortStableFunc(parts, func(a, b Series) int { return labels.Compare(a.Labels, b.Labels) })

	var joined []Series

	for _, part := range parts {
		if len(joined) == 0 || !labels.Equal(joined[len(joined)-1].Labels, part.Labels) {
			joined = append(joined, part)

			continue
		}

		last := &joined[len(joined)-1]
		if last.Native() || part.Native() {
			last.Histograms = append(last.PaddedHistograms(), part.PaddedHistograms()...)
		}
		last.Times, last.Values = append(last.Times, part.Times...), append(last.Values, part.Values...)
	}

	return joined
}

// A Histogram is one sample of a native histogram.
type Histogram struct {
	Count, Sum float64
	Buckets    []Bucket // those that are not empty, in order
}

// A Bucket counts the observations between the bucket before it and Upper.
type Bucket struct {
	Upper, Count float64
}

// HistogramOf returns a native histogram as the API would give it.
func HistogramOf(native *histogram.FloatHistogram) Histogram {
	sample := Histogram{Count: native.Count, Sum: native.Sum}

	for buckets := native.AllBucketIterator(); buckets.Next(); {
		if bucket := buckets.At(); bucket.Count != 0 {
			sample.Buckets = append(sample.Buckets, Bucket{Upper: bucket.Upper, Count: bucket.Count})
		}
	}

	return sample
}
