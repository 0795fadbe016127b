package inspect

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// A Footprint is what the series cost at one scale.
type Footprint struct {
	Scale float64 `json:"scale"`

	// Series is the fixed series and Scale times the rest. ActiveSeries leaves out those that have ended.
	Series           int64   `json:"series"`
	ActiveSeries     int64   `json:"activeSeries"`
	SamplesPerSecond float64 `json:"samplesPerSecond"`

	// Resources is how many there are at that scale, if that is known.
	Resources int64 `json:"resources,omitempty"`

	// ActiveSeriesLow and ActiveSeriesHigh bound a projection, where the input leaves open how some series grow.
	ActiveSeriesLow  int64 `json:"activeSeriesLow"`
	ActiveSeriesHigh int64 `json:"activeSeriesHigh"`

	// ScrapeBytes is one scrape of every target, as uncompressed text.
	ScrapeBytes int64 `json:"scrapeBytes"`

	// Bytes are those of blocks over the retention. From real samples, BytesError is a share of them: two
	// standard errors of sampling the series, plus the error of letting the time that was read stand for the retention.
	Bytes      Range   `json:"bytes"`
	BytesError float64 `json:"bytesError,omitempty"`

	// Disk and Charges are for the high end of Bytes.
	Disk   cost.Disk   `json:"disk"`
	Memory cost.Memory `json:"memory"`

	pricing.Charges
}

// A Range bounds bytes. From a dump, Low is for values that never change and High
// for random floats. From blocks the values are known, and the two are equal.
type Range struct {
	Low  cost.Bytes `json:"low"`
	High cost.Bytes `json:"high"`
}

// A pricer gives the footprint at any scale.
type pricer struct {
	*reader

	all, growing pricing.Tally
	picks        []pick
	low, high    pricing.Stretch
	known        *Resources
	account      pricing.Account
}

// price fills in the footprints and the budget.
func (r *reader) price(ctx context.Context, result *Result) error {
	p := pricer{reader: r, known: result.Resources}
	p.all, p.growing = r.totals()

	if r.window == nil {
		p.picks, p.low, p.high = r.synthesize()
		result.ScrapeIntervalSeconds = r.ScrapeInterval.Seconds()
	} else {
		p.picks, p.high = r.window.picks, r.window.stretch
		result.ScrapeIntervalSeconds = r.window.interval.Seconds()
	}

	var err error

	if result.Current, err = p.footprint(ctx, 1); err != nil {
		return err
	}

	p.account = r.account(result.Current)
	p.charge(&result.Current)

	result.Projected = result.Current
	if r.Scale != 1 {
		if result.Projected, err = p.footprint(ctx, r.Scale); err != nil {
			return err
		}

		p.charge(&result.Projected)
	}

	result.Service = result.Current.Bill().Service
	p.stateAssumptions(result.Current.WholeBills())

	return p.checkBudget(ctx, result)
}

func (r *reader) account(current Footprint) pricing.Account {
	all, _ := r.totals()

	return r.Account(all, current.Bytes.High.Total, r.rest.Tally)
}

func (p pricer) charge(footprint *Footprint) {
	footprint.Charges = p.account.Charges(p.at(footprint.Scale), footprint.Bytes.High.Total)
}

// usage returns what a budget is held against.
func (p pricer) usage(scale float64, bytes int64) cost.Usage {
	total := p.at(scale)

	return cost.Usage{Series: total.Load().Series, Bytes: bytes, USD: p.account.Charges(total, bytes).Bill().USD}
}

func (p pricer) stateAssumptions(bills []cost.Bill) {
	p.assume("A retention of %s, on one server with default settings.", model.Duration(p.Retention))

	if bill := cost.MostExpensive(bills); bill.Service != "" {
		standing := "unconfirmed list prices"
		if bill.Confirmed {
			standing = "prices"
		}

		service := bill.Service
		if len(bills) > 1 {
			service += ", the most expensive service priced"
		}

		p.assume("Dollars are per 30 days at %s, by its %s of %s.", service, standing, bill.AsOf)
	}

	if p.rest.Unknown != "" {
		p.warn("%s", p.rest.Unknown)
	}
	if p.rest.Series > 0 && p.Scale != 1 {
		p.assume("The series outside %s do not grow.", p.Match)
	}

	if h := p.all.Histograms; len(bills) > 0 && h.EmptyBucketsPerSecond+h.NativeSeries > 0 {
		p.assume("Histogram buckets that are empty stay empty, which matters where a service bills only the others.")
	}
}

func (p pricer) at(scale float64) pricing.Tally {
	return p.all.Plus(p.growing, scale-1)
}

// footprint leaves out the charges, which depend on the bytes of today's.
func (p pricer) footprint(ctx context.Context, scale float64) (Footprint, error) {
	if err := ctx.Err(); err != nil {
		return Footprint{}, err
	}

	high, err := p.blocks(p.high, scale)
	low := high
	if err == nil && p.window == nil {
		low, err = p.blocks(p.low, scale)
	}
	if err != nil {
		return Footprint{}, fmt.Errorf("price the series at scale %v: %w", scale, err)
	}

	total := p.at(scale)
	load := total.Load()
	load.TextBytes = p.scaled(p.high, scale).TextBytes()

	ended := float64(p.ended.Len()) + (scale-1)*float64(p.ended.Carrying(p.ResourceLabels...))

	footprint := Footprint{
		Scale:            scale,
		Resources:        int64(math.Round(scale * float64(p.count()))),
		Series:           load.Series + int64(math.Round(ended)),
		ActiveSeries:     load.Series,
		SamplesPerSecond: significant(load.SamplesPerSecond),
		ScrapeBytes:      int64(math.Round(total.LineBytes)) + int64(p.commentBytes),
		Bytes:            Range{Low: low.Bytes, High: high.Bytes},
		Disk:             load.Disk(high),
		Memory:           load.Memory(),
	}

	footprint.ActiveSeriesLow, footprint.ActiveSeriesHigh = p.bounds(total.Series, scale)
	if p.window != nil {
		footprint.BytesError = math.Round((p.window.samplingError(scale)+p.window.timeError)*1e4) / 1e4
	}

	return footprint, nil
}

// count returns today's number of resources, or 0.
func (p pricer) count() int {
	switch {
	case p.growth != nil:
		return slices.Max(p.growth.Sizes)
	case p.known != nil:
		return p.known.Values[0]
	}

	return 0
}

func (p pricer) bounds(series, scale float64) (low, high int64) {
	one, other := series, series

	switch {
	case p.growth != nil:
		one, other = p.growth.bounds(scale)
	case p.known != nil:
		one, other = series-(scale-1)*float64(p.known.SharedSeries), series+(scale*scale-scale)*float64(p.known.MultipliedSeries)
	}

	return int64(math.Round(max(0, min(one, other, series)))), int64(math.Round(min(max(one, other, series), 4e18)))
}

func (p pricer) blocks(stretch pricing.Stretch, scale float64) (cost.Blocks, error) {
	if len(stretch.Series) == 0 {
		return cost.Blocks{}, nil
	}

	return p.scaled(stretch, scale).Blocks(p.Retention)
}

// scaled multiplies the series that grow, and the values of the resource labels.
func (p pricer) scaled(stretch pricing.Stretch, scale float64) pricing.Stretch {
	stretch.Series = slices.Clone(stretch.Series)
	for i, picked := range p.picks {
		stretch.Series[i].Weight *= picked.copies(scale)
	}

	stretch.Values = maps.Clone(stretch.Values)
	for name := range stretch.Values {
		if slices.Contains(p.ResourceLabels, name) {
			stretch.Values[name] *= scale
		}
	}

	return stretch
}

// checkBudget holds the budget against the projection, and finds the size from which each limit is exceeded.
func (p pricer) checkBudget(ctx context.Context, result *Result) error {
	result.Budget = p.usage(p.Scale, result.Projected.Bytes.High.Total).Check(p.Budget)
	if len(result.Budget) == 0 || p.growing.Series == 0 {
		return nil
	}

	// Bytes are all but linear in the scale, so the search draws a line through two sizes.
	far := result.Projected
	if far.Scale < 2 {
		var err error

		if far, err = p.footprint(ctx, 2); err != nil {
			return err
		}
	}

	today := float64(result.Current.Bytes.High.Total)
	slope := (float64(far.Bytes.High.Total) - today) / (far.Scale - 1)

	// inUnitsOf gives the usage at a size, where so many units make today's.
	inUnitsOf := func(count int) func(int64) cost.Usage {
		return func(size int64) cost.Usage {
			scale := float64(size) / float64(count)

			return p.usage(scale, int64(min(today+slope*(scale-1), 4e18)))
		}
	}

	for i, verdict := range result.Budget {
		result.Budget[i].ExceededAt = verdict.Reach(maxScale, inUnitsOf(1))
		result.Budget[i].ExceededAtResources = verdict.Reach(maxScale*int64(p.count()), inUnitsOf(p.count()))
		p.warnOfFasterGrowth(result.Budget[i])
	}

	return nil
}
