package replay

import (
	"context"
	"maps"
	"slices"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"
	"github.com/prometheus/prometheus/tsdb/chunkenc"
	"github.com/prometheus/prometheus/tsdb/chunks"
	"github.com/prometheus/prometheus/util/annotations"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// A Store is series in memory, by metric name, for PromQL to read.
type Store map[string]Metric

// A Metric is the series of one name.
type Metric struct {
	Series []*cost.Series

	// Version names the contents. Results are reused between stores in which
	// every metric that a query reads has the same version.
	Version string
}

// add puts series beside those that a metric has, in a new slice, since stores share the old one.
func (s Store) add(name, version string, series ...*cost.Series) {
	s[name] = Metric{Series: slices.Concat(s[name].Series, series), Version: s[name].Version + version}
}

// versionOf names everything that the selectors can read.
func (s Store) versionOf(uses []queries.Use) string {
	version := ""

	for _, name := range slices.Sorted(maps.Keys(s)) {
		if slices.ContainsFunc(uses, func(use queries.Use) bool { return use.Census || use.Reads(name) }) {
			version += name + "\xff" + s[name].Version + "\xff"
		}
	}

	return version
}

// Querier implements storage.Queryable.
func (s Store) Querier(_, _ int64) (storage.Querier, error) {
	return querier{LabelQuerier: storage.NoopQuerier(), store: s}, nil
}

// A querier selects series. PromQL asks nothing else of it.
type querier struct {
	storage.LabelQuerier

	store Store
}

func (q querier) Select(_ context.Context, sorted bool, _ *storage.SelectHints, matchers ...*labels.Matcher) storage.SeriesSet {
	selector := queries.Use{Matchers: matchers}

	names := []string{selector.Name()}
	if names[0] == "" {
		names = slices.Sorted(maps.Keys(q.store))
	}

	var found []*cost.Series

	for _, name := range names {
		if !selector.Reads(name) {
			continue
		}

		for _, series := range q.store[name].Series {
			if labels.Selector(matchers).Matches(series.Labels) {
				found = append(found, series)
			}
		}
	}

	if sorted {
		slices.SortFunc(found, func(a, b *cost.Series) int { return labels.Compare(a.Labels, b.Labels) })
	}

	return &seriesSet{rest: found}
}

type seriesSet struct {
	current *cost.Series
	rest    []*cost.Series
}

func (s *seriesSet) Next() bool {
	if len(s.rest) == 0 {
		return false
	}

	s.current, s.rest = s.rest[0], s.rest[1:]

	return true
}

func (s *seriesSet) At() storage.Series              { return storedSeries{s.current} }
func (*seriesSet) Err() error                        { return nil }
func (*seriesSet) Warnings() annotations.Annotations { return nil }

type storedSeries struct {
	series *cost.Series
}

func (s storedSeries) Labels() labels.Labels { return s.series.Labels }

func (s storedSeries) Iterator(chunkenc.Iterator) chunkenc.Iterator {
	return storage.NewListSeriesIterator(&cursor{series: s.series})
}

// A cursor is a series' samples, and also the one last asked for, so that reading allocates nothing.
type cursor struct {
	series *cost.Series
	at     int
}

func (c *cursor) Len() int { return len(c.series.Times) }

func (c *cursor) Get(i int) chunks.Sample {
	c.at = i

	return c
}

func (c *cursor) T() int64                    { return c.series.Times[c.at] }
func (c *cursor) F() float64                  { return c.series.Values[c.at] }
func (c *cursor) Copy() chunks.Sample         { return new(*c) }
func (*cursor) ST() int64                     { return 0 }
func (*cursor) H() *histogram.Histogram       { return nil }
func (*cursor) FH() *histogram.FloatHistogram { return nil }
func (*cursor) Type() chunkenc.ValueType      { return chunkenc.ValFloat }
