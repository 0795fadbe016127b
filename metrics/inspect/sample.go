package inspect

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/promapi"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Bytes are measured on a sample of the series, and scaled. A server gets a request for most series in it.
const (
	dumpSeries    = 4000
	storedSeries  = 1000
	pricedScrapes = 5760 // of each stored series: a day at 15 seconds
	pricedSamples = 20e6 // in all, which limits the series at short intervals
)

// A window is the recent samples of a folder or a server.
type window struct {
	from, to int64
	interval time.Duration

	picks   []pick
	stretch pricing.Stretch // its series are those of the picks

	// sizes are the bytes of each pick's chunks.
	sizes []float64

	// timeError is the error of letting the window stand for the retention, as a share of the bytes.
	timeError float64
}

// A pick is a series that stands for others of its stratum.
type pick struct {
	row

	labels  labels.Labels
	stratum stratum
	weight  float64
}

// copies returns how many series it has become at a scale.
func (p pick) copies(scale float64) float64 {
	return max(0, 1+(scale-1)*p.growth)
}

// A stratum is series that are sampled apart, so that a few costly or growing ones are not missed.
type stratum struct {
	grows, native, ended bool
}

// A candidate is a row of a table.
type candidate struct {
	metric *cardinality.Metric
	index  int32
	rank   float32 // its expected bytes per second
}

// choose takes about so many series, evenly spaced in the order of their expected size. The choice
// does not depend on the order in which series were read, so a folder and its server give the same one.
func (r *reader) choose(count int) []pick {
	strata := map[stratum][]candidate{}
	total := 0

	for _, metric := range r.active.Metrics() {
		for i, facts := range r.rows[metric.Name] {
			key := stratum{grows: facts.growth > 0, native: facts.Native}
			strata[key] = append(strata[key], candidate{metric, int32(i), facts.SampleBytes / float32(facts.Interval.Seconds())})
			total++
		}
	}

	// Ended series stand for churn, which goes on only in a metric that is still written.
	for _, metric := range r.ended.Metrics() {
		for i, grows := range metric.Carries(r.ResourceLabels...) {
			if key := (stratum{grows: grows, ended: true}); r.active.Has(metric.Name) {
				strata[key] = append(strata[key], candidate{metric: metric, index: int32(i)})
				total++
			}
		}
	}

	var picks []pick

	for _, key := range []stratum{{}, {grows: true}, {native: true}, {grows: true, native: true}, {ended: true}, {grows: true, ended: true}} {
		candidates := strata[key]
		slices.SortFunc(candidates, func(a, b candidate) int {
			if a.rank != b.rank || a.metric != b.metric {
				return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.metric.Name, b.metric.Name))
			}

			return cmp.Compare(a.metric.Hash(int(a.index)), b.metric.Hash(int(b.index)))
		})

		chosen := sample.Spaced(len(candidates), max(1+count/10, count*len(candidates)/max(1, total)))
		for _, at := range chosen {
			c := candidates[at]
			picked := pick{labels: c.metric.Series(int(c.index)), stratum: key, weight: float64(len(candidates)) / float64(len(chosen))}

			if !key.ended {
				picked.row = r.rows[c.metric.Name][c.index]
			} else if key.grows {
				picked.growth = 1
			}

			picks = append(picks, picked)
		}
	}

	return picks
}

// labelValues counts the values of each label, for the size of the index.
func (r *reader) labelValues() map[string]float64 {
	values := map[string]float64{model.MetricNameLabel: float64(len(r.active.Metrics()))}

	for _, name := range r.active.Labels() {
		distinct := map[string]bool{}
		for _, value := range slices.Concat(r.active.Values(name), r.ended.Values(name)) {
			distinct[value] = true
		}

		values[name] = float64(len(distinct))
	}

	return values
}

// synthesize gives a sample of the dumps' series two hours of values that never change, and two hours of random ones.
func (r *reader) synthesize() (picks []pick, low, high pricing.Stretch) {
	interval := r.ScrapeInterval

	random := rand.New(rand.NewPCG(1, 1))
	points := int(cost.HeadRange / interval)
	times, still, noisy := make([]int64, points), make([]float64, points), make([]float64, points)

	for i := range times {
		times[i] = int64(i) * interval.Milliseconds()
		noisy[i] = random.Float64()
	}

	low = pricing.Stretch{Length: cost.HeadRange, Interval: interval, Values: r.labelValues()}
	high = low
	picks = r.choose(min(dumpSeries, pricedSamples/points))

	for _, picked := range picks {
		idle := pricing.Series{Series: cost.Series{Labels: withTarget(picked.labels), Times: times, Values: still}, Weight: picked.weight}

		busy := idle
		busy.Values = noisy

		if picked.Native {
			idle.HistogramBytes = synthesizeHistogram(times, int(picked.Buckets), func() float64 { return 0 })
			busy.HistogramBytes = synthesizeHistogram(times, int(picked.Buckets), random.Float64)
		}

		low.Series, high.Series = append(low.Series, idle), append(high.Series, busy)
	}

	return picks, low, high
}

// synthesizeHistogram returns the bytes per sample of a native histogram whose buckets each gain up to 100 observations per scrape.
func synthesizeHistogram(times []int64, buckets int, activity func() float64) float64 {
	const scrapes, mostObservations = 60, 100

	histograms := make([]promapi.Histogram, min(scrapes, len(times)))
	latest := promapi.Histogram{Buckets: make([]promapi.Bucket, buckets)}

	for i := range histograms {
		latest.Buckets = slices.Clone(latest.Buckets)
		latest.Sum += activity()

		for b := range latest.Buckets {
			gain := math.Round(mostObservations * activity())
			latest.Buckets[b] = promapi.Bucket{Upper: float64(b), Count: latest.Buckets[b].Count + gain}
			latest.Count += gain
		}

		histograms[i] = latest
	}

	return pricing.HistogramBytes(times[:len(histograms)], histograms)
}

// withTarget adds the two labels that a scrape would, with values that no real series has.
func withTarget(series labels.Labels) labels.Labels {
	builder := labels.NewBuilder(series)

	for _, name := range []string{model.JobLabel, model.InstanceLabel} {
		if !series.Has(name) {
			builder.Set(name, "(the target)")
		}
	}

	return builder.Labels()
}

// readSample reads the window's samples of some series.
func (r *reader) readSample(ctx context.Context, source promdata.Source) error {
	w := r.window
	picks := r.choose(min(storedSeries, int(pricedSamples*w.interval.Milliseconds()/(w.to-w.from))))

	selection := promdata.Selection{From: w.from, To: w.to, Matchers: r.source.Matchers, Only: []labels.Labels{}}
	for _, picked := range picks {
		selection.Only = append(selection.Only, picked.labels)
	}

	read := map[uint64]pricing.Series{}
	first, last := w.to, w.from

	err := source.Read(ctx, selection, func(found promapi.Series) error {
		found = found.WithoutMarkers()
		if len(found.Times) == 0 {
			return nil
		}

		series := pricing.Series{Counter: promdata.IsCounter(found.Labels.Get(model.MetricNameLabel), r.active.Has)}
		series.Labels, series.Times, series.Values = found.Labels, slices.Clone(found.Times), slices.Clone(found.Values)

		if found.Native() {
			series.HistogramBytes = pricing.HistogramBytes(found.Times, found.Histograms)
		}

		read[found.Labels.Hash()] = series
		first, last = min(first, found.Times[0]), max(last, found.Times[len(found.Times)-1])

		return nil
	})
	if err != nil || len(read) == 0 {
		return err
	}

	length := time.Duration(last-first)*time.Millisecond + w.interval
	w.stretch = pricing.Stretch{Start: first, Length: length, Interval: w.interval, Values: r.labelValues()}

	for _, picked := range picks {
		if series, found := read[picked.labels.Hash()]; found {
			series.Weight = picked.weight
			w.picks, w.stretch.Series = append(w.picks, picked), append(w.stretch.Series, series)
		}
	}

	w.calibrate(r.census)
	r.assume("The next %s are like the last %s, in which the real samples of %d series were measured. "+
		"The error on bytes covers the choice of series, the growth of counters, and the difference between the halves of that time. "+
		"It cannot bound what that time does not show, such as a weekly deployment.",
		model.Duration(r.Retention), model.Duration(w.stretch.Period().Round(min(time.Second, w.interval))), len(w.picks))

	w.timeError, err = timeError(w.stretch, r.Retention)

	return err
}

// timeError projects from variants of a stretch, and compares their bytes per sample, since calibration has settled the number of samples:
//
//	(|early half - late half| / 2 + |counters as they will be in mid-retention - whole|) / whole
func timeError(whole pricing.Stretch, retention time.Duration) (float64, error) {
	early, late := whole.Halves()

	aged := whole
	aged.FromZero = true

	var perSample [4]float64

	for i, variant := range []pricing.Stretch{whole, early, late, aged} {
		blocks, err := variant.Blocks(retention)
		if err != nil || blocks.Samples == 0 {
			return 0, err
		}

		perSample[i] = float64(blocks.Bytes.Total) / float64(blocks.Samples)
	}

	return (math.Abs(perSample[1]-perSample[2])/2 + math.Abs(perSample[3]-perSample[0])) / perSample[0], nil
}

// calibrate scales the weights until the sample has the active series' samples per second. A job that
// started or shrank within the window is then priced as it is now. It also measures the picks' sizes.
func (w *window) calibrate(c *census) {
	period := w.stretch.Period()

	var store cost.Store
	var sampled float64

	for _, series := range w.stretch.Series {
		count, _ := slices.BinarySearch(series.Times, w.stretch.Start+period.Milliseconds())
		sampled += series.Weight * float64(count)

		appender := store.Add(series.Labels, 1)
		appender.Append(series.Times, series.Values)

		w.sizes = append(w.sizes, max(float64(appender.ChunkBytes()), series.HistogramBytes*float64(len(series.Times))))
	}

	all, _ := c.totals()
	for i := range w.stretch.Series {
		w.stretch.Series[i].Weight *= significant(all.PerSecond) * period.Seconds() / sampled
	}
}

// samplingError returns two standard errors of the bytes of chunks at a scale, as a share of them.
// Above a scale of 1 it is not 0 even if every series was picked, since today's are a sample of those to come.
func (w *window) samplingError(scale float64) float64 {
	var bytes, variance float64

	for i, picked := range w.picks {
		weight := picked.weight * picked.copies(scale)
		bytes += weight * w.sizes[i]

		// For evenly spaced picks of weight w, the variance of the total is about
		// |w(w-1)| × Σ (xᵢ - xᵢ₋₁)² / 2: the successive-difference estimator.
		if i > 0 && picked.stratum == w.picks[i-1].stratum {
			step := w.sizes[i] - w.sizes[i-1]
			variance += math.Abs(weight*(weight-1)) * step * step / 2
		}
	}

	return 2 * math.Sqrt(variance) / max(1, bytes)
}
