package promdata

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/internal/promapi"
)

// namesPerRequest bounds the metrics in one selector, where a server takes more than one.
const namesPerRequest = 50

// A part is the series that one request asks for. The parts of a plan do not overlap.
type part struct {
	from, to int64
	matchers []*labels.Matcher // the selection's, but for those on the name
	names    []string
	slice    map[string][]string // the values that each label may have; "" stands for its absence

	size int           // active series, as far as is known
	one  labels.Labels // set if the part is this one series
}

func (p part) span() promapi.Range {
	return promapi.Range{Start: time.UnixMilli(p.from), End: time.UnixMilli(p.to)}
}

// owns tells the part's series from those that its selector matches by having further labels.
func (p part) owns(series labels.Labels) bool {
	return p.one.IsEmpty() || labels.Equal(p.one, series)
}

func (p part) selector() string {
	var terms []string

	if len(p.names) > 0 {
		terms = append(terms, oneOf(model.MetricNameLabel, p.names))
	}
	for _, matcher := range p.matchers {
		terms = append(terms, matcher.String())
	}
	for _, label := range slices.Sorted(maps.Keys(p.slice)) {
		terms = append(terms, oneOf(label, p.slice[label]))
	}

	if len(terms) == 0 {
		return ""
	}

	return "{" + strings.Join(terms, ",") + "}"
}

// oneOf writes a matcher for exactly these values.
func oneOf(label string, values []string) string {
	if !model.LegacyValidation.IsValidLabelName(label) {
		label = strconv.Quote(label)
	}
	if len(values) == 1 {
		return label + "=" + strconv.Quote(values[0])
	}

	quoted := make([]string, len(values))
	for i, text := range values {
		quoted[i] = regexp.QuoteMeta(text)
	}

	return label + "=~" + strconv.Quote(strings.Join(quoted, "|"))
}

// with narrows the part to some values of a label.
func (p part) with(label string, values []string) part {
	slice := map[string][]string{}
	maps.Copy(slice, p.slice)
	slice[label], p.slice = values, slice

	return p
}

// around narrows the part to the metrics and the targets of some of its series.
func (p part) around(series map[uint64]labels.Labels) part {
	const mostListed = 200

	valuesOf := func(label string) []string {
		values := map[string]bool{}
		for _, one := range series {
			values[one.Get(label)] = true
		}

		return slices.Sorted(maps.Keys(values))
	}

	p.names = valuesOf(model.MetricNameLabel)

	for _, label := range []string{model.JobLabel, model.InstanceLabel} {
		if values := valuesOf(label); len(values) <= mostListed {
			p = p.with(label, values)
		}
	}

	return p
}

// plan divides a selection into parts of at most so many active series, in order of metric name.
func (s *Server) plan(ctx context.Context, selection Selection, most int) ([]part, error) {
	whole := part{from: selection.From, to: selection.To}
	whole.matchers = s.client.AsStored(slices.DeleteFunc(slices.Clone(selection.Matchers), promapi.IsOnName))

	only := map[string][]labels.Labels{}
	for _, series := range selection.Only {
		name := series.Get(model.MetricNameLabel)
		only[name] = append(only[name], series)
	}

	names := slices.Collect(maps.Keys(only))
	if selection.Only == nil {
		found, warnings, err := promapi.InHalves(whole.span(), func(span promapi.Range) ([]string, promapi.Warnings, error) {
			return s.client.MetricNames(ctx, selection.Matchers, span)
		})
		if err != nil {
			return nil, err
		}

		s.note(warnings)
		names = found
	}

	names = slices.DeleteFunc(names, func(name string) bool { return !promapi.AcceptsName(selection.Matchers, name) })
	names = slices.Compact(slices.Sorted(slices.Values(names)))

	sizes, err := s.count(ctx, whole, names)
	if err != nil {
		return nil, err
	}

	var parts []part

	for _, name := range names {
		const overfetch = 4 // series that may be read for each that is wanted, to save requests

		metric := whole
		metric.names, metric.size = []string{name}, sizes[name]

		switch last := len(parts) - 1; {
		case selection.Only != nil && metric.size > overfetch*len(only[name]):
			parts = append(parts, metric.singles(only[name])...)
		case metric.size > most:
			pieces, err := s.sliceDown(ctx, metric, most)
			if err != nil {
				return nil, err
			}
			parts = append(parts, pieces...)
		case last >= 0 && parts[last].slice == nil && parts[last].size+metric.size <= most && len(parts[last].names) < s.mostNames():
			parts[last].names, parts[last].size = append(parts[last].names, name), parts[last].size+metric.size
		default:
			parts = append(parts, metric)
		}
	}

	return parts, nil
}

// singles returns a part for each of the metric's series.
func (p part) singles(series []labels.Labels) []part {
	parts := make([]part, len(series))

	for i, one := range series {
		parts[i] = p
		parts[i].one, parts[i].size, parts[i].slice = one, 1, map[string][]string{}

		one.Range(func(label labels.Label) {
			if label.Name != model.MetricNameLabel {
				parts[i].slice[label.Name] = []string{label.Value}
			}
		})
	}

	return parts
}

func (s *Server) mostNames() int {
	if s.strict {
		return 1
	}

	return namesPerRequest
}

// count returns the active series of each metric. It asks about each only once.
func (s *Server) count(ctx context.Context, whole part, names []string) (map[string]int, error) {
	sizes := s.sizes[whole.selector()]
	if sizes == nil {
		sizes = map[string]int{}
		s.sizes[whole.selector()] = sizes
	}

	var parts []part

	unknown := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, known := sizes[name]; return known })
	for batch := range slices.Chunk(unknown, s.mostNames()) {
		whole.names = batch
		parts = append(parts, whole)
	}

	for _, name := range unknown {
		sizes[name] = 0
	}

	return sizes, fetchAll(ctx, s, "counting series", parts, s.countIn, func(count promapi.Series) error {
		sizes[count.Labels.Get(model.MetricNameLabel)] += int(count.Values[0])

		return nil
	})
}

func (s *Server) countIn(ctx context.Context, p part) ([]promapi.Series, error) {
	counts, err := s.query(ctx, "count by (__name__) ("+p.selector()+")", p.to)
	if isRefused(p, err) {
		return nil, nil
	}

	// A server may leave the name out, or change its case.
	if len(counts) == 1 && len(p.names) == 1 {
		counts[0].Labels = labels.FromStrings(model.MetricNameLabel, p.names[0])
	}

	return slices.DeleteFunc(counts, func(count promapi.Series) bool { return len(count.Values) == 0 }), err
}

// A fetcher makes the requests for one part.
type fetcher[T any] func(context.Context, part) ([]T, error)

// fetchPart fetches a part, in halves if it hits a limit, or if one of its metrics is refused.
func fetchPart[T any](ctx context.Context, s *Server, p part, fetch fetcher[T]) ([]T, error) {
	found, refusal := fetch(ctx, p)

	tooLarge := errors.Is(refusal, promapi.ErrLimit) && p.one.IsEmpty()
	if mixed := errors.Is(refusal, promapi.ErrAggregated) && len(p.names) > 1; !tooLarge && !mixed {
		return found, refusal
	}

	halves, err := s.divide(ctx, p, 2)
	if err != nil {
		return nil, err
	}
	if len(halves) == 0 && p.size <= 1 {
		return nil, refusal
	}
	if len(halves) == 0 { // It has turned out to be one series, whose time can be divided.
		p.size = 1

		return fetch(ctx, p)
	}

	found = nil

	for _, half := range halves {
		more, err := fetchPart(ctx, s, half, fetch)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}

	return found, nil
}

// fetchAll fetches a few parts at a time, and visits what they hold in their order.
// No more answers wait in memory than requests may be in flight.
func fetchAll[T any](ctx context.Context, s *Server, task string, parts []part, fetch fetcher[T], visit func(T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(promapi.MaxInFlight)

	turn := make(chan struct{})
	close(turn)

	for i, p := range parts {
		mine, next := turn, make(chan struct{})
		turn = next

		group.Go(func() error {
			found, err := fetchPart(ctx, s, p, fetch)
			if err != nil {
				return err
			}

			select {
			case <-mine:
			case <-ctx.Done():
				return ctx.Err()
			}

			for _, item := range found {
				if err := visit(item); err != nil {
					return err
				}
			}

			s.progress(task, int64(i+1), int64(len(parts)))
			close(next)

			return nil
		})
	}

	return group.Wait()
}
