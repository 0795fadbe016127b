package inspect

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/samples"
)

// A Footprint is what the series cost at one scale.
type Footprint struct {
	Scale float64 `json:"scale"`

	// Series is the fixed series and Scale times the rest. ActiveSeries leaves out those that have ended.
	Series           int64   `json:"series"`
	ActiveSeries     int64   `json:"activeSeries"`
	SamplesPerSecond float64 `json:"samplesPerSecond"`

	// Bytes are those of blocks over the retention.
	Bytes  Range       `json:"bytes"`
	Memory cost.Memory `json:"memory"`

	// Bills are for the high end of Bytes.
	Bills []cost.Bill `json:"bills"`
}

// A Range bounds bytes. From a dump, Low is for values that never change and High
// for random floats. From blocks the values are known, and the two are equal.
type Range struct {
	Low  cost.Bytes `json:"low"`
	High cost.Bytes `json:"high"`
}

func (r *Result) price(o observation, options Options) error {
	var err error

	if r.Current, err = o.footprint(1, options); err != nil {
		return err
	}

	r.Projected = r.Current
	if options.Scale != 1 {
		if r.Projected, err = o.footprint(options.Scale, options); err != nil {
			return err
		}
	}

	r.Budget = options.Budget.Check(r.Projected.usage())
	if len(r.Budget) == 0 || o.growing.active == 0 {
		return nil
	}

	// Bytes are all but linear in the scale, so the search draws a line through two sizes.
	far := r.Projected
	if far.Scale < 2 {
		if far, err = o.footprint(2, options); err != nil {
			return err
		}
	}
	slope := float64(far.Bytes.High.Total-r.Current.Bytes.High.Total) / (far.Scale - 1)

	for i, verdict := range r.Budget {
		r.Budget[i].ExceededAt = verdict.Reach(maxScale, func(scale int64) cost.Usage {
			load := o.load(float64(scale))
			bytes := r.Current.Bytes.High.Total + int64(min(slope*float64(scale-1), 4e18))

			return cost.Usage{Series: load.Series, Bytes: bytes, USD: cost.Dearest(options.Prices.Bills(load, bytes)).USD}
		})
	}

	return nil
}

func (f Footprint) usage() cost.Usage {
	return cost.Usage{Series: f.ActiveSeries, Bytes: f.Bytes.High.Total, USD: cost.Dearest(f.Bills).USD}
}

func (o observation) load(scale float64) cost.Load {
	return cost.Load{
		Series:           int64(math.Round(o.fixed.active + scale*o.growing.active)),
		SamplesPerSecond: o.fixed.samplesPerSecond + scale*o.growing.samplesPerSecond,
	}
}

func (o observation) footprint(scale float64, options Options) (Footprint, error) {
	high := scaled(o.high, scale, options.ResourceLabels)

	dearest, err := high.Over(options.Retention)
	cheapest := dearest
	if err == nil && !o.real {
		cheapest, err = scaled(o.low, scale, options.ResourceLabels).Over(options.Retention)
	}
	if err != nil {
		return Footprint{}, fmt.Errorf("price the series at scale %v: %w", scale, err)
	}

	load := o.load(scale)
	load.TextBytes = high.TextBytes()

	return Footprint{
		Scale:            scale,
		Series:           int64(math.Round(o.fixed.series + scale*o.growing.series)),
		ActiveSeries:     load.Series,
		SamplesPerSecond: load.SamplesPerSecond,
		Bytes:            Range{Low: cheapest.Bytes, High: dearest.Bytes},
		Memory:           load.Memory(),
		Bills:            options.Prices.Bills(load, dearest.Bytes.Total),
	}, nil
}

// scaled multiplies the series that carry a resource label, and the values of those labels.
func scaled(stretch samples.Stretch, scale float64, resourceLabels []string) samples.Stretch {
	stretch.Series = slices.Clone(stretch.Series)
	for i, series := range stretch.Series {
		if slices.ContainsFunc(resourceLabels, series.Labels.Has) {
			stretch.Series[i].Weight *= scale
		}
	}

	stretch.Values = maps.Clone(stretch.Values)
	for name := range stretch.Values {
		if slices.Contains(resourceLabels, name) {
			stretch.Values[name] *= scale
		}
	}

	return stretch
}
