package forecast

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

// Sample returns a stratified sample of count of the documents' pipelines, in the documents' order.
func Sample(docs *spec.Documents, count int) []spec.Pipeline {
	chosen := sample.Stratified(docs.Len(), count, func(i int) sortKey { return sortKeyOf(docs, i) }, sortKey.compare)
	slices.Sort(chosen)

	pipelines := make([]spec.Pipeline, len(chosen))
	for i, index := range chosen {
		pipelines[i] = *docs.Pipeline(index)
	}

	return pipelines
}

// A sortKey holds what decides most of what a pipeline does and costs. Samples are taken in its order.
type sortKey struct {
	set      int
	interval spec.Duration
	load     int64
}

func sortKeyOf(docs *spec.Documents, i int) sortKey {
	doc, percent := docs.Pipeline(i), int64(100)
	if trace := doc.Spec.Simulation.Load.Trace; trace != nil {
		percent = cmp.Or(trace.Percent, percent)
	}

	return sortKey{set: setOf(docs, i), interval: doc.Spec.Interval, load: doc.Spec.Simulation.Arrivals * percent}
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.set, other.set), cmp.Compare(k.interval, other.interval), cmp.Compare(k.load, other.load))
}

// setOf returns the index of the set of pipeline i, or -1 for a single pipeline.
func setOf(docs *spec.Documents, i int) int {
	set, _ := docs.Locate(i)

	return set
}
