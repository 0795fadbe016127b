package cardinality

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"
)

// The search for groups is bounded, so that its time stays linear in the series.
const (
	searchedLabels  = 24   // of a metric: those that the most series carry
	pairedSeries    = 5000 // a metric up to this size has every pair of its labels tried
	groupCandidates = 48   // checked over all metrics: those that save the most in the metrics that suggested them
)

// A saving in a metric up to this size is quicker counted again than remembered.
const recountedSeries = 100

// A group is worth naming if more than one part in leastGain of its saving comes from being together.
const leastGain = 20

// Saved returns how many series go if the labels are aggregated away in every metric.
func (t *Table) Saved(names ...string) int {
	key := strings.Join(names, "\xff")

	saved, known := t.saved[key]
	if !known {
		for metric := range t.carriers(names) {
			saved += t.SavedIn(metric, names...)
		}
		t.saved[key] = saved
	}

	return saved
}

// SavedIn returns how many of one metric's series go if the labels are aggregated away.
func (t *Table) SavedIn(metric *Metric, names ...string) int {
	t.columns = metric.appendColumns(t.columns[:0], names)
	if len(t.columns) == 0 {
		return 0
	}

	if metric.Len() <= recountedSeries {
		return t.merged(metric, t.columns)
	}

	key := ""
	for _, column := range t.columns {
		key += column.name + "\xff"
	}

	saved, known := metric.saved[key]
	if !known {
		saved = t.merged(metric, t.columns)
		metric.saved[key] = saved
	}

	return saved
}

// merged counts the metric's series that become the same as another without the columns.
func (t *Table) merged(metric *Metric, columns []*column) int {
	t.hashes = append(t.hashes[:0], metric.hashes...)
	for _, column := range columns {
		for _, cell := range column.cells {
			t.hashes[cell.row] -= column.hashes[cell.value]
		}
	}

	return metric.Len() - t.set.distinct(t.hashes)
}

// Groups returns sets of labels that save only together. In each, some label
// is held in place by the others, as a pod's name is by its UID: the set saves
// more than its labels' separate savings add up to, and less without any one of them.
// A set is left out if a smaller one within it saves at least half as much.
func (t *Table) Groups() [][]string {
	gains := map[string]int{}

	for _, metric := range t.metrics {
		for _, group := range t.suspects(metric) {
			if extra := gain(group, func(names ...string) int { return t.SavedIn(metric, names...) }); extra > 0 {
				gains[strings.Join(group, "\xff")] += extra
			}
		}
	}

	keys := slices.SortedFunc(maps.Keys(gains), func(a, b string) int {
		return cmp.Or(cmp.Compare(gains[b], gains[a]), cmp.Compare(a, b))
	})

	var groups [][]string
	for _, key := range keys[:min(len(keys), groupCandidates)] {
		if group := strings.Split(key, "\xff"); gain(group, t.Saved) > t.Saved(group...)/leastGain {
			groups = append(groups, group)
		}
	}

	return slices.DeleteFunc(slices.Clone(groups), func(group []string) bool {
		return slices.ContainsFunc(groups, func(core []string) bool {
			outside := slices.ContainsFunc(core, func(name string) bool { return !slices.Contains(group, name) })

			return !outside && len(core) < len(group) && 2*t.Saved(core...) >= t.Saved(group...)
		})
	})
}

// gain returns what a group saves beyond the best way to split one label off it and add the two savings.
func gain(group []string, saved func(...string) int) int {
	together := saved(group...)

	apart := 0
	for i := 0; i < len(group) && apart < together; i++ {
		rest := slices.Delete(slices.Clone(group), i, i+1)
		apart = max(apart, saved(rest...)+saved(group[i]))
	}

	return together - apart
}

// suspects returns the groups worth trying in a metric: each label that saves
// nothing alone, with the labels that fix its value, and in a small metric with each other label.
func (t *Table) suspects(metric *Metric) [][]string {
	columns := metric.varying()
	found := map[string][]string{}

	suspect := func(group ...string) {
		slices.Sort(group)
		found[strings.Join(group, "\xff")] = group
	}

	dense := make([][]uint32, len(columns))
	for i, column := range columns {
		dense[i] = column.dense(metric.Len())
	}

	for i, held := range columns {
		if t.SavedIn(metric, held.name) > 0 {
			continue
		}

		group := []string{held.name}
		for j, other := range columns {
			if i == j {
				continue
			}
			if determines(dense[j], dense[i]) {
				group = append(group, other.name)
			}
			if metric.Len() <= pairedSeries {
				suspect(held.name, other.name)
			}
		}

		if len(group) > 1 {
			suspect(group...)
		}
	}

	return slices.Collect(maps.Values(found))
}

// varying returns the columns in which the metric's series differ.
func (m *Metric) varying() []*column {
	var columns []*column

	for _, column := range m.columns {
		first := column.cells[0].value
		if len(column.cells) < m.Len() || slices.ContainsFunc(column.cells, func(c cell) bool { return c.value != first }) {
			columns = append(columns, column)
		}
	}

	slices.SortFunc(columns, func(a, b *column) int {
		return cmp.Or(cmp.Compare(len(b.cells), len(a.cells)), cmp.Compare(a.name, b.name))
	})

	return columns[:min(len(columns), searchedLabels)]
}

// dense returns each row's value, numbered from 1 in order of appearance, or 0 where it has none.
func (c *column) dense(rows int) []uint32 {
	values := make([]uint32, rows)
	numbers := map[uint32]uint32{}

	for _, cell := range c.cells {
		number, ok := numbers[cell.value]
		if !ok {
			number = uint32(len(numbers) + 1)
			numbers[cell.value] = number
		}
		values[cell.row] = number
	}

	return values
}

// determines reports whether rows that agree in cause always agree in effect.
func determines(cause, effect []uint32) bool {
	implied := make([]uint32, len(cause)+1)

	for row, value := range cause {
		if implied[value] != 0 && implied[value] != effect[row]+1 {
			return false
		}
		implied[value] = effect[row] + 1
	}

	return true
}

// A hashSet counts distinct hashes by open addressing, in memory that it reuses. The zero value is ready.
type hashSet struct {
	slots []uint64
}

func (s *hashSet) distinct(hashes []uint64) int {
	size := 2 << bits.Len(uint(len(hashes)))
	s.slots = slices.Grow(s.slots[:0], size)[:size]
	clear(s.slots)

	count := 0
	mask := uint64(size - 1)

	for _, hash := range hashes {
		hash = max(hash, 1) // 0 marks a free slot.

		at := hash & mask
		for s.slots[at] != 0 && s.slots[at] != hash {
			at = (at + 1) & mask
		}

		if s.slots[at] == 0 {
			s.slots[at] = hash
			count++
		}
	}

	return count
}
