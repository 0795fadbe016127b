package cost

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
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

type priceFile struct {
	Services []service `yaml:"services"`
}

type service struct {
	Name         string  `yaml:"name"`
	AsOf         string  `yaml:"asOf"`
	Confirmed    bool    `yaml:"confirmed"`
	MonthlyFee   float64 `yaml:"monthlyFee"`
	Meter        meter   `yaml:"meter"`
	Per          float64 `yaml:"per"`
	Tiers        []tier  `yaml:"tiers"`
	StoragePerGB float64 `yaml:"storagePerGB"`
}

type meter string

const (
	meterSamples meter = "samples"
	meterSeries  meter = "series"
)

type tier struct {
	UpTo float64  `yaml:"upTo"` // 0 in the last
	USD  *float64 `yaml:"usd"`  // a pointer, so that a forgotten price is not free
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
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)

	var prices Prices

	for {
		var file priceFile

		if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Prices{}, fmt.Errorf("%s: %s", name, plainly(err))
		}

		for _, s := range file.Services {
			if err := s.check(prices.services); err != nil {
				return Prices{}, fmt.Errorf("%s: service %d (%q): %w", name, len(prices.services)+1, s.Name, err)
			}

			prices.services = append(prices.services, s)
		}
	}

	if len(prices.services) == 0 {
		return Prices{}, fmt.Errorf("%s: lists no services", name)
	}

	return prices, nil
}

// complaints are the decoder's, which name Go types, with what to say instead. The first match counts.
var complaints = []struct {
	pattern *regexp.Regexp
	plain   string
}{
	// Between braces, a comma ends a number and what follows it reads as a key.
	{regexp.MustCompile(`field (\d[\d.]*) not found in type cost.tier`), "a number has a comma before $1; write it like 10_000 or 6.50"},
	{regexp.MustCompile(`field (.*) not found in type cost.tier`), "unknown key $1; write a tier like { upTo: 10_000, usd: 6.50 }"},
	{regexp.MustCompile(`field (.*) not found in type cost.service`), "unknown key $1; choose from name, asOf, confirmed, monthlyFee, meter, per, tiers, storagePerGB"},
	{regexp.MustCompile(`field (.*) not found in type .*`), "unknown key $1; a price file has only services"},
	{regexp.MustCompile(`cannot unmarshal !!str (.*) into float64`), "cannot read $1 as a number; write only digits and a decimal point, unquoted"},
	{regexp.MustCompile(`cannot unmarshal !!\w+ (.*) into bool`), "cannot read $1; write true or false"},
	{regexp.MustCompile(`cannot unmarshal .* into cost.priceFile`), `the file must start with "services:"`},
	{regexp.MustCompile(`cannot unmarshal .* into \[\]cost.(\w+)`), `${1}s must be a list; start each with "- "`},
	{regexp.MustCompile(`cannot unmarshal .* into cost.(service|tier)`), "a $1 must be keys with their values"},
}

// plainly returns the first of the decoder's complaints, in the file's own terms.
func plainly(err error) string {
	text := strings.TrimPrefix(err.Error(), "yaml: ")
	if mistyped, ok := errors.AsType[*yaml.TypeError](err); ok {
		text = mistyped.Errors[0]
	}

	for _, c := range complaints {
		if c.pattern.MatchString(text) {
			return c.pattern.ReplaceAllString(text, c.plain)
		}
	}

	return text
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
	case !isAmount(s.MonthlyFee) || !isAmount(s.StoragePerGB):
		return errors.New("monthlyFee and storagePerGB must be 0 or more")
	case len(s.Tiers) == 0 || s.Tiers[len(s.Tiers)-1].UpTo != 0:
		return errors.New("tiers must end with one that has no upTo")
	}

	var floor float64

	for i, t := range s.Tiers {
		if t.USD == nil || !isAmount(*t.USD) {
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
	var (
		names   []string
		matches []service
	)

	for _, s := range p.services {
		if strings.EqualFold(s.Name, name) {
			return Prices{services: []service{s}}, nil
		}

		if strings.HasPrefix(strings.ToLower(s.Name), strings.ToLower(name)) {
			matches = append(matches, s)
		}

		names = append(names, s.Name)
	}

	if len(matches) != 1 {
		return Prices{}, fmt.Errorf("%q does not name one service; choose from %s", name, strings.Join(names, ", "))
	}

	return Prices{services: matches}, nil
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

func (s service) metered(load Load) float64 {
	amount := load.SamplesPerSecond * Month.Seconds()
	if s.Meter == meterSeries {
		amount = max(float64(load.Series), load.SamplesPerSecond*60)
	}

	var usd, floor float64

	for _, t := range s.Tiers {
		ceiling := amount
		if t.UpTo > 0 {
			ceiling = min(amount, t.UpTo)
		}

		usd += (ceiling - floor) / s.Per * *t.USD
		floor = ceiling
	}

	return usd
}

// Dearest returns the highest of the bills, or the zero Bill if there are none.
func Dearest(bills []Bill) Bill {
	var dearest Bill

	for i, bill := range bills {
		if i == 0 || bill.USD > dearest.USD {
			dearest = bill
		}
	}

	return dearest
}

func cents(usd float64) float64 {
	return math.Round(usd*100) / 100
}
