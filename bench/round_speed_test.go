package bench_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
)

// timeRounds compares one ruleset, and adds the time that took and the rounds of its pipelines.
func timeRounds(b *testing.B, study *bench.Study, took *time.Duration, rounds *int64) {
	b.Helper()

	start := time.Now()

	comparison, err := bench.Compare(b.Context(), study, nil)
	if err != nil {
		b.Fatal(err)
	}

	*took += time.Since(start)
	*rounds += int64(comparison.Results[0].Pipelines) * comparison.Results[0].Rounds
}

func studyOfText(b *testing.B, text string, options bench.Options, paths ...string) *bench.Study {
	b.Helper()

	docs, err := spec.Load(strings.NewReader(text), append(paths, "-")...)
	if err != nil {
		b.Fatal(err)
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		b.Fatal(err)
	}

	return study
}

// BenchmarkRealisticRound compares, in turns and on one core, the built-in pipeline under five, and one with a trace,
// start-up, late metrics and waiting time under a ruleset with two windows. Each round includes its run with nothing done.
func BenchmarkRealisticRound(b *testing.B) {
	const set = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, spec: {count: 40, vary: {traceShift: {min: 0, max: 40000}},
  template: {spec: {ruleset: drain-time, workers: 14, latencyLimit: 60s, simulation: {
    roundLength: 15s, rounds: 5760, arrivals: 4000, perWorker: 300, startup: 90s, metricDelay: 30s, latency: wait,
    initial: {workers: 15, queue: 0, latency: 0s}, load: {noisePercent: %d, trace: {file: ../examples/backtest/cpu.csv, nominal: 5, per: 1s}}}}}}}`

	for _, noise := range []int{0, 20} {
		b.Run(fmt.Sprintf("noise=%d", noise), func(b *testing.B) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

			realistic := studyOfText(b, fmt.Sprintf(set, noise), bench.Options{}, "../examples/consumers/drain-time.yaml")
			builtin := newStudy(b, bench.Options{Rulesets: []string{"five"}, Pipelines: 3000})

			var (
				took   [2]time.Duration
				rounds [2]int64
			)

			for b.Loop() {
				timeRounds(b, builtin, &took[0], &rounds[0])
				timeRounds(b, realistic, &took[1], &rounds[1])
			}

			plain, rich := float64(took[0])/float64(rounds[0]), float64(took[1])/float64(rounds[1])
			b.ReportMetric(plain, "builtin-ns/round")
			b.ReportMetric(rich, "ns/round")
			b.ReportMetric(rich/plain, "times-builtin")
		})
	}
}

// BenchmarkDetail runs 100 consumers through a day, in turns and on one core, with each kind of detail and with none.
func BenchmarkDetail(b *testing.B) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	docs, err := spec.Load(nil, "../examples/consumers")
	if err != nil {
		b.Fatal(err)
	}

	study, err := bench.NewStudy(docs, bench.Options{Pipelines: 100})
	if err != nil {
		b.Fatal(err)
	}

	details := [...]bench.Detail{{}, {Spread: true}, {Spread: true, By: []string{"team"}}, {Spread: true, Charts: true}}

	var (
		took   [len(details)]time.Duration
		rounds int64
	)

	for b.Loop() {
		for i, detail := range details {
			if err := study.SetDetail(detail); err != nil {
				b.Fatal(err)
			}

			timeRounds(b, study, &took[i], &rounds)
		}
	}

	for i, name := range []string{"spread", "by", "charts"} {
		b.ReportMetric(float64(took[i+1])/float64(took[0]), name+"/plain")
	}
}
