package cost

import (
	"fmt"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
)

// Measures are the figures of any series that have a price. A relative limit on the bill also holds
// the cost of usage, since a monthly fee or a free allowance can keep a bill flat while the series double.
func Measures() []gate.Measure {
	return []gate.Measure{
		{Key: "series", Label: "series", Lead: true, Held: true},
		{Key: "bytes", Label: "block bytes", Unit: report.UnitBytes, Lead: true, Held: true},
		{Key: "usd", Label: "monthly bill", Unit: report.UnitMoney, Lead: true, Held: true},
		{Key: "usageUSD", Label: "monthly cost of usage", Unit: report.UnitMoney, Under: "usd"},
		{Key: "samplesPerSecond", Label: "samples per second"},
	}
}

// Subject returns the figures of some series and their bills.
func (p Prices) Subject(name string, load Load, bytes int64, bills []Bill) gate.Subject {
	bill := MostExpensive(bills)

	return gate.Subject{
		Name: name,
		Figures: gate.Figures{
			"series": float64(load.Series), "bytes": float64(bytes), "samplesPerSecond": load.SamplesPerSecond,
			"usd": bill.USD, "usageUSD": p.Metered(load, bytes),
		},
		Notes: []string{fmt.Sprintf("The bill is that of %s, the most expensive service priced. "+
			"The cost of usage leaves out monthly fees and free allowances.", bill.Service)},
	}
}

// GateSettings names the services, with a checksum of their prices that the file's layout does not change.
func (p Prices) GateSettings() map[string]string {
	list := fmt.Sprintf("%s (%s)", p.names(), gate.Checksum(fmt.Append(nil, p)))

	return map[string]string{"the price list (--prices, --service)": list}
}
