package bench_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/spec"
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

	if want := "six avoids 46 actions and 12 restarts a pipeline, for 80 more reads and 3 more series."; !strings.Contains(six.Verdict, want) {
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

	want := []bench.Recovery{
		{Kind: "all", Incidents: 4, Unrecovered: 1, Median: one},
		{Kind: "maintenance", Incidents: 1, Unrecovered: 1},
		{Kind: "crash", Incidents: 1, Median: one, P95: one},
		{Kind: "lostWorkers", Incidents: 1, Median: one, P95: one},
		{Kind: "hang", Incidents: 1, Median: hang, P95: hang},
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

	if 5*five.Totals.ExceededRounds > four.Totals.ExceededRounds || five.OverFirst.Worse == 0 || five.OverFirst.Better <= five.OverFirst.Worse {
		t.Errorf("five should be far better in all, and worse where nothing hangs: %+v", five.OverFirst)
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
		queue := compareFiles(t, bench.Options{}, document, "-").Page().Charts[0].(report.Lines)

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
		"steps: []":                                      "there are no steps",
		"- {name: a, minutes: 1}":                        "line 1: expected keys with values",
		"steps:\n- {name: a, minuts: 1}":                 `line 2: unknown key "minuts"; did you mean minutes?`,
		"steps:\n- {name: a}":                            "line 2: a step needs a name and minutes",
		"steps:\n- {name: a, minutes: 3m}":               `line 2: minutes is "3m"`,
		"steps:\n- {name: a, minutes: -1}":               `line 2: minutes is "-1"`,
		"steps:\n- {name: a, minutes: ~}":                `line 2: minutes is "~"`,
		"steps: [{name: a, minutes: .nan}]":              `minutes is ".nan"`,
		"steps: [{name: a, minutes: 1, reads: 2}]":       "write true or false",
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
