// Package pricing is the one way from samples to bytes, bills and budgets, with
// the defaults and limits that every command shares.
//
// Samples become [cost.Blocks] through a [Stretch], or through a [cost.Store] where
// they are streamed. [Settings.Estimate] adds the disk, the memory and the bills.
package pricing

import (
	"cmp"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics/cost"
)

// The defaults are Prometheus's retention, and the interval of its example configuration.
const (
	DefaultRetention      = 15 * 24 * time.Hour
	DefaultScrapeInterval = 15 * time.Second
)

// The limits on what is priced.
const (
	minScrapeInterval = 100 * time.Millisecond
	maxScrapeInterval = cost.HeadRange
	maxRetention      = 10 * 365 * 24 * time.Hour
)

// Settings say how series are priced, and what they may cost.
type Settings struct {
	Retention      time.Duration
	ScrapeInterval time.Duration
	Prices         cost.Prices
	Budget         gate.Budget
}

// Resolve fills in the durations that are 0, and checks them.
func (s Settings) Resolve() (Settings, error) {
	s.Retention = cmp.Or(s.Retention, DefaultRetention)
	s.ScrapeInterval = cmp.Or(s.ScrapeInterval, DefaultScrapeInterval)

	switch {
	case s.ScrapeInterval < minScrapeInterval || s.ScrapeInterval > maxScrapeInterval || s.ScrapeInterval%time.Millisecond != 0:
		return s, setting.Errorf("{scrape interval} %s is out of range; it must be whole milliseconds from %s to the limit of %s",
			s.ScrapeInterval, model.Duration(minScrapeInterval), model.Duration(maxScrapeInterval))
	case s.Retention < s.ScrapeInterval || s.Retention > maxRetention:
		return s, setting.Errorf("{retention} %s is out of range; it must be from the scrape interval, %s, to the limit of %s",
			model.Duration(s.Retention), model.Duration(s.ScrapeInterval), model.Duration(maxRetention))
	}

	return s, nil
}

// An Estimate is what a server spends on a load.
type Estimate struct {
	Disk   cost.Disk
	Memory cost.Memory
	Bills  []cost.Bill
}

// Estimate prices a load, given the blocks of one retention of it.
func (s Settings) Estimate(load cost.Load, blocks cost.Blocks) Estimate {
	return Estimate{
		Disk:   load.Disk(blocks),
		Memory: load.Memory(),
		Bills:  s.Prices.Bills(load, blocks.Bytes.Total),
	}
}

// Usage returns what a budget is held against. Dollars are those of the most expensive service.
func (s Settings) Usage(load cost.Load, bytes int64) cost.Usage {
	return cost.Usage{Series: load.Series, Bytes: bytes, USD: cost.MostExpensive(s.Prices.Bills(load, bytes)).USD}
}
