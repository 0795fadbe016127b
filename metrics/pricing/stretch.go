package pricing

import (
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/cost"
)

// A Series stands for Weight series like it.
type Series struct {
	cost.Series

	Weight  float64
	Counter bool

	// HistogramBytes is, for a native histogram, the bytes per sample that [HistogramBytes] gives. Values then holds its counts.
	HistogramBytes float64
}

// A Stretch is samples from Start, in milliseconds, for Length.
type Stretch struct {
	Series []Series
	Start  int64
	Length time.Duration

	// Interval is the usual time between samples.
	Interval time.Duration

	// FromZero is set if the counters start from 0 with the stretch and never reset. A
	// young counter's bits change more than a typical one's, so they are projected from mid-life.
	FromZero bool

	// Values gives, by label, how many values it has in all the series that these stand for.
	Values map[string]float64
}

// Period returns the part of Length that is priced: whole intervals.
func (s Stretch) Period() time.Duration {
	return max(s.Length.Truncate(s.Interval), s.Interval)
}

// Halves splits the stretch by time.
func (s Stretch) Halves() (early, late Stretch) {
	early, late = s, s

	early.Length = max((s.Length / 2).Truncate(s.Interval), s.Interval)
	late.Start, late.Length = s.Start+early.Length.Milliseconds(), early.Length

	return early, late
}

// Blocks returns the blocks of a server that has ingested samples like these for
// a whole retention. A stretch shorter than a head range is repeated to fill one,
// with its counters rising on, so that chunks are as full as a server's.
func (s Stretch) Blocks(retention time.Duration) (cost.Blocks, error) {
	// Any start would do but that of a head range, where no real scrape falls and blocks would merge early.
	origin := time.Date(2026, time.January, 1, 0, 0, 0, int(time.Millisecond), time.UTC).UnixMilli()

	measured := max(s.Length.Truncate(cost.HeadRange), cost.HeadRange)
	period := s.Period().Milliseconds()
	end := min(measured, retention).Milliseconds()

	var store cost.Store
	var times []int64
	var values []float64
	var histogramExtra float64 // what native histograms take beyond their counts as floats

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
		if s.FromZero && retention > 2*s.Length {
			age = math.Round(rise * retention.Seconds() / s.Length.Seconds() / 2)
		}

		appended := 0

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
			appended += len(times)
		}

		if series.HistogramBytes > 0 {
			histogramExtra += series.Weight * (series.HistogramBytes*float64(appended) - float64(appender.ChunkBytes()))
		}
	}

	blocks, err := store.Blocks(retention, cost.Projection{Values: s.copies(), Measured: measured, Span: retention})

	return blocks.WithChunkBytes(int64(histogramExtra * float64(retention.Milliseconds()) / float64(end))), err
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
	var bytes, count float64

	for _, series := range s.Series {
		bytes += series.Weight * float64(LineBytes(series.Labels))
		count += series.Weight
	}

	if count == 0 {
		return 0
	}

	return bytes / count
}

// LineBytes estimates the length of a series' line in a scrape that lacks some of its labels.
func LineBytes(series labels.Labels, without ...string) int {
	const valueAndNewline, quotesAndComma = 6, 4

	length := valueAndNewline

	series.Range(func(label labels.Label) {
		if label.Name == model.MetricNameLabel {
			length += len(label.Value)
		} else if !slices.Contains(without, label.Name) {
			length += len(label.Name) + len(label.Value) + quotesAndComma
		}
	})

	return length
}

// WholeHeadRanges rounds a span up to a multiple of [cost.HeadRange].
func WholeHeadRanges(span time.Duration) time.Duration {
	return (span + cost.HeadRange - 1).Truncate(cost.HeadRange)
}
