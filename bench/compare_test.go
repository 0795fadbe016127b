package bench_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

// compareFiles compares over the documents at paths, where "-" stands for the given text.
func compareFiles(t *testing.T, options bench.Options, text string, paths ...string) *bench.Comparison {
	t.Helper()

	docs, err := spec.Load(strings.NewReader(text), paths...)
	if err != nil {
		t.Fatal(err)
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		t.Fatal(err)
	}

	comparison, err := bench.Compare(t.Context(), study, nil)
	if err != nil {
		t.Fatal(err)
	}

	return comparison
}

func TestCompareJudgesTheReferencePipeline(t *testing.T) {
	comparison := compareFiles(t, bench.Options{Rulesets: []string{"five", "six"}}, "", "../examples/reference.yaml")
	five, six := comparison.Results[0], comparison.Results[1]

	if want := "46 fewer actions and 12 fewer restarts, and needs 80 more reads and 3 more series."; !strings.Contains(six.Verdict, want) {
		t.Errorf("the verdict is %q, want %q in it", six.Verdict, want)
	}

	// Left alone, the queue peaks at 50 rounds of 80 readings.
	if five.OverDoingNothing.AddedPeakQueue != 4440-4000 || six.OverDoingNothing.AddedPeakQueue != 0 {
		t.Errorf("over doing nothing: five %+v, six %+v", five.OverDoingNothing, six.OverDoingNothing)
	}

	if five.FutileActions != 56-10 || six.FutileActions != 0 {
		t.Errorf("futile actions: five %d, six %d; want all that six does without, and none", five.FutileActions, six.FutileActions)
	}

	comparison.AddManual(bench.DefaultRunbook())

	want := &bench.Manual{
		Runbook: bench.DefaultRunbook(), Events: 1, MinutesPerEvent: 34, ReadingMinutesPerEvent: 22, ReadsPerEvent: 5, Minutes: 34, Reads: 5,
		Controllers: []bench.ManualContrast{
			{Ruleset: "five", SecondsPerEvent: 30, BreakEvenEvents: 240 / 5, BreakEvenEventsPerDay: 3 * 5760 / 5},
			{Ruleset: "six", SecondsPerEvent: 30, BreakEvenEvents: 320 / 5, BreakEvenEventsPerDay: 4 * 5760 / 5},
		},
	}
	if diff := cmp.Diff(want, comparison.Manual); diff != "" {
		t.Error(diff)
	}
}

func TestCompareTimesRecoveries(t *testing.T) {
	// The queue is empty from round 4, and grows by a minute of latency in each round of the hang.
	// That passes 16 minutes in round 56. Round 57 restarts, and leaves 1,360 + 40 + 80 - 160 readings;
	// round 58 adds a worker, and ends within the limit.
	const document = `{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: five, simulation: {rounds: 100,
	  incidents: [{kind: crash, at: 10}, {kind: lostWorkers, at: 20}, {kind: hang, at: 40}, {kind: maintenance, at: 95}]}}}`

	got := compareFiles(t, bench.Options{}, strings.ReplaceAll(document, "\t", ""), "-").Results[0].Recovery
	one, hang := new(int64(1)), new(int64(58-40+1))
	minute, hangSeconds := new(int64(60)), new(60**hang)

	want := []bench.Recovery{
		{Kind: "all", Incidents: 4, Unrecovered: 1, Median: one, MedianSeconds: minute},
		{Kind: "maintenance", Incidents: 1, Unrecovered: 1},
		{Kind: "crash", Incidents: 1, Median: one, P95: one, MedianSeconds: minute, P95Seconds: minute},
		{Kind: "lostWorkers", Incidents: 1, Median: one, P95: one, MedianSeconds: minute, P95Seconds: minute},
		{Kind: "hang", Incidents: 1, Median: hang, P95: hang, MedianSeconds: hangSeconds, P95Seconds: hangSeconds},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestCompareShowsTheFifthRuleEarningItsPlace(t *testing.T) {
	options := bench.Options{Rulesets: []string{"four", "five"}, Pipelines: 20}
	results := compareFiles(t, options, "", "../examples/incidents").Results
	four, five := results[0], results[1]

	if four.Recovery[0].Incidents != five.Recovery[0].Incidents {
		t.Errorf("four met %d incidents, and five %d", four.Recovery[0].Incidents, five.Recovery[0].Incidents)
	}

	if 5*five.Totals.ExceededRounds > four.Totals.ExceededRounds || five.OverFirst.Standing != "better" || len(five.OverFirst.Worst) == 0 {
		t.Errorf("five should miss far less in all, and more where nothing hangs: %+v", five.OverFirst)
	}

	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(7))

	again := compareFiles(t, options, "", "../examples/incidents").Results
	if diff := cmp.Diff(results, again, cmpopts.IgnoreUnexported(bench.Assessment{})); diff != "" {
		t.Errorf("the results depend on the number of cores:\n%s", diff)
	}
}

func TestDoingNothingIsChartedUnlessItDwarfsTheRulesets(t *testing.T) {
	for incidents, want := range map[string]bool{"[]": true, "[{kind: crash, at: 10}]": false} {
		document := "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: five, simulation: {rounds: 200, incidents: " + incidents + "}}}"
		queue := compareFiles(t, bench.Options{}, document, "-").Page().Charts[1].(report.Lines)

		if got := slices.ContainsFunc(queue.Series, func(s report.Series) bool { return s.Name == "doing nothing" }); got != want {
			t.Errorf("with incidents %s, doing nothing is charted: %v", incidents, got)
		}
	}
}

func TestCompareKeepsApartRulesetsOfDifferentPipelines(t *testing.T) {
	const other = "{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: other}, spec: {ruleset: six, simulation: {rounds: 5}}}"

	results := compareFiles(t, bench.Options{}, other, "../examples/reference.yaml", "-").Results
	if len(results) != 2 || results[1].OverFirst != nil || results[1].Totals.Reads != 4*5 {
		t.Errorf("got %+v", results)
	}
}

func TestScoresWeighPipelinesByTheirModelTime(t *testing.T) {
	// Left without workers, short is over the limit for its 10 minutes. Long keeps 2 workers for 30 minutes, and never is.
	const documents = `
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: still}, spec: {rules: [{name: wait, when: "true", hold: true}]}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: short}, spec: {ruleset: still, %s simulation: {rounds: 60, roundLength: 10s, queueLimit: 0}}}
---
{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: long}, spec: {ruleset: still, workerPrice: 3, simulation: {rounds: 30, initial: {workers: 2}}}}`

	for price, want := range map[string]bench.Score{
		"workerPrice: 1,": {ExceededShare: 0.25, WorkerHours: 1, WorkerUSD: 3, WorkerUSDPerMonth: 2 * 3 * 720},
		"":                {ExceededShare: 0.25, WorkerHours: 1}, // part of a cost is no cost
	} {
		if got := compareFiles(t, bench.Options{}, fmt.Sprintf(documents, price), "-").Results[0].Score; got != want {
			t.Errorf("with %q: got %+v, want %+v", price, got, want)
		}
	}
}

func TestChartsOfALongRunCoverItAllAndKeepItsPeak(t *testing.T) {
	const document = `{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p}, spec: {ruleset: five, simulation: {rounds: 172800, roundLength: 15s,
  arrivals: 80, load: {bursts: [{from: 170001, to: 170001, percent: 900}]}}}}`

	chart := compareFiles(t, bench.Options{}, document, "-").Page().Charts[0].(report.Lines)
	demand := chart.Series[len(chart.Series)-1].Points
	peak := slices.MaxFunc(demand, func(a, b report.Point) int { return int(a.Y - b.Y) })

	if len(demand) > 4000 || peak.Y != 720 || math.Abs(peak.X-170001*15) > 3600 {
		t.Errorf("the demand has %d points, and peaks at %+v", len(demand), peak)
	}
}

func TestATraceHasEveryRoundInItsJSONAndOnItsPage(t *testing.T) {
	single, err := liveStudy(t, bench.Options{}, "").Single("regions-7")
	if err != nil {
		t.Fatal(err)
	}

	comparison, err := bench.Trace(t.Context(), single)
	if err != nil {
		t.Fatal(err)
	}

	var (
		streamed bytes.Buffer
		decoded  struct {
			Results []struct {
				Totals pipeline.Totals
				Trace  []pipeline.TracedRound
			}
		}
	)

	if err := errors.Join(stream.JSON(&streamed, comparison), json.Unmarshal(streamed.Bytes(), &decoded)); err != nil {
		t.Fatal(err)
	}

	var compact bytes.Buffer

	whole, err := json.Marshal(comparison)
	if err := errors.Join(err, json.Compact(&compact, streamed.Bytes())); err != nil || !bytes.Equal(whole, compact.Bytes()) {
		t.Errorf("encoding/json gives other text than the stream, or fails: %v", err)
	}

	if rows := slices.Collect(comparison.Page().Records.All()); len(decoded.Results) != 3 || len(rows) != 3*80 {
		t.Fatalf("%d results and %d records", len(decoded.Results), len(rows))
	}

	for _, result := range decoded.Results {
		var reads int64
		for _, round := range result.Trace {
			reads += round.Reads
		}

		if len(result.Trace) != 80 || reads != result.Totals.Reads {
			t.Errorf("%d rounds with %d reads, want 80 with %d", len(result.Trace), reads, result.Totals.Reads)
		}
	}
}

func TestACanarysMembersRunItsRulesetUnlessRulesetsAreNamed(t *testing.T) {
	const set = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s},
  spec: {count: 100, canary: {ruleset: six, percent: 20}, template: {spec: {ruleset: five, simulation: {rounds: 5}}}}}`

	pipelines := map[string]int{}
	for _, result := range compareFiles(t, bench.Options{}, set, "-").Results {
		pipelines[result.Ruleset] = result.Pipelines
	}

	if pipelines["five"]+pipelines["six"] != 100 || pipelines["six"] < 18 || pipelines["six"] > 22 {
		t.Errorf("as written, the rulesets ran over %v", pipelines)
	}

	runAgainstCompare(t, liveStudy(t, bench.Options{Rulesets: []string{"five"}}, set), bench.RunOptions{Nodes: 1})
}

func TestTheExampleRunbookIsTheBuiltInOne(t *testing.T) {
	got, err := bench.LoadRunbook("../examples/runbook/runbook.yaml")
	if err != nil {
		t.Fatal(err)
	}

	if diff := cmp.Diff(bench.DefaultRunbook(), got); diff != "" {
		t.Error(diff)
	}
}

func TestBadRunbooksAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"":                                               "the file is empty",
		"steps: []":                                      "steps: must list entries",
		"- {name: a, minutes: 1}":                        `:1: unknown key "name"`,
		"steps:\n- {name: a, minuts: 1}":                 `:2: unknown key "minuts" in steps[0]; did you mean minutes?`,
		"steps:\n- {name: a}":                            ":2: steps[0].minutes is missing",
		"steps:\n- {name: a, minutes: 3m}":               "expected a number",
		"steps:\n- {name: a, minutes: -1}":               "-1 is out of range",
		"steps:\n- {name: a, minutes: ~}":                "the value is missing",
		"steps: [{name: a, minutes: .nan}]":              "but found .nan",
		"steps: [{name: a, minutes: 1, reads: 2}]":       "expected true or false",
		"steps: [{name: a, minutes: 1}]\n---\nsteps: []": "more than one document",
	} {
		path := filepath.Join(t.TempDir(), "runbook.yaml")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}

		if _, err := bench.LoadRunbook(path); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got error %v, want %q", text, err, want)
		}
	}
}

// BenchmarkCompare runs the three built-in rulesets over the default set. Its
// sys-MB is all the memory that the process has taken, which must not grow with the pipelines.
func BenchmarkCompare(b *testing.B) {
	for _, pipelines := range []int{1000, 100_000} {
		b.Run(fmt.Sprintf("pipelines=%d", pipelines), func(b *testing.B) {
			study, err := bench.NewStudy(nil, bench.Options{Pipelines: pipelines})
			if err != nil {
				b.Fatal(err)
			}

			for b.Loop() {
				if _, err := bench.Compare(b.Context(), study, nil); err != nil {
					b.Fatal(err)
				}
			}

			var memory runtime.MemStats

			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/1e6, "sys-MB")
		})
	}
}
