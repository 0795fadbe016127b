package pricing

import (
	"fmt"
	"math"

	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// An Account is the one bill that the studied series share with those that a selector leaves out.
// Fees, free allowances and tiers apply to the whole of it.
//
// Its methods take the studied series, or what a change leaves of them, with the bytes of their blocks. The rest stays as it is.
type Account struct {
	prices    cost.Prices
	rest      Sum
	restBytes int64
}

// Account joins the studied series with the rest, whose samples are taken to be as large as theirs.
func (s Settings) Account(studied Tally, bytes int64, rest Tally) Account {
	return Account{prices: s.Prices, rest: rest.Billed, restBytes: scaled(bytes, rest.Billed.PerSecond, studied.PerSecond)}
}

// Charges are what services bill for the studied series.
type Charges struct {
	// Bills are their part of each service's bill, by what it meters.
	Bills []cost.Bill `json:"bills"`

	// Forwarded is set if remote write sends on only some of them. Only those are billed.
	Forwarded *Volume `json:"forwarded,omitempty"`

	// Account is set if other series are billed with them.
	Account *Whole `json:"account,omitempty"`
}

// A Volume is what a service is sent, and what it stores of that.
type Volume struct {
	ActiveSeries     int64   `json:"activeSeries"`
	SamplesPerSecond float64 `json:"samplesPerSecond"`
	Bytes            int64   `json:"bytes"`
}

// A Whole is all that an account is billed for.
type Whole struct {
	Volume

	Bills []cost.Bill `json:"bills"`
}

// Charges prices the studied series.
func (a Account) Charges(studied Tally, bytes int64) Charges {
	whole, wholeBytes := a.whole(studied, bytes)
	part, partBytes := studied.billed(bytes)

	charges := Charges{Bills: a.prices.Bills(whole, wholeBytes)}

	if part.Series != studied.Load().Series {
		charges.Forwarded = new(volumeOf(part, partBytes))
	}
	if a.rest.Series > 0 {
		charges.Account = &Whole{Volume: volumeOf(whole, wholeBytes), Bills: charges.Bills}
		charges.Bills = a.prices.Parts(whole, wholeBytes, part, partBytes)
	}

	return charges
}

// Allocate returns the function that gives some of the studied series their share of [Charges.Bill].
func (a Account) Allocate(studied Tally, bytes int64) func(part Tally, partBytes int64) float64 {
	share := a.prices.Allocate(a.whole(studied, bytes))

	return func(part Tally, partBytes int64) float64 { return share(part.billed(partBytes)) }
}

func (a Account) whole(studied Tally, bytes int64) (cost.Load, int64) {
	_, bytes = studied.billed(bytes)

	return studied.Billed.plus(a.rest, 1).Load(), bytes + a.restBytes
}

// billed returns the load that services get of the series, and its part of their bytes.
func (t Tally) billed(bytes int64) (cost.Load, int64) {
	if t.Billed != t.Sum {
		bytes = scaled(bytes, t.Billed.BytesPerSecond, t.BytesPerSecond)
	}

	return t.Billed.Load(), bytes
}

func scaled(bytes int64, part, whole float64) int64 {
	if whole <= 0 {
		return 0
	}

	return int64(math.Round(float64(bytes) * part / whole))
}

func volumeOf(load cost.Load, bytes int64) Volume {
	return Volume{ActiveSeries: load.Series, SamplesPerSecond: math.Round(load.SamplesPerSecond*1e6) / 1e6, Bytes: bytes}
}

// WholeBills returns the bills of the whole account.
func (c Charges) WholeBills() []cost.Bill {
	if c.Account != nil {
		return c.Account.Bills
	}

	return c.Bills
}

// Bill returns the series' part of the bill at the service that is the most expensive for the whole account.
func (c Charges) Bill() cost.Bill {
	return cost.BillAt(c.Bills, cost.MostExpensive(c.WholeBills()).Service)
}

// SavedBy returns how far the whole account's bill at that service falls after a change.
func (c Charges) SavedBy(after Charges) float64 {
	before := cost.MostExpensive(c.WholeBills())

	return math.Round((before.USD-cost.BillAt(after.WholeBills(), before.Service).USD)*100) / 100
}

// Explanation says in sentences what the dollars are for, unless that is simply all the studied series.
func (c Charges) Explanation() (sentences []string) {
	if len(c.Bills) > 0 && c.Forwarded != nil {
		sentences = append(sentences, fmt.Sprintf("The server's remote write forwards %s of these series, and dollars are for those alone. "+
			"Bytes, disk and memory are for all of them.", report.Count(c.Forwarded.ActiveSeries)))
	}

	if bill := cost.MostExpensive(c.WholeBills()); len(c.Bills) > 0 && c.Account != nil {
		sentences = append(sentences, fmt.Sprintf("The whole account is billed for %s series, at %s per month at %s. "+
			"A cost here is a part of that bill, and a saving is how far that bill falls.",
			report.Count(c.Account.ActiveSeries), report.Money(bill.USD), bill.Service))
	}

	return sentences
}
