package inspect_test

import (
	"math"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/inspect"
)

// googleSamples returns the samples per scrape that Google bills: $0.06 per million, at 172,800 scrapes per month.
func googleSamples(t *testing.T, options inspect.Options) (*inspect.Result, float64) {
	t.Helper()

	var err error

	if options.Prices, err = cost.DefaultPrices().Only("Google"); err != nil {
		t.Fatal(err)
	}

	result := run(t, options)

	return result, math.Round(result.Current.Bills[0].USD / 0.06 * 1e6 / 172_800)
}

func TestGoogleBillsOnlyTheBucketsThatAreNotEmpty(t *testing.T) {
	const histogram = `wait_bucket{pod="N",le="+Inf"} 9
wait_bucket{pod="N",le="1"} 0
wait_bucket{pod="N",le="2"} 5
wait_bucket{pod="N",le="3"} 5
wait_bucket{pod="N",le="4"} 9
wait_sum{pod="N"} 20
wait_count{pod="N"} 9
`

	if result, billed := googleSamples(t, piped(perPod(100, histogram))); result.Series != 700 || billed != 100*(2+2) {
		t.Errorf("%d series are billed as %v samples per scrape", result.Series, billed)
	}
}

func TestAProtobufTarget(t *testing.T) {
	registry := prometheus.NewRegistry()

	for name, buckets := range map[string][]float64{"native": nil, "both": {1, 1000}} {
		histogram := prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Buckets: buckets, NativeHistogramBucketFactor: 2})
		registry.MustRegister(histogram)

		for _, observed := range []float64{1, 2, 4, 4, 64} {
			histogram.Observe(observed)
		}
	}

	server := httptest.NewServer(promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	defer server.Close()

	// A native histogram here has 4 buckets. The classic one has 3, of which 2 are not empty, and a sum and a count.
	for native, want := range map[bool][2]float64{false: {1 + 5, 6 + 4}, true: {2, 6 + 6}} {
		result, billed := googleSamples(t, inspect.Options{Inputs: from(server.URL), NativeHistograms: native})
		if got := [2]float64{float64(result.Series), billed}; got != want {
			t.Errorf("native histograms %t: the series and the billed samples are %v, want %v", native, got, want)
		}
	}
}
