package cost_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/storage"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/cost"
)

const day = 24 * time.Hour

// midnight is 2026-01-01T00:00:00Z, the start of a head range.
const midnight = 1_767_225_600_000

// A scraped describes made-up series, of every kind of value in turn.
type scraped struct {
	pods           int
	span, interval time.Duration
	offset, jitter time.Duration
	lifetime       time.Duration // after which a pod's series get a new instance; 0 for never
	outage         [2]time.Duration
}

func (s scraped) series() []cost.Series {
	random := rand.New(rand.NewPCG(1, 2))
	kinds := map[string]func(i int) float64{
		"idle":    func(int) float64 { return 4 },
		"counter": func(i int) float64 { return float64(i) },
		"steps":   func(i int) float64 { return float64(i / 50 % 7 * 40) },
		"noise":   func(int) float64 { return random.NormFloat64() },
	}

	lives := map[time.Duration][]int64{}

	for t := time.Duration(0); t < s.span; t += s.interval {
		if t < s.outage[0] || t >= s.outage[1] {
			var life time.Duration
			if s.lifetime > 0 {
				life = t / s.lifetime
			}

			lives[life] = append(lives[life], midnight+(t+s.offset).Milliseconds()+random.Int64N(s.jitter.Milliseconds()+1))
		}
	}

	var all []cost.Series

	for life := range time.Duration(len(lives)) {
		for _, kind := range []string{"idle", "counter", "steps", "noise"} {
			for pod := range s.pods {
				values := make([]float64, len(lives[life]))
				for i := range values {
					values[i] = kinds[kind](i)
				}

				all = append(all, cost.Series{
					Labels: labels.FromStrings("__name__", kind, "pod", fmt.Sprint("pod-", pod), "instance", fmt.Sprintf("10.0.0.%d:80", life)),
					Times:  lives[life],
					Values: values,
				})
			}
		}
	}

	return all
}

// feed appends the samples in the order of time, a scrape at a time.
func feed(db *promtest.TSDB, series []cost.Series) {
	type place struct{ series, sample int }

	scrapes := map[int64][]place{}

	var times []int64

	for i, s := range series {
		for j, t := range s.Times {
			if scrapes[t] == nil {
				times = append(times, t)
			}

			scrapes[t] = append(scrapes[t], place{i, j})
		}
	}

	slices.Sort(times)

	references := make([]storage.SeriesRef, len(series))

	for _, t := range times {
		for _, p := range scrapes[t] {
			s := series[p.series]
			references[p.series] = db.Append(references[p.series], s.Labels, t, s.Values[p.sample])
		}

		db.Commit()
	}
}

func measure(t *testing.T, retention time.Duration, series []cost.Series) cost.Blocks {
	t.Helper()

	blocks, err := cost.Measure(retention, slices.Values(series))
	if err != nil {
		t.Fatal(err)
	}

	return blocks
}

func within(t *testing.T, what string, got, want int64, tolerance float64) {
	t.Helper()

	off := float64(got-want) / float64(want)
	t.Logf("%s: %d against %d, %+.3f%%", what, got, want, 100*off)

	if !(math.Abs(off) <= tolerance) {
		t.Errorf("%s is off by more than %g%%", what, 100*tolerance)
	}
}

func TestBlocksEqualARealTSDBs(t *testing.T) {
	if testing.Short() {
		t.Skip("feeds a real TSDB")
	}

	tests := map[string]struct {
		scraped
		retention time.Duration
	}{
		"one sample":             {scraped{pods: 1, span: time.Second, interval: time.Minute}, day},
		"two-byte references":    {scraped{pods: 200, span: 4 * time.Hour, interval: 5 * time.Minute, offset: time.Second}, day},
		"scrapes on the hour":    {scraped{pods: 2, span: 26 * time.Hour, interval: time.Minute}, 15 * day},
		"late scrapes":           {scraped{pods: 2, span: 5 * time.Hour, interval: 7 * time.Second, jitter: 300 * time.Millisecond}, day},
		"very late scrapes":      {scraped{pods: 2, span: 9 * time.Hour, interval: 11 * time.Minute, jitter: 10 * time.Minute}, day},
		"expiry":                 {scraped{pods: 2, span: 80 * time.Hour, interval: 2 * time.Minute, offset: time.Second}, 60 * time.Hour},
		"series come and go":     {scraped{pods: 3, span: 15 * time.Hour, interval: 30 * time.Second, offset: time.Second, lifetime: 47 * time.Minute}, 3 * day},
		"the server was stopped": {scraped{pods: 2, span: 22 * time.Hour, interval: time.Minute, offset: time.Second, outage: [2]time.Duration{3 * time.Hour, 9 * time.Hour}}, 3 * day},
	}

	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			series := test.series()
			db := promtest.OpenTSDB(t, test.retention)
			feed(db, series)
			db.Flush()

			var want cost.Bytes

			want.Chunks, want.Index = promtest.BlockBytes(t, db.DB.Dir())
			want.Total = want.Chunks + want.Index

			var samples int64
			for _, block := range db.DB.Blocks() {
				samples += int64(block.Meta().Stats.NumSamples)
			}

			got := measure(t, test.retention, series)
			if got.Bytes != want || got.Count != len(db.DB.Blocks()) || got.Samples != samples {
				t.Errorf("got %+v, %d blocks, %d samples; the TSDB has %+v, %d, %d", got.Bytes, got.Count, got.Samples, want, len(db.DB.Blocks()), samples)
			}
		})
	}
}

func TestDiskCoversARealTSDBsPeak(t *testing.T) {
	if testing.Short() {
		t.Skip("feeds a real TSDB")
	}

	const retention = 12 * time.Hour

	fleet := scraped{pods: 50, span: 2 * retention, interval: 30 * time.Second, offset: time.Second}
	db := promtest.OpenTSDB(t, retention)

	var wal, all int64

	db.BeforeCompaction = func() {
		wal = max(wal, promtest.FileBytes(t, filepath.Join(db.DB.Dir(), "wal")))
		all = max(all, promtest.FileBytes(t, db.DB.Dir()))
	}

	feed(db, fleet.series())

	fleet.span = retention
	series := fleet.series()
	count := int64(len(series))
	load := cost.Load{Series: count, SamplesPerSecond: float64(count) / fleet.interval.Seconds()}

	for scrape := range series[0].Times {
		load.WALBytesPerSample += cost.WALBytesPerSample(count, func(i int64) float64 { return series[i].Values[scrape] }) / float64(len(series[0].Times))
	}

	disk := load.Disk(measure(t, retention, series))

	within(t, "WAL", disk.WAL, wal, 0.1)
	within(t, "peak", disk.Peak, all, 0.3)

	if disk.Peak < all {
		t.Errorf("a peak of %d does not cover the %d seen", disk.Peak, all)
	}
}

func TestDiskDoesNotJumpWhenARangeHasJustBegun(t *testing.T) {
	diskOver := func(span time.Duration) cost.Disk {
		series := scraped{pods: 5, span: span, interval: 15 * time.Second}.series()

		return cost.Load{Series: 20, SamplesPerSecond: 20.0 / 15}.Disk(measure(t, span, series))
	}

	even, begun := diskOver(6*time.Hour), diskOver(6*time.Hour+time.Minute)
	within(t, "head chunks", begun.HeadChunks, even.HeadChunks, 0.02)
	within(t, "headroom", begun.Headroom, even.Headroom, 0.02)
}

func TestPiecesGiveTheSameAsTheWhole(t *testing.T) {
	series := scraped{pods: 2, span: 7 * time.Hour, interval: 5 * time.Second, jitter: 20 * time.Millisecond}.series()
	random := rand.New(rand.NewPCG(3, 4))

	var store cost.Store

	for _, s := range series {
		appender := store.Add(s.Labels, 1)

		for i := 0; i < len(s.Times); {
			next := min(i+1+random.IntN(40), len(s.Times))
			again := max(0, i-random.IntN(3)) // Samples seen before are dropped.
			appender.Append(s.Times[again:next], s.Values[again:next])
			i = next
		}
	}

	got, err := store.Blocks(day, cost.Projection{})
	if want := measure(t, day, series); err != nil || got.Bytes != want.Bytes || got.Samples != want.Samples {
		t.Errorf("in pieces %+v, %v; whole %+v", got, err, want)
	}
}

func TestProjectionOverSeries(t *testing.T) {
	const pods, every = 20_000, 100

	series := scraped{pods: pods, span: 2 * time.Hour, interval: 5 * time.Minute}.series()

	var store cost.Store

	for i := every / 2; i < len(series); i += every {
		store.Add(series[i].Labels, every).Append(series[i].Times, series[i].Values)
	}

	got, err := store.Blocks(day, cost.Projection{Values: map[string]float64{"pod": every}})
	if err != nil {
		t.Fatal(err)
	}

	want := measure(t, day, series)
	within(t, "chunks", got.Bytes.Chunks, want.Bytes.Chunks, 0.005)
	within(t, "index", got.Bytes.Index, want.Bytes.Index, 0.005)
	within(t, "samples", got.Samples, want.Samples, 0)
}

func TestProjectionOverTime(t *testing.T) {
	for _, lifetime := range []time.Duration{0, 90 * time.Minute} {
		whole := scraped{pods: 3, span: 15*day + time.Hour, interval: 30 * time.Second, offset: time.Second, lifetime: lifetime}
		sample := whole
		sample.span = 36 * time.Hour

		var store cost.Store

		for _, s := range sample.series() {
			store.Add(s.Labels, 1).Append(s.Times, s.Values)
		}

		got, err := store.Blocks(whole.span, cost.Projection{Measured: sample.span, Span: whole.span})
		if err != nil {
			t.Fatal(err)
		}

		want := measure(t, whole.span, whole.series())
		within(t, "chunks", got.Bytes.Chunks, want.Bytes.Chunks, 0.01)
		within(t, "index", got.Bytes.Index, want.Bytes.Index, 0.02)
		within(t, "blocks", int64(got.Count), int64(want.Count), 0)

		if got.Drift > 0.02 {
			t.Errorf("steady series drift by %g", got.Drift)
		}
	}
}

func TestDriftShowsSamplesThatHaveNotSettled(t *testing.T) {
	series := scraped{pods: 1, span: 16 * time.Hour, interval: time.Minute}.series()[3]
	clear(series.Values[:sort.Search(len(series.Times), func(i int) bool { return series.Times[i] >= midnight+(12*time.Hour).Milliseconds() })])

	var store cost.Store

	store.Add(series.Labels, 1).Append(series.Times, series.Values)

	got, err := store.Blocks(15*day, cost.Projection{Measured: 16 * time.Hour, Span: 15 * day})
	if err != nil || got.Drift < 0.5 {
		t.Errorf("drift %g, %v; want most of the bytes in doubt", got.Drift, err)
	}
}

func TestBytesByMetricAddUp(t *testing.T) {
	blocks := measure(t, day, scraped{pods: 5, span: 4 * time.Hour, interval: 15 * time.Second}.series())
	by := blocks.ByMetric

	within(t, "sum", by["idle"]+by["steps"]+by["counter"]+by["noise"], blocks.Bytes.Total, 1e-4)

	if !slices.IsSorted([]int64{by["idle"], by["steps"], by["counter"], by["noise"]}) {
		t.Errorf("busier series should cost more: %v", by)
	}
}

func TestWhatCannotBePricedIsRefused(t *testing.T) {
	one := scraped{pods: 1, span: time.Hour, interval: time.Minute}.series()[0]

	if _, err := cost.Measure(day, slices.Values([]cost.Series{one, one})); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("a series given twice: %v", err)
	}

	if _, err := cost.Measure(0, slices.Values([]cost.Series{one})); err == nil {
		t.Error("no retention was accepted")
	}

	var store cost.Store

	store.Add(one.Labels, 1e18).Append(one.Times, one.Values)

	if _, err := store.Blocks(day, cost.Projection{Measured: time.Hour, Span: day}); err == nil || !strings.Contains(err.Error(), "multiple") {
		t.Errorf("a projection from part of a range: %v", err)
	}

	if _, err := store.Blocks(day, cost.Projection{}); !errors.Is(err, cost.ErrTooLarge) {
		t.Errorf("too many series: %v", err)
	}

	if blocks := measure(t, day, nil); blocks.Bytes.Total != 0 {
		t.Errorf("nothing takes %+v", blocks.Bytes)
	}
}
