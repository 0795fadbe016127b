package reduce

import (
	"fmt"
	"math"
)

// An Error is the largest relative error over the metrics that an option keeps, and the metric that has it.
type Error struct {
	Share  float64 `json:"share"`
	Metric string  `json:"metric,omitempty"`
}

// A detail is what thinning does to one metric's values.
type detail struct {
	peakError, totalError float64
	oscillations          OscillationLoss
}

// measureDetail fills in the errors and the oscillations. Under windows they are those of the older data.
func (s *study) measureDetail(option *Option, all []thinned) {
	for _, t := range all {
		if !t.scraped {
			continue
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
func (t thinned) oldest() []output {
	if t.windows != nil {
		return t.windows
	}

	return t.kept
}

func (t thinned) detail() detail {
	found := detail{oscillations: t.oscillations()}

	switch {
	case t.dropped:
	case t.counter:
		found.totalError = t.totalError()
	default:
		found.peakError = t.peakError()
	}

	return found
}

// totalError compares what all of a counter's series counted. A sample of one in N is taken N times.
func (t thinned) totalError() float64 {
	var full, left float64

	for _, series := range t.series {
		full += series.total
	}

	for _, series := range t.oldest() {
		counted := countedBy(series.Values)
		for _, member := range series.members {
			counted -= member.initial
		}

		left += counted * float64(max(1, t.oneIn))
	}

	return relative(math.Abs(left-full), full)
}

// peakError is the greater of two errors: in the highest value of all a gauge's
// series, and in the peaks of those that are left, each against the series that it stands for.
func (t thinned) peakError() float64 {
	highest, highestLeft := math.Inf(-1), math.Inf(-1)
	for _, series := range t.series {
		highest = max(highest, series.peak)
	}

	var off, size float64

	for _, series := range t.oldest() {
		peak, left := math.Inf(-1), peakOf(series.Values)
		if series.highs != nil {
			left = peakOf(series.highs)
		}
		for _, member := range series.members {
			peak = max(peak, member.peak)
		}

		if finite(peak) && finite(left) {
			off, size = off+math.Abs(left-peak), size+math.Abs(peak)
			highestLeft = max(highestLeft, left)
		}
	}

	if !finite(highest) {
		return 0
	}

	return max(relative(off, size), relative(math.Abs(highestLeft-highest), math.Abs(highest)))
}

// relative returns an error's share of a size, at most 1, and 0 for what is only the rounding of floats.
func relative(off, size float64) float64 {
	if off <= 1e-9*size {
		return 0
	}

	return min(1, off/size)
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

// rise returns what a counter counted between two values. A fall is a reset to 0.
func rise(previous, v float64) float64 {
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
			total, previous = total+rise(previous, v), v
		}
	}

	return total
}
