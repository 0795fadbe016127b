package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Cost prices each of the study's rulesets, and finds what causes its cost by
// pricing it again without each label, without each rule, and under other
// settings. Every pipeline runs for the whole retention, whatever its rounds.
func Cost(ctx context.Context, study *Study, options CostOptions, progress Progress) (*Costing, error) {
	options, err := options.resolved()
	if err != nil {
		return nil, err
	}

	costing := &Costing{Settings: options.settings()}

	for _, trial := range study.Trials {
		p, err := trial.pricer(study.Labels, options)
		if err != nil {
			return nil, err
		}

		result, err := p.explain(ctx, costing.Service, progress)
		if err != nil {
			return nil, err
		}

		costing.Service = cmp.Or(costing.Service, cost.Dearest(result.Bills).Service)
		costing.Results = append(costing.Results, result)
	}

	return costing, nil
}

// A variant is a fleet with one thing changed, and then what it costs.
type variant struct {
	name  string
	fleet forecast.Fleet

	size     forecast.Size
	bytes    int64
	bills    []cost.Bill
	unpriced string
}

// explain gives money at the service or, if that is empty, at the dearest.
func (p *pricer) explain(ctx context.Context, service string, progress Progress) (CostResult, error) {
	byRule, err := p.withoutEachRule()
	if err != nil {
		return CostResult{}, err
	}

	byLabel, whatIf := p.withoutEachLabel(), p.otherSettings()
	variants := slices.Concat(byLabel, byRule, whatIf)

	progress.report(p.trial.Name(), 0, 2*int64(len(variants)))

	price, err := p.price(ctx)
	if err != nil {
		return CostResult{}, err
	}

	if err := p.priceVariants(ctx, price, variants, progress); err != nil {
		return CostResult{}, err
	}

	service = cmp.Or(service, cost.Dearest(price.Bills).Service)
	result := CostResult{
		Price: price, ByLabel: savings(price, byLabel, service), ByRule: savings(price, byRule, service),
		WhatIf: []Scenario{}, Growth: p.growth(price),
	}

	for _, v := range whatIf {
		result.WhatIf = append(result.WhatIf, Scenario{
			Change: v.name, Series: int64(v.size.Series), SeriesEverSeen: int64(v.size.EverSeen), Bytes: v.bytes, USD: usdAt(service, v.bills), Unpriced: v.unpriced,
		})
	}

	return result, nil
}

// priceVariants spends on all the variants together about what the price took.
// Each is projected from a small sample, as is the unchanged fleet from the same
// one; most of the sample's error cancels in their ratio, which scales the price.
func (p *pricer) priceVariants(ctx context.Context, price Price, variants []*variant, progress Progress) error {
	steps := p.steps(p.options.Effort*effortSamples) / float64(max(16, len(variants)))

	unchanged, err := p.fleet.Forecast(ctx, steps)
	if err != nil {
		return fmt.Errorf("ruleset %q: %w", p.trial.Name(), err)
	}

	scale := float64(price.Bytes.Total) / float64(unchanged.Blocks.Bytes.Total)

	for i, v := range variants {
		progress.report(p.trial.Name(), int64(len(variants)+i), 2*int64(len(variants)))

		v.size = v.fleet.Size()

		found, err := v.fleet.Forecast(ctx, steps)
		if ctx.Err() != nil {
			return ctx.Err()
		}

		if err != nil {
			v.unpriced = err.Error()

			continue
		}

		v.bytes = found.Blocks.Bytes.Total
		if !found.Measured {
			v.bytes = int64(math.Round(float64(v.bytes) * scale))
		}

		v.bills = p.options.Prices.Bills(found.Load, v.bytes)
	}

	return nil
}

// usdAt returns a service's bill, or 0 if it has none.
func usdAt(service string, bills []cost.Bill) float64 {
	for _, bill := range bills {
		if bill.Service == service {
			return bill.USD
		}
	}

	return 0
}

func savings(price Price, variants []*variant, service string) []Saving {
	all := make([]Saving, len(variants))

	for i, v := range variants {
		all[i] = Saving{Name: v.name, Series: price.Series - int64(v.size.Series), Unpriced: v.unpriced}

		if v.unpriced == "" {
			all[i].Bytes, all[i].USD = price.Bytes.Total-v.bytes, roundTo(usdAt(service, price.Bills)-usdAt(service, v.bills), 2)
		}
	}

	return all
}

func (p *pricer) withoutEachLabel() []*variant {
	var variants []*variant

	for _, label := range p.fleet.Labels.Names() {
		v := &variant{name: label, fleet: p.fleet}
		v.fleet.Labels = forecast.Without(p.fleet.Labels, label)
		variants = append(variants, v)
	}

	return variants
}

func (p *pricer) withoutEachRule() ([]*variant, error) {
	var variants []*variant

	for i, rule := range p.trial.ruleset.Spec.Rules {
		ruleset := p.trial.ruleset
		ruleset.Spec.Rules = slices.Delete(slices.Clone(ruleset.Spec.Rules), i, i+1)

		compiled, err := ruleset.Compile()
		if err != nil {
			return nil, fmt.Errorf("compile ruleset %q without rule %q: %w", p.trial.Name(), rule.Name, err)
		}

		v := &variant{name: rule.Name, fleet: p.fleet}
		v.fleet.Ruleset = compiled
		variants = append(variants, v)
	}

	return variants, nil
}

// otherSettings slows the scrapes, and turns jitter and failovers on or off.
func (p *pricer) otherSettings() []*variant {
	var variants []*variant

	try := func(name string, change func(*CostOptions)) {
		options := p.options
		change(&options)

		if _, err := options.resolved(); err == nil {
			v := &variant{name: name, fleet: p.fleet}
			v.fleet.Scraping = options.scraping()
			variants = append(variants, v)
		}
	}

	for _, interval := range []time.Duration{2 * p.options.ScrapeInterval, 4 * p.options.ScrapeInterval} {
		try(fmt.Sprint("--scrape-interval ", model.Duration(interval)), func(o *CostOptions) { o.ScrapeInterval = interval })
	}

	jitter, failovers := 100*time.Millisecond, 24.0
	if p.options.Jitter > 0 {
		jitter = 0
	}

	if p.options.FailoversPerDay > 0 {
		failovers = 0
	}

	try(fmt.Sprint("--jitter ", model.Duration(jitter)), func(o *CostOptions) { o.Jitter = jitter })
	try(fmt.Sprint("--failovers-per-day ", failovers), func(o *CostOptions) { o.FailoversPerDay = failovers })

	return variants
}

func (p *pricer) growth(price Price) []Growth {
	points := []Growth{}

	for _, times := range []int64{1, 2, 5, 10, 20, 50} {
		if price.grows() && price.Bytes.Total < mostCounted/times {
			points = append(points, p.at(price, times*int64(price.Pipelines)))
		}
	}

	return points
}
