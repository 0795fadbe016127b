package recorder

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/promql"

	"github.com/watchbill/watchbill/metrics"
)

// Reads returns the reads that PromQL finds in the TSDB, by the field label;
// all under "" if the series have none.
func (r *Recorder) Reads(ctx context.Context) (map[string]int64, error) {
	engine := promql.NewEngine(promql.EngineOpts{MaxSamples: math.MaxInt, Timeout: 24 * time.Hour, LookbackDelta: r.interval})
	defer engine.Close()

	// A subquery's steps fall on multiples of the interval, which can be up to one after a scrape.
	query, err := engine.NewInstantQuery(ctx, r.db, nil, r.readsQuery(), r.last.Add(r.interval-time.Millisecond))
	if err != nil {
		return nil, fmt.Errorf("query the reads: %w", err)
	}
	defer query.Close()

	vector, err := query.Exec(ctx).Vector()
	if err != nil {
		return nil, fmt.Errorf("query the reads: %w", err)
	}

	reads := make(map[string]int64, len(vector))
	for _, sample := range vector {
		reads[sample.Metric.Get(metrics.LabelField)] = int64(sample.F)
	}

	return reads, nil
}

// readsQuery does without increase(), which extrapolates and misses a counter's first sample.
func (r *Recorder) readsQuery() string {
	name, whole, step := metrics.Reads.Name(), model.Duration(r.last.Sub(r.first)+r.interval), model.Duration(r.interval)

	for _, s := range r.scrapers {
		if s.churned {
			// A pipeline that comes back to a node counts from 0 again, so add up the steps.
			// Multiplying by 1 drops the name, as the subtraction does.
			return fmt.Sprintf("sum by (field) (sum_over_time((%[1]s - %[1]s offset %[3]s >= 0 or %[1]s * 1)[%[2]s:%[3]s]))", name, whole, step)
		}
	}

	return fmt.Sprintf("sum by (field) (max_over_time(%s[%s]))", name, whole)
}
