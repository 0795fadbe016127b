package fleet_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/fleet/store"
	"github.com/watchbill/watchbill/internal/embedded"
)

// A family is one metric of the pipelines, as a node exported it. It is also the kind of Collector that
// client_golang recommends for values that are kept elsewhere.
type family struct {
	options prometheus.Opts
	kind    prometheus.ValueType
	labels  []string
	series  []labelledValue
}

type labelledValue struct {
	labels []string
	value  float64
}

func familiesOf(b *testing.B, node *testNode) (families []*family) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	parsed, err := parser.TextToMetricFamilies(node.get("/metrics").Body)
	check(b, err)

	for name, scraped := range parsed {
		f := &family{options: prometheus.Opts{Name: name, Help: scraped.GetHelp()}, kind: prometheus.GaugeValue}
		if scraped.GetType() == dto.MetricType_COUNTER {
			f.kind = prometheus.CounterValue
		}

		for _, label := range scraped.Metric[0].Label {
			f.labels = append(f.labels, label.GetName())
		}

		for _, metric := range scraped.Metric {
			series := labelledValue{value: metric.GetCounter().GetValue() + metric.GetGauge().GetValue()}
			for _, label := range metric.Label {
				series.labels = append(series.labels, label.GetValue())
			}
			f.series = append(f.series, series)
		}

		if slices.Contains(f.labels, "pipeline") {
			families = append(families, f)
		}
	}

	return families
}

func (f *family) desc() *prometheus.Desc {
	return prometheus.NewDesc(f.options.Name, f.options.Help, f.labels, nil)
}

func (f *family) Describe(descs chan<- *prometheus.Desc) { descs <- f.desc() }

func (f *family) Collect(metrics chan<- prometheus.Metric) {
	desc := f.desc()
	for _, series := range f.series {
		metrics <- prometheus.MustNewConstMetric(desc, f.kind, series.value, series.labels...)
	}
}

// vector returns the family as a CounterVec or a GaugeVec.
func (f *family) vector() prometheus.Collector {
	if f.kind == prometheus.CounterValue {
		counters := prometheus.NewCounterVec(prometheus.CounterOpts(f.options), f.labels)
		for _, series := range f.series {
			counters.WithLabelValues(series.labels...).Add(series.value)
		}

		return counters
	}

	gauges := prometheus.NewGaugeVec(prometheus.GaugeOpts(f.options), f.labels)
	for _, series := range f.series {
		gauges.WithLabelValues(series.labels...).Set(series.value)
	}

	return gauges
}

// discard is a response that goes nowhere, so that a scrape is timed without its reader.
type discard struct{ header http.Header }

func (d discard) Header() http.Header          { return d.header }
func (discard) WriteHeader(int)                {}
func (discard) Write(data []byte) (int, error) { return len(data), nil }

// BenchmarkScrape times a scrape of 100,000 series in the text format. The same families, labels and values
// are served by a node, by client_golang's vectors (the stock recipe) and by a custom Collector.
func BenchmarkScrape(b *testing.B) {
	const seriesEach, pipelines = 14, 100_002 / 14

	f := fleetOn(b, startEtcd(b, embedded.Config{NoFsync: true}), store.DefaultPrefix)
	f.apply(setOf(pipelines, actingSpec))
	node := f.add("a")
	f.runTo(3, pipelines)

	vectors, collectors := prometheus.NewRegistry(), prometheus.NewRegistry()
	for _, family := range familiesOf(b, node) {
		vectors.MustRegister(family.vector())
		collectors.MustRegister(family)
	}

	sides := map[string]http.Handler{
		"node":      node.Handler(),
		"stock":     promhttp.HandlerFor(vectors, promhttp.HandlerOpts{}),
		"collector": promhttp.HandlerFor(collectors, promhttp.HandlerOpts{}),
	}

	for side, handler := range sides {
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))

		if lines := strings.Count(response.Body.String(), `pipeline="`); lines != seriesEach*pipelines {
			b.Fatalf("%s serves %d series of pipelines, not %d", side, lines, seriesEach*pipelines)
		}
	}

	for _, encoding := range []string{"identity", "gzip"} {
		b.Run(encoding, func(b *testing.B) {
			request := httptest.NewRequest(http.MethodGet, "/metrics", nil)
			request.Header.Set("Accept-Encoding", encoding)
			times := race{}

			for b.Loop() {
				for side, handler := range sides {
					times.time(side, func() { handler.ServeHTTP(discard{http.Header{}}, request) })
				}
			}

			times.report(b, "")
		})
	}
}
