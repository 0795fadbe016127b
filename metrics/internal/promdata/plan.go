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

// namesPerRequest bounds the metrics in one selector.
const namesPerRequest = 50

// A part is the series that one request asks for. The parts of a plan do not overlap.
type part struct {
	from, to int64
	matchers []*labels.Matcher // the selection's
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
	whole := part{from: selection.From, to: selection.To, matchers: selection.Matchers}

	only := map[string][]labels.Labels{}
	for _, series := range selection.Only {
		name := series.Get(model.MetricNameLabel)
		only[name] = append(only[name], series)
	}

	names := slices.Collect(maps.Keys(only))
	if selection.Only == nil {
		var err error

		if names, err = s.labelValues(ctx, whole, model.MetricNameLabel); err != nil {
			return nil, err
		}
	}
	slices.Sort(names)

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
		case last >= 0 && parts[last].slice == nil && parts[last].size+metric.size <= most && len(parts[last].names) < namesPerRequest:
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

func (s *Server) labelValues(ctx context.Context, p part, label string) ([]string, error) {
	if len(p.names) == 0 && len(p.matchers) > 0 {
		// The API refuses a selector that would match a series without labels.
		p.matchers = append(slices.Clone(p.matchers), labels.MustNewMatcher(labels.MatchNotEqual, model.MetricNameLabel, ""))
	}

	values, warnings, err := s.client.LabelValues(ctx, label, p.selector(), p.span())
	s.note(warnings)

	return values, err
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
	for batch := range slices.Chunk(unknown, namesPerRequest) {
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

	return slices.DeleteFunc(counts, func(count promapi.Series) bool { return len(count.Values) == 0 }), err
}

// sliceDown divides one metric until each slice is small enough. Slices are counted, since label values differ in size.
func (s *Server) sliceDown(ctx context.Context, p part, most int) ([]part, error) {
	if p.size <= most {
		return []part{p}, nil
	}

	pieces, err := s.divide(ctx, p, 1+p.size/most)
	if err != nil || len(pieces) == 0 {
		return []part{p}, err
	}

	var parts []part

	for _, piece := range pieces {
		counts, err := fetchPart(ctx, s, piece, s.countIn)
		if err != nil {
			return nil, err
		}

		piece.size = 0
		for _, count := range counts {
			piece.size += int(count.Values[0])
		}

		smaller, err := s.sliceDown(ctx, piece, most)
		if err != nil {
			return nil, err
		}
		parts = append(parts, smaller...)
	}

	return parts, nil
}

// divide cuts a part into about so many, by metric or else by a label. It returns none for a single series.
func (s *Server) divide(ctx context.Context, p part, count int) ([]part, error) {
	label, values := model.MetricNameLabel, p.names

	if len(values) == 1 {
		var err error

		label, values, err = s.dividingLabel(ctx, p, count)
		if err != nil || label == "" {
			return nil, err
		}
	}

	var pieces []part

	for some := range slices.Chunk(values, (len(values)+count-1)/count) {
		piece := p
		if label == model.MetricNameLabel {
			piece.names = some
		} else {
			piece = p.with(label, some)
		}

		piece.size = p.size * len(some) / len(values)
		pieces = append(pieces, piece)
	}

	return pieces, nil
}

// dividingLabel chooses the label with the fewest values that are enough for so
// many slices, which keeps selectors short, or else the label with the most.
func (s *Server) dividingLabel(ctx context.Context, p part, count int) (best string, bestValues []string, err error) {
	names, warnings, err := s.client.LabelNames(ctx, p.selector(), p.span())
	s.note(warnings)

	if err != nil {
		return "", nil, err
	}

	enough := 2*count + 1

	for _, label := range names {
		allowed, narrowed := p.slice[label]
		if label == model.MetricNameLabel || len(allowed) == 1 {
			continue
		}

		values, err := s.labelValues(ctx, p, label)
		if errors.Is(err, promapi.ErrLimit) {
			continue
		} else if err != nil {
			return "", nil, err
		}

		// Some servers list values that the selector does not match.
		values = append(values, "")
		if narrowed {
			values = slices.DeleteFunc(values, func(text string) bool { _, found := slices.BinarySearch(allowed, text); return !found })
		}
		slices.Sort(values)

		fewerButEnough := len(values) >= enough && len(values) < len(bestValues)
		if len(values) > 1 && (fewerButEnough || (len(bestValues) < enough && len(values) > len(bestValues))) {
			best, bestValues = label, values
		}
	}

	return best, bestValues, nil
}

// A fetcher makes the requests for one part.
type fetcher[T any] func(context.Context, part) ([]T, error)

// fetchPart fetches a part, in halves if it hits a limit.
func fetchPart[T any](ctx context.Context, s *Server, p part, fetch fetcher[T]) ([]T, error) {
	found, refusal := fetch(ctx, p)
	if !errors.Is(refusal, promapi.ErrLimit) || !p.one.IsEmpty() {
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
