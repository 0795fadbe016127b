package sources

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/metrics/internal/forward"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Billed reports whether a service would bill a series: if the server shows remote writes, only one that any of them forwards.
func (s *Source) Billed(series labels.Labels) bool {
	writes := s.Queries.ServerWrites

	return len(writes) == 0 || slices.ContainsFunc(writes, func(write forward.Write) bool { return write.Forwards(series) })
}

// A Rest is the billed series that a selector leaves out. The zero value has none.
type Rest struct {
	pricing.Tally

	// Unknown is a warning, if they could not be counted.
	Unknown string

	seen    map[uint64]struct{}
	buckets pricing.Buckets
}

// Add counts a series so many times, with its latest value, unless it is known already.
func (r *Rest) Add(series labels.Labels, value float64, facts pricing.Facts, times float64) {
	hash := series.Hash()
	if _, known := r.seen[hash]; known {
		return
	}

	if r.seen == nil {
		r.seen = map[uint64]struct{}{}
	}

	r.seen[hash] = struct{}{}
	facts.EmptyBucket = r.buckets.Empty(series, value)
	r.Tally.Add(facts, times)
}

// Rest sizes the rest of the account. A series with one sample so far is given the usual interval. The only error is the context's.
func (s *Source) Rest(ctx context.Context, stored promdata.Source, usual time.Duration) (Rest, error) {
	var rest Rest

	add := func(series promapi.Series, weight float64) {
		last := len(series.Times) - 1
		facts := pricing.Facts{Interval: cmp.Or(promdata.Interval(series.Times), usual, pricing.DefaultScrapeInterval)}

		if series.Native() {
			facts.Native, facts.Buckets = true, int32(len(series.Histograms[last].Buckets))
		}

		rest.Add(series.Labels, series.Values[last], facts, weight)
	}

	survey := promdata.Survey{Wanted: s.Billed}
	for _, write := range s.Queries.ServerWrites {
		survey.Reads = append(survey.Reads, write.Reads()...)
	}

	// Each series that is left out has a first matcher that refuses it.
	for i, matcher := range s.Matchers {
		refused, err := matcher.Inverse()
		if err == nil {
			survey.Matchers = append(slices.Clone(s.Matchers[:i]), refused)
			err = stored.Survey(ctx, survey, add)
		}

		if err != nil {
			return Rest{Unknown: fmt.Sprintf("the series outside %s could not be counted, so dollars are those of an account with no others, "+
				"and the service may not be the most expensive for yours; name it with --service: %v", s.inputs.Match, err)}, ctx.Err()
		}
	}

	return Rest{Tally: rest.Tally}, nil
}
