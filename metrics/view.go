package metrics

import (
	"cmp"
	"slices"
	"strings"
)

// A Series is one series of a pipeline, without the labels that identify the pipeline.
type Series struct {
	Metric Metric
	// These are label values, empty where the series lacks the label.
	Field, Rule, Action string
}

// Labels returns the series's own labels, sorted by name.
func (s Series) Labels() []Label {
	return present([]Label{{LabelAction, s.Action}, {LabelField, s.Field}, {LabelRule, s.Rule}})
}

func compareSeries(a, b Series) int {
	return cmp.Or(cmp.Compare(a.Metric, b.Metric), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Action, b.Action))
}

// present drops the labels with no value, which to Prometheus do not exist.
func present(labels []Label) []Label {
	return slices.DeleteFunc(labels, func(l Label) bool { return l.Value == "" })
}

// A Shape is the series that a ruleset gives to each of its pipelines.
type Shape struct {
	Ruleset string
	Series  []Series
}

// A Tally holds a value for each series of a [Shape], in its order.
type Tally []int64

// A Pipeline is the identity that a pipeline's series can carry.
type Pipeline struct {
	Name string
	// Labels are those of its document.
	Labels map[string]string
}

// A View is a [Shape] under a [Selection]. It never changes, and is safe for concurrent use.
type View struct {
	layout

	selection Selection
	ruleset   string
	columns   []int // for each series of the shape, the one here that takes it in
}

// A layout is distinct series in the catalogue's order, ready to be written.
type layout struct {
	series  []Series
	details []string                // each series's own labels, as text
	starts  [len(catalogue) + 1]int // where each metric's series begin
}

func newLayout(series []Series) layout {
	l := layout{series: slices.Compact(slices.SortedFunc(slices.Values(series), compareSeries))}

	for _, s := range l.series {
		l.details = append(l.details, formatLabels(s.Labels()))
		l.starts[s.Metric+1]++
	}

	for metric := range len(catalogue) {
		l.starts[metric+1] += l.starts[metric]
	}

	return l
}

// View returns what is left of shape under the selection.
func (s Selection) View(shape Shape) *View {
	kept := make([]Series, len(shape.Series))
	for i, series := range shape.Series {
		kept[i] = Series{
			Metric: series.Metric,
			Field:  s.keep(LabelField, series.Field),
			Rule:   s.keep(LabelRule, series.Rule),
			Action: s.keep(LabelAction, series.Action),
		}
	}

	view := &View{layout: newLayout(kept), selection: s, ruleset: shape.Ruleset, columns: make([]int, len(kept))}
	for i, series := range kept {
		view.columns[i], _ = slices.BinarySearchFunc(view.series, series, compareSeries)
	}

	return view
}

func (s Selection) keep(label, value string) string {
	if s.Has(label) {
		return value
	}

	return ""
}

// Series returns the view's series. The caller must not change them.
func (v *View) Series() []Series { return v.series }

// SeriesIndex returns the index in [View.Series] of the series that takes in one entry of a [Tally].
func (v *View) SeriesIndex(entry int) int { return v.columns[entry] }

// Labels returns the labels that all of p's series share, sorted by name. They never include [LabelRound].
// On one node, series with the same labels are one series, whichever pipelines and views they come from.
func (v *View) Labels(p Pipeline) []Label {
	labels := []Label{
		{LabelPipeline, v.selection.keep(LabelPipeline, p.Name)},
		{LabelRuleset, v.selection.keep(LabelRuleset, v.ruleset)},
	}

	for _, own := range v.selection.own {
		labels = append(labels, Label{own.exported, p.Labels[own.key]})
	}

	slices.SortFunc(labels, func(a, b Label) int { return strings.Compare(a.Name, b.Name) })

	return present(labels)
}

// combine merges two values of one series: counters by sum, gauges by max.
func (m Metric) combine(a, b int64) int64 {
	if m.Kind() == Gauge {
		return max(a, b)
	}

	return a + b
}
