package sweep_test

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/sweep"
	"github.com/watchbill/watchbill/metrics"
)

func TestSweepFitsGrowthAndShowsLabelsMultiplying(t *testing.T) {
	summed, err := metrics.ParseSelection("region,field,rule")
	if err != nil {
		t.Fatal(err)
	}

	grid, err := sweep.Run(t.Context(), nil, sweep.Options{
		CostOptions: bench.CostOptions{Retention: time.Hour},
		Pipelines:   []int{400, 100, 200, 100},
		Rulesets:    []string{"five", "six"},
		Labels:      []metrics.Selection{metrics.DefaultSelection(), summed},
	}, nil)
	if err != nil {
		t.Fatal(err)
	}

	var series []sweep.Line
	for _, fit := range grid.Fits {
		series = append(series, fit.Series)
	}

	// Summed, each of 3 nodes has a set of series for each of 4 regions.
	if diff := cmp.Diff([]sweep.Line{{PerPipeline: 14}, {PerPipeline: 17}, {Fixed: 12 * 14}, {Fixed: 12 * 17}}, series); diff != "" || len(grid.Results) != 12 {
		t.Errorf("%d results; series (-want +got):\n%s", len(grid.Results), diff)
	}

	study, err := bench.NewStudy(nil, bench.Options{Rulesets: []string{"five"}, Pipelines: 1000})
	if err != nil {
		t.Fatal(err)
	}

	beyond, err := study.Trials[0].Price(t.Context(), study.Labels, bench.CostOptions{Retention: time.Hour})
	if err != nil {
		t.Fatal(err)
	}

	line := grid.Fits[0].Bytes
	if fitted := line.Fixed + 1000*line.PerPipeline; math.Abs(fitted/float64(beyond.Bytes.Total)-1) > 0.02 {
		t.Errorf("the fit gives %.0f bytes at 1,000 pipelines, which take %d", fitted, beyond.Bytes.Total)
	}

	// six has 10 metrics; 4 fields, 3 actions and 5 rules that act then split two of them.
	want := sweep.Ladder{Ruleset: "six", Pipelines: 400, Rungs: []sweep.Rung{
		{Label: "", Series: 30, Times: 1},
		{Label: "ruleset", Series: 30, Times: 1},
		{Label: "field", Series: 39, Times: 1.3},
		{Label: "action", Series: 45, Times: 1.15},
		{Label: "rule", Series: 51, Times: 1.13},
		{Label: "region", Series: 204, Times: 4},
		{Label: "pipeline", Series: 6800, Times: 33.33},
		{Label: "round", Series: 6800 * 240, Times: 240},
	}}
	if diff := cmp.Diff(want, grid.Ladder); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestGeneratedRulesetsGrowByARuleAndNowAndThenAField(t *testing.T) {
	options := sweep.Options{CostOptions: bench.CostOptions{Retention: time.Hour}, Pipelines: []int{4}}
	for rules := 1; rules <= 50; rules++ {
		options.Rules = append(options.Rules, rules)
	}

	grid, err := sweep.Run(t.Context(), nil, options, nil)
	if err != nil {
		t.Fatal(err)
	}

	fields := 0

	for i, r := range grid.Results {
		if r.Rules != i+1 || r.Fields < fields || r.Fields > fields+1 || r.Series != int64(4*(3+r.Rules+2*r.Fields)) {
			t.Errorf("%s has %d rules, %d fields and %d series", r.Ruleset, r.Rules, r.Fields, r.Series)
		}

		fields = r.Fields
	}

	if len(grid.Results) != 50 || fields != 10 {
		t.Errorf("%d rulesets, the last over %d fields", len(grid.Results), fields)
	}
}
