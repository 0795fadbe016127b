package backtest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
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
