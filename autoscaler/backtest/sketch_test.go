package backtest_test

import (
	"slices"
	"testing"

	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/internal/report"
)

func TestAChartShadesOnlyTheLongestOfManyShortfalls(t *testing.T) {
	// At most 100 pods serve 2,000, so each burst is short for as long as it lasts.
	burst := func(steps int) []float64 { return slices.Concat(held(10, 10-steps), held(3000, steps)) }
	demand := slices.Repeat(slices.Concat(burst(1), burst(2)), 200)

	page := run(t, hpa("web", instant), filesOf(t, demand, nil), backtest.Options{Capacity: 20, Charts: true}).Page()

	chart, _ := page.Charts[0].(report.Lines)
	if len(chart.Bands) != 100 {
		t.Fatalf("%d shortfalls are shaded, want 100", len(chart.Bands))
	}

	for i, band := range chart.Bands {
		// Every 10 minutes have two of the longer bursts, and one is shaded.
		if int(band.From-float64(start.Unix()))/600 != i || band.To != band.From+30 || band.Name != "Short of capacity (the 100 longest of 400 times)" {
			t.Fatalf("band %d is %+v", i, band)
		}
	}
}
