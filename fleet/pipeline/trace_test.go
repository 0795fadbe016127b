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
  spec: {ruleset: five, simulation: {arrivals: 80, load: {trace: {%s}}}}}`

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

func TestBadTracesAreRefused(t *testing.T) {
	for _, test := range []struct{ keys, csv, want string }{
		{"nominal: 3", "", "give either file"},
		{"file: load.csv, values: [1]", "", "give either file"},
		{"file: load.csv, step: 5", "", "remove step"},
		{"file: missing.csv", "", "missing.csv: no such file"},
		{"values: [-1]", "", "out of range"},
		{"values: [" + strings.Repeat("1,", 50_001) + "]", "", "50001 values are past the limit of 50000"},
		{"file: load.csv", "2024-01-31 10:00,1\n2024-01-31 10:01,x\n", `load.csv: line 2: value "x" is not a number`},
		{"file: load.csv", "2024-01-31 10:00,2e9\n", "past the limit of 1000000000"},
		{"file: load.csv", "2024-01-31 10:00,1\n2024-01-31 10:01,1\n2025-01-31 10:00,1\n", "527041 steps of 1m"},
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
