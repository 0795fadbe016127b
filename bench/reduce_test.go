package bench_test

import (
	"testing"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/dashboards"
	"github.com/watchbill/watchbill/metrics/reduce"
)

// reduceFleet thins a study's samples under Watchbill's own rules and dashboards.
func reduceFleet(tb testing.TB, study bench.Options, options reduce.Options) *reduce.Result {
	tb.Helper()

	check := func(err error) {
		if tb.Helper(); err != nil {
			tb.Fatal(err)
		}
	}

	rules, err := dashboards.Rules(dashboards.Options{})
	check(err)

	boards, err := dashboards.Dashboards()
	check(err)

	for _, file := range rules {
		options.DefaultRules = append(options.DefaultRules, reduce.File(file))
	}
	for _, file := range boards {
		options.DefaultDashboards = append(options.DefaultDashboards, reduce.File(file))
	}

	resolved, err := bench.NewStudy(nil, study)
	check(err)

	data, err := resolved.Telemetry(tb.Context(), bench.CostOptions{})
	check(err)

	result, err := reduce.Run(tb.Context(), data, options)
	check(err)

	return result
}

// BenchmarkReduce is watchbill reduce with no flags.
func BenchmarkReduce(b *testing.B) {
	for b.Loop() {
		b.ReportMetric(float64(len(reduceFleet(b, bench.Options{}, reduce.Options{}).Options)), "options")
	}
}
