// Package cardinality counts series, and works out how many would be left if
// labels were aggregated away, in time and memory linear in the series.
//
// A series is known by the sum of the 64-bit hashes of its label pairs, so
// taking a label away is a subtraction. Among ten million series the chance
// that any two share a hash is three in a million.
package cardinality

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/cespare/xxhash/v2"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
)

// A Table is a set of series, held by metric and by label.
type Table struct {
	metrics map[string]*Metric
	labels  map[string]*dictionary
	seen    map[uint64]struct{} // the series' hashes
	saved   map[string]int      // by the labels taken away

	// Room to work in, reused from call to call.
	pairs   []pair
	columns []*column
	hashes  []uint64
	set     hashSet
}

// A Metric is the series of one name. Each is a row, numbered from 0 as they were added.
type Metric struct {
	Name string

	hashes  []uint64
	columns map[string]*column
	saved   map[string]int // by the labels taken away
}

// A column lists the rows of a metric that carry one label, in order.
type column struct {
	*dictionary
	cells []cell
}

type cell struct {
	row, value uint32
}

// A dictionary numbers the values of one label.
type dictionary struct {
	name    string
	numbers map[string]uint32
	values  []string
	hashes  []uint64

	carriers []*Metric // those with a column for the label
}

type pair struct {
	*dictionary
	value uint32
}

// NewTable returns an empty table.
func NewTable() *Table {
	return &Table{metrics: map[string]*Metric{}, labels: map[string]*dictionary{}, seen: map[uint64]struct{}{}, saved: map[string]int{}}
}

// Add adds a series, and reports whether it is new.
func (t *Table) Add(series labels.Labels) bool {
	name := series.Get(model.MetricNameLabel)

	metric := t.metrics[name]
	if metric == nil {
		metric = &Metric{Name: strings.Clone(name), columns: map[string]*column{}, saved: map[string]int{}}
		t.metrics[metric.Name] = metric
	}

	hash := xxhash.Sum64String(name)
	t.pairs = t.pairs[:0]

	series.Range(func(label labels.Label) {
		if label.Name != model.MetricNameLabel {
			found := t.intern(label)
			hash += found.hashes[found.value]
			t.pairs = append(t.pairs, found)
		}
	})

	if _, known := t.seen[hash]; known {
		return false
	}

	row := len(metric.hashes)
	t.seen[hash] = struct{}{}
	metric.hashes = append(metric.hashes, hash)
	clear(metric.saved)
	clear(t.saved)

	for _, found := range t.pairs {
		target := metric.columns[found.name]
		if target == nil {
			target = &column{dictionary: found.dictionary}
			metric.columns[found.name] = target
			found.carriers = append(found.carriers, metric)
		}
		target.cells = append(target.cells, cell{row: uint32(row), value: found.value})
	}

	return true
}

func (t *Table) intern(label labels.Label) pair {
	known := t.labels[label.Name]
	if known == nil {
		known = &dictionary{name: strings.Clone(label.Name), numbers: map[string]uint32{}}
		t.labels[known.name] = known
	}

	number, ok := known.numbers[label.Value]
	if !ok {
		value := strings.Clone(label.Value)
		number = uint32(len(known.values))

		known.numbers[value] = number
		known.values = append(known.values, value)
		known.hashes = append(known.hashes, hashOf(label))
	}

	return pair{dictionary: known, value: number}
}

func hashOf(label labels.Label) uint64 {
	return xxhash.Sum64String(label.Name + "\xff" + label.Value)
}

// Contains reports whether the series is in the table.
func (t *Table) Contains(series labels.Labels) bool {
	hash := xxhash.Sum64String(series.Get(model.MetricNameLabel))

	series.Range(func(label labels.Label) {
		if label.Name != model.MetricNameLabel {
			hash += hashOf(label)
		}
	})

	_, found := t.seen[hash]

	return found
}

// Metric returns the metric of a name, or nil.
func (t *Table) Metric(name string) *Metric {
	return t.metrics[name]
}

// Len returns the number of series.
func (t *Table) Len() int {
	return len(t.seen)
}

// Has reports whether any series has the name.
func (t *Table) Has(metric string) bool {
	return t.metrics[metric] != nil
}

// Metrics returns the metrics, those with the most series first.
func (t *Table) Metrics() []*Metric {
	return slices.SortedFunc(maps.Values(t.metrics), func(a, b *Metric) int {
		return cmp.Or(cmp.Compare(b.Len(), a.Len()), cmp.Compare(a.Name, b.Name))
	})
}

// Labels returns the label names in order, without the metric name.
func (t *Table) Labels() []string {
	return slices.Sorted(maps.Keys(t.labels))
}

// Values returns the values of a label. The caller must not change them.
func (t *Table) Values(label string) []string {
	if known := t.labels[label]; known != nil {
		return known.values
	}

	return nil
}

// Carrying returns how many series carry at least one of the labels.
func (t *Table) Carrying(names ...string) int {
	count := 0
	for metric := range t.carriers(names) {
		count += metric.Carrying(names...)
	}

	return count
}

// carriers visits, once each, the metrics that have any of the labels.
func (t *Table) carriers(names []string) iter.Seq[*Metric] {
	return func(yield func(*Metric) bool) {
		for i, name := range names {
			if t.labels[name] == nil {
				continue
			}

			for _, metric := range t.labels[name].carriers {
				visited := slices.ContainsFunc(names[:i], func(earlier string) bool { return metric.columns[earlier] != nil })
				if !visited && !yield(metric) {
					return
				}
			}
		}
	}
}

// Suggest says what to use in place of a label that no series carries.
func (t *Table) Suggest(name string) string {
	const nearMiss, listed = 2, 20

	names := t.Labels()
	if len(names) == 0 {
		return "none has a label at all"
	}

	distance := func(known string) int { return levenshtein.ComputeDistance(name, known) }
	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })

	if distance(nearest) <= min(nearMiss, len(name)/2) {
		return "did you mean " + nearest + "?"
	}

	if len(names) > listed {
		names = append(names[:listed], "…")
	}

	return "the labels are " + strings.Join(names, ", ")
}

// Len returns the number of the metric's series, which is 0 if it is nil.
func (m *Metric) Len() int {
	if m == nil {
		return 0
	}

	return len(m.hashes)
}

// Labels returns the names of the labels that any of the metric's series carry, in order.
func (m *Metric) Labels() []string {
	return slices.Sorted(maps.Keys(m.columns))
}

// Carrying returns how many of the metric's series carry at least one of the labels.
func (m *Metric) Carrying(names ...string) int {
	columns := m.appendColumns(nil, names)
	switch len(columns) {
	case 0:
		return 0
	case 1:
		return len(columns[0].cells)
	}

	return len(slices.DeleteFunc(m.Carries(names...), func(carries bool) bool { return !carries }))
}

// Carries reports, for each row, whether it has any of the labels.
func (m *Metric) Carries(names ...string) []bool {
	carries := make([]bool, m.Len())

	for _, column := range m.appendColumns(nil, names) {
		for _, cell := range column.cells {
			carries[cell.row] = true
		}
	}

	return carries
}

// Hash returns a number that identifies a row's series, whatever the order in which series were added.
func (m *Metric) Hash(row int) uint64 {
	return m.hashes[row]
}

// Column returns each row's value of a label, which is empty where it has none.
func (m *Metric) Column(label string) []string {
	if label == model.MetricNameLabel {
		return slices.Repeat([]string{m.Name}, m.Len())
	}

	values := make([]string, m.Len())
	if column := m.columns[label]; column != nil {
		for _, cell := range column.cells {
			values[cell.row] = column.values[cell.value]
		}
	}

	return values
}

// Series returns the labels of a row.
func (m *Metric) Series(row int) labels.Labels {
	builder := labels.NewScratchBuilder(len(m.columns) + 1)
	builder.Add(model.MetricNameLabel, m.Name)

	for name, column := range m.columns {
		at, found := slices.BinarySearchFunc(column.cells, uint32(row), func(c cell, row uint32) int {
			return cmp.Compare(c.row, row)
		})
		if found {
			builder.Add(name, column.values[column.cells[at].value])
		}
	}

	builder.Sort()

	return builder.Labels()
}

// appendColumns appends the columns of those names that the metric has.
func (m *Metric) appendColumns(columns []*column, names []string) []*column {
	for _, name := range names {
		if found := m.columns[name]; found != nil {
			columns = append(columns, found)
		}
	}

	return columns
}
