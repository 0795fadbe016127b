package pipeline_test

import (
	"math"
	"slices"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

func TestAWaveIsACosine(t *testing.T) {
	doc := document(t, "simulation: {arrivals: 100000, load: {wave: {percent: 50, peak: 700}}}")

	for i, got := range each(play(t, pipeline.New(doc, ruleset(t, "[]")), 3000), arrivals) {
		if want := 100_000 + 50_000*math.Cos(2*math.Pi*float64(i-700)/1440); math.Abs(float64(got)-want) > 100 {
			t.Fatalf("round %d has %d arrivals, want %.0f within 0.2%% of the amplitude", i, got, want)
		}
	}
}

func TestBurstsMultiplyAndNominalLatencyKeepsTheNominalArrivals(t *testing.T) {
	doc := document(t, `simulation: {latency: nominal, initial: {queue: 0},
		load: {bursts: [{from: 1, to: 2, percent: 300}, {from: 2, to: 3, percent: 50}]}}`)
	rounds := play(t, pipeline.New(doc, ruleset(t, "[]")), 5)

	expect(t, "arrivals", each(rounds, arrivals), []int64{80, 240, 120, 40, 80})
	expect(t, "latency", rounds[1].Latency, 240)
}

func TestNoiseIsSeededBoundedAndUnbiased(t *testing.T) {
	draw := func(seed int) []int64 {
		doc := document(t, "simulation: {seed: %d, arrivals: 100, load: {noisePercent: 20}}", seed)

		return each(play(t, pipeline.New(doc, ruleset(t, "[]")), 5000), arrivals)
	}

	values, sum := draw(1), int64(0)
	for _, value := range values {
		sum += value
	}

	expect(t, "range", []int64{slices.Min(values), slices.Max(values)}, []int64{80, 120})
	expect(t, "the same seed", draw(1), values)

	if slices.Equal(draw(2), values) || sum < 497_000 || sum > 503_000 {
		t.Errorf("the sum is %d, or the seed has no effect", sum)
	}
}

func TestWhatEachIncidentDoes(t *testing.T) {
	const restartRule = "{name: restart, when: pipeline.queue > 1200, do: restart()}"

	for _, test := range []struct {
		incident, rules string
		processed       []int64
	}{
		{"kind: crash", `[{name: once, when: pipeline.workers == 0, do: start()}, ` + fillRule + "]", []int64{160, 0, 0, 0, 0, 0}},
		{"kind: crash", basic, []int64{160, 160, 160, 160, 160, 160}},
		{"kind: lostWorkers, workers: 3", "[" + startRule + ", {name: once, when: pipeline.workers == 0, do: scale(4)}]", []int64{160, 40, 40, 40, 40, 40}},
		{"kind: maintenance, rounds: 2", basic, []int64{160, 0, 0, 160, 160, 160}},
		{"kind: hang", "[{name: start, when: true, do: start()}, " + fillRule + "]", []int64{160, 0, 0, 0, 0, 0}},
		{"kind: hang", "[" + startRule + "," + fillRule + "," + restartRule + "]", []int64{160, 0, 0, 0, 0, 160}},
	} {
		doc := document(t, "simulation: {initial: {queue: 1000}, incidents: [{at: 1, %s}]}", test.incident)
		rounds := play(t, pipeline.New(doc, ruleset(t, test.rules)), 6)

		expect(t, test.incident+" under "+test.rules, each(rounds, processed), test.processed)
		expect(t, "incidents of round 1", rounds[1].incidents, []spec.IncidentKind{doc.Spec.Simulation.Incidents[0].Kind})
	}
}

func TestSeededIncidentsKeepTheirRateUnderEveryRuleset(t *testing.T) {
	doc := document(t, "simulation: {incidents: [{kind: hang, perDay: 36}, {kind: crash, perDay: 3.6}]}")
	incidents := func(name string) [][]spec.IncidentKind {
		return each(play(t, pipeline.New(doc, ruleset(t, name)), 20*spec.RoundsPerDay), func(r round) []spec.IncidentKind { return r.incidents })
	}

	five, count := incidents("five"), map[spec.IncidentKind]int{}
	for _, kind := range slices.Concat(five...) {
		count[kind]++
	}

	if !slices.EqualFunc(five, incidents("[]"), slices.Equal) {
		t.Error("the ruleset changed the incidents")
	}

	// These are three standard deviations around 720 and 72.
	if count[spec.Hang] < 640 || count[spec.Hang] > 800 || count[spec.Crash] < 47 || count[spec.Crash] > 97 {
		t.Errorf("20 days had %v", count)
	}
}
