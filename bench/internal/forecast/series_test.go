package forecast_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/placement"
	"github.com/watchbill/watchbill/metrics/cost"
)

// everySelection returns each subset of the labels.
func everySelection(names ...string) []string {
	selections := []string{"none"}

	for subset := 1; subset < 1<<len(names); subset++ {
		var chosen []string

		for i, name := range names {
			if subset>>i&1 == 1 {
				chosen = append(chosen, name)
			}
		}

		selections = append(selections, strings.Join(chosen, ","))
	}

	return selections
}

// scrapeInto scrapes a node as Prometheus would, and returns the length of the text.
func scrapeInto(t *testing.T, values map[string][]float64, node *exportingNode, instance string) int {
	t.Helper()

	response := httptest.NewRecorder()
	node.ServeHTTP(response, nil)
	parser := textparse.NewPromParser(bytes.Clone(response.Body.Bytes()), labels.NewSymbolTable(), false)

	for {
		entry, err := parser.Next()
		if errors.Is(err, io.EOF) {
			return response.Body.Len()
		} else if err != nil {
			t.Fatal(err)
		}

		if entry == textparse.EntrySeries {
			var series labels.Labels

			_, _, v := parser.Series()
			parser.Labels(&series)
			name := labels.NewBuilder(series).Set("job", "watchbill").Set("instance", instance).Labels().String()
			values[name] = append(values[name], v)
		}
	}
}

func TestSamplesAreWhatNodesExportUnderEveryLabelSet(t *testing.T) {
	const rounds = 14 // past the start of some pipelines' maintenance

	for _, selection := range everySelection("pipeline", "ruleset", "field", "rule", "action", "region", "round") {
		fleet := pricedFleet{pipelines: 9, ruleset: "six", labels: selection, options: bench.CostOptions{Retention: rounds * 15 * time.Second}}
		want, got := map[string][]float64{}, map[string][]float64{}

		var textBytes int64

		for i, node := range exportingNodes(t, fleet.study(t), 3) {
			for round := range rounds {
				if length := scrapeInto(t, want, node, placement.NodeName(i)+":9478"); round == rounds-1 {
					textBytes += int64(length)
				}
			}
		}

		for _, s := range fleet.samples(t) {
			got[s.Labels.String()] = s.Values
		}

		if !maps.EqualFunc(want, got, slices.Equal) {
			t.Fatalf("labels %s (-exported +priced):\n%s", selection, cmp.Diff(want, got))
		}

		// Under the round label the values' digits are estimated.
		tolerance := 0.0
		if strings.Contains(selection, "round") {
			tolerance = 0.04
		}

		if price := fleet.price(t); price.Series != int64(len(want)) || math.Abs(shareOff(price.ScrapeBytes, textBytes)) > tolerance {
			t.Errorf("labels %s: priced %d series in %d bytes; the nodes export %d in %d", selection, price.Series, price.ScrapeBytes, len(want), textBytes)
		}
	}
}

func TestExportedFieldsArePricedForThePipelinesThatExportThem(t *testing.T) {
	exporting := strings.NewReplacer("restless", "exporting", "ruleset: five", "ruleset: five\n      export: [pipeline.latency, pipeline.queue]", "north", "west").Replace(restless)

	// Five reads the latency, so only the queue is new. No pipeline in the north exports it.
	for labels, want := range map[string]int64{"pipeline,field,rule": 10, "region,field,rule": 3, "none": 1} {
		fleet := pricedFleet{documents: restless + "---" + exporting, labels: labels, options: bench.CostOptions{Retention: time.Hour, Nodes: 1}}
		price, series := fleet.price(t), fleet.samples(t)
		queues := slices.DeleteFunc(slices.Clone(series), func(s cost.Series) bool { return s.Labels.Get("__name__") != "watchbill_pipeline_queue_length" })
		priced := price.ByMetric[slices.IndexFunc(price.ByMetric, func(m bench.MetricCost) bool { return m.Metric == "watchbill_pipeline_queue_length" })]

		if priced.Series != want || int64(len(queues)) != want || priced.Bytes == 0 || price.Series != int64(len(series)) || slices.Max(queues[0].Values) <= 0 {
			t.Errorf("labels %s: %d series with %d queues; priced %d with %+v", labels, len(series), len(queues), price.Series, priced)
		}
	}
}

func TestTheGivenShareOfScrapesIsLate(t *testing.T) {
	for _, share := range []float64{0, 0.02, 0.3, 1} {
		times := pricedFleet{pipelines: 1, options: bench.CostOptions{Retention: 8 * time.Hour, Nodes: 1, LateShare: share}}.samples(t)[0].Times
		late := slices.DeleteFunc(slices.Clone(times), func(t int64) bool { return t%15_000 == 3750 })

		if got := float64(len(late)) / float64(len(times)); math.Abs(got-share) > 0.001 {
			t.Errorf("%g of the scrapes are late, want %g", got, share)
		}
	}
}

func TestAFailoverStartsTheMovedSeriesAfresh(t *testing.T) {
	// One failover an hour, at half past: the one node is replaced at 0:30 and 1:30.
	fleet := pricedFleet{pipelines: 2, labels: "none", options: bench.CostOptions{Retention: 2 * time.Hour, Nodes: 1, FailoversPerDay: 24}}

	type life struct {
		Instance    string
		First, Last float64
		Stale       bool
	}

	var got []life

	for _, s := range fleet.samples(t) {
		if s.Labels.Get("__name__") == "watchbill_rounds_total" {
			values := slices.DeleteFunc(slices.Clone(s.Values), value.IsStaleNaN)
			got = append(got, life{s.Labels.Get("instance"), values[0], values[len(values)-1], len(values) < len(s.Values)})
		}
	}

	want := []life{{"node-0:9478", 2, 240, true}, {"node-1:9478", 2, 480, true}, {"node-2:9478", 2, 240, false}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	if price := fleet.price(t); price.SeriesEverSeen != 3*price.Series {
		t.Errorf("%d series ever seen, of %d active", price.SeriesEverSeen, price.Series)
	}
}

func TestScrapesSeeTheRoundsThatAreDue(t *testing.T) {
	for interval, want := range map[time.Duration][]float64{
		5 * time.Second:  {1, 1, 1, 2, 2, 2},
		60 * time.Second: {2, 6, 10, 14, 18, 22}, // the one node is scraped a quarter of an interval in
	} {
		fleet := pricedFleet{pipelines: 1, options: bench.CostOptions{Retention: 6 * interval, ScrapeInterval: interval, Nodes: 1}}

		for _, s := range fleet.samples(t) {
			if s.Labels.Get("__name__") == "watchbill_rounds_total" && !slices.Equal(s.Values, want) {
				t.Errorf("scraped every %s, the rounds are %v, want %v", interval, s.Values, want)
			}
		}
	}
}
