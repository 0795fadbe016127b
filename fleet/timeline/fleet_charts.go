package timeline

import (
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

// A measure gives the value of a step from its sums and its length.
type measure func(s sums, seconds float64) float64

func demand(s sums, seconds float64) float64 { return s.demand / seconds }

// DrawAlternatives charts the same pipelines under each of some rulesets:
// demand and capacity, workers, the share of pipelines over their limit, and latency.
func DrawAlternatives(fleets ...*Fleet) []report.Chart {
	first := fleets[0]
	supply := first.capacityChart(fleets...)

	// The demand on a pipeline that others feed depends on their ruleset.
	demands := []report.Series{first.line("demand", demand)}
	if slices.ContainsFunc(fleets, func(f *Fleet) bool { return !slices.Equal(f.line("", demand).Points, demands[0].Points) }) {
		demands = nil
		for _, f := range fleets {
			demands = append(demands, f.line("demand under "+f.Name, demand))
		}
	}

	supply = cutOff(supply, peakOf(demands[0].Points))
	supply.Series = append(supply.Series, demands...)
	spread, highest := latencyCharts(fleets)

	return []report.Chart{
		supply, cutOff(first.workersChart(fleets...), float64(first.usualWorkers)),
		first.exceededChart(fleets...), spread, highest,
	}
}

// DrawParts is [DrawAlternatives] for fleets that each have pipelines of their own, and together make up a whole.
// They can differ by any factor with none running away, so no line is cut off.
func DrawParts(parts ...*Fleet) []report.Chart {
	whole := NewFleet("the fleet", parts[0].clock)
	for _, part := range parts {
		whole.Merge(part)
	}

	supply := whole.capacityChart(whole)
	supply.Series[0].Legend = "capacity"
	supply.Series = append(supply.Series, whole.line("demand", demand))

	all := append([]*Fleet{whole}, parts...)
	if len(parts) == 1 {
		all = parts
	}

	count := func(chart report.Lines) report.Lines {
		for _, f := range all {
			if i := slices.IndexFunc(chart.Series, func(s report.Series) bool { return s.Name == f.Name }); i >= 0 {
				chart.Series[i].Legend = f.Name + " (" + report.Quantity(f.pipelines, "pipeline", "pipelines") + ")"
			}
		}

		return chart
	}

	spread, highest := latencyCharts(parts)

	return []report.Chart{supply, count(whole.workersChart(all...)), count(whole.exceededChart(parts...)), count(spread), count(highest)}
}

// chart has a line for each of the fleets, which share f's clock.
func (f *Fleet) chart(title string, y report.Axis, value measure, fleets ...*Fleet) report.Lines {
	lines := report.Lines{Title: title, X: modelTime(), Y: y, Wide: len(f.sums) > mostSteps/2, Steps: true}
	for _, each := range fleets {
		lines.Series = append(lines.Series, each.line(each.Name, value))
	}

	if f.step > f.clock.tick {
		lines.Note = " Each value is a mean over " + report.Span(f.step) + ", which lowers a shorter peak."
	}

	if f.clock.firstEnd < f.clock.end {
		lines.Note += " Pipelines count only while they run, and the first end after " + report.Span(f.clock.firstEnd) + "."
	}

	return lines
}

func (f *Fleet) capacityChart(fleets ...*Fleet) report.Lines {
	return ofCapacity(f.chart("Demand and capacity of all pipelines", report.Axis{Label: "items per second"},
		func(s sums, seconds float64) float64 { return s.capacity / seconds }, fleets...))
}

func (f *Fleet) workersChart(fleets ...*Fleet) report.Lines {
	return f.chart("Workers of all pipelines", report.Axis{Label: "workers"},
		func(s sums, seconds float64) float64 { return s.workerSeconds / seconds }, fleets...)
}

// exceededChart also draws the share of f's pipelines that meet something which no number of workers cures.
func (f *Fleet) exceededChart(fleets ...*Fleet) report.Lines {
	chart := f.chart("Pipelines over their limit", report.Axis{Label: "share of the pipelines", Unit: report.UnitPercent},
		func(s sums, _ float64) float64 { return s.exceededSeconds / s.seconds }, fleets...)

	for _, cause := range []report.Series{
		f.line("with the target closed", func(s sums, _ float64) float64 { return s.closedSeconds / s.seconds }),
		f.line("in a metric outage", func(s sums, _ float64) float64 { return s.outageSeconds / s.seconds }),
	} {
		if peakOf(cause.Points) > 0 {
			cause.Dashed = true
			chart.Series = append(chart.Series, cause)
		}
	}

	return chart
}

// line returns a point for each step in which a pipeline ran.
func (f *Fleet) line(name string, value measure) report.Series {
	series := report.Series{Name: name}

	for i, s := range f.sums {
		if from := int64(i) * f.step; s.seconds > 0 {
			series.Points = append(series.Points, report.Point{X: float64(from), Y: value(s, float64(min(f.step, f.clock.end-from)))})
		}
	}

	return series
}

func (f *Fleet) latency(percent int64, y report.Axis) (points []report.Point) {
	var least int64
	if y.Log {
		least = 1
	}

	for i := range f.latencies {
		if h := &f.latencies[i]; !h.Empty() {
			points = append(points, report.Point{X: float64(int64(i) * f.window), Y: float64(max(least, h.Percentile(percent)))})
		}
	}

	return points
}

func latencyCharts(fleets []*Fleet) (spread, highest report.Lines) {
	intervals := ", in intervals of " + report.Span(fleets[0].window) + "."

	spread = latencyChart("Latency across the pipelines", "A line is the 95th percentile, and is shaded down to the median"+intervals, 95, fleets)
	for i, f := range fleets {
		spread.Ranges = append(spread.Ranges, report.Range{Name: f.Name, Low: f.latency(50, spread.Y), High: spread.Series[i].Points})
	}

	return spread, latencyChart("Highest latency of any pipeline", "A line is the highest value"+intervals, 100, fleets)
}

// latencyChart has a logarithmic axis if its peak would flatten all that happens near the limit.
func latencyChart(title, note string, percent int64, fleets []*Fleet) report.Lines {
	const widestLinear = 20

	clock := fleets[0].clock
	chart := report.Lines{Title: title, Note: note, X: modelTime(), Y: report.Axis{Label: "latency", Unit: report.UnitSeconds}}

	if slices.ContainsFunc(fleets, func(f *Fleet) bool {
		return peakOf(f.latency(percent, chart.Y)) > widestLinear*float64(clock.lowestLimit)
	}) {
		chart.Y.Log, chart.Note = true, note+" The axis is logarithmic, and shows 0 as 1 second."
	}

	for _, f := range fleets {
		chart.Series = append(chart.Series, report.Series{Name: f.Name, Points: f.latency(percent, chart.Y)})
	}

	if clock.lowestLimit != clock.highestLimit {
		return chart
	}

	return withLimit(chart, "latency limit", float64(clock.lowestLimit))
}
