package promdata

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/cost"
)

// IsActive reports whether a series that no [Source] holds has a recent sample at the time end, and no staleness marker.
func IsActive(series cost.Series, end int64) bool {
	last := len(series.Times) - 1

	return last >= 0 && series.Times[last] > end-ActiveWindow.Milliseconds() && !value.IsStaleNaN(series.Values[last])
}

// Interval returns the usual time between a series' last samples, without the
// jitter of late scrapes, or 0 if it has only one.
func Interval(times []int64) time.Duration {
	const considered = 16

	times = times[max(0, len(times)-considered):]
	if len(times) < 2 {
		return 0
	}

	steps := make([]int64, len(times)-1)
	for i := range steps {
		steps[i] = times[i+1] - times[i]
	}
	slices.Sort(steps)

	median := time.Duration(steps[len(steps)/2]) * time.Millisecond
	switch {
	case median >= 5*time.Second:
		return median.Round(time.Second)
	case median >= 500*time.Millisecond:
		return median.Round(100 * time.Millisecond)
	default:
		return median
	}
}

// IsCounter reports whether a metric is a counter, by the conventions for names,
// since blocks do not record types. has says which other metrics exist.
func IsCounter(metric string, has func(metric string) bool) bool {
	if family, ok := strings.CutSuffix(metric, "_count"); ok {
		return has(family + "_sum")
	}
	if family, ok := strings.CutSuffix(metric, "_sum"); ok {
		return has(family + "_count")
	}

	return strings.HasSuffix(metric, "_total") || strings.HasSuffix(metric, "_bucket")
}

// Commonest returns the interval with the highest count, the shortest of equals, or 0 if there is none.
func Commonest(counts map[time.Duration]int) time.Duration {
	var commonest time.Duration

	for _, interval := range slices.Sorted(maps.Keys(counts)) {
		if counts[interval] > counts[commonest] {
			commonest = interval
		}
	}

	return commonest
}
