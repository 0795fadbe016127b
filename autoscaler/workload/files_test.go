package workload_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	step       = 15 * time.Second
	cpuTrigger = "{type: cpu, metricType: AverageValue, metadata: {value: '1'}}"
)

var start = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func trigger(query string) string {
	return fmt.Sprintf("{type: prometheus, metadata: {query: %q, threshold: '10'}}", query)
}

// scaledObjects returns versions of the autoscaler of the Deployment web, one for each list of triggers.
func scaledObjects(t *testing.T, triggers ...string) []*autoscaler.Autoscaler {
	t.Helper()

	var text strings.Builder
	for _, list := range triggers {
		fmt.Fprintf(&text, "apiVersion: keda.sh/v1alpha1\nkind: ScaledObject\nmetadata: {name: web}\n"+
			"spec: {scaleTargetRef: {name: web}, minReplicaCount: 1, triggers: [%s]}\n---\n", list)
	}

	manifests, err := autoscaler.Load(strings.NewReader(text.String()), "-")
	must(t, err)

	if len(manifests.Refused) > 0 {
		t.Fatal(manifests.Refused)
	}

	return manifests.Autoscalers
}

// csv writes a row for each value but NaN. The rows begin some time after the start, and are evenly spaced.
func csv(t *testing.T, after, every time.Duration, values ...float64) string {
	t.Helper()

	text := []byte("timestamp,value\n")

	for i, value := range values {
		if !math.IsNaN(value) {
			text = fmt.Appendf(text, "%d,%v\n", start.Add(after+time.Duration(i)*every).Unix(), value)
		}
	}

	path := filepath.Join(t.TempDir(), "values.csv")
	must(t, os.WriteFile(path, text, 0o600))

	return path
}

func readFiles(t *testing.T, options workload.FileOptions, triggers ...string) *workload.History {
	t.Helper()

	options.Step = step

	files, err := workload.ReadFiles(options)
	must(t, err)

	history, err := files.Read(t.Context(), scaledObjects(t, triggers...))
	must(t, err)

	return history
}

func hasWarning(h *workload.History, part string) bool {
	return slices.ContainsFunc(h.Warnings, func(w string) bool { return strings.Contains(w, part) })
}

func TestEachStepHasTheLastRowAtOrBeforeIt(t *testing.T) {
	for name, c := range map[string]struct {
		options workload.FileOptions
		want    workload.Series
	}{
		"a row holds until the next, and the last as long": {
			workload.FileOptions{Loads: []string{csv(t, 0, 2*step, 1, 2, 3)}},
			workload.Series{Values: []float64{1, 1, 2, 2, 3, 3}},
		},
		"rows between two steps are not read": {
			workload.FileOptions{Loads: []string{csv(t, 0, step/3, 1, 9, 9, 2, 9, 9)}},
			workload.Series{Values: []float64{1, 2}},
		},
		"events become a rate per second": {
			workload.FileOptions{Loads: []string{csv(t, 0, time.Second, slices.Repeat([]float64{1}, 18)...)}, Events: true},
			workload.Series{Values: []float64{1, 0.2}},
		},
	} {
		h := readFiles(t, c.options, cpuTrigger)

		near := cmp.Comparer(func(a, b float64) bool { return math.Abs(a-b) < 1e-9 })
		if diff := cmp.Diff(&c.want, h.Demand[0][0], near); diff != "" || !h.Start.Equal(start) {
			t.Errorf("%s: it starts at %v (-want +got):\n%s", name, h.Start, diff)
		}
	}
}

func TestAGapIsListedAndHoldsTheValueBeforeIt(t *testing.T) {
	values := slices.Concat(slices.Repeat([]float64{5}, 100), slices.Repeat([]float64{math.NaN()}, 40), slices.Repeat([]float64{7}, 100))
	h := readFiles(t, workload.FileOptions{Loads: []string{csv(t, 0, step, values...)}, Replicas: csv(t, 10*step, step, 3, 4)}, cpuTrigger)

	if demand := h.Demand[0][0]; !slices.Equal(demand.Missing, []spec.Span{{From: 100, To: 139}}) || demand.Values[139] != 5 {
		t.Errorf("the demand is %+v", demand)
	}

	// The replicas were recorded for only a part of the load's time.
	if !slices.Equal(h.Replicas.Missing, []spec.Span{{From: 0, To: 9}, {From: 12, To: 239}}) {
		t.Errorf("the replicas lack %v", h.Replicas.Missing)
	}

	if recorded := h.Replicas.Recorded(); !math.IsNaN(recorded[9]) || recorded[10] != 3 || h.Replicas.Values[9] != 3 {
		t.Errorf("the replicas are %v, and as recorded %v", h.Replicas.Values, recorded)
	}
}

func TestEachMetricKeepsItsLoadInEveryManifest(t *testing.T) {
	const cpu = cpuTrigger

	requests, renamed := trigger("sum(requests)"), trigger("sum(calls)")

	for name, c := range map[string]struct {
		today, proposed string
		// want has the load of each of the proposed metrics.
		loads, want []float64
		warns       bool
	}{
		"a metric is added in front":    {cpu, requests + "," + cpu, []float64{3, 50}, []float64{50, 3}, false},
		"the first metric is dropped":   {cpu + "," + requests, requests, []float64{3, 50}, []float64{50}, false},
		"the metrics change places":     {cpu + "," + requests, requests + "," + cpu, []float64{3, 50}, []float64{50, 3}, false},
		"a metric is replaced":          {cpu, requests, []float64{3, 50}, []float64{50}, false},
		"a query is rewritten":          {requests + "," + cpu, cpu + "," + renamed, []float64{50, 3}, []float64{3, 50}, false},
		"one load is in the wrong unit": {cpu, requests, []float64{30}, []float64{30}, true},
	} {
		var options workload.FileOptions
		for _, value := range c.loads {
			options.Loads = append(options.Loads, csv(t, 0, step, value, value))
		}

		h := readFiles(t, options, c.today, c.proposed)

		var got []float64
		for _, series := range h.Demand[1] {
			got = append(got, series.Values[0])
		}

		if !slices.Equal(got, c.want) || hasWarning(h, "different units") != c.warns || hasWarning(h, "are not used") {
			t.Errorf("%s: the loads are %v, want %v; the warnings are %q", name, got, c.want, h.Warnings)
		}
	}
}

func TestFilesThatMakeNoHistoryAreRefused(t *testing.T) {
	load := csv(t, 0, step, 1, 2)

	for want, options := range map[string]workload.FileOptions{
		"give column once for each load":             {Loads: []string{load, load}, Columns: []string{"value"}},
		"none of its times lie within those of":      {Loads: []string{load}, Replicas: csv(t, time.Hour, step, 1, 2)},
		"past the limit of 173d":                     {Loads: []string{csv(t, 0, 100*24*time.Hour, 1, 2)}},
		"it scales on cpu and prometheus; give load": {Loads: []string{load}},
	} {
		options.Step = step

		files, err := workload.ReadFiles(options)
		if err == nil {
			_, err = files.Read(t.Context(), scaledObjects(t, cpuTrigger+","+trigger("sum(requests)")))
		}

		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRowsWithoutAValueAtEitherEndAreGaps(t *testing.T) {
	name := filepath.Join(t.TempDir(), "values.csv")
	text := "2026-03-02 00:00:00,\n2026-03-02 00:00:15,2\n2026-03-02 00:00:30,3\n2026-03-02 00:00:45,\n\n"
	must(t, os.WriteFile(name, []byte(text), 0o600))

	h := readFiles(t, workload.FileOptions{Loads: []string{name}, Replicas: name}, cpuTrigger)
	want := &workload.Series{Values: []float64{2, 2, 3, 3}, Missing: []spec.Span{{From: 0, To: 0}, {From: 3, To: 3}}}

	if diff := cmp.Diff(want, h.Demand[0][0]) + cmp.Diff(want, h.Replicas); diff != "" || !h.Start.Equal(start) {
		t.Errorf("it starts at %v (-want +got):\n%s", h.Start, diff)
	}
}
