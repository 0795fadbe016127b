// Package samples describes a stretch of samples, and prices a whole retention of more like it.
package samples

import (
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/metrics/cost"
)

// ActiveWindow is how recent the last sample of an active series is.
const ActiveWindow = 10 * time.Minute

// Active reports whether a series is still being written at the time end.
func Active(series cost.Series, end int64) bool {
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

// Counter reports whether a metric is a counter, by the conventions for names,
// since blocks do not record types. has says which other metrics exist.
func Counter(metric string, has func(metric string) bool) bool {
	if family, ok := strings.CutSuffix(metric, "_count"); ok {
		return has(family + "_sum")
	}
	if family, ok := strings.CutSuffix(metric, "_sum"); ok {
		return has(family + "_count")
	}

	return strings.HasSuffix(metric, "_total") || strings.HasSuffix(metric, "_bucket")
}

// A Series is priced as so many like it.
type Series struct {
	cost.Series

	Weight  float64
	Counter bool
}

// A Stretch is samples from Start, in milliseconds, for Length.
type Stretch struct {
	Series []Series
	Start  int64
	Length time.Duration

	// Interval is the usual time between samples.
	Interval time.Duration

	// Newborn is set if the counters start from 0 with the stretch and never reset. A
	// young counter's bits change more than a typical one's, so they are projected from mid-life.
	Newborn bool

	// Values gives, by label, how many values it has in all the series that these stand for.
	Values map[string]float64
}

// Over returns the blocks of a server that has ingested samples like these for
// a whole retention. A stretch shorter than a head range is repeated to fill one,
// with its counters rising on, so that chunks are as full as a server's.
func (s Stretch) Over(retention time.Duration) (cost.Blocks, error) {
	// Any start would do but that of a head range, where no real scrape falls and blocks would merge early.
	origin := time.Date(2026, time.January, 1, 0, 0, 0, int(time.Millisecond), time.UTC).UnixMilli()

	measured := max(s.Length.Truncate(cost.HeadRange), cost.HeadRange)
	period := max(s.Length.Truncate(s.Interval), s.Interval).Milliseconds()
	end := min(measured, retention).Milliseconds()

	var store cost.Store
	var times []int64
	var values []float64

	for _, series := range s.Series {
		appender := store.Add(series.Labels, series.Weight)

		from, _ := slices.BinarySearch(series.Times, s.Start)
		to, _ := slices.BinarySearch(series.Times, s.Start+period)
		if from == to {
			continue
		}

		rise := 0.0
		if growth := series.Values[to-1] - series.Values[from]; series.Counter && growth > 0 {
			rise = growth
		}

		age := 0.0
		if s.Newborn && retention > 2*s.Length {
			age = math.Round(rise * retention.Seconds() / s.Length.Seconds() / 2)
		}

		for lap := int64(0); lap*period < end; lap++ {
			stop, _ := slices.BinarySearch(series.Times[:to], s.Start+end-lap*period)
			stop = max(stop, from)

			times, values = append(times[:0], series.Times[from:stop]...), append(values[:0], series.Values[from:stop]...)
			for i := range times {
				times[i] = origin + min(times[i]-s.Start+lap*period, end-2)
			}
			for i, added := 0, age+float64(lap)*rise; added > 0 && i < len(values); i++ {
				values[i] += added
			}

			appender.Append(times, values)
		}
	}

	return store.Blocks(retention, cost.Projection{Values: s.copies(), Measured: measured, Span: retention})
}

// copies returns how many values of each label one value here stands for.
func (s Stretch) copies() map[string]float64 {
	seen := map[labels.Label]bool{}
	distinct := map[string]float64{}

	for i := 0; len(s.Values) > 0 && i < len(s.Series); i++ {
		s.Series[i].Labels.Range(func(label labels.Label) {
			if _, counted := s.Values[label.Name]; counted && !seen[label] {
				seen[label] = true
				distinct[label.Name]++
			}
		})
	}

	for name, count := range distinct {
		distinct[name] = max(1, s.Values[name]/count)
	}

	return distinct
}

// TextBytes returns the mean length of the series' lines in a scrape.
func (s Stretch) TextBytes() float64 {
	const valueAndNewline, quotesAndComma = 6, 4

	var bytes, count float64

	for _, series := range s.Series {
		length := valueAndNewline
		series.Labels.Range(func(label labels.Label) {
			if length += len(label.Value); label.Name != model.MetricNameLabel {
				length += len(label.Name) + quotesAndComma
			}
		})

		bytes += series.Weight * float64(length)
		count += series.Weight
	}

	if count == 0 {
		return 0
	}

	return bytes / count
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
