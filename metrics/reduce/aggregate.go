package reduce

import (
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/replay"
)

// groups returns the series that have the same labels but for some, in order of first appearance.
func groups(series []output, removed []string) (names []labels.Labels, members [][]output) {
	places := map[string]int{}
	builder := labels.NewBuilder(labels.EmptyLabels())

	var key []byte

	for _, one := range series {
		key = one.Labels.BytesWithoutLabels(key, removed...)

		place, known := places[string(key)]
		if !known {
			place = len(names)
			places[string(key)] = place

			builder.Reset(one.Labels)
			names, members = append(names, builder.Del(removed...).Labels()), append(members, nil)
		}

		members[place] = append(members[place], one)
	}

	return names, members
}

// merges reports whether taking labels off a metric leaves it fewer series.
func (m *metric) merges(removed []string) bool {
	seen := map[string]bool{}

	for _, series := range m.series {
		key := string(series.Labels.BytesWithoutLabels(nil, removed...))
		if seen[key] {
			return true
		}
		seen[key] = true
	}

	return false
}

func (s *study) aggregate(series []output, removed []string, function string, counter bool, interval time.Duration) []output {
	names, grouped := groups(series, removed)
	merged := make([]output, len(names))

	// Recording rules run once every target has been scraped.
	var grid []int64
	for at := s.Start + s.Interval.Milliseconds() - 1; at < s.Start+s.Length.Milliseconds(); at += interval.Milliseconds() {
		grid = append(grid, at)
	}

	for i, group := range grouped {
		if s.Fleet != nil {
			grid = group[0].Times // A node aggregates as it is scraped.
		}

		total := &aggregator{grid: grid, function: function, values: make([]float64, len(grid)), counts: make([]int32, len(grid))}

		for _, member := range group {
			merged[i].members = append(merged[i].members, member.members...)
			if counter {
				total.addCounter(member.Series)
			} else {
				total.addGauge(member.Series)
			}
		}

		merged[i].Series = total.result(names[i], counter)
	}

	return merged
}

// An aggregator gathers the series of one group, at the times of a grid.
type aggregator struct {
	grid     []int64
	function string

	values []float64 // for counters, the increases
	counts []int32
}

// each visits the value that a series has at each time of the grid, if it has one.
func (f *aggregator) each(series cost.Series, visit func(i int, v float64)) {
	latest := -1

	for i, at := range f.grid {
		for latest+1 < len(series.Times) && series.Times[latest+1] <= at {
			latest++
		}

		if latest >= 0 && series.Times[latest] > at-replay.Lookback.Milliseconds() && !value.IsStaleNaN(series.Values[latest]) {
			visit(i, series.Values[latest])
			f.counts[i]++
		}
	}
}

// addCounter adds a counter's increases, so that neither its reset nor its end makes the sum fall.
func (f *aggregator) addCounter(series cost.Series) {
	previous := 0.0

	f.each(series, func(i int, v float64) {
		if finite(v) {
			f.values[i] += increase(previous, v)
			previous = v
		}
	})
}

func (f *aggregator) addGauge(series cost.Series) {
	f.each(series, func(i int, v float64) {
		known := f.values[i]

		switch {
		case f.function == "sum" || f.function == "avg":
			f.values[i] += v
		case f.counts[i] == 0, math.IsNaN(known), f.function == "max" && v > known, f.function == "min" && v < known:
			f.values[i] = v
		}
	})
}

func (f *aggregator) result(name labels.Labels, counter bool) cost.Series {
	total := 0.0

	for i := range f.values {
		if counter {
			total += f.values[i]
			f.values[i] = total
		} else if f.function == "avg" {
			f.values[i] /= float64(f.counts[i])
		}
	}

	if !slices.Contains(f.counts, 0) {
		return cost.Series{Labels: name, Times: f.grid, Values: f.values}
	}

	series := cost.Series{Labels: name}

	for i, at := range f.grid {
		if f.counts[i] > 0 {
			series.Times, series.Values = append(series.Times, at), append(series.Values, f.values[i])
		} else if i > 0 && f.counts[i-1] > 0 {
			series.Times, series.Values = append(series.Times, at), append(series.Values, math.Float64frombits(value.StaleNaN))
		}
	}

	return series
}

// windowsOf returns, at the end of each window, a gauge's mean, min and max, and a counter's last value.
func (s *study) windowsOf(series []output, counter bool, window time.Duration) []output {
	all := make([]output, len(series))

	for i, one := range series {
		rolled := output{Series: cost.Series{Labels: one.Labels}, members: one.members}

		next := 0
		for end := s.Start + window.Milliseconds() - 1; end < s.Start+s.Length.Milliseconds(); end += window.Milliseconds() {
			count, sum, last, low, high := 0.0, 0.0, 0.0, math.Inf(1), math.Inf(-1)

			for ; next < len(one.Times) && one.Times[next] <= end; next++ {
				if v := one.Values[next]; !value.IsStaleNaN(v) {
					count, sum, last, low, high = count+1, sum+v, v, min(low, v), max(high, v)
				}
			}

			switch {
			case count == 0:
				continue
			case counter:
				rolled.Values = append(rolled.Values, last)
			default:
				rolled.Values, rolled.lows, rolled.highs = append(rolled.Values, sum/count), append(rolled.lows, low), append(rolled.highs, high)
			}
			rolled.Times = append(rolled.Times, end)
		}

		all[i] = rolled
	}

	return all
}
