package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A total is the sum of rulesets that divide one fleet among them, under one bill.
type total struct {
	Growth

	budget []cost.Verdict
}

// dividesOneFleet reports whether each ruleset has pipelines of its own.
func dividesOneFleet(s *Study) bool {
	first := s.Trials[0].Pipeline(0).Metadata.Name

	return slices.ContainsFunc(s.Trials, func(t *Trial) bool { return t.Pipeline(0).Metadata.Name != first })
}

// totalOf returns nil if the labels let two rulesets share a series, since their figures do not then add up.
func totalOf(results []CostResult, labels metrics.Selection, options CostOptions) *total {
	if !labels.Has(metrics.LabelPipeline) && !labels.Has(metrics.LabelRuleset) {
		return nil
	}

	var sum total

	for _, r := range results {
		sum.Pipelines, sum.Series, sum.Bytes = sum.Pipelines+int64(r.Pipelines), min(sum.Series+r.Series, MostCounted), min(sum.Bytes+r.Bytes.Total, MostCounted)
	}

	p := pricer{options: options}
	sum.Bills, sum.budget = options.Prices.Bills(p.loadOf(sum.Series), sum.Bytes), p.usage(results[0].Price, sum.Series, sum.Bytes).Check(options.Budget)

	return &sum
}

func (t *total) answer() []string {
	if t == nil {
		return nil
	}

	return append(t.warnings(), fmt.Sprintf("In all, %s %s and %s of blocks, for %s. Each ruleset is priced below over the pipelines that name it.",
		PipelinesMake(int(t.Pipelines)), report.Quantity(t.Series, "series", "series"), report.Bytes(t.Bytes), BillRange(t.Bills)))
}

// warnings say that the sum is over the budget, which is held against each ruleset alone.
func (t *total) warnings() []string {
	var over []string

	for i := 0; t != nil && i < len(t.budget); i++ {
		if t.budget[i].Exceeded {
			over = append(over, t.budget[i].String())
		}
	}

	if len(over) == 0 {
		return nil
	}

	return []string{"The budget is checked for each ruleset alone. For the rulesets together, " + report.List(over...) + "."}
}
