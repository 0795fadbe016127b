package bench

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
	"github.com/watchbill/watchbill/metrics/reduce"
)

const (
	// simulatedScrapes is how many scrapes are simulated at least. At 15 seconds it is
	// 8 hours, of which a projection repeats the last 6: one model day.
	simulatedScrapes = 1920

	// Rules are replayed over the documents' rounds, within these bounds.
	shortestReplay = time.Hour
	longestReplay  = 24 * time.Hour
)

// Telemetry returns the samples that Prometheus would scrape if all the study's
// trials ran as one fleet, for [reduce.Run] to reduce. Of the options it uses the
// scrape interval and the nodes. A large fleet is represented by a stratified sample.
func (s *Study) Telemetry(ctx context.Context, options CostOptions) (*reduce.Data, error) {
	options, err := options.resolve()
	if err != nil {
		return nil, err
	}

	switch {
	case s.Labels.Has(metrics.LabelRound):
		return nil, PastLimit("{labels}: round makes series without bound, so leave it out; watchbill cost prices it")
	case len(s.Trials) > 1 && !s.Labels.Has(metrics.LabelRuleset):
		return nil, PastLimit("without the ruleset label, the series of %d rulesets cannot be told apart; "+
			"choose one with {ruleset}", len(s.Trials))
	}

	data := emptyTelemetry(s, options.ScrapeInterval)
	options = CostOptions{Retention: data.Length, ScrapeInterval: options.ScrapeInterval, Nodes: options.Nodes}

	var all, kept, series int
	for _, trial := range s.Trials {
		series += trial.Len() * trial.mostSeries()
	}
	share := min(1, reduce.MaxSamples/float64(series)/float64(data.Length/data.Interval))

	for _, trial := range s.Trials {
		sample := trial.scrapedSample(max(1, int(share*float64(trial.Len()))))
		all, kept = all+trial.Len(), kept+sample.Len()

		err := sample.Samples(ctx, s.Labels, options, func(series cost.Series) error {
			data.Add(series)
			data.Start = min(data.Start, series.Times[0])

			return nil
		})
		if err != nil {
			return nil, fmt.Errorf("simulate ruleset %q: %w", trial.Name(), err)
		}
	}

	data.Fleet.Scale = float64(all) / float64(kept)
	if kept < all {
		data.Warnings = append(data.Warnings, fmt.Sprintf(
			"%s of the %s pipelines were simulated: series and bytes are scaled up from them, and alerts and oscillations are theirs alone",
			report.Count(kept), report.Count(all)))
	}

	return data, nil
}

// scrapedSample is [Trial.Sample] of no more than count pipelines. Their environments
// still run whole, with the members that are left out as neighbours.
func (t *Trial) scrapedSample(count int) *Trial {
	sample := *t.Sample(count)
	if sample.Len() > count {
		sample.docs.Pipelines, sample.docs.Sets = forecast.Sample(&sample.docs, count), nil
	}

	return &sample
}

// emptyTelemetry says how long to simulate and to replay.
func emptyTelemetry(s *Study, interval time.Duration) *reduce.Data {
	data := &reduce.Data{Start: math.MaxInt64, Interval: interval, Fleet: &reduce.Fleet{Labels: s.Labels}}

	// Trials can run the same pipelines, whose series only the ruleset tells apart.
	if len(s.Trials) > 1 {
		data.Fleet.Pinned = []string{metrics.LabelRuleset}
	}

	longest := shortestReplay.Seconds()
	for _, trial := range s.Trials {
		trial.docs.EachSpec(func(p *spec.PipelineSpec) {
			longest = max(longest, float64(p.Simulation.Rounds)*time.Duration(p.Interval).Seconds())
		})
	}

	if longest > longestReplay.Seconds() {
		data.Warnings = append(data.Warnings, "rules were replayed over only the first day of the pipelines' rounds")
	}

	data.Replayed = time.Duration(min(longest, longestReplay.Seconds()) * float64(time.Second))
	data.Length = pricing.WholeHeadRanges(max(data.Replayed, min(simulatedScrapes*interval, longestReplay)))

	return data
}
