package bench_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// fiveByHand is the ruleset five and a pipeline of the default set as one plain loop: the limit of an engine's speed.
func fiveByHand(s *spec.PipelineSpec) (totals pipeline.Totals) {
	var (
		running           bool
		workers, stubborn int64
	)

	simulation, limit := &s.Simulation, s.LatencyLimit.Seconds()
	queue, latency, lastLatency := simulation.Initial.Queue, simulation.Initial.Latency.Seconds(), int64(-1)

	for round := range simulation.Rounds {
		if stubborn++; lastLatency < 0 || latency < lastLatency {
			stubborn = 0
		}

		lastLatency = latency

		if !running {
			running = true
			totals.Actions++
		}

		if workers < s.Workers {
			workers = s.Workers
			totals.WorkerChanges++
		}

		if latency > limit && workers < 8 {
			workers++
			totals.WorkerChanges++
		}

		if latency <= limit && workers > s.Workers {
			workers--
			totals.WorkerChanges++
		}

		if latency > limit && stubborn >= 3 {
			workers, stubborn, queue = s.Workers, 0, queue+simulation.RestartPenalty
			totals.Restarts++
		}

		if queue += simulation.Arrivals; !simulation.Maintenance[0].Contains(round) {
			queue = max(0, queue-workers*simulation.PerWorker)
		}

		if latency = (120*queue + simulation.Arrivals) / (2 * simulation.Arrivals); latency > limit {
			totals.ExceededRounds++
		}

		totals.PeakQueue = max(totals.PeakQueue, queue)
		totals.Reads += 3
	}

	totals.Actions += totals.WorkerChanges + totals.Restarts

	return totals
}

func newStudy(tb testing.TB, options bench.Options) *bench.Study {
	tb.Helper()

	s, err := bench.NewStudy(nil, options)
	if err != nil {
		tb.Fatal(err)
	}

	return s
}

// BenchmarkRoundAgainstHandWritten runs the default set under five, in turns by the engine and by hand.
func BenchmarkRoundAgainstHandWritten(b *testing.B) {
	trial := newStudy(b, bench.Options{Rulesets: []string{"five"}}).Trials[0]

	docs := make([]*spec.Pipeline, trial.Len())
	for i := range docs {
		docs[i] = trial.Pipeline(i)
	}

	var (
		g              pipeline.Group
		scratch        pipeline.Outcome
		got            bench.Sum
		want           pipeline.Totals
		engine, byHand time.Duration
	)

	for b.Loop() {
		start := time.Now()

		for _, doc := range docs {
			g.Reset(nil, pipeline.Member{Document: doc, Ruleset: trial.Compiled()})

			if err := bench.RunGroup(b.Context(), &g, &scratch, nil); err != nil {
				b.Fatal(err)
			}

			got.Add(bench.SumOfRun(g.Member(0)))
		}

		middle := time.Now()

		for _, doc := range docs {
			want.Add(fiveByHand(&doc.Spec))
		}

		engine, byHand = engine+middle.Sub(start), byHand+time.Since(middle)
	}

	if got.Totals != want {
		b.Fatalf("the engine gives %+v, and the loop by hand %+v", got.Totals, want)
	}

	b.ReportMetric(float64(engine)/float64(got.Rounds), "ns/round")
	b.ReportMetric(float64(byHand)/float64(got.Rounds), "by-hand-ns/round")
	b.ReportMetric(float64(engine)/float64(byHand), "times-by-hand")
}

func TestAComparisonEqualsALoopWrittenByHand(t *testing.T) {
	s := newStudy(t, bench.Options{Rulesets: []string{"five"}, Rounds: 3000, Pipelines: 50})

	var want pipeline.Totals
	for i := range s.Trials[0].Len() {
		want.Add(fiveByHand(&s.Trials[0].Pipeline(i).Spec))
	}

	comparison, err := bench.Compare(t.Context(), s, nil)
	if err != nil {
		t.Fatal(err)
	}

	if got := comparison.Results[0].Totals; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAComparisonAllocatesNothingPerRound(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	// Both runs are long enough to fill the charts of the first pipeline.
	allocations := func(rounds int64) float64 {
		s := newStudy(t, bench.Options{Pipelines: 2, Rounds: rounds})

		return testing.AllocsPerRun(1, func() {
			if _, err := bench.Compare(t.Context(), s, nil); err != nil {
				t.Fatal(err)
			}
		})
	}

	if short, long := allocations(10_000), allocations(100_000); long-short > 1000 {
		t.Errorf("720,000 more rounds take %.0f more allocations", long-short)
	}
}
