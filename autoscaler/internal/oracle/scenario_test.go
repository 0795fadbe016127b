package oracle

import (
	"fmt"
	"slices"
	"time"
)

// The controller reads the real clock, so a busy machine could move a sync across the edge
// of a window. Here syncs are due every 2 s and every window and period is an odd number of
// seconds. A sync that ends within 1 s of being due is then on the same side of every edge as on an ideal clock.
const (
	syncPeriod = 2 * time.Second
	margin     = 950 * time.Millisecond
	// downWindow is the controller's flag, for manifests that give no window.
	downWindow = 11 * time.Second
)

// What the two containers of every pod request.
const (
	appMillicores, sidecarMillicores = 200, 50
	appKiB, sidecarKiB               = 96 << 10, 32 << 10
)

// A scenario is an HPA, and what happens to its workload.
type scenario struct {
	// name is the HPA's namespace too.
	name, apiVersion, spec string
	// series are in the order of the manifest's metrics.
	series   []series
	replicas int64
	// pods is the most pods that the controller may need to see.
	pods int64
	// startup is the number of syncs until a new pod is ready.
	startup int
	// runsUnready makes a starting pod Running and busy, and not Pending.
	runsUnready bool
	// surge is how far status.replicas is above spec.replicas.
	surge     int64
	sampleAge time.Duration
	// restartAt, unless 0, is the sync before which the controller restarts.
	restartAt int
	// want is the replicas after each sync of a directed scenario.
	want []int64
}

// A series is one metric's total over all pods at each sync: in thousandths, or KiB of memory.
type series struct {
	name string
	// onlyApp is a ContainerResource metric.
	onlyApp bool
	values  []int64
}

// Two values of a series stand for no value.
const (
	failed = -1
	empty  = -2
)

func (s *scenario) syncs() int { return len(s.series[0].values) }

func (s *scenario) manifest() string {
	return fmt.Sprintf(`apiVersion: %s
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: %s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
%s`, s.apiVersion, s.name, s.spec)
}

func repeat(value int64, times int) []int64 { return slices.Repeat([]int64{value}, times) }

// external is an HPA of up to 100 replicas with a target of 10 per replica.
func external(name, behavior string, replicas int64, values []int64, want ...int64) scenario {
	return scenario{
		name: name, apiVersion: "autoscaling/v2", replicas: replicas, want: want, series: []series{{name: "load", values: values}},
		spec: "  maxReplicas: 100\n  metrics: [{type: External, external: {metric: {name: load}, target: {type: AverageValue, averageValue: 10}}}]\n  " + behavior + "\n",
	}
}

// cpu is an HPA with a target of 50%, whose new pods never become ready.
func cpu(name string, replicas int64, values []int64, want ...int64) scenario {
	return scenario{
		name: name, apiVersion: "autoscaling/v1", spec: "  maxReplicas: 10\n  targetCPUUtilizationPercentage: 50\n",
		replicas: replicas, pods: 10, startup: 100, want: want, series: []series{{name: "cpu", values: values}},
	}
}

// directed returns the scenarios that each show one surprise.
func directed() []scenario {
	const (
		pod          = 10_000 // the load that one replica is meant to carry
		noDownWindow = "behavior: {scaleDown: {stabilizationWindowSeconds: 0}}"
	)

	spike := append([]int64{40 * pod}, repeat(2*pod, 6)...)

	stale := external("day-old-sample", "", 2, []int64{4 * pod}, 4)
	stale.sampleAge = 24 * time.Hour

	rollout := external("adopts-surge-pods", "", 10, []int64{13 * pod}, 13)
	rollout.surge = 3

	restart := external("restart-forgets-policies", "behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 600}]}}", 2, repeat(50*pod, 3), 3, 3, 4)
	restart.restartAt = 2

	value := external("value-counts-ready-pods", "", 3, []int64{13_000, 20_000}, 4, 6)
	value.spec = "  maxReplicas: 10\n  metrics: [{type: External, external: {metric: {name: load}, target: {type: Value, value: 10}}}]\n"
	value.pods, value.startup = 10, 100

	above := cpu("above-the-maximum", 30, []int64{failed}, 20)
	above.spec = "  maxReplicas: 20\n"

	return []scenario{
		external("no-behavior-doubles", "", 1, repeat(100*pod, 6), 4, 8, 16, 32, 64, 100),
		external("empty-behavior", "behavior: {}", 1, repeat(100*pod, 9), append(repeat(5, 8), 10)...),
		external("one-sample-keeps-doubling", "", 2, spike, 4, 8, 16, 32, 40, 40, 2),
		external("one-sample-with-behavior", "behavior: {scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 1}]}}", 2, spike, 4, 4, 4, 4, 4, 4, 2),
		external("tolerance-up", "", 10, []int64{110_000, 110_001}, 10, 12),
		external("tolerance-down", noDownWindow, 10, []int64{90_000, 89_000}, 10, 9),
		cpu("whole-percent", 4, []int64{559, 560}, 4, 5),
		cpu("pending-pods-count-as-idle", 2, []int64{450, 450}, 4, 4),
		external("failures-empty-the-window", "", 10, slices.Concat(repeat(failed, 4), repeat(empty, 4), []int64{pod}), append(repeat(10, 8), 1)...),
		external("zero-disables", "", 0, repeat(5*pod, 2), 0, 0),
		external("ten-percent-of-fifty", "behavior: {scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 15}]}}", 50, []int64{100 * pod}, 56),
		external("eighty-percent-of-ten", "behavior: {scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Percent, value: 80, periodSeconds: 15}]}}", 10, []int64{0}, 1),
		// Of three steps up only the last is remembered, so the step down starts from 14 and not from 10.
		external("changes-are-overwritten", "behavior: {scaleUp: {policies: [{type: Pods, value: 2, periodSeconds: 1}]}, "+
			"scaleDown: {stabilizationWindowSeconds: 0, policies: [{type: Pods, value: 1, periodSeconds: 15}]}}",
			10, append(repeat(50*pod, 3), pod), 12, 14, 16, 13),
		value, stale, rollout, above, restart,
	}
}
