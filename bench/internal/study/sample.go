package study

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

// Sample returns the trial of a stratified sample of count pipelines, or t if it has no more.
func (t *Trial) Sample(count int) *Trial {
	if count >= t.Len() {
		return t
	}

	narrowed := *t
	narrowed.pipelines, narrowed.sets = nil, nil

	for _, i := range slices.Sorted(slices.Values(sample.Stratified(t.Len(), count, t.SortKey, SortKey.Compare))) {
		narrowed.pipelines = append(narrowed.pipelines, *t.Pipeline(i))
	}

	return &narrowed
}

// A SortKey holds what decides most of what a pipeline does and costs. Samples are taken in its order.
type SortKey struct {
	set      int
	interval spec.Duration
	load     int64
}

// SortKey returns the key of pipeline i.
func (t *Trial) SortKey(i int) SortKey {
	doc, percent := t.Pipeline(i), int64(100)
	if trace := doc.Spec.Simulation.Load.Trace; trace != nil {
		percent = cmp.Or(trace.Percent, percent)
	}

	return SortKey{set: t.SetOf(i), interval: doc.Spec.Interval, load: doc.Spec.Simulation.Arrivals * percent}
}

// Compare orders keys by set, interval and load.
func (k SortKey) Compare(other SortKey) int {
	return cmp.Or(cmp.Compare(k.set, other.set), cmp.Compare(k.interval, other.interval), cmp.Compare(k.load, other.load))
}

// SetOf returns the index of the set of pipeline i, or -1 for a single pipeline.
func (t *Trial) SetOf(i int) int {
	set, _ := t.locate(i)

	return set
}
