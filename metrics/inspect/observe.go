package inspect

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/blocks"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// Bytes are priced from about so many series over at most so long, and scaled.
const (
	pricedSeries = 4000
	pricedTime   = 24 * time.Hour
	pricedPoints = 20e6 // samples, which limits the series at short intervals
)

// An observation is what pricing needs to know of the series.
type observation struct {
	fixed, growing class

	// low and high are the same series with the cheapest and the dearest values
	// that they could have. From blocks, both have the real ones.
	low, high samples.Stretch
	real      bool
}

// A class is the series that grow with the resources, or the others.
type class struct {
	series, active   float64
	samplesPerSecond float64
}

func (o *observation) classOf(series labels.Labels, resourceLabels []string) *class {
	if slices.ContainsFunc(resourceLabels, series.Has) {
		return &o.growing
	}

	return &o.fixed
}

// count fills in the series of each class, and returns a stretch with no series yet.
func (r *reader) count(o *observation) samples.Stretch {
	o.growing.series = float64(r.table.Carrying(r.ResourceLabels...))
	o.fixed.series = float64(r.table.Len()) - o.growing.series

	stretch := samples.Stretch{Values: map[string]float64{model.MetricNameLabel: float64(len(r.table.Metrics()))}}
	for _, name := range r.table.Labels() {
		stretch.Values[name] = float64(len(r.table.Values(name)))
	}

	return stretch
}

// imagine gives a sample of the dumps' series two hours of values that never
// change, and two hours of random ones.
func (r *reader) imagine() observation {
	var o observation

	stretch := r.count(&o)
	stretch.Length, stretch.Interval = cost.HeadRange, r.ScrapeInterval
	o.low, o.high = stretch, stretch

	for _, class := range []*class{&o.fixed, &o.growing} {
		class.active = class.series
		class.samplesPerSecond = class.series / r.ScrapeInterval.Seconds()
	}

	random := rand.New(rand.NewPCG(1, 1))
	points := int(cost.HeadRange / r.ScrapeInterval)
	times, still, noisy := make([]int64, points), make([]float64, points), make([]float64, points)

	for i := range times {
		times[i] = int64(i) * r.ScrapeInterval.Milliseconds()
		noisy[i] = random.Float64()
	}

	// One series is drawn from each run of rows. A run spans metrics where they are small.
	stride := 1 + r.table.Len()/min(pricedSeries, pricedPoints/points)
	metrics, passed := r.table.Metrics(), 0

	for first := 0; first < r.table.Len(); first += stride {
		weight := min(stride, r.table.Len()-first)

		row := first + random.IntN(weight)
		for row >= passed+metrics[0].Len() {
			metrics, passed = metrics[1:], passed+metrics[0].Len()
		}

		series := withTarget(metrics[0].Series(row - passed))
		o.low.Series = append(o.low.Series, samples.Series{
			Series: cost.Series{Labels: series, Times: times, Values: still}, Weight: float64(weight),
		})
		o.high.Series = append(o.high.Series, samples.Series{
			Series: cost.Series{Labels: series, Times: times, Values: noisy}, Weight: float64(weight),
		})
	}

	return o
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

// observe counts the active series of blocks, and reads the latest samples of some.
func (r *reader) observe(ctx context.Context, folder *blocks.Folder) (observation, error) {
	o := observation{real: true}
	stretch := r.count(&o)

	intervals, natives := map[time.Duration]int{}, 0
	latest := blocks.Selection{From: folder.MaxTime - samples.ActiveWindow.Milliseconds(), To: folder.MaxTime}

	err := folder.Read(ctx, latest, func(series blocks.Series) error {
		if samples.Active(series.Series, folder.MaxTime) {
			interval := cmp.Or(samples.Interval(series.Times), r.ScrapeInterval)
			intervals[interval]++

			class := o.classOf(series.Labels, r.ResourceLabels)
			class.active++
			class.samplesPerSecond += 1 / interval.Seconds()
		}
		if series.Native {
			natives++
		}
		return nil
	})
	if err != nil {
		return observation{}, err
	}

	if natives > 0 {
		r.warn("%d series are native histograms; bytes over the retention price them as floats, which is too low", natives)
	}

	stretch.Interval = cmp.Or(samples.Commonest(intervals), r.ScrapeInterval)
	stretch.Start = max(folder.MinTime, folder.MaxTime-(pricedTime-stretch.Interval).Milliseconds())
	stretch.Length = time.Duration(folder.MaxTime-stretch.Start)*time.Millisecond + stretch.Interval

	if stretch.Series, err = r.draw(ctx, folder, &o, stretch); err != nil {
		return observation{}, err
	}
	o.low, o.high = stretch, stretch

	return o, nil
}

// draw reads a sample of each class's series, weighted to stand for all that the stretch holds.
func (r *reader) draw(ctx context.Context, folder *blocks.Folder, o *observation, stretch samples.Stretch) ([]samples.Series, error) {
	var drawn []samples.Series

	wanted := max(1, min(pricedSeries, pricedPoints/float64(stretch.Length/stretch.Interval)))
	present, taken := map[*class]float64{}, map[*class]float64{}

	selection := blocks.Selection{From: stretch.Start, To: folder.MaxTime, Want: func(series labels.Labels) bool {
		class := o.classOf(series, r.ResourceLabels)
		present[class]++

		return series.Hash()%(1+uint64(class.series/wanted)) == 0 || taken[class] == 0
	}}

	err := folder.Read(ctx, selection, func(series blocks.Series) error {
		taken[o.classOf(series.Labels, r.ResourceLabels)]++

		series.Times, series.Values = slices.Clone(series.Times), slices.Clone(series.Values)
		counter := samples.Counter(series.Labels.Get(model.MetricNameLabel), r.table.Has)
		drawn = append(drawn, samples.Series{Series: series.Series, Counter: counter})

		return nil
	})

	for i := range drawn {
		class := o.classOf(drawn[i].Labels, r.ResourceLabels)
		drawn[i].Weight = present[class] / taken[class]
	}

	return drawn, err
}
