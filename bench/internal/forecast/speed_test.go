package forecast_test

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/cost"
)

// BenchmarkCostCommand does all the work of watchbill cost, causes included. Its
// sys-MB is the most that the process has taken so far, so run it alone.
func BenchmarkCostCommand(b *testing.B) {
	defaults, err := bench.NewStudy(nil, bench.Options{})
	if err != nil {
		b.Fatal(err)
	}

	tight := func(int) int { return 10_000 }

	for _, test := range []struct {
		name      string
		study     *bench.Study
		retention time.Duration
	}{
		{"default", defaults, 15 * day},
		{"million", pricedFleet{pipelines: 1e6}.study(b), 30 * day},
		{"million-with-round", pricedFleet{pipelines: 1e6, labels: "pipeline,ruleset,field,rule,action,round"}.study(b), 30 * day},
		{"one-environment", pricedFleet{documents: databases(1, tight), ruleset: "six", pipelines: 100_000}.study(b), 15 * day},
		{"many-environments", pricedFleet{documents: databases(1000, tight), ruleset: "six", pipelines: 100_000}.study(b), 15 * day},
	} {
		b.Run(test.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := bench.Cost(b.Context(), test.study, bench.CostOptions{Retention: test.retention}, nil); err != nil {
					b.Fatal(err)
				}
			}

			var memory runtime.MemStats

			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "sys-MB")
		})
	}
}

// BenchmarkEngineSpeed gives the same 4 million samples to the engine, to a real
// TSDB and to promtool. The TSDB's time is that of appending, with cached
// references and without writing its last blocks.
func BenchmarkEngineSpeed(b *testing.B) {
	fleet := pricedFleet{pipelines: 400, options: bench.CostOptions{Retention: 3 * time.Hour}}
	promtool, file, series := promtest.Promtool(b), writeSamples(b, fleet), fleet.samples(b)
	scrapes := inScrapes(series)

	var (
		engine, appending, backfilling time.Duration
		samples                        float64
	)

	timed := func(total *time.Duration, work func()) {
		start := time.Now()

		work()

		*total += time.Since(start)
	}

	for b.Loop() {
		db := promtest.OpenTSDB(b, 15*day)
		db.BeforeCompaction = func() { b.Fatal("compaction would count as appending") }

		timed(&appending, func() { ingest(db, series, scrapes) })
		timed(&backfilling, func() { backfill(b, promtool, file) })
		timed(&engine, func() {
			blocks, err := cost.Measure(15*day, slices.Values(series))
			if err != nil {
				b.Fatal(err)
			}

			samples += float64(blocks.Samples)
		})
	}

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(engine)/samples, "engine-ns/sample")
	b.ReportMetric(float64(appending)/float64(engine), "times-tsdb")
	b.ReportMetric(float64(backfilling)/float64(engine), "times-promtool")
}
