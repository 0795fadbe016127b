package promapi

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"sync"
	"time"

	jsoniter "github.com/json-iterator/go"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"golang.org/x/sync/errgroup"
)

// strictLength is the most time that Azure lists series for. It cuts a longer range short without a word.
const strictLength = 12 * time.Hour

// cloudMonitoring matches the metrics of Google Cloud's own services, which Google lists among those that Prometheus sent.
var cloudMonitoring = regexp.MustCompile(`^([\w.]+[._]googleapis[._]com|kubernetes[._]io|istio[._]io|knative[._]dev)[:/]`)

// MetricNames returns the metrics that have a series which the matchers select in the range, and perhaps
// others whose names they accept. There need be no matcher.
func (c *Client) MetricNames(ctx context.Context, matchers []*labels.Matcher, r Range) ([]string, Warnings, error) {
	strict, err := c.Strict(ctx)
	if err != nil {
		return nil, nil, err
	}

	var (
		names    []string
		warnings Warnings
	)

	switch {
	case len(matchers) == 0 && !strict:
		names, warnings, err = c.labelValues(ctx, model.MetricNameLabel, "", r)
	case !strict:
		// The API refuses a selector that would match a series without labels.
		named := append(slices.Clip(matchers), labels.MustNewMatcher(labels.MatchNotEqual, model.MetricNameLabel, ""))
		names, warnings, err = c.LabelValues(ctx, model.MetricNameLabel, Selector(named), r)
	default:
		names = spelledOut(matchers)
		if len(names) == 0 {
			names, warnings, err = c.labelValues(ctx, model.MetricNameLabel, "", r)
			names = slices.DeleteFunc(names, cloudMonitoring.MatchString)
		}
	}

	return slices.DeleteFunc(names, func(name string) bool { return !AcceptsName(matchers, name) }), warnings, err
}

// spelledOut returns the metrics that a matcher names one by one, if any does.
func spelledOut(matchers []*labels.Matcher) []string {
	for _, matcher := range matchers {
		switch {
		case !IsOnName(matcher):
		case matcher.Type == labels.MatchEqual:
			return []string{matcher.Value}
		case matcher.Type == labels.MatchRegexp:
			return matcher.SetMatches()
		}
	}

	return nil
}

// IsOnName reports whether a matcher is about the metric's name.
func IsOnName(matcher *labels.Matcher) bool { return matcher.Name == model.MetricNameLabel }

// AcceptsName reports whether no matcher rules a metric out by its name.
func AcceptsName(matchers []*labels.Matcher, name string) bool {
	return !slices.ContainsFunc(matchers, func(m *labels.Matcher) bool { return IsOnName(m) && !m.Matches(name) })
}

// Series returns the labels of the series that match a selector and have a chunk in the range.
func (c *Client) Series(ctx context.Context, selector string, r Range) ([]labels.Labels, Warnings, error) {
	strict, err := c.Strict(ctx)
	if err != nil {
		return nil, nil, err
	}
	if strict {
		return c.seriesOfEach(ctx, selector, r)
	}

	return call(ctx, c, "series", lookup(selector, r), readLabelSets)
}

// seriesOfEach asks a strict server for one metric and half a day at a time, and applies regular expressions itself.
func (c *Client) seriesOfEach(ctx context.Context, selector string, r Range) ([]labels.Labels, Warnings, error) {
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(selector)
	if err != nil {
		return nil, nil, err
	}

	names, all, err := c.MetricNames(ctx, matchers, r)
	if err != nil {
		return nil, nil, err
	}

	var sent, kept labels.Selector

	for _, matcher := range slices.DeleteFunc(matchers, IsOnName) {
		if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchNotEqual {
			sent = append(sent, matcher)
		} else {
			kept = append(kept, matcher)
		}
	}

	var (
		mutex sync.Mutex
		found []labels.Labels
	)

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(MaxInFlight)

	for _, name := range names {
		one := Selector(append(labels.Selector{labels.MustNewMatcher(labels.MatchEqual, model.MetricNameLabel, name)}, sent...))

		for start := r.Start; !start.After(r.End); start = start.Add(strictLength) {
			span := Range{Start: start, End: start.Add(min(r.End.Sub(start), strictLength))}

			group.Go(func() error {
				series, warnings, err := call(ctx, c, "series", lookup(one, span), readLabelSets)

				mutex.Lock()
				defer mutex.Unlock()

				found = append(found, slices.DeleteFunc(series, func(s labels.Labels) bool { return !kept.Matches(s) })...)
				all.Add(warnings...)

				return err
			})
		}
	}

	err = group.Wait()
	slices.SortFunc(found, labels.Compare)

	return slices.CompactFunc(found, labels.Equal), all, err
}

func readLabelSets(data *jsoniter.Iterator) (found []labels.Labels) {
	var builder labels.ScratchBuilder

	for data.ReadArray() {
		found = append(found, readLabels(data, &builder))
	}

	return found
}

// LabelNames returns the label names of the series that match a selector, or of all if it is empty. A strict server may give more.
func (c *Client) LabelNames(ctx context.Context, selector string, r Range) ([]string, Warnings, error) {
	return call(ctx, c, "labels", lookup(selector, r), readValue[[]string])
}

// LabelValues returns a label's values in the series that match a selector.
func (c *Client) LabelValues(ctx context.Context, label, selector string, r Range) ([]string, Warnings, error) {
	strict, err := c.Strict(ctx)
	if err != nil {
		return nil, nil, err
	}

	// That endpoint takes no POST, and the one of series does.
	if !strict && len(lookup(selector, r).Encode()) <= maxGetBytes {
		return c.labelValues(ctx, label, selector, r)
	}

	series, warnings, err := c.Series(ctx, selector, r)

	return ValuesOf(series)[label], warnings, err
}

func (c *Client) labelValues(ctx context.Context, label, selector string, r Range) ([]string, Warnings, error) {
	return call(ctx, c, "label/"+model.EscapeName(label, model.ValueEncodingEscaping)+"/values", lookup(selector, r), readValue[[]string])
}

// ValuesOf returns the values of each label of some series, in order.
func ValuesOf(series []labels.Labels) map[string][]string {
	values := map[string][]string{}

	for _, one := range series {
		one.Range(func(label labels.Label) { values[label.Name] = append(values[label.Name], label.Value) })
	}

	for label, all := range values {
		slices.Sort(all)
		values[label] = slices.Compact(all)
	}

	return values
}

// InHalves makes a lookup, and divides its time for as long as it hits a limit. An item may be found twice.
func InHalves[T any](r Range, ask func(Range) ([]T, Warnings, error)) ([]T, Warnings, error) {
	found, warnings, err := ask(r)

	length := r.End.Sub(r.Start)
	if !errors.Is(err, ErrLimit) || length <= time.Hour {
		return found, warnings, err
	}

	middle := r.Start.Add(length / 2)

	found, warnings, err = InHalves(Range{Start: r.Start, End: middle}, ask)
	if err != nil {
		return nil, nil, err
	}

	later, more, err := InHalves(Range{Start: middle, End: r.End}, ask)
	warnings.Add(more...)

	return append(found, later...), warnings, err
}

func lookup(selector string, r Range) url.Values {
	parameters := url.Values{"start": {seconds(r.Start.UnixMilli())}, "end": {seconds(r.End.UnixMilli())}}
	if selector != "" {
		parameters.Set("match[]", selector)
	}

	return parameters
}
