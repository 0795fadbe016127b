package promdata

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/sample"
)

// A server's survey reads up to so many series whole. Of more it reads so many picks.
const (
	surveyedWhole = seriesPerRequest
	surveyPicks   = 100
)

// A Survey asks for the size of some active series, at far less cost than reading them from a server.
type Survey struct {
	Matchers labels.Selector

	// Wanted narrows them. It may look only at the name and at the labels that Reads lists.
	Wanted func(labels.Labels) bool
	Reads  []string
}

// Survey implements [Source]. Each series stands for itself.
func (f *Folder) Survey(ctx context.Context, survey Survey, visit func(promapi.Series, float64)) error {
	aside := *f // It leaves Info as it is.

	return aside.Active(ctx, survey.Matchers, survey.singly(visit))
}

func (s Survey) singly(visit func(promapi.Series, float64)) func(promapi.Series) error {
	return func(series promapi.Series) error {
		if s.Wanted(series.Labels) {
			visit(series, 1)
		}

		return nil
	}
}

// Survey implements [Source]. The server counts the series, and the weights add up to that count.
func (s *Server) Survey(ctx context.Context, survey Survey, visit func(promapi.Series, float64)) error {
	parts, err := s.plan(ctx, endingAt(s.to, ActiveWindow, survey.Matchers), math.MaxInt)
	if err != nil {
		return err
	}
	if sizeOf(parts) <= surveyedWhole {
		_, err := findActive(ctx, s, s.to, survey.Matchers, survey.singly(visit))

		return err
	}

	groups, err := s.groups(ctx, parts, survey)
	if err != nil || len(groups) == 0 {
		return err
	}

	var found []standIn

	covered := 0

	err = fetchAll(ctx, s, "sampling series", pickGroups(groups), s.oneOf, func(one standIn) error {
		found, covered = append(found, one), covered+one.size

		return nil
	})
	if err != nil {
		return err
	}
	if covered == 0 {
		return &promapi.Error{Server: s.client.Name(), Message: "the server counted series and then gave none of them"}
	}

	for _, one := range found {
		visit(one.Series, float64(sizeOf(groups))*float64(one.size)/float64(covered))
	}

	return nil
}

func sizeOf(parts []part) (size int) {
	for _, p := range parts {
		size += p.size
	}

	return size
}

// groups counts the wanted series by metric, job and the labels that decide whether they are wanted.
func (s *Server) groups(ctx context.Context, parts []part, survey Survey) (groups []part, err error) {
	by := slices.Compact(slices.Sorted(slices.Values(append([]string{model.JobLabel}, survey.Reads...))))
	by = slices.DeleteFunc(by, func(label string) bool { return label == model.MetricNameLabel })

	written := []string{model.MetricNameLabel}
	for _, label := range by {
		if !model.LegacyValidation.IsValidLabelName(label) {
			label = strconv.Quote(label)
		}
		written = append(written, label)
	}

	count := func(ctx context.Context, p part) (found []part, err error) {
		counts, err := s.queryRecent(ctx, fmt.Sprintf("count by (%s) (%s)", strings.Join(written, ", "), p.selector()))
		if isRefused(p, err) {
			return nil, nil
		}

		for _, count := range counts {
			group := p
			if len(p.names) > 1 {
				group.names = []string{count.Labels.Get(model.MetricNameLabel)}
			}

			for _, label := range by {
				group = group.with(label, []string{count.Labels.Get(label)})
			}

			if len(count.Values) > 0 && survey.Wanted(group.named(count.Labels)) {
				group.size = int(count.Values[0])
				found = append(found, group)
			}
		}

		return found, err
	}

	parts = slices.DeleteFunc(parts, func(p part) bool { return p.size == 0 })
	err = fetchAll(ctx, s, "counting series by job", parts, count, func(group part) error {
		groups = append(groups, group)

		return nil
	})

	return groups, err
}

// named gives a result the name of the part's one metric, which a query may have taken off.
func (p part) named(result labels.Labels) labels.Labels {
	return labels.NewBuilder(result).Set(model.MetricNameLabel, p.names[0]).Labels()
}

// pickGroups picks groups in proportion to their size, and gives each the size that it stands for.
// They are in order of job, which mostly sets the interval, so each job gets its share of the picks.
func pickGroups(groups []part) (picks []part) {
	slices.SortFunc(groups, func(a, b part) int {
		return cmp.Or(slices.Compare(a.slice[model.JobLabel], b.slice[model.JobLabel]), cmp.Compare(a.names[0], b.names[0]))
	})

	total, passed := sizeOf(groups), 0
	places := sample.Spaced(total, surveyPicks)

	for _, group := range groups {
		first, _ := slices.BinarySearch(places, passed)
		passed += group.size

		if end, _ := slices.BinarySearch(places, passed); end > first {
			group.size = (end - first) * total / len(places)
			picks = append(picks, group)
		}
	}

	return picks
}

// A standIn is a series that stands for so many.
type standIn struct {
	promapi.Series

	size int
}

// oneOf reads one series of a group. Without timestamp(), topk would pass over native histograms.
func (s *Server) oneOf(ctx context.Context, group part) ([]standIn, error) {
	top, err := s.queryRecent(ctx, "topk(1, timestamp("+group.selector()+"))")
	if isRefused(group, err) {
		return nil, nil // The other picks stand for it.
	}
	if err != nil || len(top) == 0 {
		return nil, err
	}

	found, err := s.active(ctx, group.singles([]labels.Labels{group.named(top[0].Labels)})[0])
	if err != nil || len(found) == 0 || len(found[0].Times) == 0 {
		return nil, err
	}

	return []standIn{{found[0], group.size}}, nil
}

// queryRecent sees only the active window. A count cannot tell slow and late series from those that ended without a marker.
func (s *Server) queryRecent(ctx context.Context, expression string) ([]promapi.Series, error) {
	found, warnings, err := s.client.QueryLookingBack(ctx, expression, time.UnixMilli(s.to), ActiveWindow)
	s.note(warnings)

	return found, err
}
