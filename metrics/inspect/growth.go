package inspect

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/gonum/stat"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Growth is the line fitted to dumps of one program at several sizes: series = Fixed + PerResource × resources.
type Growth struct {
	Sizes   []int          `json:"sizes"`   // the resources in each dump, rising
	Metrics []MetricGrowth `json:"metrics"` // the fastest first

	Fixed       float64 `json:"fixed"`
	PerResource float64 `json:"perResource"`
}

// A MetricGrowth is one metric's line, by least squares.
type MetricGrowth struct {
	Name   string `json:"name"`
	Series []int  `json:"series"` // at each size

	Fixed       float64 `json:"fixed"`
	PerResource float64 `json:"perResource"`

	// Exponent is set if the series grow faster than a line through zero: then as the resources to this power.
	Exponent float64 `json:"exponent,omitempty"`
}

func (o Options) checkFit() error {
	switch {
	case !o.Fit:
		return nil
	case len(o.Paths) < 2 || o.SameTarget:
		return setting.Errorf("{fit} needs dumps of one program at two or more sizes, and excludes {same target}")
	case len(o.Sizes) == 0 && len(o.ResourceLabels) == 0:
		return setting.Errorf("{fit} needs {resource label} to count the resources in each dump, or {sizes} to be told them")
	case len(o.Sizes) > 0 && (len(o.Sizes) != len(o.Paths) || slices.Min(o.Sizes) < 0):
		return setting.Errorf("{sizes} needs one number of 0 or more for each of the %d dumps", len(o.Paths))
	}

	return nil
}

// fit learns how each metric grows, and leaves the largest dump as the one to price.
func (r *reader) fit(dumps []*census) error {
	sizes := r.Sizes
	if len(sizes) == 0 {
		sizes = countResources(dumps, r.ResourceLabels[0])
	}

	bySize := map[int]*census{}
	for i, dump := range dumps {
		if bySize[sizes[i]] != nil {
			return setting.Errorf("two dumps have the same number of resources, %d; check {resource label}, or give {sizes}", sizes[i])
		}
		bySize[sizes[i]] = dump
	}

	g := &Growth{Sizes: slices.Sorted(maps.Keys(bySize))}
	largest := slices.Max(sizes)
	r.growth, r.census, r.priced = g, bySize[largest], slices.Index(sizes, largest)

	var shared, faster []string

	for _, metric := range r.active.Metrics() {
		line := fitMetric(metric.Name, g.Sizes, bySize)
		g.Metrics = append(g.Metrics, line)
		g.Fixed, g.PerResource = g.Fixed+line.Fixed, g.PerResource+line.PerResource

		// The growth falls on the series that carry a resource label, or on all if none does.
		carriers, rows := metric.Carrying(r.ResourceLabels...), r.rows[metric.Name]
		for i, carries := range metric.Carries(r.ResourceLabels...) {
			if carries || carriers == 0 {
				rows[i].growth = line.PerResource * float64(largest) / float64(cmp.Or(carriers, metric.Len()))
			}
		}

		if carriers > 0 && line.PerResource == 0 {
			shared = append(shared, metric.Name)
		}
		if line.Exponent > 0 {
			faster = append(faster, metric.Name)
		}
	}

	g.Fixed, g.PerResource = significant(g.Fixed), significant(g.PerResource)
	slices.SortStableFunc(g.Metrics, func(a, b MetricGrowth) int { return cmp.Compare(b.PerResource, a.PerResource) })

	if len(shared) > 0 {
		r.warn("in %s, the resource label is shared by something that does not grow; those series count as fixed", someOf(shared))
	}
	if len(faster) > 0 {
		r.warn("the series of %s grow faster than the resources, as when two labels multiply; "+
			"the high end of the projected range shows that", someOf(faster))
	}

	if len(dumps) == 2 {
		r.assume("Each metric grows along a straight line. Any two sizes fit one, so a third is needed to test that.")
	} else {
		r.assume("Each metric grows along a straight line. " +
			"The projected range comes from the least and the greatest slope between neighbouring sizes.")
	}

	return nil
}

// countResources counts a label's values in each dump, in the metrics where their number differs between
// dumps. That leaves out whatever else uses the label, such as a work queue beside the resources' own names.
func countResources(dumps []*census, label string) []int {
	byMetric := map[string][]map[string]bool{}

	for i, dump := range dumps {
		for _, metric := range dump.active.Carriers(label) {
			if byMetric[metric.Name] == nil {
				byMetric[metric.Name] = make([]map[string]bool, len(dumps))
			}
			byMetric[metric.Name][i] = valueSet(metric.Column(label))
		}
	}

	sizes := make([]int, len(dumps))

	for i := range dumps {
		values := map[string]bool{}

		for _, sets := range byMetric {
			differs := slices.ContainsFunc(sets, func(set map[string]bool) bool { return len(set) != len(sets[0]) })
			if differs {
				maps.Copy(values, sets[i])
			}
		}

		sizes[i] = len(values)
	}

	return sizes
}

func fitMetric(name string, sizes []int, dumps map[int]*census) MetricGrowth {
	const faster = 1.2 // An exponent below this is taken for noise.

	line := MetricGrowth{Name: name}

	var xs, ys []float64

	for _, size := range sizes {
		count := len(dumps[size].rows[name])
		line.Series, xs, ys = append(line.Series, count), append(xs, float64(size)), append(ys, float64(count))
	}

	// A metric that shrinks does so for another reason than size, and counts as fixed.
	_, slope := stat.LinearRegression(xs, ys, nil, false)
	line.PerResource = max(0, math.Round(slope*1e9)/1e9)

	// The line is drawn through the largest dump, so that a projection starts from what is priced.
	last := len(xs) - 1
	line.Fixed = math.Round((ys[last]-line.PerResource*xs[last])*1e4) / 1e4

	if ys[last-1] > 0 && xs[last-1] > 0 {
		if exponent := math.Log(ys[last]/ys[last-1]) / math.Log(xs[last]/xs[last-1]); exponent >= faster {
			line.Exponent = math.Round(exponent*1e4) / 1e4
		}
	}

	return line
}

// warnOfFasterGrowth says when the high end of the projected range exceeds a budget of series
// sooner than the straight line does, to which the budget is held.
func (p pricer) warnOfFasterGrowth(verdict cost.Verdict) {
	faster := p.growth != nil && slices.ContainsFunc(p.growth.Metrics, func(m MetricGrowth) bool { return m.Exponent > 0 })
	multiplied := p.growth == nil && p.known != nil && p.known.MultipliedSeries > 0

	if verdict.Resource != cost.ResourceSeries || !faster && !multiplied {
		return
	}

	today := int64(p.count())

	soonest := verdict.Reach(maxScale*today, func(resources int64) cost.Usage {
		scale := float64(max(resources, today)) / float64(today)
		_, high := p.bounds(p.at(scale).Series, scale)

		return cost.Usage{Series: high}
	})
	if soonest > today && (soonest < verdict.ExceededAtResources || verdict.ExceededAtResources == 0) {
		p.warn("the budget is held to a straight line; if the series keep multiplying, it is exceeded from %s resources",
			humanize.Comma(soonest))
	}
}

// bounds returns the least and the most series at a scale that the dumps leave plausible.
func (g *Growth) bounds(scale float64) (low, high float64) {
	last := len(g.Sizes) - 1
	added := (scale - 1) * float64(g.Sizes[last])

	for _, metric := range g.Metrics {
		today := float64(metric.Series[last])
		outcomes := []float64{today + added*metric.PerResource}

		for i := range last {
			slope := float64(metric.Series[i+1]-metric.Series[i]) / float64(g.Sizes[i+1]-g.Sizes[i])
			outcomes = append(outcomes, today+added*max(0, slope))
		}
		if metric.Exponent > 0 {
			outcomes = append(outcomes, today*math.Pow(scale, metric.Exponent))
		}

		low, high = low+max(0, slices.Min(outcomes)), high+slices.Max(outcomes)
	}

	return low, high
}
