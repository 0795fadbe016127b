package reduce

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/tsdb/tsdbutil"

	"github.com/watchbill/watchbill/internal/promtest"
	"github.com/watchbill/watchbill/metrics/audit"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// billedByGoogle returns the samples per scrape that Google bills: $0.06 per million, at 172,800 scrapes per month.
func billedByGoogle(t *testing.T, option Option) float64 {
	t.Helper()

	at := slices.IndexFunc(option.Bills, func(bill cost.Bill) bool { return bill.Service == "Google" })
	if at < 0 {
		t.Fatalf("%s has the bills %v", option.Name, option.Bills)
	}

	return math.Round(option.Bills[at].USD / 0.06 * 1e6 / 172_800)
}

func googlePrices(t *testing.T) cost.Prices {
	t.Helper()

	prices, err := cost.DefaultPrices().Only("Google")
	if err != nil {
		t.Fatal(err)
	}

	return prices
}

func TestGoogleBillsOnlyTheBucketsThatAreNotEmpty(t *testing.T) {
	data := dataOf(15*time.Second, 10*time.Minute)

	for pod := range 20 {
		for le, perScrape := range map[string]int{"1": 0, "2": 5, "3": 5, "4": 9, "+Inf": 9} {
			data.add(fmt.Sprintf(`wait_bucket{pod="%d",le=%q}`, pod, le), func(i int) float64 { return float64(i * perScrape) })
		}

		data.add(fmt.Sprintf(`wait_sum{pod="%d"}`, pod), counting).add(fmt.Sprintf(`wait_count{pod="%d"}`, pod), counting)
	}

	result := mustRun(t, data, Options{Settings: pricing.Settings{Prices: googlePrices(t)}, Option: "without=pod"})

	if full, merged := billedByGoogle(t, result.Options[0]), billedByGoogle(t, result.Option("without=pod")); full != 20*(2+2) ||
		merged != 2+2 {
		t.Errorf("20 histograms are billed as %v samples per scrape, and their sum as %v", full, merged)
	}
}

func TestNativeHistogramsArePricedAndDropped(t *testing.T) {
	const scrapes, pods, buckets = 40, 10, 9 // Prometheus's test histogram has a zero bucket, and four on each side.

	db := promtest.OpenTSDB(t, 15*24*time.Hour)

	for i := range int64(2 * scrapes) {
		for pod := range pods {
			for _, name := range []string{"wait", "junk"} {
				if name == "wait" || i < scrapes {
					db.AppendHistogram(labels.FromStrings("__name__", name, "pod", fmt.Sprint(pod)), testStart+i*15_000, tsdbutil.GenerateTestHistogram(i))
				}
			}
		}
		db.Commit()
	}
	db.Flush()

	// By the last sample the junk has ended.
	data := mustRead(t, audit.Inputs{Paths: []string{db.DB.Dir()}, At: time.UnixMilli(testStart + (scrapes-1)*15_000)})

	result := mustRun(t, data, Options{
		Settings: pricing.Settings{Prices: googlePrices(t)}, ResourceLabel: "pod",
		Inputs: withRules(`{alert: Slow, expr: "histogram_quantile(0.9, sum(rate(wait[5m]))) > 1"}`),
	})

	if full, dropped := billedByGoogle(t, result.Options[0]), billedByGoogle(t, result.Option("drop-unused")); full != 2*pods*(2+buckets) || dropped != full/2 {
		t.Errorf("billed %v samples per scrape, and %v without the junk", full, dropped)
	}
	if result.Recommended != "drop-unused" || !slices.Equal(result.UnusedMetrics, []string{"junk"}) ||
		result.Option("keep=1/2").Alerts.AtRisk != 1 {
		t.Errorf("%s is recommended, %v are unused, and sampling loses %+v",
			result.Recommended, result.UnusedMetrics, result.Option("keep=1/2").Alerts)
	}
	if data.Length != scrapes*15*time.Second {
		t.Errorf("read %s", data.Length)
	}
}
