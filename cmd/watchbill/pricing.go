package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// pricingFlags say how series are turned into bytes and money.
type pricingFlags struct {
	retention, scrapeInterval time.Duration
	priceFile, service        string
}

func (f *pricingFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()

	durationVar(flags, &f.retention, "retention", pricing.DefaultRetention, "how long Prometheus keeps samples")
	durationVar(flags, &f.scrapeInterval, "scrape-interval", pricing.DefaultScrapeInterval, "time between scrapes")
	flags.StringVar(&f.priceFile, "prices", "",
		"a price file to use instead of the built-in one, which 'watchbill cost --print-prices' prints")
	flags.StringVar(&f.service, "service", "", "price only the service whose name starts with this")
}

// prices checks the flags, and returns the prices that they choose.
func (f *pricingFlags) prices() (cost.Prices, error) {
	if f.retention <= 0 || f.scrapeInterval <= 0 {
		return cost.Prices{}, badInput(errors.New("--retention and --scrape-interval must be above 0"))
	}

	prices := cost.DefaultPrices()

	if f.priceFile != "" {
		text, err := os.ReadFile(f.priceFile)
		if err != nil {
			return cost.Prices{}, badInput(fmt.Errorf("--prices: %w", err))
		}

		if prices, err = cost.ParsePrices(f.priceFile, text); err != nil {
			return cost.Prices{}, badInput(err)
		}
	}

	if f.service == "" {
		return prices, nil
	}

	prices, err := prices.Only(f.service)
	if err != nil {
		return cost.Prices{}, badInput(fmt.Errorf("--service: %w", err))
	}

	return prices, nil
}

// settings checks the flags, and returns them with a budget.
func (f *pricingFlags) settings(budget gate.Budget) (pricing.Settings, error) {
	prices, err := f.prices()

	return pricing.Settings{Retention: f.retention, ScrapeInterval: f.scrapeInterval, Prices: prices, Budget: budget}, err
}

// overBudget returns an error that names each exceeded limit, or nil.
func overBudget(verdicts []cost.Verdict) error {
	exceeded := cost.Exceeded(verdicts)
	if len(exceeded) == 0 {
		return nil
	}

	return errors.New(strings.Join(exceeded, "; "))
}
