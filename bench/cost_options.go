package bench

import (
	"cmp"
	"fmt"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Limits on what is priced.
const (
	longestRetention = 10 * 365 * 24 * time.Hour
	shortestScrape   = 100 * time.Millisecond
	longestScrape    = time.Hour
	mostPricedNodes  = 1000
	mostFailovers    = 1440
	mostEffort       = 30
	mostCounted      = 4e18 // series or bytes, to stay within an int64

	// These are in samples, as effortSamples is.
	mostExactSamples   = 4e9
	mostWrittenSamples = 100e6
)

// effortSamples is what an effort of 1 encodes for one projection: about a second of one core.
const effortSamples = 64e6

// CostOptions say how Prometheus scrapes a fleet, and how it is priced.
// The zero CostOptions are the defaults of watchbill cost.
type CostOptions struct {
	// Retention is how long samples are kept, and how long every pipeline runs. Left out, it is 15 days.
	Retention time.Duration
	// ScrapeInterval, left out, is 15 seconds.
	ScrapeInterval time.Duration
	// Jitter makes each scrape late by a seeded, uniform time of up to this much.
	Jitter time.Duration
	// Nodes, left out, is 3.
	Nodes int
	// FailoversPerDay is how often some node is replaced by a process with a new instance label.
	FailoversPerDay float64

	// Prices, left out, are the built-in ones.
	Prices *cost.Prices
	// Budget is checked against each result.
	Budget cost.Budget

	// Effort scales the work spent on each projection, which at 1 is about a
	// second of one core. What takes up to twice that is measured. Left out, it is 1.
	Effort float64
	// Exact measures every sample, whatever the effort.
	Exact bool
}

// A LimitError says that what was asked is out of range or too large. It is the caller's to mend.
type LimitError struct{ error }

func (e LimitError) Unwrap() error { return e.error }

func pastLimit(format string, args ...any) error {
	return LimitError{fmt.Errorf(format, args...)}
}

// resolved fills in the defaults and checks the result.
func (o CostOptions) resolved() (CostOptions, error) {
	o.Retention = cmp.Or(o.Retention, 15*24*time.Hour)
	o.ScrapeInterval = cmp.Or(o.ScrapeInterval, 15*time.Second)
	o.Nodes = cmp.Or(o.Nodes, 3)
	o.Effort = cmp.Or(o.Effort, 1)

	if o.Prices == nil {
		o.Prices = new(cost.DefaultPrices())
	}

	scrape := model.Duration(o.ScrapeInterval)

	switch {
	case o.ScrapeInterval < shortestScrape || o.ScrapeInterval > longestScrape || o.ScrapeInterval%time.Millisecond != 0:
		return o, pastLimit("--scrape-interval %s is out of range; it must be whole milliseconds from 100ms to the limit of 1h", o.ScrapeInterval)
	case o.Retention < o.ScrapeInterval || o.Retention > longestRetention:
		return o, pastLimit("--retention %s is out of range; it must be from the scrape interval, %s, to the limit of 10y", model.Duration(o.Retention), scrape)
	case o.Jitter < 0 || o.Jitter >= o.ScrapeInterval/2:
		return o, pastLimit("--jitter %s is out of range; it must be less than half the scrape interval of %s", model.Duration(o.Jitter), scrape)
	case o.Nodes < 1 || o.Nodes > mostPricedNodes:
		return o, pastLimit("--nodes %d is out of range; it must be from 1 to the limit of %d", o.Nodes, mostPricedNodes)
	case !(o.FailoversPerDay >= 0 && o.FailoversPerDay <= o.mostFailovers()):
		return o, pastLimit("--failovers-per-day %g is out of range; with these nodes and scrapes it must be from 0 to %g", o.FailoversPerDay, o.mostFailovers())
	case !(o.Effort > 0 && o.Effort <= mostEffort):
		return o, pastLimit("--effort %g is out of range; it must be above 0 and up to the limit of %d", o.Effort, mostEffort)
	}

	return o, nil
}

// mostFailovers leaves each process two scrapes.
func (o CostOptions) mostFailovers() float64 {
	return min(mostFailovers, float64(o.Nodes)*float64(12*time.Hour)/float64(o.ScrapeInterval))
}

func (o CostOptions) settings() CostSettings {
	return CostSettings{
		RetentionSeconds:      o.Retention.Seconds(),
		ScrapeIntervalSeconds: o.ScrapeInterval.Seconds(),
		JitterSeconds:         o.Jitter.Seconds(),
		Nodes:                 o.Nodes,
		FailoversPerDay:       o.FailoversPerDay,
	}
}

func (o CostOptions) scraping() forecast.Scraping {
	return forecast.Scraping{Retention: o.Retention, Interval: o.ScrapeInterval, Jitter: o.Jitter, FailoversPerDay: o.FailoversPerDay}
}
