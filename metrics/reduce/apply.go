package reduce

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/cost"
)

// A reduced metric is what a plan leaves of one.
type reduced struct {
	*metric

	// version differs between two reductions of a metric whose series differ.
	version string

	// A metric is dropped at the scrape, or replaced by what recording rules make of it, or neither.
	dropped, replaced bool

	// oneIn is N if the plan keeps one in N of the series, and removed the labels that it removes from them.
	oneIn   int
	removed []string

	// ingested is what is scraped, and kept what rules and dashboards read. They
	// differ where recording rules aggregate. windows is what is left of older data.
	ingested, kept, windows []output
}

// An output is a series after reduction.
type output struct {
	cost.Series

	members []*source

	// untouched is set if it is a series that is pushed, as it came.
	untouched bool

	// lows and highs are the min and max of a gauge's windows, whose Values are the means.
	lows, highs []float64
}

func (o output) active() bool {
	return slices.ContainsFunc(o.members, func(member *source) bool { return member.active })
}

// apply returns what a plan leaves of every metric.
func (s *study) apply(p plan) ([]reduced, error) {
	keeps, err := s.keeper(p)
	if err != nil {
		return nil, err
	}

	all, scrapes := make([]reduced, len(s.metrics)), newResampler(s.Start, p.interval)
	for i, m := range s.metrics {
		all[i] = s.applyToMetric(m, p, keeps, scrapes)
	}

	return all, nil
}

func (s *study) applyToMetric(m *metric, p plan, keeps func(labels.Labels) bool, scrapes resampler) reduced {
	t := reduced{metric: m, removed: s.labelsToRemove(m, p)}
	if p.dropUnused && m.unused {
		return reduced{metric: m, version: "dropped", dropped: true}
	}

	if m.scraped && slices.Contains(m.labels, s.ResourceLabel) {
		t.oneIn = p.oneIn
	}

	if m.recorded() {
		scrapes.interval = 0 // Rules keep their own pace.
	}

	for _, series := range m.series {
		if series.pushed {
			t.ingested = append(t.ingested, output{Series: series.Series, members: []*source{series}, untouched: true})
		} else if !m.scraped || keeps(series.Labels) {
			if left := scrapes.resample(series); len(left.Times) > 0 {
				t.ingested = append(t.ingested, output{Series: left, members: []*source{series}})
			}
		}
	}

	t.kept = t.ingested
	if len(t.removed) > 0 {
		t.kept = s.aggregate(t.ingested, t.removed, m.function, m.counter, s.interval(p))
	}
	if s.Fleet != nil {
		t.ingested = t.kept
	}

	if p.window > 0 && m.scraped && !m.ended && !m.native {
		t.windows = s.windowsOf(t.kept, m.counter, p.window)
	}

	t.replaced = t.windows != nil || s.Fleet == nil && len(t.removed) > 0
	t.version = fmt.Sprint(t.oneIn, scrapes.interval, t.removed)

	return t
}

// A resampler takes the samples that scrapes at a longer interval would have got.
type resampler struct {
	start    int64
	interval time.Duration

	// Series that share their times, or their values too, do so after reduction as well.
	choices map[sampleTimes]*choice
}

// sampleTimes identifies all that a choice depends on.
type sampleTimes struct {
	first  *int64
	count  int
	active bool
}

// A choice is the times that are left, and the sample that each takes.
type choice struct {
	times   []int64
	indexes []int
	values  map[*float64][]float64 // by the first of those that they were taken from
}

func newResampler(start int64, interval time.Duration) resampler {
	return resampler{start: start, interval: interval, choices: map[sampleTimes]*choice{}}
}

func (s resampler) resample(series *source) cost.Series {
	if s.interval <= series.interval {
		return series.Series
	}

	key := sampleTimes{first: &series.Times[0], count: len(series.Times), active: series.active}
	if s.choices[key] == nil {
		s.choices[key] = s.choose(series)
	}
	chosen := s.choices[key]

	values, known := chosen.values[&series.Values[0]]
	if !known {
		values = make([]float64, len(chosen.indexes))
		for i, index := range chosen.indexes {
			values[i] = series.Values[index]
		}
		chosen.values[&series.Values[0]] = values
	}

	return cost.Series{Labels: series.Labels, Times: chosen.times, Values: values}
}

// choose takes the latest sample at each new scrape. A scrape is put half an old
// interval after the target's own moment, so that jitter does not change the choice.
func (s resampler) choose(series *source) *choice {
	old, step := series.interval.Milliseconds(), s.interval.Milliseconds()
	chosen := &choice{values: map[*float64][]float64{}}

	first := s.start + (series.Times[0]-s.start)%old
	scrape := first + (series.Times[0]-first)/step*step
	last := len(series.Times) - 1

	for next := 0; next <= last; scrape += step {
		from := next
		for next <= last && series.Times[next] <= scrape+old/2 {
			next++
		}

		// A scrape after the last sample has not happened yet, unless the series had ended.
		if next == from || scrape > series.Times[last]+old/2 && series.active {
			continue
		}

		// Where the intervals do not divide, the value is the nearest and the time is the scrape's.
		at := series.Times[next-1]
		if at < scrape-old/10 || at > scrape+old/10 {
			at = scrape
		}

		chosen.times, chosen.indexes = append(chosen.times, at), append(chosen.indexes, next-1)
	}

	return chosen
}

// renamed returns a series' labels with a suffix on its name.
func renamed(series labels.Labels, suffix string) labels.Labels {
	return labels.NewBuilder(series).Set(model.MetricNameLabel, series.Get(model.MetricNameLabel)+suffix).Labels()
}

// interval returns the plan's scrape interval.
func (s *study) interval(p plan) time.Duration {
	return cmp.Or(p.interval, s.Interval)
}
