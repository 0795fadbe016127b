package backtest_test

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
)

func speedOptions() backtest.Options {
	return backtest.Options{SyncPeriod: step, Requests: autoscaler.Resources{CPU: 1}, Startup: new(45 * time.Second)}
}

// BenchmarkThirtyDays goes from a manifest and a CSV file with a row per sync to the text of the result.
func BenchmarkThirtyDays(b *testing.B) {
	load := csv(b, workloadtest.Demand(1, 30))

	for b.Loop() {
		files, err := workload.ReadFiles(workload.FileOptions{Loads: []string{load}, Step: step})
		if err != nil {
			b.Fatal(err)
		}

		if err := run(b, workloadtest.CPUManifest("web", 2, 60, "behavior: {}"), files, speedOptions()).Page().WriteText(io.Discard); err != nil {
			b.Fatal(err)
		}
	}
}

// A cluster gives each workload its own copy of a demand and of recorded replicas, as a server would, but with no time for fetching.
type cluster struct{ demands [][]float64 }

func (c cluster) Read(_ context.Context, autoscalers []*autoscaler.Autoscaler) (*workload.History, error) {
	demand := slices.Clone(c.demands[autoscalers[0].Line%len(c.demands)])

	replicas := make([]float64, len(demand))
	for i, cores := range demand {
		replicas[i] = float64(int(2*cores) + 1)
	}

	return &workload.History{Start: start, Step: step, Demand: [][]*workload.Series{{workload.NewSeries(demand)}}, Replicas: workload.NewSeries(replicas)}, nil
}

func (c cluster) HasArrivals(*autoscaler.Autoscaler) bool { return false }

func (c cluster) Length() time.Duration { return time.Duration(len(c.demands[0])) * step }

// BenchmarkCluster replays 1,000 different HPAs over 7 days, fits each one's metric delay, and writes the HTML report.
func BenchmarkCluster(b *testing.B) {
	var (
		source    cluster
		manifests strings.Builder
	)

	for seed := range uint64(13) {
		source.demands = append(source.demands, workloadtest.Demand(seed, 7))
	}

	for i := range 1000 {
		behavior := []string{"", "behavior: {}", fmt.Sprintf("behavior: {scaleDown: {stabilizationWindowSeconds: %d, policies: [{type: Percent, value: 10, periodSeconds: 60}]}}", 60+i)}[i%3]
		manifests.WriteString(workloadtest.CPUManifest(fmt.Sprint("web-", i), 1+i%7, 40+i%41, behavior))
	}

	options := speedOptions()
	options.Charts = true

	for b.Loop() {
		result := run(b, manifests.String(), source, options)
		if err := result.Page().WriteHTML(io.Discard); err != nil || len(result.Results) != 1000 {
			b.Fatalf("%d results: %v", len(result.Results), err)
		}
	}

	var memory runtime.MemStats

	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "MB-from-the-system")
}
