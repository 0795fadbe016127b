package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Price returns what the trial's telemetry costs when every pipeline runs for the
// whole retention. Series are exact at any effort, and an effort of 0.1 is enough
// to rank rulesets by bytes.
func (t *Trial) Price(ctx context.Context, labels metrics.Selection, options CostOptions) (Price, error) {
	p, err := newPricer(t, labels, options)
	if err != nil {
		return Price{}, err
	}

	return p.price(ctx)
}

// Series returns the trial's active series under each selection of labels. It simulates nothing.
func (t *Trial) Series(selections []metrics.Selection, options CostOptions) ([]int64, error) {
	p, err := newPricer(t, metrics.Selection{}, options)
	if err != nil {
		return nil, err
	}

	counts := make([]int64, len(selections))

	for i, labels := range selections {
		p.fleet.Labels = labels
		counts[i] = int64(min(p.fleet.Size().Series, mostCounted))
	}

	return counts, nil
}

// Samples calls visit with each series that [Trial.Price] would measure, one at a
// time: what Prometheus stores when every pipeline runs for the retention from
// 2026-01-01T00:00:00Z, staleness markers included. Visit may keep the series,
// some of which share their Times. More than 100 million samples are refused.
func (t *Trial) Samples(ctx context.Context, labels metrics.Selection, options CostOptions, visit func(cost.Series) error) error {
	p, err := newPricer(t, labels, options)
	if err != nil {
		return err
	}

	if err := p.checkWhole(mostWrittenSamples); err != nil {
		return err
	}

	return pastForecastLimit(p.fleet.Samples(ctx, visit))
}

// OpenMetrics checks that the study's samples can be written, and returns the
// function that writes them, as promtool tsdb create-blocks-from openmetrics reads them.
func (s *Study) OpenMetrics(options CostOptions) (write func(context.Context, io.Writer) error, err error) {
	if len(s.Trials) > 1 && !s.Labels.Has(metrics.LabelRuleset) {
		return nil, PastLimit("without the ruleset label, the samples of %d rulesets cannot share a file; choose one with {ruleset}",
			len(s.Trials))
	}

	var fleets []forecast.Fleet

	for _, trial := range s.Trials {
		p, err := newPricer(trial, s.Labels, options)
		if err != nil {
			return nil, err
		}

		if err := p.checkWhole(mostWrittenSamples); err != nil {
			return nil, err
		}

		fleets = append(fleets, p.fleet)
	}

	return func(ctx context.Context, w io.Writer) error { return forecast.WriteOpenMetrics(ctx, w, fleets) }, nil
}

// A pricer prices one trial under one selection of labels.
type pricer struct {
	trial   *Trial
	fleet   forecast.Fleet
	options CostOptions
}

func newPricer(t *Trial, labels metrics.Selection, options CostOptions) (*pricer, error) {
	options, err := options.resolve()
	if err != nil {
		return nil, err
	}

	sharing := forecast.Sharing{Documents: t.shared.docs, Groups: t.shared.groups, Rulesets: t.shared.rulesets}
	roster := forecast.NewRoster(&t.docs, sharing, options.Nodes)
	fleet := forecast.Fleet{Scraping: options.scraping(), Roster: roster, Name: t.Name(), Ruleset: t.compiled, Labels: labels}

	return &pricer{trial: t, options: options, fleet: fleet}, nil
}

// steps converts samples into the forecast's unit of work.
func (p *pricer) steps(samples float64) float64 {
	return samples / float64(len(p.trial.meter.Shape().Series))
}

// checkWhole refuses a fleet whose every sample is more work than the limit.
func (p *pricer) checkWhole(mostSamples float64) error {
	const mostSeries = 1e6

	size := p.fleet.Size()

	if times := max(size.Steps/p.steps(mostSamples), size.EverSeen/mostSeries); times > 1 {
		return PastLimit("ruleset %q: to go through every sample is %s times the limit of %s samples or %s series; "+
			"lower {pipelines} or {retention}",
			p.trial.Name(), report.Decimal(times, 1), report.Count(mostSamples), report.Count(mostSeries))
	}

	return nil
}

func (p *pricer) price(ctx context.Context) (Price, error) {
	steps := p.steps(p.options.Effort * effortSamples)

	if p.options.Exact {
		if err := p.checkWhole(mostExactSamples); err != nil {
			return Price{}, err
		}

		steps = math.Inf(1)
	}

	found, err := p.fleet.Forecast(ctx, steps)
	if err != nil {
		return Price{}, fmt.Errorf("ruleset %q: %w", p.trial.Name(), pastForecastLimit(err))
	}

	price := p.describe(found)
	price.Budget = p.options.usage(price.Series, price.Bytes.Total).Check(p.options.Budget)

	for i := range price.Budget {
		price.Budget[i].ExceededAt = p.exceededAt(price, price.Budget[i])
	}

	return price, nil
}

// pastForecastLimit marks the errors that say that a forecast would be too much work.
func pastForecastLimit(err error) error {
	switch {
	case errors.Is(err, cost.ErrTooLarge) || errors.Is(err, forecast.ErrTooFine):
		return PastLimit("%w", err)
	case errors.Is(err, forecast.ErrTooManyMembers):
		return PastLimit("%w; lower {pipelines} or {retention}, or lengthen the intervals", err)
	default:
		return err
	}
}

func (p *pricer) describe(found *forecast.Forecast) Price {
	load, bytes := found.Load, found.Blocks.Bytes
	estimate := p.options.pricing().Estimate(load, found.Blocks)

	price := Price{
		Ruleset: p.trial.Name(), Pipelines: p.trial.Len(), Environments: len(p.trial.Environments()), Labels: p.fleet.Labels.Names(),

		Series: load.Series, NodeSeries: p.options.nodeSeries(), SeriesEverSeen: found.EverSeen, Samples: found.Samples,
		SamplesPerSecond: report.RoundTo(load.SamplesPerSecond, 4), ScrapeBytes: found.ScrapeBytes,

		Bytes: bytes, BytesPerSample: report.RoundTo(float64(bytes.Total)/float64(found.Samples), 4), Method: Measured,
		Spreadsheet:   ByteRange{Low: found.Samples, High: 2 * found.Samples},
		IndexTooLarge: found.Blocks.LargestIndex > cost.MaxIndexBytes,

		WALBytesPerSample: report.RoundTo(load.WALBytesPerSample, 2),
		Disk:              estimate.Disk,
		Memory:            estimate.Memory,
		Bills:             estimate.Bills,

		Reads: Reads{
			PerRound: report.RoundTo(found.Reads.PerRound, 4), PerDay: int64(math.Round(found.Reads.PerDay)),
			PerDayByField: map[string]int64{}, IdleShare: report.RoundTo(found.Reads.IdleShare, 4),
		},
	}

	if !found.Measured {
		price.Method = Projected
		price.Projection = &Projection{
			Error: math.Ceil(found.Error*1e4) / 1e4, Pipelines: found.Pipelines, Environments: found.Environments, Seconds: found.Horizon.Seconds(),
			EffortToBound: math.Ceil(10*found.StepsToBound/p.steps(effortSamples)) / 10,
		}
	}

	for field, reads := range found.Reads.ByField {
		price.Reads.PerDayByField[field] = int64(math.Round(reads))
	}

	for metric, series := range found.SeriesByMetric {
		price.ByMetric = append(price.ByMetric, MetricCost{Metric: metric, Series: series, Bytes: found.Blocks.ByMetric[metric]})
	}

	slices.SortFunc(price.ByMetric, func(a, b MetricCost) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Metric, b.Metric))
	})

	return price
}

// at scales a price that grows to another number of pipelines of the same kind. More members of one environment would
// behave differently, so the environments keep their size and grow in number.
func (p *pricer) at(price Price, pipelines int64) Growth {
	scale := func(amount int64) int64 {
		return int64(min(math.Round(float64(amount)*float64(pipelines)/float64(price.Pipelines)), mostCounted))
	}

	series, bytes := scale(price.Series), scale(price.Bytes.Total)

	return Growth{
		Pipelines: pipelines, Environments: scale(int64(price.Environments)),
		Series: series, Bytes: bytes, Bills: p.options.Prices.Bills(p.options.load(series), bytes),
	}
}

// exceededAt returns the least number of pipelines that exceeds the limit, or 0.
func (p *pricer) exceededAt(price Price, limit cost.Verdict) int64 {
	const largest = 1e12

	if !price.Grows() {
		return 0
	}

	// A part of an environment has its share of the series, but not of the bytes.
	step := 1.0
	if price.Environments > 0 && limit.Resource != cost.ResourceSeries {
		step = float64(price.Pipelines) / float64(price.Environments)
	}

	sizeAt := func(steps int64) int64 { return int64(math.Round(float64(steps) * step)) }

	return sizeAt(limit.Reach(int64(largest/step), func(steps int64) cost.Usage {
		grown := p.at(price, sizeAt(steps))

		return p.options.usage(grown.Series, grown.Bytes)
	}))
}
