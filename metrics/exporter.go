package metrics

import (
	"maps"
	"slices"
	"strconv"
	"sync"
)

// An Exporter holds the series of the pipelines that one node leads. The zero
// Exporter is empty, and it is safe for concurrent use. All its views must come
// from one [Selection].
//
// A pipeline's own series leave with it. A counter that pipelines share keeps what
// a departed one added, so that it never falls.
type Exporter struct {
	mu    sync.Mutex
	feeds []*Feed
	kept  groups // shared series that outlive the feeds that made them

	// series is their number while counted is set.
	series  int
	counted bool
}

// groups holds shared series by the text of the labels that they have in common.
type groups map[string]map[Series]int64

func (g groups) add(labels string, series Series, value int64) {
	if g[labels] == nil {
		g[labels] = make(map[Series]int64)
	}

	if before, found := g[labels][series]; found {
		value = series.Metric.combine(before, value)
	}

	g[labels][series] = value
}

// A row is the values of a layout's series under one set of labels.
type row struct {
	labels string
	layout *layout
	values []int64
}

// A Feed is one pipeline's part in an [Exporter], for one term and one ruleset.
type Feed struct {
	exporter *Exporter
	view     *View
	labels   string
	index    int   // in the exporter's feeds, and -1 once closed
	rows     []row // one or, under the round label, one a round
}

// Open adds a pipeline. Its series appear at the first [Feed.Publish], with counters that start from 0.
func (e *Exporter) Open(view *View, p Pipeline) *Feed {
	feed := &Feed{exporter: e, view: view, labels: formatLabels(view.Labels(p))}

	e.mu.Lock()
	defer e.mu.Unlock()

	if e.kept == nil {
		e.kept = make(groups)
	}

	feed.index = len(e.feeds)
	e.feeds = append(e.feeds, feed)

	return feed
}

// Publish moves the tally's counts into the exported counters, leaving 0 in their
// place, and exports its gauges. Only [LabelRound] uses round: the tally must then
// hold that one round, and no round may be published twice.
func (f *Feed) Publish(round int64, tally Tally) {
	f.exporter.mu.Lock()
	defer f.exporter.mu.Unlock()

	if f.index < 0 {
		return
	}

	view, byRound := f.view, f.view.selection.Has(LabelRound)

	if byRound || len(f.rows) == 0 {
		labels := f.labels
		if byRound {
			labels = joinLabels(labels, formatLabels([]Label{{LabelRound, strconv.FormatInt(round, 10)}}))
		}

		f.rows = append(f.rows, row{labels: labels, layout: &view.layout, values: make([]int64, len(view.series))})
		f.exporter.counted = false
	}

	values := f.rows[len(f.rows)-1].values

	for i, column := range view.columns {
		if view.series[column].Metric.Kind() == Gauge {
			values[column] = tally[i]
		} else {
			values[column] += tally[i]
			tally[i] = 0
		}
	}

	if byRound && !view.selection.Has(LabelPipeline) {
		f.retire(Counter, Gauge)
	}
}

// retire hands the feed's shared series of some kinds over to the exporter.
func (f *Feed) retire(kinds ...Kind) {
	for _, r := range f.rows {
		for i, series := range r.layout.series {
			if slices.Contains(kinds, series.Metric.Kind()) {
				f.exporter.kept.add(r.labels, series, r.values[i])
			}
		}
	}

	f.rows = nil
}

// Close takes the pipeline out. Later calls, and later publishing, do nothing.
func (f *Feed) Close() {
	e := f.exporter

	e.mu.Lock()
	defer e.mu.Unlock()

	if f.index < 0 {
		return
	}

	if !f.view.selection.Has(LabelPipeline) {
		f.retire(Counter)
	}

	last := len(e.feeds) - 1
	e.feeds[f.index] = e.feeds[last]
	e.feeds[f.index].index = f.index
	e.feeds[last] = nil
	e.feeds, f.index, e.counted = e.feeds[:last], -1, false
}

// A Snapshot is an exporter's series at one moment. Writing it holds up no round.
type Snapshot struct{ rows []row }

// Snapshot copies the series as they are now.
func (e *Exporter) Snapshot() Snapshot {
	e.mu.Lock()
	defer e.mu.Unlock()

	if e.byPipeline() {
		return Snapshot{rows: e.copyRows()}
	}

	return Snapshot{rows: e.merge().rows()}
}

func (e *Exporter) byPipeline() bool {
	return len(e.feeds) > 0 && e.feeds[0].view.selection.Has(LabelPipeline)
}

// Series returns the number of series that a snapshot would have. It counts them again only if a pipeline has come or gone.
func (e *Exporter) Series() int {
	e.mu.Lock()
	defer e.mu.Unlock()

	if e.counted {
		return e.series
	}
	e.series, e.counted = 0, true

	if e.byPipeline() {
		for _, feed := range e.feeds {
			e.series += len(feed.rows) * len(feed.view.series)
		}
	} else {
		for _, group := range e.merge() {
			e.series += len(group)
		}
	}

	return e.series
}

// Series returns the number of series in the snapshot.
func (s Snapshot) Series() int {
	count := 0
	for _, r := range s.rows {
		count += len(r.values)
	}

	return count
}

func (e *Exporter) copyRows() []row {
	rows := make([]row, 0, len(e.feeds))
	for _, feed := range e.feeds {
		rows = append(rows, feed.rows...)
	}

	values := make([]int64, 0, Snapshot{rows}.Series())

	for i := range rows {
		start := len(values)
		values = append(values, rows[i].values...)
		rows[i].values = values[start:]
	}

	return rows
}

func (e *Exporter) merge() groups {
	// Rows alike are summed as vectors first, so that the maps below see each group once.
	alike := make(map[sharedGroup][]int64)

	for _, feed := range e.feeds {
		for _, r := range feed.rows {
			group := sharedGroup{labels: r.labels, view: feed.view}

			sum, found := alike[group]
			if !found {
				alike[group] = slices.Clone(r.values)
			}

			for i := range sum {
				sum[i] = r.layout.series[i].Metric.combine(sum[i], r.values[i])
			}
		}
	}

	merged := make(groups, len(e.kept))
	for labels, values := range e.kept {
		merged[labels] = maps.Clone(values)
	}

	for group, values := range alike {
		for i, series := range group.view.series {
			merged.add(group.labels, series, values[i])
		}
	}

	return merged
}

func (g groups) rows() []row {
	rows := make([]row, 0, len(g))

	for _, labels := range slices.Sorted(maps.Keys(g)) {
		l := newLayout(slices.Collect(maps.Keys(g[labels])))

		values := make([]int64, len(l.series))
		for i, series := range l.series {
			values[i] = g[labels][series]
		}

		rows = append(rows, row{labels: labels, layout: &l, values: values})
	}

	return rows
}
