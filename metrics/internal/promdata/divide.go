package promdata

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promapi"
)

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
	all, err := s.labelsOf(ctx, p)
	if err != nil {
		return "", nil, err
	}

	enough := 2*count + 1

	for _, label := range slices.Sorted(maps.Keys(all)) {
		allowed, narrowed := p.slice[label]
		if label == model.MetricNameLabel || len(allowed) == 1 {
			continue
		}

		// Some servers list values that the selector does not match.
		values := append(all[label], "")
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

// labelsOf returns the values of a part's labels. It may leave out a label that cannot divide the part.
func (s *Server) labelsOf(ctx context.Context, p part) (map[string][]string, error) {
	// A strict server's series would be listed once for each label.
	if s.strict {
		series, err := s.list(ctx, p)

		return promapi.ValuesOf(series), err
	}

	names, warnings, err := s.client.LabelNames(ctx, p.selector(), p.span())
	s.note(warnings)

	if err != nil {
		return nil, err
	}

	all := map[string][]string{}

	for _, label := range names {
		if label == model.MetricNameLabel || len(p.slice[label]) == 1 {
			continue
		}

		values, warnings, err := s.client.LabelValues(ctx, label, p.selector(), p.span())
		s.note(warnings)

		if err == nil {
			all[label] = values
		} else if !errors.Is(err, promapi.ErrLimit) {
			return nil, err
		}
	}

	return all, nil
}
