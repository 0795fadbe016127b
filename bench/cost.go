package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Cost prices each of the study's rulesets, and finds what causes its cost by
// pricing it again without each label, without each rule, and under other
// settings. Every pipeline runs for the whole retention, whatever its rounds.
func Cost(ctx context.Context, s *Study, options CostOptions, progress Progress) (*Costing, error) {
	settings, err := options.Settings()
	if err != nil {
		return nil, err
	}

	costing := &Costing{Settings: settings, Warnings: slices.Clone(s.Warnings), inputWarnings: s.Warnings, divided: s.divided()}

	for _, trial := range s.Trials {
		p, err := newPricer(trial, s.Labels, options)
		if err != nil {
			return nil, err
		}

		result, err := p.priceWithCauses(ctx, costing.Service, progress)
		if err != nil {
			return nil, err
		}

		options = p.options // with the defaults
		costing.Service = cmp.Or(costing.Service, cost.MostExpensive(result.Bills).Service)
		costing.Results = append(costing.Results, result)
		costing.Warnings = append(costing.Warnings, PriceList{result.Price}.unboundedWarnings()...)
	}

	// Without either label two rulesets share series, and their figures do not add up.
	if costing.divided && (s.Labels.Has(metrics.LabelPipeline) || s.Labels.Has(metrics.LabelRuleset)) {
		costing.total = new(costing.Prices().total(options))
		costing.Warnings = append(costing.Warnings, costing.totalWarnings()...)
	}

	return costing, nil
}

// tooManyMembers is why a variant has no price, if its environments would take many times the work of the price itself.
const tooManyMembers = "an environment has too many members to simulate again for each change; raise --effort"

// A variant is a fleet with one thing changed, and then what it costs.
type variant struct {
	Scenario

	fleet forecast.Fleet
}

// variant returns the pricer's fleet, for the caller to change.
func (p *pricer) variant(name string) *variant {
	return &variant{Scenario: Scenario{Change: name}, fleet: p.fleet}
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

	service = cmp.Or(service, cost.MostExpensive(price.Bills).Service)

	if err := p.priceVariants(ctx, price, variants, service, progress); err != nil {
		return CostResult{}, err
	}

	result := CostResult{
		Price: price, ByLabel: savings(price, byLabel, service), ByRule: savings(price, byRule, service),
		WhatIf: []Scenario{}, Growth: p.growth(price),
	}

	for _, v := range whatIf {
		result.WhatIf = append(result.WhatIf, v.Scenario)
	}

	return result, nil
}

// priceVariants spends on all the variants together about what the price took.
// Each is projected from a small sample, as is the unchanged fleet from the same
// one; most of the sample's error cancels in their ratio, which scales the price.
func (p *pricer) priceVariants(ctx context.Context, price Price, variants []*variant, service string, progress Progress) error {
	steps := p.steps(p.options.Effort*effortSamples) / float64(max(16, len(variants)))

	unchanged, noScale := p.fleet.Rough(ctx, steps)
	if noScale != nil && !errors.Is(noScale, forecast.ErrTooManyMembers) {
		return fmt.Errorf("ruleset %q: %w", p.trial.Name(), noScale)
	}

	for i, v := range variants {
		progress.Report(p.trial.Name(), int64(len(variants)+i), 2*int64(len(variants)))

		size := v.fleet.Size()
		v.Series, v.SeriesEverSeen = int64(size.Series), int64(size.EverSeen)

		if noScale != nil {
			v.Unpriced = tooManyMembers

			continue
		}

		found, err := v.fleet.Rough(ctx, steps)
		if ctx.Err() != nil {
			return ctx.Err()
		}

		if err != nil {
			v.Unpriced = err.Error()
			if errors.Is(err, forecast.ErrTooManyMembers) {
				v.Unpriced = tooManyMembers
			}

			continue
		}

		v.Bytes = found.Blocks.Bytes.Total
		if !found.Measured {
			scale := float64(price.Bytes.Total) / float64(unchanged.Blocks.Bytes.Total)
			v.Bytes = int64(math.Round(float64(v.Bytes) * scale))
		}

		v.USD = cost.BillAt(p.options.Prices.Bills(found.Load, v.Bytes), service).USD
	}

	return nil
}

func savings(price Price, variants []*variant, service string) []Saving {
	all := make([]Saving, len(variants))

	for i, v := range variants {
		all[i] = Saving{Name: v.Change, Series: price.Series - v.Series, Unpriced: v.Unpriced}

		if v.Unpriced == "" {
			all[i].Bytes, all[i].USD = price.Bytes.Total-v.Bytes, report.RoundTo(cost.BillAt(price.Bills, service).USD-v.USD, 2)
		}
	}

	return all
}

func (p *pricer) withoutEachLabel() []*variant {
	var variants []*variant

	for _, label := range p.fleet.Labels.Names() {
		v := p.variant(label)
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

		v := p.variant(rule.Name)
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

		if _, err := options.resolve(); err == nil {
			v := p.variant(name)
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
		if price.Grows() && price.Bytes.Total < mostCounted/times {
			points = append(points, p.at(price, times*int64(price.Pipelines)))
		}
	}

	return points
}
