package forecast_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/metrics"
)

// The method was developed on seeds below 300,000. After a change that is guided
// by the results of some seeds, report on others.
var (
	firstSeed   = flag.Uint64("first-seed", 300_000, "of BenchmarkRandomFleets")
	fleetsToRun = flag.Uint64("fleets", 200, "of BenchmarkRandomFleets")
)

// A check is a projection set against the exact bytes.
type check struct {
	off, stated float64 // as shares of the projected bytes
	aggregated  bool
	shared      bool // the fleet has environments
	unbounded   bool // so the stated error promises nothing
}

func checkRandomFleet(tb testing.TB, seed uint64) check {
	tb.Helper()

	random := newRandomFleet(seed)

	fleet, projected, err := random.project(tb.Context())
	if err != nil {
		tb.Fatalf("seed %d: %v", seed, err)
	}

	exact, err := fleet.Forecast(tb.Context(), math.Inf(1))
	if err != nil || !exact.Measured {
		tb.Fatalf("seed %d: not measured: %v", seed, err)
	}

	// Under the round label, samples are counted to within one scrape per series.
	samplesDiffer := projected.Samples != exact.Samples && !fleet.Labels.Has(metrics.LabelRound)

	if projected.Load.Series != exact.Load.Series || projected.EverSeen != exact.EverSeen || samplesDiffer {
		tb.Errorf("seed %d: the counts differ: projected %+v, exact %+v", seed, projected, exact)
	}

	c := check{
		off: shareOff(exact.Blocks.Bytes.Total, projected.Blocks.Bytes.Total), stated: projected.Error,
		aggregated: !fleet.Labels.Has(metrics.LabelPipeline), shared: random.layout != noEnvironments, unbounded: projected.StepsToBound > 0,
	}

	if math.Abs(c.off) > c.stated && !c.unbounded || testing.Verbose() {
		tb.Logf("seed %d, layout %d, under %s with labels %s, %.0f times the sample: the exact bytes are %+.2f%% from a projection of ±%.2f%% (not bounded: %t)",
			seed, random.layout, random.ruleset, random.labels, projected.Extrapolation, 100*c.off, 100*c.stated, c.unbounded)
	}

	return c
}

// summarize returns the share of the checks within their stated error, and the median actual and stated errors.
func summarize(checks []check) (within, off, stated float64) {
	var offs, stateds []float64

	for _, c := range checks {
		offs, stateds = append(offs, math.Abs(c.off)), append(stateds, c.stated)

		if math.Abs(c.off) <= c.stated {
			within++
		}
	}

	slices.Sort(offs)
	slices.Sort(stateds)

	return within / float64(len(checks)), offs[len(offs)/2], stateds[len(stateds)/2]
}

func TestRandomFleetsAreWithinTheirStatedError(t *testing.T) {
	if testing.Short() {
		t.Skip("measures large fleets")
	}

	var checks []check
	for seed := range uint64(6) {
		if c := checkRandomFleet(t, 1000+seed); !c.unbounded {
			checks = append(checks, c)
		}
	}

	// A true rate of 95% leaves room for one miss in so few.
	if within, _, _ := summarize(checks); within < 0.8 {
		t.Errorf("%.0f%% are within their stated error", 100*within)
	}

	// The median of so few depends on how many are aggregated, so each kind has its own limit.
	for aggregated, most := range map[bool]float64{false: 0.01, true: 0.03} {
		kind := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.aggregated != aggregated })
		if _, off, _ := summarize(kind); off > most {
			t.Errorf("with aggregated %t, the median error is %.2f%%", aggregated, 100*off)
		}
	}
}

// BenchmarkRandomFleets projects random fleets from a hundredth of their work, and measures them in full.
func BenchmarkRandomFleets(b *testing.B) {
	groups := map[string][]check{}

	for i := range *fleetsToRun {
		c := checkRandomFleet(b, *firstSeed+i)
		kinds := []string{"bounded", map[bool]string{false: "per-pipeline", true: "aggregated"}[c.aggregated]}

		switch {
		case c.unbounded:
			kinds = []string{"not-bounded"}
		case c.stated == 0:
			kinds = []string{"measured"}
		case c.shared:
			kinds = append(kinds, "environments")
		}

		for _, kind := range kinds {
			groups[kind] = append(groups[kind], c)
		}
	}

	b.ReportMetric(0, "ns/op")

	for name, checks := range groups {
		within, off, stated := summarize(checks)

		b.ReportMetric(float64(len(checks)), name+"-fleets")
		b.ReportMetric(100*within, name+"-within-%")
		b.ReportMetric(100*off, name+"-median-error-%")
		b.ReportMetric(100*stated, name+"-median-stated-%")
	}
}

func weeklyMaintenance(t *testing.T) string {
	t.Helper()

	text, err := os.ReadFile("testdata/weekly-maintenance.yaml")
	if err != nil {
		t.Fatal(err)
	}

	return string(text)
}

func TestAProjectionIncludesEventsThatComeLate(t *testing.T) {
	if testing.Short() {
		t.Skip("measures a large fleet")
	}

	fleet := pricedFleet{documents: weeklyMaintenance(t), pipelines: 120, labels: "ruleset,region", options: bench.CostOptions{Retention: 5 * day, Effort: 0.1}}
	projected := fleet.price(t)
	fleet.options.Exact = true

	if off := shareOff(fleet.price(t).Bytes.Total, projected.Bytes.Total); math.Abs(off) > projected.Projection.Error || projected.Projection.EffortToBound > 0 {
		t.Errorf("the exact bytes are %+.2f%% from %+v", 100*off, projected.Projection)
	}
}

func TestAProjectionIncludesWhatARuleDoesLate(t *testing.T) {
	const documents = `
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: late}, spec: {rules: [
  {name: begin, when: 'pipeline.status == "stopped"', do: start()},
  {name: size, when: 'true', do: 'scale(time.now < 400000 ? 5 : 1 + time.round % 7)'}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: p}, spec: {count: 60, template: {spec: {ruleset: late, export: [pipeline.queue]}}}}`

	fleet := pricedFleet{documents: documents, ruleset: "late", options: bench.CostOptions{Retention: 2 * day, Effort: 0.001}}
	projected := fleet.price(t)
	fleet.options.Exact = true

	if off := shareOff(fleet.price(t).Bytes.Total, projected.Bytes.Total); math.Abs(off) > projected.Projection.Error {
		t.Errorf("the exact bytes are %+.2f%% from %+v", 100*off, projected.Projection)
	}
}

func TestAProjectionIncludesWhatAGrowingQueueReaches(t *testing.T) {
	// Four workers clear 160 items per round, so each queue reaches 100,000 between the second day and the fourth.
	const documents = `
{apiVersion: watchbill.dev/v1, kind: Ruleset, metadata: {name: r}, spec: {rules: [{name: act, when: '%s', do: scale(12)}]}}
---
{apiVersion: watchbill.dev/v1, kind: PipelineSet, metadata: {name: p}, spec: {count: 90, vary: {arrivals: {min: 165, max: 175}},
  template: {spec: {ruleset: r, export: [pipeline.queue, pipeline.latency], simulation: {initial: {workers: 4}, %s}}}}}`

	for when, limit := range map[string]string{"pipeline.queue > 100000": "", "pipeline.workers < 1": "queueLimit: 100000"} {
		fleet := pricedFleet{documents: fmt.Sprintf(documents, when, limit), ruleset: "r", labels: "ruleset", options: bench.CostOptions{Retention: 10 * day, Effort: 0.03}}
		projected := fleet.price(t)

		exact, year := fleet, fleet
		exact.options.Exact, year.options.Retention = true, 365*day

		if off := shareOff(exact.price(t).Bytes.Total, projected.Bytes.Total); math.Abs(off) > projected.Projection.Error || projected.Projection.EffortToBound > 0 {
			t.Errorf("when %s: the exact bytes are %+.2f%% from %+v", when, 100*off, projected.Projection)
		}

		if from := year.price(t).Projection; from.EffortToBound == 0 {
			t.Errorf("when %s: a year is projected from %+v, as if its error were bounded", when, from)
		}
	}
}

func TestAnErrorThatIsNotBoundedNamesTheEffortThatBoundsIt(t *testing.T) {
	if testing.Short() {
		t.Skip("simulates 40 days")
	}

	late := strings.Replace(weeklyMaintenance(t), "from: 8640, to: 10079, every: 10080", "from: 200000, to: 201000", 1)
	fleet := pricedFleet{documents: late, options: bench.CostOptions{Retention: 365 * day, Effort: 0.02}}

	costing, err := bench.Cost(t.Context(), fleet.study(t), fleet.options, nil)
	if err != nil {
		t.Fatal(err)
	}

	fleet.options.Effort = costing.Results[0].Projection.EffortToBound
	if warnings := strings.Join(costing.Warnings, " "); fleet.options.Effort == 0 || !strings.Contains(warnings, "not bounded") || !strings.Contains(warnings, "Use --effort") {
		t.Fatalf("projected from %+v, with the warnings %q", costing.Results[0].Projection, warnings)
	}

	if from := fleet.price(t).Projection; from.EffortToBound != 0 || from.Seconds < (201_000*15*time.Second).Seconds() {
		t.Errorf("at an effort of %g, projected from %+v", fleet.options.Effort, from)
	}
}
