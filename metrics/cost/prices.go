package cost

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/internal/strictyaml"
)

//go:embed prices.yaml
var defaultPriceFile string

// DefaultPriceFile returns the text of the built-in price file, for users to edit.
func DefaultPriceFile() string {
	return defaultPriceFile
}

// Prices are the list prices of managed services. The zero value has no service.
type Prices struct {
	services []service
}

// AllBillDistributions reports whether the prices are only those of a service like Google's.
func (p Prices) AllBillDistributions() bool {
	return len(p.services) > 0 && !slices.ContainsFunc(p.services, func(s service) bool { return !s.Distributions })
}

type priceFile struct {
	Services []service `json:"services"`
}

type service struct {
	Name         string  `json:"name"`
	AsOf         string  `json:"asOf"`
	Confirmed    bool    `json:"confirmed"`
	MonthlyFee   float64 `json:"monthlyFee"`
	Meter        meter   `json:"meter"`
	Per          float64 `json:"per"`
	Tiers        []tier  `json:"tiers"`
	StoragePerGB float64 `json:"storagePerGB"`

	// Distributions bills a histogram as its sum, its count and its buckets that are not empty.
	Distributions bool `json:"distributions"`

	// NativeBucket, unless 0, is what a native histogram's bucket that is not empty counts for on the meter.
	NativeBucket float64 `json:"nativeBucket"`
}

type meter string

const (
	meterSamples meter = "samples"
	meterSeries  meter = "series"
)

type tier struct {
	UpTo float64 `json:"upTo"` // 0 in the last
	USD  float64 `json:"usd" required:"true"`
}

// DefaultPrices returns the built-in prices, which are dated and unconfirmed.
func DefaultPrices() Prices {
	prices, err := ParsePrices("prices.yaml", []byte(defaultPriceFile))
	if err != nil {
		panic(err) // The file is compiled in, and a test reads it.
	}

	return prices
}

// ParsePrices reads a price file in YAML or JSON. Errors begin with its name.
func ParsePrices(name string, text []byte) (Prices, error) {
	var prices Prices

	for doc, err := range strictyaml.Documents(name, bytes.NewReader(text), strictyaml.Options{}) {
		var file priceFile

		if err == nil {
			err = doc.Decode(&file)
		}

		if err != nil {
			return Prices{}, err
		}

		for i, s := range file.Services {
			if err := s.check(prices.services); err != nil {
				return Prices{}, doc.Find(strictyaml.Path("services").Item(i)).Errorf("service %q: %w", s.Name, err)
			}

			prices.services = append(prices.services, s)
		}
	}

	if len(prices.services) == 0 {
		return Prices{}, fmt.Errorf("%s: lists no services", name)
	}

	return prices, nil
}

func (s service) check(earlier []service) error {
	switch {
	case s.Name == "":
		return errors.New("name is missing")
	case slices.ContainsFunc(earlier, func(other service) bool { return other.Name == s.Name }):
		return errors.New("an earlier service has the same name")
	case s.AsOf == "":
		return errors.New("asOf is missing; give the date of the prices")
	case s.Meter != meterSamples && s.Meter != meterSeries:
		return fmt.Errorf("meter is %q; use %s or %s", s.Meter, meterSamples, meterSeries)
	case !isAmount(s.Per) || s.Per < 1:
		return fmt.Errorf("per must be 1 or more: how many %s a tier's price buys", s.Meter)
	case !isAmount(s.MonthlyFee) || !isAmount(s.StoragePerGB) || !isAmount(s.NativeBucket):
		return errors.New("monthlyFee, storagePerGB and nativeBucket must be 0 or more")
	case len(s.Tiers) == 0 || s.Tiers[len(s.Tiers)-1].UpTo != 0:
		return errors.New("tiers must end with one that has no upTo")
	}

	var floor float64

	for i, t := range s.Tiers {
		if !isAmount(t.USD) {
			return fmt.Errorf("tier %d needs a usd of 0 or more", i+1)
		}

		if i < len(s.Tiers)-1 && (!isAmount(t.UpTo) || t.UpTo <= floor) {
			return fmt.Errorf("tier %d needs an upTo above %.0f", i+1, floor)
		}

		floor = t.UpTo
	}

	return nil
}

func isAmount(x float64) bool {
	return x >= 0 && !math.IsInf(x, 1)
}

// Only returns the prices of the one service whose name starts with the given
// text, in any case.
func (p Prices) Only(name string) (Prices, error) {
	var matches []service

	for _, s := range p.services {
		if strings.EqualFold(s.Name, name) {
			return Prices{services: []service{s}}, nil
		}

		if strings.HasPrefix(strings.ToLower(s.Name), strings.ToLower(name)) {
			matches = append(matches, s)
		}
	}

	if len(matches) != 1 {
		return Prices{}, fmt.Errorf("%q does not name one service; choose from %s", name, p.names())
	}

	return Prices{services: matches}, nil
}

func (p Prices) names() string {
	var names []string
	for _, s := range p.services {
		names = append(names, s.Name)
	}

	return strings.Join(names, ", ")
}

// A Bill is one service's charge for a [Month], in US dollars.
type Bill struct {
	Service   string  `json:"service"`
	AsOf      string  `json:"asOf"`
	Confirmed bool    `json:"confirmed"`
	Ingestion float64 `json:"ingestion"` // with any monthly fee
	Storage   float64 `json:"storage"`
	USD       float64 `json:"usd"` // the two together
}

// Bills returns each service's bill for the load with so many bytes stored,
// in the order of the price file.
func (p Prices) Bills(load Load, storedBytes int64) []Bill {
	bills := make([]Bill, 0, len(p.services))

	for _, s := range p.services {
		ingestion := cents(s.MonthlyFee + s.metered(load))
		storage := cents(s.StoragePerGB * float64(storedBytes) / 1e9)

		bills = append(bills, Bill{
			Service: s.Name, AsOf: s.AsOf, Confirmed: s.Confirmed,
			Ingestion: ingestion, Storage: storage, USD: cents(ingestion + storage),
		})
	}

	return bills
}

// Metered returns the highest of the services' charges for usage alone: with no monthly fee, with a free
// allowance at the price of the tier after it, and not rounded. Unlike a bill, it rises with every series.
func (p Prices) Metered(load Load, storedBytes int64) float64 {
	var highest float64

	for _, s := range p.services {
		for len(s.Tiers) > 1 && s.Tiers[0].USD == 0 {
			s.Tiers = s.Tiers[1:]
		}

		highest = max(highest, s.metered(load)+s.StoragePerGB*float64(storedBytes)/1e9)
	}

	return highest
}

// Allocate returns the function that gives a part of a load its share of the highest bill: of
// ingestion by what the service meters, and of storage by bytes. The shares of all parts add up to the bill.
func (p Prices) Allocate(whole Load, storedBytes int64) func(part Load, partBytes int64) float64 {
	bills := p.Bills(whole, storedBytes)
	if len(bills) == 0 {
		return func(Load, int64) float64 { return 0 }
	}

	bill := MostExpensive(bills)
	s := p.services[slices.Index(bills, bill)]

	return func(part Load, partBytes int64) float64 {
		return bill.Ingestion*s.share(part, whole) + bill.Storage*float64(partBytes)/float64(max(1, storedBytes))
	}
}

// Parts returns a part's share of each service's bill for a load, as [Prices.Allocate] gives it of the highest.
func (p Prices) Parts(whole Load, storedBytes int64, part Load, partBytes int64) []Bill {
	bills := p.Bills(whole, storedBytes)

	for i, s := range p.services {
		bill := &bills[i]
		bill.Ingestion = cents(bill.Ingestion * s.share(part, whole))
		bill.Storage = cents(bill.Storage * float64(partBytes) / float64(max(1, storedBytes)))
		bill.USD = cents(bill.Ingestion + bill.Storage)
	}

	return bills
}

// share returns how much of the service's meter a part of a load accounts for.
func (s service) share(part, whole Load) float64 {
	series, perSecond := s.billed(whole)
	partSeries, partPerSecond := s.billed(part)

	if s.Meter == meterSeries && series > perSecond*60 {
		return partSeries / series
	}

	return partPerSecond / max(perSecond, math.SmallestNonzeroFloat64)
}

// billed returns the series and the samples per second that the service counts a load as.
func (s service) billed(load Load) (series, perSecond float64) {
	const sumAndCount = 2

	series, perSecond = float64(load.Series), load.SamplesPerSecond

	switch h := load.Histograms; {
	case s.Distributions:
		series += (sumAndCount-1)*h.NativeSeries + h.NativeBuckets
		perSecond += (sumAndCount-1)*h.NativeSamplesPerSecond + h.NativeBucketsPerSecond - h.EmptyBucketsPerSecond
	case s.NativeBucket > 0:
		series += s.NativeBucket*h.NativeBuckets - h.NativeSeries
		perSecond += s.NativeBucket*h.NativeBucketsPerSecond - h.NativeSamplesPerSecond
	}

	return max(0, series), max(0, perSecond)
}

func (s service) metered(load Load) float64 {
	series, perSecond := s.billed(load)

	amount := perSecond * Month.Seconds()
	if s.Meter == meterSeries {
		amount = max(series, perSecond*60)
	}

	var usd, floor float64

	for _, t := range s.Tiers {
		ceiling := amount
		if t.UpTo > 0 {
			ceiling = min(amount, t.UpTo)
		}

		usd += (ceiling - floor) / s.Per * t.USD
		floor = ceiling
	}

	return usd
}

// MostExpensive returns the highest of the bills, or the zero Bill if there are none.
func MostExpensive(bills []Bill) Bill {
	var highest Bill

	for i, bill := range bills {
		if i == 0 || bill.USD > highest.USD {
			highest = bill
		}
	}

	return highest
}

// BillAt returns one service's bill, or the zero Bill if it has none.
func BillAt(bills []Bill, service string) Bill {
	if at := slices.IndexFunc(bills, func(bill Bill) bool { return bill.Service == service }); at >= 0 {
		return bills[at]
	}

	return Bill{}
}

func cents(usd float64) float64 {
	return math.Round(usd*100) / 100
}
