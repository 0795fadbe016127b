package promdata

import (
	"cmp"
	"context"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/internal/promapi"
)

const (
	// ActiveWindow is how recent the last sample of an active series is, unless it is slow or late.
	ActiveWindow = 10 * time.Minute

	// longWindow is how far back slow and late series are looked for. It holds two samples of one that is written hourly.
	longWindow = 150 * time.Minute

	// recentSamples is how many samples [Source.Active] gives: enough that one missed scrape does not change the median step.
	recentSamples = 4
)

// ActiveRule is the rule of [Source.Active], for users.
const ActiveRule = "A series is active if its last sample is no staleness marker, and is at most 10m or 1.5 of its own intervals old. " +
	"So is one that is stamped further back, if its target still reports it among its samples."

// A scanner is the series of one store, up to an end.
type scanner interface {
	// scan visits the series of the long window with their last few samples of the active window, which may be none.
	// It leaves out those whose last sample in the active window is a staleness marker, and may leave out others that have one.
	scan(ctx context.Context, matchers labels.Selector, visit func(promapi.Series) error) error

	Read(ctx context.Context, selection Selection, visit func(promapi.Series) error) error
}

// An activity decides which series of a store are active. A series that has no staleness marker is active if it is:
//
//   - recent: its last sample is in the active window;
//   - slow: its next sample is not overdue, going by its own interval;
//   - late: its exporter stamps its samples far back. By itself such a series looks like one that ended without
//     a marker. But its target is up, and reports more samples than the other active series account for.
type activity struct {
	store scanner
	end   int64
	visit func(promapi.Series) error

	// partial is set if a selector may hide what a target reports.
	partial bool
	scrapes Scrapes

	// frequent has a hash of each metric with its target, and with its job, that has several samples in the active window.
	frequent map[uint64]bool
	seed     maphash.Seed

	// quiet are the series that are neither recent nor slow, and have no marker.
	quiet []promapi.Series
}

// findActive implements [Source.Active], and returns what it learnt of the targets.
func findActive(ctx context.Context, store scanner, end int64, matchers labels.Selector, visit func(promapi.Series) error) (Scrapes, error) {
	a := &activity{store: store, end: end, visit: visit, partial: len(matchers) > 0}
	if err := a.sort(ctx, matchers); err != nil {
		return nil, err
	}

	// What a target reports can only be held against all of its series.
	whole := a
	if a.partial && len(a.quiet) > 0 {
		whole = &activity{store: store, end: end, visit: func(promapi.Series) error { return nil }}
		if err := whole.sort(ctx, ofTargets(a.quiet)); err != nil {
			return nil, err
		}
	}

	for _, series := range whole.late() {
		if matchers.Matches(series.Labels) {
			if err := a.accept(series); err != nil {
				return nil, err
			}
		}
	}

	return a.scrapes, nil
}

// sort visits the recent and the slow series, and keeps the quiet ones.
func (a *activity) sort(ctx context.Context, matchers labels.Selector) error {
	a.scrapes, a.frequent, a.seed = Scrapes{}, map[uint64]bool{}, maphash.MakeSeed()

	var reports, others []promapi.Series

	err := a.store.scan(ctx, matchers, func(series promapi.Series) error {
		name, key := series.Labels.Get(model.MetricNameLabel), KeyOf(series.Labels)

		switch {
		case len(series.Times) > 1:
			if len(series.Times) == recentSamples {
				a.frequent[a.hash(name, key)], a.frequent[a.hash(name, TargetKey{Job: key.Job})] = true, true
			}

			return a.accept(series)
		case name == UpMetric || name == SamplesMetric:
			reports = append(reports, series.Clone())
		default:
			others = append(others, series.Clone())
		}

		return nil
	})
	if err != nil {
		return err
	}

	// The reports come first, since they say which targets have gone.
	if err := a.lookBack(ctx, reports); err != nil {
		return err
	}

	for _, report := range a.quiet {
		scrape := a.scrapes[KeyOf(report.Labels)]
		scrape.gone = !scrape.reports
		a.scrapes[KeyOf(report.Labels)] = scrape
	}
	a.quiet = nil

	var doubtful []promapi.Series

	unexplained := a.scrapes.unexplained()

	for _, series := range others {
		if a.mayBeSlowOrLate(series.Labels, unexplained) {
			doubtful = append(doubtful, series)
		} else if len(series.Times) > 0 {
			if err := a.accept(series); err != nil {
				return err
			}
		}
	}

	return a.lookBack(ctx, doubtful)
}

func (a *activity) hash(name string, key TargetKey) uint64 {
	return maphash.Comparable(a.seed, [...]string{name, key.Job, key.Instance})
}

// mayBeSlowOrLate spares the reading of most series that ended without a marker, as those of cAdvisor and of pods that push do.
// Those are the series of a frequent metric, unless a target may report samples that no series accounts for.
func (a *activity) mayBeSlowOrLate(series labels.Labels, unexplained int) bool {
	scrape := a.scrapes[KeyOf(series)]
	mayBeMissed := scrape.Missing() > 0 || !scrape.reports && unexplained > 0 || a.partial && !scrape.counts

	return !scrape.gone && (mayBeMissed || !a.isFrequent(series))
}

// isFrequent reports whether a series' metric is frequent in its target, or in its job if it has no target.
func (a *activity) isFrequent(series labels.Labels) bool {
	key := KeyOf(series)
	if !a.scrapes[key].reports {
		key.Instance = ""
	}

	return a.frequent[a.hash(series.Get(model.MetricNameLabel), key)]
}

// lookBack judges some series by their samples in the long window.
func (a *activity) lookBack(ctx context.Context, some []promapi.Series) error {
	if len(some) == 0 {
		return nil
	}

	selection := Recently(a.end, ofTargets(some))
	for _, series := range some {
		selection.Only = append(selection.Only, series.Labels)
	}

	read := map[uint64]promapi.Series{}

	err := a.store.Read(ctx, selection, func(series promapi.Series) error {
		if !endsInMarker(series) {
			read[series.Labels.Hash()] = recent(series.WithoutMarkers()).Clone()
		}

		return nil
	})
	if err != nil {
		return err
	}

	for _, series := range some {
		if longer, found := read[series.Labels.Hash()]; found {
			series = longer
		}
		if len(series.Times) == 0 {
			continue
		}

		if age := time.Duration(a.end-lastTime(series)) * time.Millisecond; age >= max(ActiveWindow, Interval(series.Times)*3/2) {
			a.quiet = append(a.quiet, series)
		} else if err := a.accept(series); err != nil {
			return err
		}
	}

	return nil
}

func (a *activity) accept(series promapi.Series) error {
	a.scrapes.add(series)

	return a.visit(series)
}

// late returns those of the quiet series that targets still report. A series whose job and instance are
// no target's, as under honor_labels, is held against what is missing from all targets together.
func (a *activity) late() []promapi.Series {
	a.likeliestFirst()

	var late, strays []promapi.Series

	owned := map[TargetKey][]promapi.Series{}

	for _, series := range a.quiet {
		switch key := KeyOf(series.Labels); {
		case !IsScraped(series.Labels.Get(model.MetricNameLabel)):
		case a.scrapes[key].reports:
			owned[key] = append(owned[key], series)
		default:
			strays = append(strays, series)
		}
	}

	for _, key := range slices.SortedFunc(maps.Keys(owned), TargetKey.Compare) {
		late = append(late, explaining(owned[key], a.scrapes[key].Missing())...)
	}

	return append(late, explaining(strays, a.scrapes.unexplained()-len(late))...)
}

// likeliestFirst sorts the quiet series. Each metric of a target has its own lag, and a series that is behind the others
// is more likely to have ended.
func (a *activity) likeliestFirst() {
	newest := map[uint64]int64{}
	group := func(series promapi.Series) uint64 {
		return a.hash(series.Labels.Get(model.MetricNameLabel), KeyOf(series.Labels))
	}
	behind := func(series promapi.Series) int64 { return newest[group(series)] - lastTime(series) }

	for _, series := range a.quiet {
		newest[group(series)] = max(newest[group(series)], lastTime(series))
		if a.isFrequent(series.Labels) {
			newest[group(series)] = a.end
		}
	}

	slices.SortFunc(a.quiet, func(x, y promapi.Series) int {
		return cmp.Or(cmp.Compare(behind(x), behind(y)), cmp.Compare(lastTime(y), lastTime(x)), labels.Compare(x.Labels, y.Labels))
	})
}

// explaining returns the first of some series, as many as there are missing samples.
func explaining(series []promapi.Series, missing int) []promapi.Series {
	if !explains(len(series), missing) {
		return nil
	}

	return series[:min(missing, len(series))]
}

// ofTargets returns matchers for the jobs and instances of some series.
func ofTargets(some []promapi.Series) (matchers labels.Selector) {
	for _, name := range []string{model.JobLabel, model.InstanceLabel} {
		var values []string
		for _, series := range some {
			values = append(values, series.Labels.Get(name))
		}

		matchers = append(matchers, AnyOf(name, values))
	}

	return matchers
}

// AnyOf returns a matcher for exactly these values of a label.
func AnyOf(name string, values []string) *labels.Matcher {
	quoted := slices.Compact(slices.Sorted(slices.Values(values)))
	for i, text := range quoted {
		quoted[i] = regexp.QuoteMeta(text)
	}

	return labels.MustNewMatcher(labels.MatchRegexp, name, strings.Join(quoted, "|"))
}

// Recently selects the time in which each series that is active at an end has a sample.
func Recently(end int64, matchers labels.Selector) Selection {
	return endingAt(end, longWindow, matchers)
}

func endingAt(end int64, length time.Duration, matchers labels.Selector) Selection {
	return Selection{From: end - length.Milliseconds() + 1, To: end, Matchers: matchers}
}

func recent(series promapi.Series) promapi.Series {
	return series.Slice(max(0, len(series.Times)-recentSamples), len(series.Times))
}

func lastTime(series promapi.Series) int64 {
	return series.Times[len(series.Times)-1]
}

func endsInMarker(series promapi.Series) bool {
	return value.IsStaleNaN(series.Values[len(series.Values)-1])
}
