package reduce

import (
	"fmt"
	"math"
	"slices"
)

// An Error is the largest relative error over the metrics that an option keeps, and the metric that has it.
type Error struct {
	Share  float64 `json:"share"`
	Metric string  `json:"metric,omitempty"`
}

// A detail is what a plan does to one metric's values.
type detail struct {
	peakError, totalError float64
	oscillations          OscillationLoss
}

// measureDetail fills in the errors and the oscillations of the metrics in use. Under windows they are those of the older data.
func (s *study) measureDetail(option *Option, all []reduced) {
	for _, t := range all {
		if !t.scraped || t.unused || t.ended {
			continue
		}

		// Nothing reads the detail that spare labels tell apart, so the series are judged as they were before those went.
		if s.Fleet == nil && len(t.removed) > 0 {
			if spare := s.spareLabels(t.metric); !slices.ContainsFunc(t.removed, func(label string) bool { return !slices.Contains(spare, label) }) {
				t.kept, t.version = t.ingested, t.version+" spare"
			}
		}

		found := s.details.Get(fmt.Sprint(t.name, t.version, option.plan.window), t.detail)

		option.Oscillations.add(found.oscillations)
		if found.peakError > option.PeakError.Share {
			option.PeakError = Error{Share: found.peakError, Metric: t.name}
		}
		if found.totalError > option.TotalError.Share {
			option.TotalError = Error{Share: found.totalError, Metric: t.name}
		}
	}
}

// oldest returns the series as they are at the far end of the retention.
func (t reduced) oldest() []output {
	if t.windows != nil {
		return t.windows
	}

	return t.kept
}

func (t reduced) detail() detail {
	found := detail{oscillations: t.oscillations()}

	if t.counter {
		found.totalError = t.totalError()
	} else {
		found.peakError = t.peakError()
	}

	return found
}

// totalError compares what all of a counter's series counted. A sample of one in N is taken N times.
func (t reduced) totalError() float64 {
	var full, left, initial float64

	for _, series := range t.series {
		full, initial = full+series.total, initial+math.Abs(series.initial)
	}

	for _, series := range t.oldest() {
		counted := countedBy(series.Values)
		for _, member := range series.members {
			counted -= member.initial
		}

		left += counted * float64(max(1, t.oneIn))
	}

	// The sums include what was counted before the data began, so they are rounded at that size, even if nothing was counted since.
	const rounding = 1e-12

	if math.Abs(left-full) <= rounding*initial {
		return 0
	}

	return relative(math.Abs(left-full), full)
}

// peakError is the greater of two errors: in the highest value of all a gauge's
// series, and in the peaks of those that are left, each against the series that it stands for.
func (t reduced) peakError() float64 {
	highest, highestLeft := math.Inf(-1), math.Inf(-1)
	for _, series := range t.series {
		highest = max(highest, series.peak)
	}

	var difference, size float64

	for _, series := range t.oldest() {
		peak, left := math.Inf(-1), peakOf(series.Values)
		if series.highs != nil {
			left = peakOf(series.highs)
		}
		for _, member := range series.members {
			peak = max(peak, member.peak)
		}

		if finite(peak) && finite(left) {
			difference, size = difference+math.Abs(left-peak), size+math.Abs(peak)
			highestLeft = max(highestLeft, left)
		}
	}

	if !finite(highest) {
		return 0
	}

	return max(relative(difference, size), relative(math.Abs(highestLeft-highest), math.Abs(highest)))
}

// relative returns an error's share of a size, at most 1, and 0 for what is only the rounding of floats.
func relative(difference, size float64) float64 {
	if difference <= 1e-9*size {
		return 0
	}

	return min(1, difference/size)
}

func finite(v float64) bool {
	return !math.IsNaN(v) && !math.IsInf(v, 0)
}

// peakOf returns the highest finite value, or -Inf.
func peakOf(values []float64) float64 {
	peak := math.Inf(-1)

	for _, v := range values {
		if v > peak && finite(v) {
			peak = v
		}
	}

	return peak
}

// increase returns what a counter counted between two values. A fall is a reset to 0.
func increase(previous, v float64) float64 {
	if v < previous {
		return v
	}

	return v - previous
}

// countedBy returns all that a counter has counted, from 0.
func countedBy(values []float64) float64 {
	var total, previous float64

	for _, v := range values {
		if finite(v) {
			total, previous = total+increase(previous, v), v
		}
	}

	return total
}
