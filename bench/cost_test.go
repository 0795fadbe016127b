package bench_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

func studyToPrice(tb testing.TB, docs *spec.Documents, ruleset string, pipelines int, labels string) *bench.Study {
	tb.Helper()

	options := bench.Options{Rulesets: []string{ruleset}, Pipelines: pipelines}

	if labels != "" {
		selection, err := metrics.ParseSelection(labels)
		if err != nil {
			tb.Fatal(err)
		}

		options.Labels = &selection
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		tb.Fatal(err)
	}

	return study
}

func costOf(tb testing.TB, study *bench.Study, options bench.CostOptions) bench.CostResult {
	tb.Helper()

	costing, err := bench.Cost(tb.Context(), study, options, nil)
	if err != nil {
		tb.Fatal(err)
	}

	return costing.Results[0]
}

func TestCostReadsOfTheReferencePipeline(t *testing.T) {
	docs, err := spec.Load(nil, "../examples/reference.yaml")
	if err != nil {
		t.Fatal(err)
	}

	// Its 80 rounds take 20 minutes. Under six it acts 10 times, twice of them in round 0.
	got := costOf(t, studyToPrice(t, docs, "six", 0, ""), bench.CostOptions{Retention: 20 * time.Minute})
	want := bench.Reads{
		PerRound: 4, PerDay: 4 * 5760, IdleShare: 71.0 / 80,
		PerDayByField: map[string]int64{"pipeline.status": 5760, "pipeline.workers": 5760, "pipeline.latency": 5760, "target.state": 5760},
	}

	if diff := cmp.Diff(want, got.Reads); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	if got.Series != 17 || got.Samples != 17*80 || got.Spreadsheet != (bench.ByteRange{Low: 17 * 80, High: 34 * 80}) {
		t.Errorf("%d series, %d samples, spreadsheet %+v", got.Series, got.Samples, got.Spreadsheet)
	}
}

func TestCostCausesAgreeWithPricingTheChangedFleet(t *testing.T) {
	options := bench.CostOptions{Retention: 12 * time.Hour, Effort: 0.2}
	study := studyToPrice(t, nil, "six", 100, "")
	result := costOf(t, study, options)

	check := func(what string, series, bytes int64, trial *bench.Trial, labels metrics.Selection, options bench.CostOptions) {
		t.Helper()

		want, err := trial.Price(t.Context(), labels, options)
		if err != nil || want.Method != bench.Measured || series != want.Series || math.Abs(float64(bytes-want.Bytes.Total)) > 0.01*float64(result.Bytes.Total) {
			t.Errorf("%s: %d series and %d bytes; %s by itself, %d and %d, %v", what, series, bytes, want.Method, want.Series, want.Bytes.Total, err)
		}
	}

	for i, saving := range result.ByRule {
		ruleset := study.Trials[0].Ruleset()
		ruleset.Spec.Rules = slices.Delete(slices.Clone(ruleset.Spec.Rules), i, i+1)

		trial, err := study.Trials[0].Under(ruleset)
		if err != nil {
			t.Fatal(err)
		}

		check(saving.Name, result.Series-saving.Series, result.Bytes.Total-saving.Bytes, trial, study.Labels, options)
	}

	for i, saving := range result.ByLabel {
		rest := studyToPrice(t, nil, "six", 100, strings.Join(slices.Delete(study.Labels.Names(), i, i+1), ","))
		check(saving.Name, result.Series-saving.Series, result.Bytes.Total-saving.Bytes, rest.Trials[0], rest.Labels, options)
	}

	for i, changed := range []bench.CostOptions{{ScrapeInterval: 30 * time.Second}, {ScrapeInterval: time.Minute}, {Jitter: 100 * time.Millisecond}, {FailoversPerDay: 24}, {LateShare: 0.02}} {
		changed.Retention = options.Retention
		check(result.WhatIf[i].Change, result.WhatIf[i].Series, result.WhatIf[i].Bytes, study.Trials[0], study.Labels, changed)
	}

	// The sixth rule has a counter, and alone reads a field, which has two series.
	if hold := result.ByRule[0]; len(result.ByRule) != 6 || len(result.ByLabel) != 5 || hold.Name != "hold-in-maintenance" || hold.Series != 300 {
		t.Errorf("by rule %+v, by label %+v", result.ByRule, result.ByLabel)
	}
}

func TestCostCausesAreAllPricedAtOneService(t *testing.T) {
	// Amazon is the most expensive for this fleet, and Grafana's monthly fee for any much smaller one.
	result := costOf(t, studyToPrice(t, nil, "five", 300, ""), bench.CostOptions{Retention: time.Minute})

	// At $0.90 for 10 million, 4,200 series cost $65.32, the 42 left without the label $0.65, and a quarter of the samples $16.33.
	if saved, slowed := result.ByLabel[0], result.WhatIf[1]; saved.USD != 64.67 || slowed.USD != 16.33 {
		t.Errorf("saving %+v, scenario %+v", saved, slowed)
	}
}

func TestCostBudgetIsExceededAtTheSizeItNames(t *testing.T) {
	options := bench.CostOptions{Retention: time.Hour, Effort: 0.02}
	if err := options.Budget.Add("series=1200,usd=50,bytes=1MB", cost.Measures()); err != nil {
		t.Fatal(err)
	}

	verdictsAt := func(pipelines int64) []cost.Verdict {
		return costOf(t, studyToPrice(t, nil, "five", int(pipelines), ""), options).Budget
	}

	for i, verdict := range verdictsAt(50) {
		margin := int64(0)
		if verdict.Resource == cost.ResourceBytes {
			margin = verdict.ExceededAt / 50
		}

		if verdict.Exceeded || verdictsAt(verdict.ExceededAt - 1 - margin)[i].Exceeded || !verdictsAt(verdict.ExceededAt + margin)[i].Exceeded {
			t.Errorf("%+v is not where the budget gives way", verdict)
		}
	}
}

func TestCostOfAMillionPipelinesWithTheRoundLabelBuildsFewSeries(t *testing.T) {
	if testing.Short() {
		t.Skip("places a million pipelines")
	}

	var before, after runtime.MemStats

	study := studyToPrice(t, nil, "five", 1_000_000, "pipeline,ruleset,field,rule,action,round")

	runtime.ReadMemStats(&before)

	price, err := study.Trials[0].Price(t.Context(), study.Labels, bench.CostOptions{Retention: 30 * 24 * time.Hour})

	runtime.ReadMemStats(&after)

	const rounds = 30 * 5760

	if err != nil || price.Method != bench.Projected || price.Series != 14e6*rounds || price.Samples != 14e6*rounds*(rounds+1)/2 || !price.IndexTooLarge {
		t.Errorf("got %+v, %v", price, err)
	}

	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1e9 {
		t.Errorf("allocated %d bytes in all", allocated)
	}
}

func TestCostOfARuleThatOthersNeed(t *testing.T) {
	docs, err := spec.Parse("fragile.yaml", []byte(`
apiVersion: watchbill.dev/v1
kind: Ruleset
metadata: {name: fragile}
spec:
  rules:
    - {name: fill, when: pipeline.workers == 0, do: scale(4)}
    - {name: divide, when: 8 / pipeline.workers > 2, do: restart()}
`))
	if err != nil {
		t.Fatal(err)
	}

	result := costOf(t, studyToPrice(t, docs, "fragile", 5, ""), bench.CostOptions{Retention: time.Hour})

	if fill := result.ByRule[0]; fill.Series != 5 || !strings.Contains(fill.Unpriced, `pipeline "regions-0" is stalled in round 0`) || result.ByRule[1].Unpriced != "" {
		t.Errorf("by rule: %+v", result.ByRule)
	}
}

func TestCostRefusesWhatIsPastALimit(t *testing.T) {
	const year = 365 * 24 * time.Hour

	for want, test := range map[string]struct {
		labels  string
		options bench.CostOptions
	}{
		"retention 1s":          {options: bench.CostOptions{Retention: time.Second}},
		"scrape interval 1ms":   {options: bench.CostOptions{ScrapeInterval: time.Millisecond}},
		"jitter 8s":             {options: bench.CostOptions{Jitter: 8 * time.Second}},
		"late scrapes 200%":     {options: bench.CostOptions{LateShare: 2}},
		"nodes 5000":            {options: bench.CostOptions{Nodes: 5000}},
		"failovers per day NaN": {options: bench.CostOptions{FailoversPerDay: math.NaN()}},
		"from 0 to 36":          {options: bench.CostOptions{ScrapeInterval: time.Hour, FailoversPerDay: 37}},
		"effort -1":             {options: bench.CostOptions{Effort: -1}},
		"lower pipelines":       {options: bench.CostOptions{Exact: true}},
		"4e18":                  {labels: "pipeline,round", options: bench.CostOptions{Retention: 10 * year}},
		"too many rounds":       {options: bench.CostOptions{Retention: year, ScrapeInterval: 100 * time.Millisecond, FailoversPerDay: 1440, Nodes: 1}},
	} {
		_, err := bench.Cost(t.Context(), studyToPrice(t, nil, "five", 10_000, test.labels), test.options, nil)
		if _, past := errors.AsType[bench.LimitError](err); !past || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a limit error with %q", err, want)
		}
	}
}

func TestCostStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()

	if _, err := bench.Cost(ctx, studyToPrice(t, nil, "five", 0, ""), bench.CostOptions{Exact: true}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkCost prices each built-in ruleset over 15 days, at four sizes.
func BenchmarkCost(b *testing.B) {
	for _, pipelines := range []int{100, 1000, 100_000, 1_000_000} {
		for _, ruleset := range spec.BuiltinNames() {
			b.Run(fmt.Sprintf("pipelines=%d/ruleset=%s", pipelines, ruleset), func(b *testing.B) {
				study := studyToPrice(b, nil, ruleset, pipelines, "")

				var price bench.Price

				for b.Loop() {
					var err error
					if price, err = study.Trials[0].Price(b.Context(), study.Labels, bench.CostOptions{}); err != nil {
						b.Fatal(err)
					}
				}

				price.ReportTo(b)
			})
		}
	}
}

func ExampleTrial_Price() {
	study, err := bench.NewStudy(nil, bench.Options{Rulesets: []string{"five", "six"}, Pipelines: 10})
	if err != nil {
		panic(err)
	}

	for _, trial := range study.Trials {
		price, err := trial.Price(context.Background(), study.Labels, bench.CostOptions{Retention: time.Hour})
		if err != nil {
			panic(err)
		}

		fmt.Println(price.Ruleset, price.Series, price.Samples, price.Method)
	}

	// Output:
	// five 140 33600 measured
	// six 170 40800 measured
}

func TestCostsPageCarriesTheStudysWarnings(t *testing.T) {
	study := studyToPrice(t, nil, "six", 1, "")
	study.Warnings = []string{"The trace has a gap"}

	costing, err := bench.Cost(t.Context(), study, bench.CostOptions{Retention: time.Hour}, nil)
	if err != nil {
		t.Fatal(err)
	}

	var comment strings.Builder
	if err := costing.Page().WriteMarkdown(&comment); err != nil || strings.Count(comment.String(), study.Warnings[0]) != 1 {
		t.Errorf("want the warning once: %v\n%s", err, &comment)
	}
}
