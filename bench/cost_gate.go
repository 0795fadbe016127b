package bench

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// CostMeasures returns the figures of a costing.
func CostMeasures() []gate.Measure {
	return append(cost.Measures(), gate.Measure{Key: "reads", Label: "reads per day"})
}

// CostGate describes a costing to a gate. The options must have prices and a scrape interval.
// Any edit to the documents is a cause, also one to the size of the fleet.
func (r Revision) CostGate(options CostOptions) (*gate.Study, error) {
	prices := *options.Prices

	subjectsOf := func(results []Price) (subjects []gate.Subject) {
		for _, price := range results {
			subjects = append(subjects, costed(price, prices))
		}

		if r.isOneFleet() && len(subjects) > 0 {
			subjects = append(subjects, costedFleet(results, prices, options.ScrapeInterval))
		}

		return subjects
	}

	study, err := r.gated(func(ctx context.Context, study *Study) ([]gate.Subject, error) {
		var results []Price

		for _, trial := range study.Trials {
			price, err := trial.Price(ctx, study.Labels, options)
			if err != nil {
				return nil, err
			}

			results = append(results, price)
		}

		return subjectsOf(results), nil
	})
	if err != nil {
		return nil, err
	}

	maps.Copy(study.Settings, prices.GateSettings())

	study.Measures = CostMeasures()
	study.Subjects = gate.Decoding(func(costing *Costing) []gate.Subject {
		var results []Price
		for _, result := range costing.Results {
			results = append(results, result.Price)
		}

		return subjectsOf(results)
	})

	return study, nil
}

// costedFleet adds the rulesets up, under one bill.
func costedFleet(results []Price, prices cost.Prices, interval time.Duration) gate.Subject {
	sum := Price{Ruleset: fleetName}

	for _, price := range results {
		sum.Series, sum.Bytes.Total, sum.Reads.PerDay = sum.Series+price.Series, sum.Bytes.Total+price.Bytes.Total, sum.Reads.PerDay+price.Reads.PerDay

		for _, m := range price.ByMetric {
			if i := slices.IndexFunc(sum.ByMetric, func(other MetricCost) bool { return other.Metric == m.Metric }); i >= 0 {
				sum.ByMetric[i].Series, sum.ByMetric[i].Bytes = sum.ByMetric[i].Series+m.Series, sum.ByMetric[i].Bytes+m.Bytes
			} else {
				sum.ByMetric = append(sum.ByMetric, m)
			}
		}

		// The error of a sum is at most the largest of its parts'.
		if p := price.Projection; p != nil {
			worst := cmp.Or(sum.Projection, p)
			sum.Projection = &Projection{Error: max(worst.Error, p.Error), EffortToBound: max(worst.EffortToBound, p.EffortToBound)}
		}
	}

	// Each ruleset's rate is rounded, and the sum must not depend on how the series are divided.
	sum.SamplesPerSecond = float64(sum.Series) / interval.Seconds()
	sum.Bills = prices.Bills(cost.Load{Series: sum.Series, SamplesPerSecond: sum.SamplesPerSecond}, sum.Bytes.Total)

	subject := costed(sum, prices)
	subject.Total = true

	return subject
}

func costed(price Price, prices cost.Prices) gate.Subject {
	subject := prices.Subject(price.Ruleset, cost.Load{Series: price.Series, SamplesPerSecond: price.SamplesPerSecond}, price.Bytes.Total, price.Bills)
	subject.Figures["reads"], subject.Pipelines = float64(price.Reads.PerDay), price.Pipelines

	for _, m := range price.ByMetric {
		subject.Parts = append(subject.Parts, gate.Part{Kind: "metric", Name: m.Metric, Figures: gate.Figures{"series": float64(m.Series), "bytes": float64(m.Bytes)}})
	}

	if p := price.Projection; p != nil && p.EffortToBound > 0 {
		subject.Notes = append(subject.Notes, "The bytes of "+price.Ruleset+" are projected, and their error is not bounded.")
	} else if p != nil {
		subject.Notes = append(subject.Notes, fmt.Sprintf("The bytes of %s are projected, to within %s.", price.Ruleset, report.Percent(p.Error)))
	}

	return subject
}
