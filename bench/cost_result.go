package bench

import "github.com/watchbill/watchbill/metrics/cost"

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

	// divided says that each ruleset has pipelines of its own. Total is then their sum, unless they share series.
	divided bool
	total   *Price
}

// Prices returns the price of each result.
func (c *Costing) Prices() (prices PriceList) {
	for _, r := range c.Results {
		prices = append(prices, r.Price)
	}

	return prices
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
	// Environments grow in number with the pipelines, and keep their size.
	Environments int64 `json:"environments,omitempty"`
}
