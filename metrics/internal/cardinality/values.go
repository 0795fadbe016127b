package cardinality

import (
	"cmp"
	"slices"
)

// Carriers returns the metrics in which some series has the label, in order of name.
func (t *Table) Carriers(label string) []*Metric {
	return slices.SortedFunc(t.carriers([]string{label}), func(a, b *Metric) int { return cmp.Compare(a.Name, b.Name) })
}

// Commonest returns the values of a label that the most series have: so many at most, and of equals the first in order.
func (t *Table) Commonest(label string, most int) map[string]bool {
	values := t.Values(label)

	counts := make([]int, len(values))
	for metric := range t.carriers([]string{label}) {
		for _, cell := range metric.columns[label].cells {
			counts[cell.value]++
		}
	}

	order := func(a, b int) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(values[a], values[b]))
	}

	var top []int

	for number := range values {
		if at, _ := slices.BinarySearchFunc(top, number, order); at < most {
			top = slices.Insert(top[:min(len(top), most-1)], at, number)
		}
	}

	commonest := map[string]bool{}
	for _, number := range top {
		commonest[values[number]] = true
	}

	return commonest
}
