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
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Cost prices each of the study's rulesets, and finds what causes its cost by
// pricing it again without each label, without each rule, and under other
// settings. Every pipeline runs for the whole retention, whatever its rounds.
func Cost(ctx context.Context, s *Study, options CostOptions, progress Progress) (*Costing, error) {
	options, err := Resolve(options)
	if err != nil {
		return nil, err
	}

	costing := &Costing{Settings: SettingsOf(options), Warnings: slices.Clone(s.Warnings), inputWarnings: s.Warnings}

	for _, trial := range s.Trials {
		p, err := newPricer(trial, s.Labels, options)
		if err != nil {
			return nil, err
		}

		result, err := p.priceWithCauses(ctx, costing.Service, progress)
		if err != nil {
			return nil, err
		}

		costing.Service = cmp.Or(costing.Service, cost.Dearest(result.Bills).Service)
		costing.Results = append(costing.Results, result)
		costing.Warnings = append(costing.Warnings, unboundedWarnings(result.Price)...)
	}

	if costing.divided = dividesOneFleet(s); costing.divided {
		costing.total = totalOf(costing.Results, s.Labels, options)
		costing.Warnings = append(costing.Warnings, costing.total.warnings()...)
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

// priceWithCauses gives money at the service or, if that is empty, at the most expensive one.
func (p *pricer) priceWithCauses(ctx context.Context, service string, progress Progress) (CostResult, error) {
	byRule, err := p.withoutEachRule()
	if err != nil {
		return CostResult{}, err
	}

	byLabel, whatIf := p.withoutEachLabel(), p.otherSettings()
	variants := slices.Concat(byLabel, byRule, whatIf)

	progress.Report(p.trial.Name(), 0, 2*int64(len(variants)))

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

	unchanged, err := p.fleet.Rough(ctx, steps)
	if err != nil {
		return fmt.Errorf("ruleset %q: %w", p.trial.Name(), err)
	}

	scale := float64(price.Bytes.Total) / float64(unchanged.Blocks.Bytes.Total)

	for i, v := range variants {
		progress.Report(p.trial.Name(), int64(len(variants)+i), 2*int64(len(variants)))

		v.size = v.fleet.Size()

		found, err := v.fleet.Rough(ctx, steps)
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
			all[i].Bytes, all[i].USD = price.Bytes.Total-v.bytes, report.RoundTo(usdAt(service, price.Bills)-usdAt(service, v.bills), 2)
		}
	}

	return all
}

func (p *pricer) withoutEachLabel() []*variant {
	var variants []*variant

	for _, label := range p.fleet.Labels.Names() {
		v := &variant{name: label, fleet: p.fleet}
		v.fleet.Labels = p.fleet.Labels.Without(label)
		variants = append(variants, v)
	}

	return variants
}

func (p *pricer) withoutEachRule() ([]*variant, error) {
	var variants []*variant

	for i, rule := range p.trial.Ruleset().Spec.Rules {
		ruleset := p.trial.Ruleset()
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

// otherSettings slows the scrapes, and turns jitter, failovers and late scrapes on or off.
func (p *pricer) otherSettings() []*variant {
	var variants []*variant

	try := func(name string, change func(*CostOptions)) {
		options := p.options
		change(&options)

		if _, err := Resolve(options); err == nil {
			v := &variant{name: name, fleet: p.fleet}
			v.fleet.Scraping = options.scraping()
			variants = append(variants, v)
		}
	}

	for _, interval := range []time.Duration{2 * p.options.ScrapeInterval, 4 * p.options.ScrapeInterval} {
		try(fmt.Sprint("--scrape-interval ", model.Duration(interval)), func(o *CostOptions) { o.ScrapeInterval = interval })
	}

	jitter, failovers, late := 100*time.Millisecond, 24.0, typicalLateShare
	if p.options.LateShare > 0 {
		late = 0
	}

	if p.options.Jitter > 0 {
		jitter = 0
	}

	if p.options.FailoversPerDay > 0 {
		failovers = 0
	}

	try(fmt.Sprint("--jitter ", model.Duration(jitter)), func(o *CostOptions) { o.Jitter = jitter })
	try(fmt.Sprint("--failovers-per-day ", failovers), func(o *CostOptions) { o.FailoversPerDay = failovers })
	try(lateChange(late), func(o *CostOptions) { o.LateShare = late })

	return variants
}

func lateChange(share float64) string { return fmt.Sprintf("--late-scrapes %g%%", 100*share) }

func (p *pricer) growth(price Price) []Growth {
	points := []Growth{}

	for _, times := range []int64{1, 2, 5, 10, 20, 50} {
		if Grows(price) && price.Bytes.Total < MostCounted/times {
			points = append(points, p.at(price, times*int64(price.Pipelines)))
		}
	}

	return points
}
