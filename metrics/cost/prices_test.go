package cost_test

import (
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/metrics/cost"
)

func TestDefaultPrices(t *testing.T) {
	tests := []struct {
		name   string
		load   cost.Load
		stored int64
		want   []float64 // Grafana, Amazon, Google, Azure, in whole dollars
	}{
		{"300,000 series at 15 s", cost.Load{Series: 300_000, SamplesPerSecond: 20_000}, 0, []float64{6694, 1924, 3088, 829}},
		{"and a terabyte stored", cost.Load{Series: 300_000, SamplesPerSecond: 20_000}, 1e12, []float64{6694, 1954, 3088, 829}},
		{"slow scrapes still pay for series", cost.Load{Series: 30_000, SamplesPerSecond: 100}, 0, []float64{149, 23, 16, 4}},
		{"the last tiers", cost.Load{Series: 6_000_000, SamplesPerSecond: 400_000}, 0, []float64{132_094, 21_487, 34_483, 16_589}},
		{"nothing", cost.Load{}, 0, []float64{19, 0, 0, 0}},
	}

	for _, test := range tests {
		var got []float64

		for _, bill := range cost.DefaultPrices().Bills(test.load, test.stored) {
			got = append(got, math.Round(bill.USD))
		}

		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
	}
}

func TestMeteredLeavesOutTheFeeAndTheAllowance(t *testing.T) {
	prices, err := cost.DefaultPrices().Only("Grafana")
	if err != nil {
		t.Fatal(err)
	}

	for series, want := range map[int64]float64{0: 0, 2000: 2 * 6.5, 150_000: 100*6.5 + 50*5.9} {
		if got := prices.Metered(cost.Load{Series: series}, 0); math.Abs(got-want) > 1e-9 {
			t.Errorf("%d series: got $%v, want $%v", series, got, want)
		}
	}
}

func TestBadPriceFilesNameTheCause(t *testing.T) {
	const good = "services:\n  - name: Ours\n    asOf: 2026-01-01\n    meter: samples\n    per: 1e6\n    tiers: [{upTo: 5, usd: 1}, {usd: 2}]\n"

	if _, err := cost.ParsePrices("ours.yaml", []byte("\ufeff"+strings.ReplaceAll(good, "\n", "\r\n"))); err != nil {
		t.Errorf("as Windows saves it: %v", err)
	}

	for _, test := range []struct{ old, new, want string }{
		{"tiers", "teirs", ":6: unknown key \"teirs\""},
		{"usd: 2", "usd: $2", ":6: services[0].tiers[1].usd: expected a number"},
		{"samples", "bytes", "use samples or series"},
		{"1e6", "1e-320", "per must be 1 or more"},
		{"upTo: 5", "upTo: 5,000", "a number has a comma before 000"},
		{"usd: 2", "usd: 2,50", "a number has a comma before 50"},
		{"usd: 2", "usd:2", "unknown key \"usd:2\""},
		{"services:\n", "", "choose from services"},
		{"[{upTo: 5, usd: 1}, {usd: 2}]", "{usd: 2}", "tiers: expected a list"},
		{"{usd: 2}", "2", "tiers[1]: expected keys"},
		{"meter:", "confirmed: maybe\n    meter:", ":4: services[0].confirmed: expected true or false"},
		{"usd: 2", "usd: -2", "tier 2 needs a usd"},
		{"usd: 2", "usd: .nan", "expected a number"},
		{"upTo: 5, usd: 1", "upTo: 5", "tiers[0].usd is missing"},
		{"upTo: 5, ", "", "tier 1 needs an upTo"},
		{", {usd: 2}", "", "must end with one that has no upTo"},
		{"asOf: 2026-01-01", "", "asOf is missing"},
		{good, "", "lists no services"},
		{good, good + "---\n" + good, "the same name"},
	} {
		_, err := cost.ParsePrices("ours.yaml", []byte(strings.Replace(good, test.old, test.new, 1)))
		if err == nil || !strings.HasPrefix(err.Error(), "ours.yaml:") || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q for %q: got %v, want %q", test.new, test.old, err, test.want)
		}
	}
}

func TestOnlyOneService(t *testing.T) {
	prices, err := cost.DefaultPrices().Only("graf")
	if bills := prices.Bills(cost.Load{}, 0); err != nil || len(bills) != 1 || bills[0].Service != "Grafana Cloud Pro" {
		t.Errorf("graf: %v, %v", bills, err)
	}

	if _, err := cost.DefaultPrices().Only("a"); err == nil || !strings.Contains(err.Error(), "Amazon, Google, Azure") {
		t.Errorf("a could be two services: %v", err)
	}
}

func TestBudget(t *testing.T) {
	var budget gate.Budget

	if err := budget.Add("series=1.4k, bytes=2GiB,USD=$30,series=+5%,samplesPerSecond=3", cost.Measures()); err != nil {
		t.Fatal(err)
	}

	want := []cost.Verdict{
		{Resource: cost.ResourceSeries, Most: 1400, Used: 1400},
		{Resource: cost.ResourceBytes, Most: 2 << 30, Used: 2<<30 + 1, Exceeded: true},
		{Resource: cost.ResourceUSD, Most: 30, Used: 12},
	}
	if diff := cmp.Diff(want, cost.Usage{Series: 1400, Bytes: 2<<30 + 1, USD: 12}.Check(budget)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	over := cost.Verdict{Resource: cost.ResourceUSD, Most: 65.3, Used: 1234.56, Exceeded: true}
	if got, want := over.String(), "$1,234.56 per month is over the budget of $65.30 per month"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}

	fourteenEach := func(size int64) cost.Usage { return cost.Usage{Series: 14 * size} }
	if series, bytes := want[0].Reach(1e9, fourteenEach), want[1].Reach(1e9, fourteenEach); series != 101 || bytes != 0 {
		t.Errorf("reached at %d and %d, want 101 and never", series, bytes)
	}

	for _, bad := range []string{"", "series", "samples=3", "series=-1", "usd=NaN", "bytes=lots", "series=1,000", "series=1,series=2", "series=5GB"} {
		if err := new(gate.Budget).Add(bad, cost.Measures()); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}
