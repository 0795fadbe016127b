package autoscaler_test

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
)

// These are the surprises that users of the HPA and of KEDA report.
// That a backlog alone oscillates is in the command's testdata/convert.txtar.

func TestEachSyncSaysWhatBoundIt(t *testing.T) {
	manifest := hpa(tenPerReplica, "minReplicas: 2", "maxReplicas: 20", "behavior:",
		"  scaleUp: {policies: [{type: Pods, value: 6, periodSeconds: 15}]}", "  scaleDown: {stabilizationWindowSeconds: 45}")

	replicas, limits := replay{manifest: manifest, replicas: 10, values: []float64{100, 105, 500, 500, gap, 10, 10}}.run(t)
	expect(t, replicas, "10 x2, 16, 20 x3, 2")
	expect(t, limits, "none, tolerance, policy, max, failed metric, window, min")
}

func TestAWindowIsNoCooldown(t *testing.T) {
	// A cooldown of 60 s would allow one step down in that time. The window delays each step, and then allows them all.
	manifest := hpa(tenPerReplica, "maxReplicas: 20", "behavior: {scaleDown: {stabilizationWindowSeconds: 60}}")

	replicas, _ := replay{manifest: manifest, replicas: 8, values: slices.Concat([]float64{80, 60, 40}, times(5, 20))}.run(t)
	expect(t, replicas, "8 x4, 6, 4, 2 x2")
}

func TestABacklogClimbsToTheMaximumWhileItsTargetIsClosed(t *testing.T) {
	manifest := scaledObject("minReplicaCount: 1", "maxReplicaCount: 30", "triggers: [{type: aws-sqs-queue, metadata: {queueLength: '100'}}]")

	doc := &spec.Pipeline{Spec: spec.DefaultPipelineSpec()}
	doc.Spec.Simulation = spec.Simulation{
		Rounds: 120, RoundLength: spec.Duration(15 * time.Second), Initial: spec.Initial{Workers: new(int64(2))},
		Arrivals: 100, PerWorker: 200, Maintenance: []spec.Window{{From: 30, To: 69}},
	}

	replicas, limits := run(t, doc, compile(t, manifest, autoscaler.Options{WholeItems: true}))
	if before, during, after := replicas[29], replicas[69], replicas[119]; before != 1 || during != 30 || after != 1 || limits[69] != autoscaler.LimitMax {
		t.Errorf("got %d replicas before, %d (bound by %s) during and %d after; want 1, the maximum of 30, and 1", before, during, limits[69], after)
	}
}

func TestAGapOfTenMinutesAtThePeak(t *testing.T) {
	const fallback = "fallback: {failureThreshold: 3, replicas: 12}"

	for name, test := range map[string]struct{ metadata, fallback, want string }{
		"counts as zero":                        {want: "20 x20, 0 x22, 1, 4, 8, 16, 20"},
		"counts as zero despite a fallback":     {fallback: fallback, want: "20 x20, 0 x22, 1, 4, 8, 16, 20"},
		"holds the replicas if it is a failure": {metadata: nullFails, want: "20 x47"},
		"falls back once the window has passed": {metadata: nullFails, fallback: fallback, want: "20 x20, 12 x21, 20 x6"},
	} {
		t.Run(name, func(t *testing.T) {
			values := slices.Concat(times(1, 200), times(40, gap), times(6, 200))

			replicas, _ := replay{manifest: scaledObject(trigger(test.metadata), test.fallback), replicas: 20, values: values}.run(t)
			expect(t, replicas, test.want)
		})
	}
}

func TestQueriesPerSecond(t *testing.T) {
	manifests, err := autoscaler.Load(strings.NewReader(strings.Join([]string{
		scaledObject(trigger("")),                       // 2 polls and 4 syncs per minute
		scaledObject(trigger(""), "pollingInterval: 5"), // 12 and 4
		scaledObject("triggers: [{type: prometheus, useCachedMetrics: true, metadata: {query: up, threshold: '1'}}]"), // 2 polls
		scaledObject("triggers: [{type: kafka, metadata: {}}]"),
		hpa(tenPerReplica, "maxReplicas: 5"), // 4 requests to an adapter
		hpa("maxReplicas: 5"),
	}, "---\n")), "-")
	must(t, err)

	var queries, requests float64

	for _, a := range manifests.Autoscalers {
		queries += 60 * a.QueryLoad(15*time.Second).QueriesPerSecond
		requests += 60 * a.QueryLoad(15*time.Second).AdapterRequestsPerSecond
	}

	if math.Round(queries) != 24 || math.Round(requests) != 4 {
		t.Errorf("got %v queries and %v requests per minute; want 24 and 4", queries, requests)
	}
}

func TestASlowerSyncTakesLongerToCatchUp(t *testing.T) {
	// From 2 to 32 replicas is four doublings, the first at once. The window stays 5 minutes, counted from the last high sync.
	for sync, want := range map[time.Duration]struct{ up, down time.Duration }{
		30 * time.Second: {90 * time.Second, 14*time.Minute + 30*time.Second},
		60 * time.Second: {180 * time.Second, 14 * time.Minute},
	} {
		syncs := int(10 * time.Minute / sync)
		values := slices.Concat(times(syncs, 320), times(syncs, 20))

		replicas, _ := replay{manifest: hpa(tenPerReplica, "maxReplicas: 50"), replicas: 2, values: values, sync: sync}.run(t)
		if up, down := sync*time.Duration(slices.Index(replicas, 32)), sync*time.Duration(slices.Index(replicas, 2)); up != want.up || down != want.down {
			t.Errorf("with a sync every %s, it is up after %s and down after %s; want %s and %s", sync, up, down, want.up, want.down)
		}
	}
}

func TestACPULimitHidesDemand(t *testing.T) {
	// Pods at their limit show twice the target, however great the demand.
	manifest := hpa("maxReplicas: 100", "behavior: {scaleUp: {policies: [{type: Pods, value: 100, periodSeconds: 15}]}}",
		"metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]") + "---\n"

	replicas, _ := replay{manifest: manifest + deployment, replicas: 2, values: times(4, 4)}.run(t)
	expect(t, replicas, "16 x4")

	replicas, _ = replay{manifest: manifest + strings.Replace(deployment, "requests", "limits", 1), replicas: 2, values: times(4, 4)}.run(t)
	expect(t, replicas, "4, 8, 16 x2")
}

func TestTraps(t *testing.T) {
	const behavior = "behavior: {}"

	if traps := parse(t, hpa(tenPerReplica, "maxReplicas: 5", behavior)).Traps(autoscaler.DefaultSyncPeriod); len(traps) > 0 {
		t.Errorf("a sound manifest has the traps %q", traps)
	}

	for want, manifest := range map[string]string{
		"It has no behavior":                   hpa("maxReplicas: 5"),
		"{}` under advanced.horizontalPodAuto": scaledObject(trigger("")),
		"it never scales.":                     hpa("minReplicas: 5", "maxReplicas: 5"),
		"has no cpu request":                   hpa("maxReplicas: 5") + "---\n" + strings.Replace(deployment, "cpu: 500m, ", "", 1),
		"every apply resets":                   hpa("maxReplicas: 5") + "---\n" + deployment + "  replicas: 3\n",
		"window is not a cooldown":             hpa("maxReplicas: 5", "behavior: {scaleUp: {stabilizationWindowSeconds: 60}}"),
		"never starts the fallback":            scaledObject(trigger(""), "fallback: {failureThreshold: 3, replicas: 6}"),
		"cooldownPeriod only delays":           scaledObject(trigger(""), "minReplicaCount: 1", "cooldownPeriod: 900"),
		"It scales on a backlog alone":         scaledObject("triggers: [{type: redis, metadata: {}}]"),
		"partitions is not known":              scaledObject("triggers: [{type: kafka, metadata: {}}]"),
	} {
		if traps := strings.Join(parse(t, manifest).Traps(autoscaler.DefaultSyncPeriod), "\n"); !strings.Contains(traps, want) {
			t.Errorf("want a trap that says %q; got:\n%s", want, traps)
		}
	}
}
