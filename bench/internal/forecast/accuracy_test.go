package forecast_test

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/storage"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

const day = 24 * time.Hour

// restless is a set whose series are seldom still, unlike the default set's.
const restless = `
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: restless}
spec:
  count: 10
  seed: 7
  spread: {region: [north, south, east], team: [a, b, c, d, e]}
  vary: {arrivals: {min: 40, max: 200}}
  template:
    spec:
      ruleset: five
      simulation:
        load: {wave: {percent: 40}, noisePercent: 20}
        incidents:
          - {kind: maintenance, perDay: 0.5}
          - {kind: crash, perDay: 1}
`

// mixed has many quiet pipelines in many small groups, and a few busy ones in none.
const mixed = `
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: calm}
spec:
  count: 900
  spread: {shard: [a, b, c, d, e, f, g, h, i, j, k], zone: [z1, z2, z3, z4, z5, z6, z7]}
  template: {spec: {ruleset: five, interval: 1m}}
---
apiVersion: watchbill.dev/v1
kind: PipelineSet
metadata: {name: wild}
spec:
  count: 60
  vary: {arrivals: {min: 100, max: 400}}
  template: {spec: {ruleset: five, interval: 5s, simulation: {load: {noisePercent: 50}}}}
`

// A pricedFleet is a trial with all that pricing it needs.
type pricedFleet struct {
	documents string // YAML; the default set if empty
	ruleset   string // five if empty
	asNamed   bool   // each pipeline runs the ruleset that it names, and the trial is that of ruleset
	pipelines int
	rounds    int64  // for a live run; pricing ignores it
	labels    string // the default selection if empty
	options   bench.CostOptions
}

func (f pricedFleet) study(tb testing.TB) *bench.Study {
	tb.Helper()

	var docs *spec.Documents

	labels, err := metrics.ParseSelection(cmp.Or(f.labels, metrics.DefaultSelection().String()))
	if err == nil && f.documents != "" {
		docs, err = spec.Parse("fleet.yaml", []byte(f.documents))
	}

	if err != nil {
		tb.Fatal(err)
	}

	options := bench.Options{Pipelines: f.pipelines, Rounds: f.rounds, Labels: &labels}
	if !f.asNamed {
		options.Rulesets = []string{cmp.Or(f.ruleset, "five")}
	}

	study, err := bench.NewStudy(docs, options)
	if err != nil {
		tb.Fatal(err)
	}

	if f.asNamed && f.ruleset != "" {
		study.Trials = slices.DeleteFunc(study.Trials, func(t *bench.Trial) bool { return t.Name() != f.ruleset })
	}

	return study
}

func (f pricedFleet) price(tb testing.TB) bench.Price {
	tb.Helper()

	study := f.study(tb)

	price, err := study.Trials[0].Price(tb.Context(), study.Labels, f.options)
	if err != nil {
		tb.Fatal(err)
	}

	return price
}

func (f pricedFleet) samples(tb testing.TB) []cost.Series {
	tb.Helper()

	var all []cost.Series

	study := f.study(tb)

	err := study.Trials[0].Samples(tb.Context(), study.Labels, f.options, func(s cost.Series) error {
		all = append(all, s)

		return nil
	})
	if err != nil {
		tb.Fatal(err)
	}

	return all
}

// A scrapeOf is the series that share a timestamp, and the place of their sample.
type scrapeOf struct {
	time           int64
	series, sample []int32
}

func inScrapes(series []cost.Series) []*scrapeOf {
	var scrapes []*scrapeOf

	byTime := map[int64]*scrapeOf{}

	for i, s := range series {
		for j, t := range s.Times {
			scrape := byTime[t]
			if scrape == nil {
				scrape = &scrapeOf{time: t}
				byTime[t], scrapes = scrape, append(scrapes, scrape)
			}

			scrape.series, scrape.sample = append(scrape.series, int32(i)), append(scrape.sample, int32(j))
		}
	}

	slices.SortFunc(scrapes, func(a, b *scrapeOf) int { return cmp.Compare(a.time, b.time) })

	return scrapes
}

// ingest appends as a scrape loop does: a scrape a commit, with cached references.
func ingest(db *promtest.TSDB, series []cost.Series, scrapes []*scrapeOf) {
	references := make([]storage.SeriesRef, len(series))

	for _, scrape := range scrapes {
		for n, i := range scrape.series {
			references[i] = db.Append(references[i], series[i].Labels, scrape.time, series[i].Values[scrape.sample[n]])
		}

		db.Commit()
	}
}

func shareOff[N int64 | float64](got, want N) float64 {
	return float64(got-want) / float64(want)
}

func TestMeasuredBytesEqualARealTSDBs(t *testing.T) {
	if testing.Short() {
		t.Skip("feeds a real TSDB")
	}

	// The fleet runs for its options' retention. The server keeps its own.
	tests := map[string]struct {
		pricedFleet
		retention time.Duration
	}{
		"3 pipelines, 16 days":    {pricedFleet{pipelines: 3, options: bench.CostOptions{Retention: 16 * day}}, 15 * day},
		"100 pipelines, 18 hours": {pricedFleet{pipelines: 100, ruleset: "six", options: bench.CostOptions{Retention: 18 * time.Hour}}, 15 * day},
		"failovers and jitter": {pricedFleet{documents: restless, pipelines: 12, labels: "pipeline,region,field,rule", options: bench.CostOptions{
			Retention: 3 * day, ScrapeInterval: 30 * time.Second, FailoversPerDay: 40, Jitter: 50 * time.Millisecond,
		}}, 3 * day},
		"environments": {pricedFleet{documents: crowded, asNamed: true, ruleset: "six", options: bench.CostOptions{
			Retention: day, FailoversPerDay: 6,
		}}, day},
		"environments, summed": {pricedFleet{documents: crowded, asNamed: true, ruleset: "six", labels: "region,rule", options: bench.CostOptions{
			Retention: day, Nodes: 1,
		}}, day},
		"round label": {pricedFleet{pipelines: 4, labels: "round,field", options: bench.CostOptions{Retention: 150 * time.Minute, FailoversPerDay: 24}}, 150 * time.Minute},
	}

	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			series := test.samples(t)
			db := promtest.OpenTSDB(t, test.retention)
			ingest(db, series, inScrapes(series))
			db.Flush()

			chunks, index := promtest.BlockBytes(t, db.DB.Dir())

			got, err := cost.Measure(test.retention, slices.Values(series))
			if err != nil {
				t.Fatal(err)
			}

			t.Logf("%d blocks: chunks %d against %d, index %d against %d", len(db.DB.Blocks()), got.Bytes.Chunks, chunks, got.Bytes.Index, index)

			if max(math.Abs(shareOff(got.Bytes.Chunks, chunks)), math.Abs(shareOff(got.Bytes.Index, index))) > 0.001 {
				t.Error("off by more than 0.1%")
			}

			// And the price is that of those very samples.
			all, err := cost.Measure(test.options.Retention, slices.Values(series))
			if price := test.price(t); err != nil || price.Method != bench.Measured || price.Bytes != all.Bytes || price.Samples != all.Samples || price.SeriesEverSeen != int64(len(series)) {
				t.Errorf("priced %+v; its %d series take %+v, %v", price, len(series), all, err)
			}
		})
	}
}

func TestProjectionsHoldAtTenTimesTheSample(t *testing.T) {
	if testing.Short() {
		t.Skip("measures large fleets")
	}

	const summed = "ruleset,region,field,rule,action"

	rare := strings.NewReplacer("perDay: 0.5", "perDay: 0.1", "perDay: 1", "perDay: 0.2").Replace(restless)

	over := func(retention time.Duration, effort float64) bench.CostOptions {
		return bench.CostOptions{Retention: retention, Effort: effort}
	}

	tests := map[string]pricedFleet{
		"pipelines":            {pipelines: 500, options: over(day, 0.06)},
		"pipelines, restless":  {documents: restless, pipelines: 500, options: over(day, 0.06)},
		"pipelines, summed":    {pipelines: 10_000, labels: summed, options: over(4*time.Hour, 0.3)},
		"summed and restless":  {documents: restless, pipelines: 10_000, labels: summed, options: over(4*time.Hour, 0.3)},
		"one restless sum":     {documents: restless, pipelines: 5000, labels: "none", options: bench.CostOptions{Retention: 4 * time.Hour, Nodes: 1, Effort: 0.15}},
		"summed, rare events":  {documents: rare, pipelines: 5000, ruleset: "six", labels: summed, options: over(4*time.Hour, 0.18)},
		"time":                 {pipelines: 20, options: over(15*day, 0.037)},
		"time, restless":       {documents: restless, pipelines: 20, ruleset: "six", options: over(15*day, 0.037)},
		"time, summed":         {pipelines: 40, labels: summed, options: over(15*day, 0.074)},
		"time, with failovers": {pipelines: 20, options: bench.CostOptions{Retention: 15 * day, FailoversPerDay: 30, Effort: 0.06}},
		"pipelines and time":   {pipelines: 480, options: over(160*time.Hour, 0.046)},
		"mixed":                {documents: mixed, options: over(4*time.Hour, 0.035)},
		"mixed, in many sums":  {documents: mixed, labels: "shard,zone,field", options: over(4*time.Hour, 0.035)},
		"mixed, rounds":        {documents: mixed, labels: "zone,round", options: over(30*time.Minute, 0.1)},
		"rounds":               {pipelines: 4, labels: "pipeline,field,round", options: over(5*time.Hour, 0.02)},
		"rounds, failovers":    {pipelines: 6, labels: "pipeline,field,round", options: bench.CostOptions{Retention: 12 * time.Hour, FailoversPerDay: 48, Effort: 0.12}},
	}

	for name, fleet := range tests {
		t.Run(name, func(t *testing.T) {
			projected := fleet.price(t)
			fleet.options.Exact = true
			measured := fleet.price(t)

			if projected.Method != bench.Projected || measured.Method != bench.Measured {
				t.Fatalf("methods are %s and %s", projected.Method, measured.Method)
			}

			from := projected.Projection
			times := float64(projected.Pipelines) / float64(from.Pipelines) * fleet.options.Retention.Seconds() / from.Seconds
			off := shareOff(projected.Bytes.Total, measured.Bytes.Total)

			t.Logf("%d pipelines for %.0f h, times %.1f: %+.2f%% (index %+.2f%%), stated ±%.2f%%",
				from.Pipelines, from.Seconds/3600, times, 100*off, 100*shareOff(projected.Bytes.Index, measured.Bytes.Index), 100*from.Error)

			if math.Abs(off) > min(0.02, from.Error) {
				t.Error("off by more than 2%, or than the stated error")
			}

			for _, want := range measured.ByMetric {
				got := projected.ByMetric[slices.IndexFunc(projected.ByMetric, func(m bench.MetricCost) bool { return m.Metric == want.Metric })]
				if math.Abs(float64(got.Bytes-want.Bytes)) > 0.02*float64(measured.Bytes.Total) {
					t.Errorf("%s takes %d bytes, and %d were projected", want.Metric, want.Bytes, got.Bytes)
				}
			}

			if projected.Series != measured.Series || projected.SeriesEverSeen != measured.SeriesEverSeen || projected.Samples != measured.Samples {
				t.Errorf("counts differ: projected %+v, measured %+v", projected, measured)
			}

			// From a tenth of that sample, only the stated error is promised.
			fleet.options.Exact, fleet.options.Effort = false, fleet.options.Effort/10
			rough := fleet.price(t)
			off = shareOff(rough.Bytes.Total, measured.Bytes.Total)

			t.Logf("at a tenth of the effort: %+.2f%%, stated ±%.2f%%", 100*off, 100*rough.Projection.Error)

			if math.Abs(off) > rough.Projection.Error {
				t.Error("off by more than the stated error")
			}
		})
	}
}
