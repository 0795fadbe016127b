package bench

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A Method says how block bytes were obtained.
type Method string

// The methods.
const (
	// Measured bytes are those of every sample.
	Measured Method = "measured"
	// Projected bytes are scaled from a sample of pipelines, of time, or of both.
	Projected Method = "projected"
)

// A Price is what one ruleset's telemetry costs over its pipelines. It covers the
// pipelines' series, not the nodes' own.
type Price struct {
	Ruleset   string   `json:"ruleset"`
	Pipelines int      `json:"pipelines"`
	Labels    []string `json:"labels"`
	// Environments is the number of those in which it has pipelines.
	Environments int `json:"environments,omitempty"`

	// Series are active at once; under the round label, at their peak.
	Series           int64   `json:"series"`
	SeriesEverSeen   int64   `json:"seriesEverSeen"`
	Samples          int64   `json:"samples"`
	SamplesPerSecond float64 `json:"samplesPerSecond"`
	// NodeSeries are the nodes' own. They count against a budget of series, and in no other figure.
	NodeSeries int64 `json:"nodeSeries"`
	// ScrapeBytes is the text of one scrape of every node, uncompressed.
	ScrapeBytes int64 `json:"scrapeBytes"`

	// Bytes are those of the blocks that hold one retention of samples.
	Bytes          cost.Bytes `json:"bytes"`
	BytesPerSample float64    `json:"bytesPerSample"`
	Method         Method     `json:"method"`
	// Projection is nil if the bytes were measured.
	Projection *Projection `json:"projection,omitempty"`
	// Spreadsheet is what 1 to 2 bytes per sample would have said.
	Spreadsheet ByteRange `json:"spreadsheet"`
	// IndexTooLarge is true if a block's index would pass what Prometheus can write.
	IndexTooLarge bool `json:"indexTooLarge,omitempty"`

	WALBytesPerSample float64     `json:"walBytesPerSample"`
	Disk              cost.Disk   `json:"disk"`
	Memory            cost.Memory `json:"memory"`
	Bills             []cost.Bill `json:"bills"`

	Reads    Reads          `json:"reads"`
	ByMetric []MetricCost   `json:"byMetric"`
	Budget   []cost.Verdict `json:"budget,omitempty"`
}

// A Projection says what projected bytes rest on.
type Projection struct {
	// Error is the share by which the bytes may be off, either way.
	Error float64 `json:"error"`
	// Pipelines were simulated, each for so many seconds of wall-clock time.
	Pipelines int     `json:"pipelines"`
	Seconds   float64 `json:"seconds"`
	// Environments were simulated, each with all its members, of which only the Pipelines were encoded.
	Environments int `json:"environments,omitempty"`
	// EffortToBound, if not 0, says that Error is no bound: the documents have events
	// after the time simulated, a queue is still growing, or members of environments
	// were left out. It is the effort that would simulate them.
	EffortToBound float64 `json:"effortToBound,omitempty"`
}

// A ByteRange includes both its ends.
type ByteRange struct {
	Low  int64 `json:"low"`
	High int64 `json:"high"`
}

// Reads are those of the controllers. A day is 24 hours of wall-clock time.
type Reads struct {
	// PerRound is the mean of one pipeline; PerDay and PerDayByField are over all.
	PerRound      float64          `json:"perRound"`
	PerDay        int64            `json:"perDay"`
	PerDayByField map[string]int64 `json:"perDayByField"`
	// IdleShare is the share made in rounds that took no action.
	IdleShare float64 `json:"idleShare"`
}

// A MetricCost is one metric's part of a [Price].
type MetricCost struct {
	Metric string `json:"metric"`
	Series int64  `json:"series"`
	Bytes  int64  `json:"bytes"`
}

// Grows reports whether the series grow with the pipelines.
func (p Price) Grows() bool { return slices.Contains(p.Labels, metrics.LabelPipeline) }

// Unbounded reports whether the bytes are projected with an error that is not bounded.
func (p Price) Unbounded() bool { return p.Projection != nil && p.Projection.EffortToBound > 0 }

// A MetricReporter takes a benchmark's own units. A *testing.B is one.
type MetricReporter interface {
	ReportMetric(value float64, unit string)
}

// ReportTo gives a benchmark the price's main figures, in units that benchstat
// compares: reads/round (of one pipeline), series, B/sample and retention-B.
func (p Price) ReportTo(b MetricReporter) {
	b.ReportMetric(p.Reads.PerRound, "reads/round")
	b.ReportMetric(float64(p.Series), "series")
	b.ReportMetric(p.BytesPerSample, "B/sample")
	b.ReportMetric(float64(p.Bytes.Total), "retention-B")
}

// A PriceList is prices under the same options.
type PriceList []Price

// Err names each limit of the budget that a price exceeds, if any does.
func (l PriceList) Err() (err error) {
	for _, p := range l {
		if limits := cost.Exceeded(p.Budget); limits != nil {
			err = errors.Join(err, fmt.Errorf("ruleset %q at %d pipelines: %s", p.Ruleset, p.Pipelines, strings.Join(limits, "; ")))
		}
	}

	return err
}

// total adds up the prices of rulesets that divide one fleet among them, under one bill. The options must be resolved.
func (l PriceList) total(options CostOptions) Price {
	sum := Price{Ruleset: fleetName}

	for _, p := range l {
		sum.Pipelines += p.Pipelines
		sum.Series = min(sum.Series+p.Series, mostCounted)
		sum.Bytes.Total = min(sum.Bytes.Total+p.Bytes.Total, mostCounted)
		sum.Reads.PerDay += p.Reads.PerDay

		for _, m := range p.ByMetric {
			if i := slices.IndexFunc(sum.ByMetric, func(other MetricCost) bool { return other.Metric == m.Metric }); i >= 0 {
				sum.ByMetric[i].Series += m.Series
				sum.ByMetric[i].Bytes += m.Bytes
			} else {
				sum.ByMetric = append(sum.ByMetric, m)
			}
		}

		// The error of a sum is at most the largest of its parts'.
		if part := p.Projection; part != nil {
			worst := cmp.Or(sum.Projection, part)
			sum.Projection = &Projection{Error: max(worst.Error, part.Error), EffortToBound: max(worst.EffortToBound, part.EffortToBound)}
		}
	}

	// Each ruleset's rate is rounded, and the sum must not depend on how the series are divided.
	load := options.load(sum.Series)
	sum.SamplesPerSecond, sum.Bills = load.SamplesPerSecond, options.Prices.Bills(load, sum.Bytes.Total)
	sum.Budget = options.usage(sum.Series, sum.Bytes.Total).Check(options.Budget)

	return sum
}
