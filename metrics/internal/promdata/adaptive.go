package promdata

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/report"
)

// adaptive is what was seen of Grafana Cloud's Adaptive Metrics, which stores sums in place of the series that it is sent.
type adaptive struct {
	// stored names the metrics whose sums were read, and refused those of which the server gave no sample.
	stored, refused map[string]bool
	// unread is set once an answer that should hold every series has lacked a refused metric.
	unread bool
}

func (a *adaptive) warnings() (warnings []string) {
	if len(a.stored) > 0 {
		warnings = append(warnings, fmt.Sprintf("Adaptive Metrics aggregates %s: the series that it stores are counted, "+
			"and those that were sent cannot be", someOf(a.stored)))
	}

	if len(a.refused) > 0 {
		warnings = append(warnings, fmt.Sprintf("Adaptive Metrics aggregates %s, and the server refuses their samples: "+
			"the series that it lists are counted as active, and no sample of theirs is measured or replayed", someOf(a.refused)))
	}

	return warnings
}

func someOf(metrics map[string]bool) string {
	const shown = 5

	return report.SomeOf(slices.Sorted(maps.Keys(metrics)), shown)
}

func (s *Server) noteAggregates(answer []promapi.Series) {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	for _, series := range answer {
		if series.Labels.Has(promapi.AggregationLabel) {
			s.adaptive.stored[series.Labels.Get(model.MetricNameLabel)] = true
		}
	}
}

// isRefused reports whether an error is the refusal of one aggregated metric. [fetchPart] divides a part of several.
func isRefused(p part, err error) bool {
	return errors.Is(err, promapi.ErrAggregated) && len(p.names) == 1
}

func (s *Server) noteRefused(metric string, unread bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()

	s.adaptive.refused[metric] = true
	s.adaptive.unread = s.adaptive.unread || unread
}

// activeOrListed takes the listed series of a refused metric to be active, with one sample each.
func (s *Server) activeOrListed(ctx context.Context, p part) ([]promapi.Series, error) {
	found, err := s.active(ctx, p)
	if !isRefused(p, err) {
		return found, err
	}

	s.noteRefused(p.names[0], false)

	p.from = p.to - ActiveWindow.Milliseconds() + 1

	listed, err := s.list(ctx, p)
	for _, series := range listed {
		found = append(found, promapi.Series{Labels: series, Times: []int64{p.to}, Values: []float64{0}})
	}

	return found, err
}

// readOrSkip leaves a refused metric out. That loses little if only a sample of the series is wanted.
func (s *Server) readOrSkip(selection Selection) fetcher[promapi.Series] {
	return func(ctx context.Context, p part) ([]promapi.Series, error) {
		found, err := s.read(ctx, p)
		if !isRefused(p, err) {
			return found, err
		}

		s.noteRefused(p.names[0], selection.Only == nil)

		return nil, nil
	}
}
