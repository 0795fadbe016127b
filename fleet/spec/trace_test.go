package spec_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/growthtest"
)

// loadColumns returns a function that loads a pipeline for each of the columns c0, c1 and so on of a CSV file.
func loadColumns(t testing.TB, csv string, columns int) func() (*spec.Documents, error) {
	t.Helper()

	name := filepath.Join(t.TempDir(), "load.csv")
	if err := os.WriteFile(name, []byte(csv), 0o600); err != nil {
		t.Fatal(err)
	}

	var text strings.Builder
	for i := range columns {
		fmt.Fprintf(&text, "---\n{apiVersion: watchbill.dev/v1, kind: Pipeline, metadata: {name: p%d}, "+
			"spec: {ruleset: five, simulation: {load: {trace: {file: %q, column: c%[1]d}}}}}\n", i, name)
	}

	return func() (*spec.Documents, error) { return spec.Load(strings.NewReader(text.String()), "-") }
}

func TestTheColumnsOfOneFileStayInStep(t *testing.T) {
	docs, err := loadColumns(t, `time,c0,c1,c2,c3
2024-05-01 10:00,1,,7,1
2024-05-01 10:01,2,4,,2
2024-05-01 10:02,,5,8,3
`, 4)()
	if err != nil {
		t.Fatal(err)
	}

	for i, want := range [][]float64{{1, 2, 2}, {4, 4, 5}, {7, 7, 8}, {1, 2, 3}} {
		if trace := docs.Pipelines[i].Spec.Simulation.Load.Trace; !slices.Equal(trace.Values, want) || trace.Step != 1 {
			t.Errorf("column c%d has the values %v at a step of %d; want %v at 1", i, trace.Values, trace.Step, want)
		}
	}
}

// BenchmarkGrowthOfColumns loads 15 and 150 pipelines that each read their own column of one file, which has a row per minute for a week.
func BenchmarkGrowthOfColumns(b *testing.B) {
	growthtest.Tenfold(b, 15, func(columns int) func() error {
		csv := []byte("time")
		for i := range columns {
			csv = fmt.Appendf(csv, ",c%d", i)
		}

		for minute := range 7 * 24 * 60 {
			csv = fmt.Appendf(csv, "\n%d", 1_700_000_000+60*minute)
			for i := range columns {
				csv = fmt.Appendf(csv, ",%d", minute*i%200)
			}
		}

		load := loadColumns(b, string(csv), columns)

		return func() error {
			_, err := load()

			return err
		}
	})
}
