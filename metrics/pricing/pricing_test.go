package pricing_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/histogram"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

const (
	interval = 30 * time.Second
	start    = 1772323207000 // just after a midnight
)

func TestSettings(t *testing.T) {
	if got, err := (pricing.Settings{}).Resolve(); err != nil || got.Retention != 360*time.Hour || got.ScrapeInterval != 15*time.Second {
		t.Errorf("the defaults are %+v, %v", got, err)
	}

	for want, settings := range map[string]pricing.Settings{
		"scrape interval 99ms":    {ScrapeInterval: 99 * time.Millisecond},
		"scrape interval 1.0001s": {ScrapeInterval: time.Second + 100*time.Microsecond},
		"to the limit of 2h":      {ScrapeInterval: 3 * time.Hour},
		"retention 10s":           {Retention: 10 * time.Second},
		"to the limit of 10y":     {Retention: 11 * 365 * 24 * time.Hour},
	} {
		if _, err := settings.Resolve(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBudget(t *testing.T) {
	limit := cost.Verdict{Resource: cost.ResourceSeries, Most: 2000}
	settings := pricing.Settings{Prices: cost.DefaultPrices(), Budget: gate.Budget{{Figure: "series", Most: limit.Most}}}
	at := func(size int64) cost.Usage { return settings.Usage(cost.Load{Series: 10 + 14*size}, 0) }

	if got := limit.Reach(1000, at); got != 143 {
		t.Errorf("10 + 14n exceeds 2,000 from %d", got)
	}
	if got := limit.Reach(142, at); got != 0 {
		t.Errorf("up to 142 it is exceeded from %d", got)
	}

	for series, want := range map[int64]bool{2000: false, 2001: true} {
		if got := settings.Usage(cost.Load{Series: series}, 0).Check(settings.Budget)[0].Exceeded; got != want {
			t.Errorf("%d series: exceeded is %t", series, got)
		}
	}
}

func checkClose(t *testing.T, got, want, tolerance float64) {
	t.Helper()

	if off := got/want - 1; math.Abs(off) > tolerance || math.IsNaN(off) {
		t.Errorf("got %.4g bytes, and a real TSDB wrote %.4g", got, want)
	}
}

func TestAShortWeightedStretchPricesALongRetention(t *testing.T) {
	const retention, seen, copies = 12 * time.Hour, 40 * time.Minute, 4

	db := promtest.OpenTSDB(t, pricing.DefaultRetention)
	stretch := pricing.Stretch{Start: start, Length: seen, Interval: interval, Values: map[string]float64{"pod": 10 * copies}}
	random := rand.New(rand.NewPCG(1, 1))

	totals := make([]float64, 10*copies)
	for pod := range totals {
		totals[pod] = 100_000
		stretch.Series = append(stretch.Series, pricing.Series{
			Series: cost.Series{Labels: labels.FromStrings("__name__", "work_total", "pod", fmt.Sprint(pod))}, Weight: copies, Counter: true,
		})
	}

	for elapsed := time.Duration(0); elapsed < retention; elapsed += interval {
		for pod := range totals {
			series, at := &stretch.Series[pod], start+elapsed.Milliseconds()
			totals[pod] += float64(random.IntN(20))
			db.Append(0, series.Labels, at, totals[pod])

			if elapsed < seen {
				series.Times, series.Values = append(series.Times, at), append(series.Values, totals[pod])
			}
		}
		db.Commit()
	}
	db.Flush()

	stretch.Series = stretch.Series[:len(totals)/copies]

	blocks, err := stretch.Blocks(retention)
	if err != nil {
		t.Fatal(err)
	}

	chunks, _ := promtest.BlockBytes(t, db.DB.Dir())
	checkClose(t, float64(blocks.Bytes.Chunks), float64(chunks), 0.06)
}

func TestNativeHistogramBytes(t *testing.T) {
	for _, c := range []struct{ buckets, mostGain int }{{5, 0}, {5, 3}, {40, 3}, {40, 500}, {150, 20}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			db := promtest.OpenTSDB(t, pricing.DefaultRetention)
			random := rand.New(rand.NewPCG(2, 2))

			sample := &histogram.Histogram{Schema: 3, PositiveSpans: []histogram.Span{{Length: uint32(c.buckets)}}, PositiveBuckets: make([]int64, c.buckets)}
			sample.PositiveBuckets[0], sample.Count = 1, uint64(c.buckets)

			var times []int64
			var samples []promapi.Histogram

			for i := range int64(480) {
				sample = sample.Copy()

				previous := int64(0)
				for b := range c.buckets {
					gain := int64(random.IntN(c.mostGain + 1))
					sample.PositiveBuckets[b], previous = sample.PositiveBuckets[b]+gain-previous, gain
					sample.Count, sample.Sum = sample.Count+uint64(gain), sample.Sum+float64(gain)*random.Float64()
				}

				times, samples = append(times, start+i*interval.Milliseconds()), append(samples, promapi.HistogramOf(sample.ToFloat(nil)))
				db.AppendHistogram(labels.FromStrings("__name__", "wait"), times[i], sample)
				db.Commit()
			}
			db.Flush()

			chunks, _ := promtest.BlockBytes(t, db.DB.Dir())
			checkClose(t, pricing.HistogramBytes(times, samples)*float64(len(times)), float64(chunks), 0.15)
		})
	}
}
