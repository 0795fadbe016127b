package inspect

import (
	"math"
	"math/bits"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/internal/cardinality"
	"github.com/watchbill/watchbill/metrics/internal/sources"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// A census is the series that were read.
type census struct {
	active, ended *cardinality.Table

	// rows has, by metric, the facts of each row of the active table.
	rows map[string][]row

	buckets pricing.Buckets

	// rest is the active series that the selector leaves out, which share the bill.
	rest sources.Rest

	// commentBytes is what the dumps hold beside their samples.
	commentBytes int
}

// A row is an active series. Its interval is 0 until that is known.
type row struct {
	pricing.Facts

	// growth is the share by which it grows with the resources: at a scale s it stands for 1 + (s-1) × growth series.
	growth float64
}

func newCensus() *census {
	return &census{active: cardinality.NewTable(), ended: cardinality.NewTable(), rows: map[string][]row{}}
}

// add adds an active series with its latest value, and reports whether it is new.
func (c *census) add(series labels.Labels, value float64, facts pricing.Facts) bool {
	if !c.active.Add(series) {
		return false
	}

	name := c.active.Metric(series.Get(model.MetricNameLabel)).Name // The table's copy holds on to no other label.

	facts.EmptyBucket = c.buckets.Empty(series, value)
	c.rows[name] = append(c.rows[name], row{Facts: facts})

	return true
}

func (c *census) checkSize() error {
	if c.active.Len()+c.ended.Len() > maxSeries {
		return setting.Errorf("more than the limit of %s series; inspect one block or target at a time, or narrow them with {match}",
			humanize.Comma(maxSeries))
	}

	return nil
}

// everySeries returns the active and the ended series in one table.
func (c *census) everySeries() *cardinality.Table {
	if c.ended.Len() == 0 {
		return c.active
	}

	all := cardinality.NewTable()

	for _, metric := range slices.Concat(c.active.Metrics(), c.ended.Metrics()) {
		for i := range metric.Len() {
			all.Add(metric.Series(i))
		}
	}

	return all
}

// floatBytes estimates a sample's size from the bits in which the latest values differ, as XOR encoding stores them.
func floatBytes(values []float64) float32 {
	const unchanged = 0.45 // two bits, and a share of the chunk's header and of the index

	changed := 0
	for i := 1; i < len(values); i++ {
		if flipped := math.Float64bits(values[i]) ^ math.Float64bits(values[i-1]); flipped != 0 {
			// The window of bits that is written only widens within a chunk, so it is about a byte more than this one change needs.
			changed += 8 + 64 - bits.LeadingZeros64(flipped) - bits.TrailingZeros64(flipped)
		}
	}

	return unchanged + float32(changed)/8/float32(max(1, len(values)-1))
}

// lineBytes estimates the size of a series' line in a scrape, which has no job or instance.
func lineBytes(series labels.Labels) int {
	return pricing.LineBytes(series, model.JobLabel, model.InstanceLabel)
}

// totals returns all the active series, and what each unit of scale adds to them.
func (c *census) totals() (all, growing pricing.Tally) {
	for _, metric := range c.active.Metrics() {
		for _, r := range c.rows[metric.Name] {
			all.Add(r.Facts, 1)
			growing.Add(r.Facts, r.growth)
		}
	}

	return all, growing
}

// significant rounds away the last digits of a sum, which depend on the order of its terms.
func significant(x float64) float64 {
	const digits = 11

	if x == 0 {
		return 0
	}

	unit := math.Pow10(digits - int(math.Ceil(math.Log10(math.Abs(x)))))

	return math.Round(x*unit) / unit
}
