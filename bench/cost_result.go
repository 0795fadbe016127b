package bench

import "github.com/watchbill/watchbill/metrics/cost"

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
	// EffortToBound, if not 0, says that Error is no bound: the documents have events
	// after the time simulated, or a queue is still growing. It is the effort that would simulate them.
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

// CostSettings are the options that a result was priced under.
type CostSettings struct {
	RetentionSeconds      float64 `json:"retentionSeconds"`
	ScrapeIntervalSeconds float64 `json:"scrapeIntervalSeconds"`
	JitterSeconds         float64 `json:"jitterSeconds"`
	LateShare             float64 `json:"lateShare,omitempty"`
	Nodes                 int     `json:"nodes"`
	FailoversPerDay       float64 `json:"failoversPerDay"`
}

// A Costing is what each ruleset's telemetry costs, and why.
type Costing struct {
	Settings CostSettings `json:"settings"`
	// Service is the most expensive for the first ruleset. Savings and scenarios are all
	// priced at it, since a difference between two services' bills is a saving at neither.
	Service string       `json:"service"`
	Results []CostResult `json:"results"`
	// Warnings are those of the study, and say which errors are not bounded.
	Warnings []string `json:"warnings,omitempty"`

	// inputWarnings are the study's alone. The page gives the others in its answer.
	inputWarnings []string

	// divided says that each ruleset has pipelines of its own. Total is then their sum, if they have one.
	divided bool
	total   *total
}

// A CostResult is a [Price] with its causes.
type CostResult struct {
	Price

	// ByLabel has what aggregating each label away would save. Savings do not add up.
	ByLabel []Saving `json:"byLabel"`
	// ByRule has what the ruleset would save without each rule. As the pipelines
	// then behave differently, a saving of bytes can be negative.
	ByRule []Saving `json:"byRule"`
	// WhatIf has the cost under other settings, one changed at a time.
	WhatIf []Scenario `json:"whatIf"`
	// Growth has the cost of up to 50 times as many pipelines of the same kind, scaled from
	// this one. It is empty without the pipeline label, when the series do not grow.
	Growth []Growth `json:"growth"`
}

// A Saving is what would be saved without a label or a rule.
type Saving struct {
	Name   string `json:"name"`
	Series int64  `json:"series"`
	Bytes  int64  `json:"bytes"`
	// USD is per month, at the [Costing]'s Service.
	USD float64 `json:"usd"`
	// Unpriced, if not empty, says why Bytes and USD are unknown, such as that a pipeline would stall.
	Unpriced string `json:"unpriced,omitempty"`
}

// A Scenario is the cost under one changed setting.
type Scenario struct {
	// Change is the flag that makes it so, such as "--jitter 100ms".
	Change         string `json:"change"`
	Series         int64  `json:"series"`
	SeriesEverSeen int64  `json:"seriesEverSeen"`
	Bytes          int64  `json:"bytes"`
	// USD is per month, at the [Costing]'s Service.
	USD float64 `json:"usd"`
	// Unpriced, if not empty, says why Bytes and USD are unknown.
	Unpriced string `json:"unpriced,omitempty"`
}

// Growth is the cost of some number of pipelines.
type Growth struct {
	Pipelines int64       `json:"pipelines"`
	Series    int64       `json:"series"`
	Bytes     int64       `json:"bytes"`
	Bills     []cost.Bill `json:"bills"`
}
