package inspect

import (
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

// Resources splits the active series into those that grow with the resources and those that do not.
type Resources struct {
	Labels         []string `json:"labels"`
	Values         []int    `json:"values"` // of each label
	FixedSeries    int      `json:"fixedSeries"`
	ResourceSeries int      `json:"resourceSeries"`

	// SharedSeries carry a resource label with values that the resources do not have, and may not grow.
	SharedSeries int `json:"sharedSeries,omitempty"`

	// MultipliedSeries carry two resource labels in many combinations, and may grow with the square of the scale.
	MultipliedSeries int `json:"multipliedSeries,omitempty"`
}

// growByLabel lets the series that carry a resource label grow in proportion.
func (r *reader) growByLabel() {
	for _, metric := range r.active.Metrics() {
		rows := r.rows[metric.Name]

		for i, carries := range metric.Carries(r.ResourceLabels...) {
			if carries {
				rows[i].growth = 1
			}
		}
	}

	if len(r.ResourceLabels) > 0 {
		r.assume("Series that carry %s grow in proportion to the resources, and the others stay as they are.",
			strings.Join(r.ResourceLabels, " or "))
	}
}

func (r *reader) resources() (*Resources, error) {
	names := r.ResourceLabels
	if len(names) == 0 {
		return nil, nil
	}

	resources := &Resources{Labels: names, ResourceSeries: r.active.Carrying(names...)}
	resources.FixedSeries = r.active.Len() - resources.ResourceSeries

	for _, name := range names {
		if len(r.active.Values(name)) == 0 {
			return nil, setting.Errorf("{resource label} %s: no active series carries that label; %s", name, r.active.Suggest(name))
		}
		resources.Values = append(resources.Values, len(r.active.Values(name)))
	}

	resources.MultipliedSeries = r.findMultiplied()
	if !r.Fit {
		resources.SharedSeries = r.findShared()
	}

	return resources, nil
}

// findMultiplied counts the series of metrics in which two resource labels vary independently. Where
// one fixes the other, as a pod does its node, there are no more pairs of values than values of the first.
func (r *reader) findMultiplied() int {
	const independent = 1.5 // pairs for each value; a few more come from names that are used twice

	counted := map[string]bool{}
	series := 0

	for i, first := range r.ResourceLabels {
		for _, second := range r.ResourceLabels[:i] {
			var names []string

			for _, metric := range r.active.Carriers(first) {
				firsts, seconds := metric.Column(first), metric.Column(second)

				pairs := map[[2]string]bool{}
				for row := range firsts {
					if firsts[row] != "" && seconds[row] != "" {
						pairs[[2]string{firsts[row], seconds[row]}] = true
					}
				}

				values := max(len(valueSet(firsts)), len(valueSet(seconds)))
				if !counted[metric.Name] && float64(len(pairs)) >= independent*float64(values) {
					counted[metric.Name], names = true, append(names, metric.Name)
					series += metric.Carrying(first)
				}
			}

			if len(names) > 0 {
				r.warn("the resource labels %s and %s multiply in %s: if both grow, those series grow with the square of the scale, "+
					"which the high end of the projected range shows", second, first, someOf(names))
			}
		}
	}

	return series
}

// findShared counts the series of metrics that have none of the values of the metric with the most, in any resource label.
func (r *reader) findShared() int {
	related := map[string]bool{}
	unrelated := map[string]*cardinality.Metric{}

	for _, label := range r.ResourceLabels {
		carriers := r.active.Carriers(label)
		sets := make([]map[string]bool, len(carriers))

		var largest map[string]bool

		for i, metric := range carriers {
			sets[i] = valueSet(metric.Column(label))
			if len(sets[i]) > len(largest) {
				largest = sets[i]
			}
		}

		for i, metric := range carriers {
			unrelated[metric.Name] = metric
			for value := range sets[i] {
				related[metric.Name] = related[metric.Name] || largest[value]
			}
		}
	}

	maps.DeleteFunc(unrelated, func(name string, _ *cardinality.Metric) bool { return related[name] })

	series := 0
	for _, metric := range unrelated {
		series += metric.Carrying(r.ResourceLabels...)
	}

	if series > 0 {
		r.warn("in %s, the label %s has none of the resources' values, and may name something that does not grow; "+
			"the low end of the projected range leaves those %s series as they are",
			someOf(slices.Sorted(maps.Keys(unrelated))), strings.Join(r.ResourceLabels, " or "), humanize.Comma(int64(series)))
	}

	return series
}

// valueSet returns the distinct values of a column.
func valueSet(column []string) map[string]bool {
	set := map[string]bool{}
	for _, value := range column {
		set[value] = true
	}
	delete(set, "")

	return set
}

// someOf lists the first few metrics.
func someOf(names []string) string {
	const listed = 3

	if len(names) <= listed+1 {
		return strings.Join(names, ", ")
	}

	return strings.Join(names[:listed], ", ") + " and " + humanize.Comma(int64(len(names)-listed)) + " more metrics"
}
