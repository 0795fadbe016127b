package bench_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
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
)

// mixedFleet differs in the length and number of rounds, in limits and in prices. It has an environment, a canary, and pipelines with no team.
const mixedFleet = `
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: db}, spec: {capacity: 400, workerQuota: 22}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: a}, spec: {count: 5, spread: {team: [x, y]},
  canary: {ruleset: six, percent: 40}, vary: {arrivals: {min: 50, max: 110}},
  template: {spec: {ruleset: five, environment: db, workerPrice: 0.5, simulation: {rounds: 60, maintenance: [{from: 5, to: 9}]}}}}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: b}, spec: {count: 9, spread: {team: [x, y, z]},
  vary: {arrivals: {min: 60, max: 190}}, template: {spec: {ruleset: five, workerPrice: 0.07, latencyLimit: 45s,
    simulation: {roundLength: 45s, rounds: 100, load: {noisePercent: 40}, incidents: [{kind: crash, perDay: 50}]}}}}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: c}, spec: {count: 3, vary: {arrivals: {min: 20, max: 130}},
  template: {spec: {ruleset: six, workerPrice: 2, latencyLimit: 10m, simulation: {roundLength: 5m, rounds: 20}}}}}`

func compareInDetail(tb testing.TB, text string, options bench.Options, by ...string) (*bench.Study, *bench.Comparison) {
	tb.Helper()

	docs, err := spec.Load(strings.NewReader(text), "-")
	if err != nil {
		tb.Fatal(err)
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		tb.Fatal(err)
	}

	if err := study.SetDetail(bench.Detail{Spread: true, Charts: true, By: by}); err != nil {
		tb.Fatal(err)
	}

	comparison, err := bench.Compare(tb.Context(), study, nil)
	if err != nil {
		tb.Fatal(err)
	}

	return study, comparison
}

// A second is one second of one pipeline, as its trace has it.
type second struct {
	pipeline.TracedRound

	doc *spec.Pipeline
	at  int64
}

func secondsOf(t *testing.T, study *bench.Study, trial *bench.Trial) (all []second) {
	t.Helper()

	for i := range trial.Len() {
		doc := trial.Pipeline(i)

		single, err := study.Single(doc.Metadata.Name)
		if err != nil {
			t.Fatal(err)
		}

		traced, err := bench.Trace(t.Context(), single)
		if err != nil {
			t.Fatal(err)
		}

		at, own := int64(0), slices.IndexFunc(traced.Results, func(a bench.Assessment) bool { return a.Ruleset == trial.Name() })

		for round, err := range traced.Results[own].Trace {
			if err != nil {
				t.Fatal(err)
			}

			for range doc.Spec.Simulation.RoundSeconds() {
				all, at = append(all, second{TracedRound: round, doc: doc, at: at}), at+1
			}
		}
	}

	return all
}

func checkFigures(t *testing.T, name string, got *bench.Assessment, seconds []second) {
	t.Helper()

	var (
		latencies               []int64
		over, hours, usd, month float64
	)

	shares := map[string]float64{}

	for _, s := range seconds {
		run := float64(s.doc.Spec.Simulation.Rounds * s.doc.Spec.Simulation.RoundSeconds())
		cost := float64(s.Workers) / 3600 * s.doc.Spec.WorkerPrice
		latencies, hours, usd, month = append(latencies, s.Latency), hours+float64(s.Workers)/3600, usd+cost, month+cost*30*86400/run
		shares[s.doc.Metadata.Name] += 0

		if s.Exceeded {
			over++
			shares[s.doc.Metadata.Name] += 1 / run
		}
	}

	want := []float64{float64(len(shares)), over / float64(len(seconds)), hours, usd, month}
	figures := []float64{float64(got.Pipelines), got.ExceededShare, got.WorkerHours, got.WorkerUSD, got.WorkerUSDPerMonth}

	if diff := cmp.Diff(want, figures, cmpopts.EquateApprox(1e-6, 0)); diff != "" {
		t.Errorf("%s: pipelines, share, hours, dollars and monthly dollars (-want +got):\n%s", name, diff)
	}

	slices.Sort(latencies)

	l := got.Latency
	for percent, got := range map[int]int64{50: l.P50Seconds, 95: l.P95Seconds, 99: l.P99Seconds, 100: l.MaxSeconds} {
		if want := latencies[(len(latencies)*percent+99)/100-1]; got < want || got > want+want/100 {
			t.Errorf("%s: p%d is %d, want %d", name, percent, got, want)
		}
	}

	below := -1.0

	for _, bucket := range got.Distribution {
		within := func(share float64) bool { return share > below+1e-9 && share <= bucket.UpTo+1e-9 }
		if want := len(slices.DeleteFunc(slices.Collect(maps.Values(shares)), func(s float64) bool { return !within(s) })); bucket.Pipelines != want {
			t.Errorf("%s: %d pipelines have a share up to %v, want %d", name, bucket.Pipelines, bucket.UpTo, want)
		}

		below = bucket.UpTo
	}

	for _, p := range got.WorstPipelines {
		for other, share := range shares {
			if share > p.ExceededShare+1e-9 {
				t.Errorf("%s: %s comes before %s, which is worse", name, p.Pipeline, other)
			}
		}

		delete(shares, p.Pipeline)
	}
}

func lineOf(t *testing.T, page report.Page, title, name string) []report.Point {
	t.Helper()

	for _, chart := range page.Charts {
		if lines, ok := chart.(report.Lines); ok && lines.Title == title {
			if i := slices.IndexFunc(lines.Series, func(s report.Series) bool { return s.Name == name }); i >= 0 {
				return lines.Series[i].Points
			}
		}
	}

	t.Fatalf("no chart %q has a line %q", title, name)

	return nil
}

// checkLines compares the fleet's lines, whose steps are 15 seconds, with the first second of each step.
// Whole says that the seconds are of all the pipelines.
func checkLines(t *testing.T, page report.Page, name string, seconds []second, whole bool) {
	t.Helper()

	var demand, capacity, workers, over, closed, running []report.Point

	for _, s := range seconds {
		if s.at%15 != 0 {
			continue
		}

		add := func(line *[]report.Point, value float64) {
			if int(s.at/15) == len(*line) {
				*line = append(*line, report.Point{X: float64(s.at)})
			}

			(*line)[s.at/15].Y += value
		}

		add(&capacity, float64(s.Ready*s.doc.Spec.Simulation.PerWorker)/float64(s.doc.Spec.Simulation.RoundSeconds()))
		add(&demand, float64(s.Arrivals)/float64(s.doc.Spec.Simulation.RoundSeconds()))
		add(&closed, map[bool]float64{true: 1}[s.Target == "maintenance"])
		add(&workers, float64(s.Workers))
		add(&over, map[bool]float64{true: 1}[s.Exceeded])
		add(&running, 1)
	}

	for i := range over {
		over[i].Y /= running[i].Y
		closed[i].Y /= running[i].Y
	}

	check := func(title, name string, want []report.Point) {
		if diff := cmp.Diff(want, lineOf(t, page, title, name), cmpopts.EquateApprox(1e-6, 0)); diff != "" {
			t.Errorf("%s, %s (-want +got):\n%s", title, name, diff)
		}
	}

	check("Workers of all pipelines", name, workers)

	if name != "the fleet" {
		check("Pipelines over their limit", name, over)
	}

	if whole {
		check("Demand and capacity of all pipelines", name, capacity)
		check("Demand and capacity of all pipelines", "demand", demand)
		check("Pipelines over their limit", "with the target closed", closed)
	}
}

func TestAFleetsFiguresAndChartsAreThoseOfItsPipelinesTraces(t *testing.T) {
	for _, rulesets := range [][]string{nil, {"five", "six"}} {
		study, comparison := compareInDetail(t, mixedFleet, bench.Options{Rulesets: rulesets}, "team")

		var all []second

		for i, trial := range study.Trials {
			result, seconds := &comparison.Results[i], secondsOf(t, study, trial)

			checkFigures(t, trial.Name(), result, seconds)
			checkLines(t, comparison.Page(), trial.Name(), seconds, rulesets != nil)

			all = append(all, seconds...)

			var pipelines int

			for _, group := range result.By {
				pipelines += group.Pipelines
				checkFigures(t, fmt.Sprint(trial.Name(), group.Labels), &group.Assessment,
					slices.DeleteFunc(slices.Clone(seconds), func(s second) bool { return s.doc.Metadata.Labels["team"] != group.Labels["team"] }))
			}

			if pipelines != trial.Len() {
				t.Errorf("%s: the groups have %d of %d pipelines", trial.Name(), pipelines, trial.Len())
			}
		}

		if rulesets == nil {
			checkLines(t, comparison.Page(), "the fleet", all, true)
		}
	}
}

func TestAnEnvironmentsChartIsThatOfAMembersTrace(t *testing.T) {
	study, comparison := compareInDetail(t, mixedFleet, bench.Options{Rulesets: []string{"five"}})

	var want []report.Point

	for _, s := range secondsOf(t, study, study.Trials[0]) {
		if s.doc.Metadata.Name == "a-0" && s.at%60 == 0 {
			want = append(want, report.Point{X: float64(s.at), Y: s.TargetLoad})
		}
	}

	if diff := cmp.Diff(want, lineOf(t, comparison.Page(), "Load on the target of db", "five")); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOfManyRulesetsAndEnvironmentsAFewAreDrawn(t *testing.T) {
	var (
		docs  []string
		names []string
	)

	// Ruleset i holds i+1 workers, and names the two members of environment i, whose target accepts less the greater i is.
	for i := range 6 {
		names = append(names, fmt.Sprint("r", i))
		docs = append(docs, fmt.Sprintf(`{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: r%[1]d}, spec: {rules: [
  {name: start, when: "true", do: "start()"}, {name: size, when: "true", do: "scale(%[1]d + 1)"}]}}
---
{apiVersion: watchbill.dev/v1, kind: Environment, metadata: {name: e%[1]d}, spec: {capacity: %[2]d}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s%[1]d}, spec: {count: 2,
  template: {spec: {ruleset: r%[1]d, environment: e%[1]d, simulation: {rounds: 100}}}}}`, i, 160-25*i))
	}

	_, own := compareInDetail(t, strings.Join(docs, "\n---\n"), bench.Options{})
	if got := lineOf(t, own.Page(), "Workers of all pipelines", "the fleet")[50].Y; got != 2*(1+2+3+4+5+6) {
		t.Errorf("the whole fleet has %v workers", got)
	}

	_, paired := compareInDetail(t, strings.Join(docs, "\n---\n"), bench.Options{Rulesets: names})
	if got := lineOf(t, paired.Page(), "Workers of all pipelines", "r0")[50].Y; got != 12 {
		t.Errorf("under r0 the fleet has %v workers", got)
	}

	var drawn []string

	for _, chart := range own.Page().Charts {
		if lines, ok := chart.(report.Lines); ok && strings.HasPrefix(lines.Title, "Load on") {
			drawn = append(drawn, strings.TrimPrefix(lines.Title, "Load on the target of "))
		}
	}

	if want := []string{"e5", "e4", "e3"}; !slices.Equal(drawn, want) {
		t.Errorf("the environments drawn are %v, want %v", drawn, want)
	}
}

func TestNeitherCoresNorOrderNorGroupsChangeAResult(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))

	describe := func(text string, by ...string) (string, []report.Chart) {
		_, comparison := compareInDetail(t, text, bench.Options{Rulesets: []string{"five", "six"}}, by...)
		comparison.Results[0].By, comparison.Results[1].By = nil, nil

		encoded, err := json.MarshalIndent(comparison, "", " ")
		if err != nil {
			t.Fatal(err)
		}

		return string(encoded), comparison.Page().Charts
	}

	want, wantCharts := describe(mixedFleet)

	runtime.GOMAXPROCS(5)

	docs := strings.Split(mixedFleet, "\n---\n")
	slices.Reverse(docs)

	got, gotCharts := describe(strings.Join(docs, "\n---\n"), "team")
	if diff := cmp.Diff(want, got) + cmp.Diff(wantCharts, gotCharts); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOneBadRoundInALongRunStaysInSight(t *testing.T) {
	const fleet = `{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, spec: {count: 2, template: {spec: {ruleset: six,
  simulation: {rounds: 150000, initial: {queue: 0, latency: 0s}, maintenance: [{from: 70001, to: 70001}]}}}}}`

	_, comparison := compareInDetail(t, fleet, bench.Options{})
	page, peak := comparison.Page(), 0.0

	for _, point := range lineOf(t, page, "Highest latency of any pipeline", "six") {
		if math.Abs(point.X-70001*60) < 86400 {
			peak = max(peak, point.Y)
		}
	}

	// One round's arrivals wait, which is a latency of one round.
	if peak != 60 {
		t.Errorf("the highest latency near the closed round is %v, want 60", peak)
	}

	if !slices.ContainsFunc(page.Charts, func(c report.Chart) bool {
		lines, ok := c.(report.Lines)

		return ok && strings.Contains(lines.Note, "a mean over 2 hours")
	}) {
		t.Error("no chart says that its values are means")
	}
}

func TestWhatAComparisonKeepsGrowsWithNeitherPipelinesNorRounds(t *testing.T) {
	kept := func(pipelines int, rounds int64) float64 {
		var before, after runtime.MemStats

		runtime.GC()
		runtime.ReadMemStats(&before)

		_, comparison := compareInDetail(t, "{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: s}, "+
			"spec: {count: 1, spread: {team: [x, y]}, template: {spec: {ruleset: six}}}}", bench.Options{Pipelines: pipelines, Rounds: rounds}, "team")

		runtime.GC()
		runtime.ReadMemStats(&after)
		runtime.KeepAlive(comparison)

		return float64(after.HeapAlloc) - float64(before.HeapAlloc)
	}

	if more := kept(20_000, 10) - kept(20, 10); more > 200e3 {
		t.Errorf("1,000 times the pipelines keep %.0f more bytes", more)
	}

	if more := kept(2, 400_000) - kept(2, 50_000); more > 200e3 {
		t.Errorf("8 times the rounds keep %.0f more bytes", more)
	}
}
