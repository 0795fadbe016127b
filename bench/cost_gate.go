package bench

import (
	"context"
	"fmt"
	"maps"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// CostMeasures returns the figures of a costing.
func CostMeasures() []gate.Measure {
	return append(cost.Measures(), gate.Measure{Key: "reads", Label: "reads per day"})
}

// CostGate describes a costing to a gate. The options must have prices and a scrape interval.
func (r Revision) CostGate(options CostOptions) (*gate.Study, error) {
	// A gate has no use for the causes that [Cost] finds.
	price := func(ctx context.Context, s *Study) (*Costing, error) {
		var costing Costing

		for _, trial := range s.Trials {
			price, err := trial.Price(ctx, s.Labels, options)
			if err != nil {
				return nil, err
			}

			costing.Results = append(costing.Results, CostResult{Price: price})
		}

		return &costing, nil
	}

	rulesets := func(costing *Costing) (subjects []gate.Subject) {
		for _, result := range costing.Results {
			subjects = append(subjects, costed(result.Price, *options.Prices))
		}

		return subjects
	}

	fleet := func(costing *Costing, _ extent) gate.Subject {
		subject := costed(costing.Prices().total(options), *options.Prices)
		subject.Total, subject.Pipelines = true, 0

		return subject
	}

	study, err := gated(r, gauge[Costing]{run: price, rulesets: rulesets, fleet: fleet})
	study.Measures = CostMeasures()
	maps.Copy(study.Settings, options.Prices.GateSettings())

	return study, err
}

func costed(price Price, prices cost.Prices) gate.Subject {
	load := cost.Load{Series: price.Series, SamplesPerSecond: price.SamplesPerSecond}
	subject := prices.Subject(price.Ruleset, load, price.Bytes.Total, price.Bills)
	subject.Figures["reads"], subject.Pipelines = float64(price.Reads.PerDay), price.Pipelines

	for _, m := range price.ByMetric {
		figures := gate.Figures{"series": float64(m.Series), "bytes": float64(m.Bytes)}
		subject.Parts = append(subject.Parts, gate.Part{Kind: "metric", Name: m.Metric, Figures: figures})
	}

	if price.Unbounded() {
		subject.Notes = append(subject.Notes, "The bytes of "+price.Ruleset+" are projected, and their error is not bounded.")
	} else if p := price.Projection; p != nil {
		subject.Notes = append(subject.Notes, fmt.Sprintf("The bytes of %s are projected, to within %s.", price.Ruleset, report.Percent(p.Error)))
	}

	return subject
}
