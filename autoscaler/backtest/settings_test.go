package backtest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/autoscaler/workload/workloadtest"
)

func TestACapacityBelowTheRequestHidesNoCPUFromTheAutoscaler(t *testing.T) {
	options := backtest.Options{Requests: autoscaler.Resources{CPU: 1}, Capacity: 0.7, Replicas: new(int64(2)), Trace: true}
	b := run(t, workloadtest.CPUManifest("web", 2, 80, instant), filesOf(t, []float64{1.6, 8, 8, 8}, []float64{2, 10, 10, 10}), options)

	// 8 cores at 80% are 10 pods, and each of those is over 0.7.
	if replicas, _ := replicasOf(b.Results[0]); !slices.Equal(replicas, []int32{2, 10, 10, 10}) || b.Results[0].ShortShare != 1 || b.Workloads[0].SaturatedSeconds != 0 {
		t.Errorf("replicas %v, short %v, saturated for %v s", replicas, b.Results[0].ShortShare, b.Workloads[0].SaturatedSeconds)
	}
}

func TestAWorkloadThatRunsAtTheStartHasItsCooldown(t *testing.T) {
	manifest := strings.Replace(scaledObject(trigger("sum(load)", "10", ""), "cooldownPeriod: 60"), "minReplicaCount: 1", "minReplicaCount: 0", 1)
	b := run(t, manifest, filesOf(t, held(0, 6), nil), backtest.Options{Replicas: new(int64(3)), Trace: true})

	if replicas, _ := replicasOf(b.Results[0]); !slices.Equal(replicas, []int32{3, 3, 3, 3, 0, 0}) {
		t.Errorf("replicas %v, want 3 for the minute of the cooldown", replicas)
	}
}

func TestEachMetricKeepsItsLoadInEveryManifest(t *testing.T) {
	const cpu = "{type: cpu, metricType: AverageValue, metadata: {value: '1'}}"

	requests, renamed := trigger("sum(requests)", "10", ""), trigger("sum(calls)", "10", "")

	for name, c := range map[string]struct {
		today, proposed string
		loads           []float64
		want            int
		warns           bool
	}{
		"a metric is added in front":    {cpu, requests + "," + cpu, []float64{3, 50}, 5, false},
		"the first metric is dropped":   {cpu + "," + requests, requests, []float64{3, 50}, 5, false},
		"the metrics change places":     {cpu + "," + requests, requests + "," + cpu, []float64{3, 50}, 5, false},
		"a metric is replaced":          {cpu, requests, []float64{3, 50}, 5, false},
		"a query is rewritten":          {requests + "," + cpu, cpu + "," + renamed, []float64{50, 3}, 5, false},
		"one load is in the wrong unit": {cpu, requests, []float64{30}, 3, true},
	} {
		t.Run(name, func(t *testing.T) {
			options := workload.FileOptions{Step: step}
			for _, value := range c.loads {
				options.Loads = append(options.Loads, csv(t, held(value, 8)))
			}

			files, err := workload.ReadFiles(options)
			if err != nil {
				t.Fatal(err)
			}

			b := run(t, scaledObject(c.today)+scaledObject(c.proposed), files, backtest.Options{Replicas: new(int64(1))})
			if got := b.Results[1].MaxReplicas; got != c.want || hasWarning(b, "different units") != c.warns || hasWarning(b, "are not used") {
				t.Errorf("it reaches %d replicas, want %d; the warnings are %q", got, c.want, b.Warnings)
			}
		})
	}
}
