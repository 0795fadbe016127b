// Package promdata reads the series of a Prometheus, from its data folder or through
// its query API. The two give the same answer for the same data, and neither is changed.
package promdata

import (
	"cmp"
	"context"
	"slices"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// ActiveWindow is how recent the last sample of an active series is.
const ActiveWindow = samples.ActiveWindow

// RecentSamples is how many samples [Source.Active] gives: enough that one missed scrape does not change the median step.
const RecentSamples = 4

// A Source is a [Folder] or a [Server]. Its methods call visit from one goroutine
// at a time, in an order that is repeatable but differs between the two. The times
// and values of a visited series may be overwritten afterwards.
type Source interface {
	// Info describes the source. Its warnings grow as the source is read.
	Info() Info

	// List visits the labels of each series that has a chunk in the selected time, perhaps more than once.
	List(ctx context.Context, selection Selection, visit func(labels.Labels) error) error

	// Active visits each series whose last sample is within ActiveWindow of the
	// end and is no staleness marker, with up to RecentSamples of that window.
	Active(ctx context.Context, matchers []*labels.Matcher, visit func(Series) error) error

	// Read visits each selected series that has a sample, once. The API hides
	// staleness markers, so a server gives one to each series that has ended, and no other.
	Read(ctx context.Context, selection Selection, visit func(Series) error) error

	Close() error
}

// Info describes a source.
type Info struct {
	// From and To bound the samples, in milliseconds, both included. A server's
	// To is its present time, and its From is 0, since the API does not tell.
	From, To int64

	Warnings []string

	// Partial is set if series may be missing. Offer nothing that depends on their absence.
	Partial bool
}

// A Selection is the samples to read.
type Selection struct {
	// From and To are in milliseconds, both included.
	From, To int64

	// Matchers choose the series; all if there is none.
	Matchers []*labels.Matcher

	// Only, if it is not nil, narrows Read to these series. A server is asked for little else.
	Only []labels.Labels
}

// A Series is the selected samples of one series.
type Series struct {
	cost.Series

	// Histograms is set for a native histogram, one for each time. Values then holds their counts.
	Histograms []promapi.Histogram
}

// Native reports whether the series is a native histogram.
func (s Series) Native() bool {
	return len(s.Histograms) > 0
}

// slice returns the samples from index i to just short of j.
func (s Series) slice(i, j int) Series {
	if s.Times, s.Values = s.Times[i:j], s.Values[i:j]; s.Native() {
		s.Histograms = s.Histograms[i:j]
	}

	return s
}

func (s Series) recent() Series {
	return s.slice(max(0, len(s.Times)-RecentSamples), len(s.Times))
}

// wanted returns the test of whether a series is one of Only.
func (s Selection) wanted() func(labels.Labels) bool {
	hashes := make(map[uint64]bool, len(s.Only))
	for _, series := range s.Only {
		hashes[series.Hash()] = true
	}

	return func(series labels.Labels) bool { return s.Only == nil || hashes[series.Hash()] }
}

func matches(matchers []*labels.Matcher, series labels.Labels) bool {
	for _, matcher := range matchers {
		if !matcher.Matches(series.Get(matcher.Name)) {
			return false
		}
	}

	return true
}

// ClosestTarget returns the one of some targets that shares the most labels with a series. With honor_labels, a series need not have them all.
func ClosestTarget[T any](targets []T, labelsOf func(T) labels.Labels, series labels.Labels) T {
	shared := func(target T) (count int) {
		labelsOf(target).Range(func(label labels.Label) {
			if series.Get(label.Name) == label.Value {
				count += 2
			} else {
				count--
			}
		})

		return count
	}

	return slices.MaxFunc(targets, func(a, b T) int { return cmp.Compare(shared(a), shared(b)) })
}
