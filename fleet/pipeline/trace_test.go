package pipeline_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

const tracedPipeline = `{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: traced},
  spec: {ruleset: five, simulation: {arrivals: 80, latency: wait, load: {trace: {%s}}}}}`

// loadTraced reads a document with the given trace keys from a folder that also holds load.csv.
func loadTraced(t *testing.T, keys, csv string) (*spec.Documents, error) {
	t.Helper()

	folder := t.TempDir()
	for name, text := range map[string]string{"load.csv": csv, "traced.yaml": fmt.Sprintf(tracedPipeline, keys)} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}

	return spec.Load(nil, folder)
}

func TestTracePlaysTheSameAfterItIsStored(t *testing.T) {
	ruleset, err := spec.BuiltinRulesets()[0].Compile()
	if err != nil {
		t.Fatal(err)
	}

	for _, test := range []struct {
		name, keys, csv string
		want            []int64
	}{
		{
			"a gap holds the last value, and the end starts over", "file: load.csv",
			"2024-01-31 10:04,10\n2024-01-31 10:06,20.5\n2024-01-31 10:10,0\n", []int64{10, 10, 21, 21, 21, 21, 0, 0, 10},
		},
		{
			"points of one round are averaged", "file: load.csv",
			"2024-01-31 10:00:00,10\n2024-01-31 10:00:15,20\n2024-01-31 10:00:59,7\n", []int64{15, 7, 15},
		},
		{"nominal stands for the arrivals", "values: [0.5, 1, 0.25], nominal: 0.5", "", []int64{80, 160, 40}},
		{"a rate per second", "file: load.csv, per: 1s", "2024-01-31 10:00,12.5\n2024-01-31 10:01,0.4\n", []int64{750, 24, 750}},
		{"fractions are carried", "values: [0.4], per: 1m", "", []int64{0, 0, 1, 0, 1, 0, 0, 1, 0, 1}},
		{"a third loses nothing", "values: [1], per: 3m", "", []int64{0, 0, 1, 0, 0, 1}},
		{"a chosen column", "file: load.csv, column: eu", "time,us,eu\n2024-01-31 10:00,1,5\n2024-01-31 10:01,2,6\n", []int64{5, 6}},
		{
			"a row per request", "file: load.csv, events: true",
			"2024-01-31 10:00:01\n2024-01-31 10:00:01\n2024-01-31 10:00:50\n2024-01-31 10:03:10\n", []int64{3, 0, 0, 1},
		},
		{"shifted and doubled", "values: [1, 2, 3], step: 2, shift: 3, percent: 200", "", []int64{4, 6, 6, 2, 2, 4}},
	} {
		docs, err := loadTraced(t, test.keys, test.csv)
		if err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}

		stored, err := json.Marshal(docs.Pipelines[0])
		if err != nil {
			t.Fatal(err)
		}

		if docs, err = spec.Parse("stored", stored); err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}

		var (
			outcome pipeline.Outcome
			got     []int64
		)

		for p := pipeline.New(&docs.Pipelines[0], ruleset); len(got) < len(test.want); {
			if err := p.Step(&outcome); err != nil {
				t.Fatal(err)
			}

			got = append(got, p.World().Arrivals)
		}

		if !slices.Equal(got, test.want) {
			t.Errorf("%s: arrivals are %v, want %v", test.name, got, test.want)
		}
	}
}

func TestWhatMayNotBeMeantIsReported(t *testing.T) {
	const gap = "2024-01-31 10:00,5\n2024-01-31 10:01,5\n2024-01-31 10:02,5\n2024-01-31 10:09,5\n2024-01-31 10:10,5\n"

	for _, test := range []struct{ keys, csv, want string }{
		{"file: load.csv", gap, "set gaps: outage"},
		{"file: load.csv, gaps: outage", gap, "the measurements are missing"},
		{"values: [12.5, 0.4]", "", "1 of 2 values are lost as 0"},
		{"values: [12.5, 0.4], per: 1s", "", ""},
		{"values: [1, 3], percent: 40", "", "1 of 2 values are lost as 0"},
		{"values: [1, 2], nominal: 200", "", "1 of 2 values are lost as 0"},
		{"values: [0.5, 1], nominal: 0.5", "", ""},
	} {
		docs, err := loadTraced(t, test.keys, test.csv)
		if err != nil {
			t.Fatal(err)
		}

		if got := strings.Join(docs.Warnings(), "\n"); !strings.Contains(got, test.want) || (got == "") != (test.want == "") {
			t.Errorf("%s: the warnings are %q, want %q", test.keys, got, test.want)
		}

		if strings.Contains(test.keys, "outage") {
			expect(t, "missing", docs.Pipelines[0].Spec.Simulation.Load.Trace.Missing, []spec.Span{{From: 3, To: 8}})
		}
	}
}

func TestBadTracesAreRefused(t *testing.T) {
	for _, test := range []struct{ keys, csv, want string }{
		{"nominal: 3", "", "give either file"},
		{"file: load.csv, values: [1]", "", "give either file"},
		{"file: load.csv, step: 5", "", "remove step"},
		{"file: missing.csv", "", "missing.csv: no such file"},
		{"values: [-1]", "", "out of range"},
		{"values: [1], column: a", "", "say how to read a file"},
		{"values: [1], per: 0s", "", "over some time"},
		{"values: [1, 2], missing: [{from: 1, to: 2}]", "", "positions from 0 to 1"},
		{"file: load.csv, events: true, per: 1s", "", "remove per"},
		{"file: load.csv", "2024-01-31 10:00,1\n2024-01-31 10:01,x\n", `load.csv: line 2: value "x" is not a number`},
		{"file: load.csv", "2024-01-31 10:00,2e9\n", "past the limit of 1000000000"},
		{"file: load.csv", "2024-01-31 10:00,1\n2024-01-31 10:01,1\n2026-01-31 10:00,1\n", "1052641 steps of 1m"},
	} {
		if _, err := loadTraced(t, test.keys, test.csv); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40s: got error %v, want %q", test.keys, err, test.want)
		}
	}

	_, err := spec.Parse("remote", fmt.Appendf(nil, tracedPipeline, "file: load.csv"))
	if err == nil || !strings.Contains(err.Error(), "cannot be read from here") {
		t.Errorf("a document with no folder named a file, and got error %v", err)
	}
}
