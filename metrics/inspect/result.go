package inspect

import (
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/internal/gap"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/internal/promdata"
	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// A Result is what was found. Rankings, savings and prices go by the active series.
type Result struct {
	// While one of Gaps is open, Unused and Savings are measurements and no advice.
	Gaps gap.List `json:"gaps"`

	Sources []Source `json:"sources"`
	Match   string   `json:"match,omitempty"`

	// Series counts every distinct series, also those that have ended: in a folder all, and on a server those of the last day.
	Series  int      `json:"series"`
	Metrics []Metric `json:"metrics"` // the most active series first
	Labels  []Label  `json:"labels"`  // the greatest saving first

	// By is the cost by the values of Options.By. Each of these lists has the most expensive first.
	By         []Group `json:"by,omitempty"`
	Jobs       []Group `json:"jobs,omitempty"`
	Namespaces []Group `json:"namespaces,omitempty"`

	// LabelValues are the values with the most series, up to 20 for each label.
	LabelValues []Group `json:"labelValues,omitempty"`

	Targets   []Target         `json:"targets,omitempty"` // the nearest to its limit first, and then the largest
	Resources *Resources       `json:"resources,omitempty"`
	Growth    *Growth          `json:"growth,omitempty"`
	Stored    *promdata.Stored `json:"stored,omitempty"`

	Dropped *Dropped          `json:"dropped,omitempty"`
	Unused  *Unused           `json:"unused,omitempty"`
	Savings *Savings          `json:"savings,omitempty"`
	Skipped []queries.Skipped `json:"skipped"`
	Why     []Why             `json:"why,omitempty"`

	// ScrapeIntervalSeconds is the assumed interval of dumps, and else the commonest.
	ScrapeIntervalSeconds float64 `json:"scrapeIntervalSeconds"`
	RetentionSeconds      float64 `json:"retentionSeconds"`

	// Service is the most expensive for the whole account. Every USD outside the bills is per month there.
	Service string `json:"service,omitempty"`

	Current   Footprint      `json:"current"`
	Projected Footprint      `json:"projected"`
	Budget    []cost.Verdict `json:"budget,omitempty"` // of Projected; ExceededAt is a scale

	Assumptions []string `json:"assumptions"`
	Warnings    []string `json:"warnings"`

	matchers []*labels.Matcher
	inputs   audit.Inputs
	evidence *queries.Set
}

// The kinds of source.
const (
	kindDump   = "dump"
	kindURL    = "url"
	kindBlocks = "blocks"
	kindServer = "prometheus"
)

// A Source is one thing that was read.
type Source struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // dump, url, blocks or prometheus

	// SampleLines counts a dump's lines of samples, and Repeated those whose series was known already.
	SampleLines int `json:"sampleLines,omitempty"`
	Repeated    int `json:"repeated,omitempty"`
}

// A Metric is the series of one name. A classic histogram's buckets, sum and count are three.
type Metric struct {
	Name           string   `json:"name"`
	Series         int      `json:"series"` // also those that have ended
	ActiveSeries   int      `json:"activeSeries"`
	ResourceSeries int      `json:"resourceSeries"`
	Labels         []string `json:"labels"`

	// NativeBuckets counts the buckets that are not empty, in a native histogram.
	NativeBuckets int `json:"nativeBuckets,omitempty"`

	Cost
}

// A Cost is a share of the whole. The shares of all series add up to the current footprint.
type Cost struct {
	SamplesPerSecond float64 `json:"samplesPerSecond"`
	Bytes            int64   `json:"bytes"` // of blocks over the retention; from a dump, at most
	USD              float64 `json:"usd"`
}

// A Group is the active series with the same values of some labels. A label that they lack is empty.
type Group struct {
	Labels map[string]string `json:"labels"`
	Series int               `json:"series"`

	Cost

	// IntervalSeconds is the commonest time between their samples.
	IntervalSeconds float64 `json:"intervalSeconds"`

	// UnusedSeries are those of metrics that nothing reads.
	UnusedSeries int `json:"unusedSeries"`
}
