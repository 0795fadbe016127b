package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/promapi"
)

// A scrape is some minutes of a selector's samples, and the time between them.
type scrape struct {
	series   []promapi.Series
	interval time.Duration
}

// window is a range that holds two samples even if a scrape fails, or cAdvisor's sample is late.
func (s scrape) window() time.Duration { return max(time.Minute, 3*s.interval) }

// scrapeOf looks at a late time at which the workload had pods. With no samples there, the interval is Prometheus's default.
func (r *reader) scrapeOf(ctx context.Context, selector string) (scrape, error) {
	const looksBack, precision = 10 * time.Minute, 5 * time.Second

	if found, asked := r.scrapes[selector]; asked {
		return found, nil
	}

	at := r.span.End

	for step, replicas := range slices.Backward(r.replicas) {
		if replicas > 0 {
			at = r.history.Time(step)

			break
		}
	}

	answer, err := r.samples(ctx, r.asStored(selector), looksBack, cmp.Or(r.lastSeen, at))
	if err != nil {
		return scrape{}, fmt.Errorf("find the scrape interval of %s: %w", selector, err)
	}

	var intervals []time.Duration

	for _, series := range answer {
		for i := 1; i < len(series.Times); i++ {
			intervals = append(intervals, time.Duration(series.Times[i]-series.Times[i-1])*time.Millisecond)
		}
	}

	found := scrape{answer, time.Minute}

	if len(intervals) > 0 {
		slices.Sort(intervals)
		found.interval = max(precision, intervals[len(intervals)/2].Round(precision))
	}

	r.scrapes[selector] = found

	return found, nil
}

// samples returns those of some time up to at, or of less time if that is too much for the server.
func (r *reader) samples(ctx context.Context, selector string, length time.Duration, at time.Time) ([]promapi.Series, error) {
	answer, _, err := r.client.Query(ctx, fmt.Sprintf("%s[%s]", selector, model.Duration(length)), at)
	if errors.Is(err, promapi.ErrLimit) && length > 2*time.Minute {
		return r.samples(ctx, selector, length/2, at)
	}

	return answer, err
}
