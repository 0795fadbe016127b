package bench

import (
	"cmp"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// Limits on what is priced.
const (
	mostPricedNodes = 1000
	mostFailovers   = 1440
	mostEffort      = 30
	mostCounted     = 4e18 // series or bytes, to stay within an int64

	// These are in samples, as effortSamples is.
	mostExactSamples   = 4e9
	mostWrittenSamples = 100e6
)

// typicalLateShare is about the share of late scrapes on a quiet virtual machine.
const typicalLateShare = 0.02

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
	// LateShare is the share of scrapes, from 0 to 1, that are more than 2 ms late.
	LateShare float64
	// Nodes, left out, is 3.
	Nodes int
	// FailoversPerDay is how often some node is replaced by a process with a new instance label.
	FailoversPerDay float64

	// Prices, left out, are the built-in ones.
	Prices *cost.Prices
	// Budget is checked against each result.
	Budget gate.Budget

	// Effort scales the work spent on each projection, which at 1 is about a
	// second of one core. What takes up to twice that is measured. Left out, it is 1.
	Effort float64
	// Exact measures every sample, whatever the effort.
	Exact bool
}

// resolve fills in the defaults and checks the result.
func (o CostOptions) resolve() (CostOptions, error) {
	settings, err := pricing.Settings{Retention: o.Retention, ScrapeInterval: o.ScrapeInterval}.Resolve()
	if err != nil {
		return o, PastLimit("%w", err)
	}

	o.Retention, o.ScrapeInterval = settings.Retention, settings.ScrapeInterval
	o.Nodes = cmp.Or(o.Nodes, 3)
	o.Effort = cmp.Or(o.Effort, 1)

	if o.Prices == nil {
		o.Prices = new(cost.DefaultPrices())
	}

	switch {
	case o.Jitter < 0 || o.Jitter >= o.ScrapeInterval/2:
		return o, PastLimit("{jitter} %s is out of range; it must be less than half the scrape interval of %s",
			model.Duration(o.Jitter), model.Duration(o.ScrapeInterval))
	case !(o.LateShare >= 0 && o.LateShare <= 1):
		return o, PastLimit("{late scrapes} %g%% is out of range; it must be from 0 to 100%%", 100*o.LateShare)
	case o.Nodes < 1 || o.Nodes > mostPricedNodes:
		return o, PastLimit("{nodes} %d is out of range; it must be from 1 to the limit of %d", o.Nodes, mostPricedNodes)
	case !(o.FailoversPerDay >= 0 && o.FailoversPerDay <= o.mostFailovers()):
		return o, PastLimit("{failovers per day} %g is out of range; with these nodes and scrapes it must be from 0 to %g",
			o.FailoversPerDay, o.mostFailovers())
	case !(o.Effort > 0 && o.Effort <= mostEffort):
		return o, PastLimit("{effort} %g is out of range; it must be above 0 and up to the limit of %d", o.Effort, mostEffort)
	}

	return o, nil
}

// mostFailovers leaves each process two scrapes.
func (o CostOptions) mostFailovers() float64 {
	return min(mostFailovers, float64(o.Nodes)*float64(12*time.Hour)/float64(o.ScrapeInterval))
}

// Settings checks the options, and returns them with their defaults as a result records them.
func (o CostOptions) Settings() (CostSettings, error) {
	o, err := o.resolve()

	return CostSettings{
		RetentionSeconds:      o.Retention.Seconds(),
		ScrapeIntervalSeconds: o.ScrapeInterval.Seconds(),
		JitterSeconds:         o.Jitter.Seconds(),
		LateShare:             o.LateShare,
		Nodes:                 o.Nodes,
		FailoversPerDay:       o.FailoversPerDay,
	}, err
}

func (o CostOptions) pricing() pricing.Settings {
	return pricing.Settings{Retention: o.Retention, ScrapeInterval: o.ScrapeInterval, Prices: *o.Prices, Budget: o.Budget}
}

func (o CostOptions) scraping() forecast.Scraping {
	return forecast.Scraping{
		Retention: o.Retention, Interval: o.ScrapeInterval,
		Jitter: o.Jitter, LateShare: o.LateShare, FailoversPerDay: o.FailoversPerDay,
	}
}

// load returns the load of so many series, under resolved options.
func (o CostOptions) load(series int64) cost.Load {
	return cost.Load{Series: series, SamplesPerSecond: float64(series) / o.ScrapeInterval.Seconds()}
}

// usage returns what a budget is held against. Prometheus counts the nodes' own series against its limits too.
func (o CostOptions) usage(series, bytes int64) cost.Usage {
	usage := o.pricing().Usage(o.load(series), bytes)
	usage.Series += o.nodeSeries()

	return usage
}

func (o CostOptions) nodeSeries() int64 { return int64(o.Nodes * metrics.SeriesPerNode()) }
