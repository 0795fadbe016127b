package autoscaler_test

import (
	"slices"
	"testing"
)

const (
	noDownWindow = "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}}"
	nullFails    = "ignoreNullValues: 'false'"
)

// The expected replicas follow from KEDA's source. Syncs are 15 s apart, and KEDA polls at every second one.
func TestKEDA(t *testing.T) {
	const fallback = "fallback: {failureThreshold: 3, replicas: 6}"

	for name, test := range map[string]struct {
		spec           []string
		replicas       int64
		values, others []float64
		want, limits   string
	}{
		"a trigger is active above its activation threshold, at the next poll": {
			spec: []string{trigger("activationThreshold: '5'")}, values: slices.Concat(times(3, 5), times(4, 50)),
			want: "0 x4, 1, 4, 5", limits: "activation x5, policy, none",
		},
		"the cooldown ends past the scale-down window": {
			spec: []string{trigger(""), "cooldownPeriod: 60"}, replicas: 5, values: slices.Concat(times(1, 50), times(7, 0)),
			want: "5 x4, 0 x4", limits: "none, window x3, none x4",
		},
		"the cooldown keeps only the last replica": {
			spec: []string{trigger(""), "cooldownPeriod: 60", noDownWindow}, replicas: 5, values: slices.Concat(times(1, 50), times(6, 0)),
			want: "5, 1 x3, 0 x3", limits: "none, cooldown x3, none x3",
		},
		"an active poll starts the cooldown again": {
			spec: []string{trigger(""), "cooldownPeriod: 60"}, replicas: 1, values: slices.Concat([]float64{5, 0, 0, 0, 5}, times(4, 0)),
			want: "1 x8, 0",
		},
		"a workload that was never active has no cooldown": {
			spec: []string{trigger("")}, replicas: 3, values: times(2, 0), want: "0 x2",
		},
		"the initial cooldown holds it": {
			spec: []string{trigger(""), "initialCooldownPeriod: 50"}, replicas: 3, values: times(5, 0), want: "3 x4, 0",
		},
		"a minimum above 0 is kept without activity": {
			spec: []string{trigger(""), "minReplicaCount: 2", "cooldownPeriod: 0"}, values: times(4, 0), want: "2 x4",
		},
		"an idle workload wakes to the minimum": {
			spec:   []string{trigger(""), "minReplicaCount: 3", "idleReplicaCount: 0", "cooldownPeriod: 30"},
			values: slices.Concat(times(1, 10), times(5, 0)), want: "3 x2, 0 x4",
		},
		"a failure prevents scaling to zero": {
			spec: []string{trigger(nullFails), "cooldownPeriod: 0"}, replicas: 2, values: slices.Concat(times(4, gap), times(1, 0)),
			want: "2 x4, 0", limits: "failed metric x4, none",
		},
		"a fallback needs more failures than its threshold, and obeys the HPA's limits": {
			spec: []string{trigger(nullFails), fallback}, replicas: 2, values: slices.Concat(times(1, 20), times(4, gap)),
			want: "2 x3, 4, 6", limits: "none, failed metric x2, fallback x2",
		},
		"one answer starts the count of failures again": {
			spec: []string{trigger(nullFails), fallback}, replicas: 2, values: []float64{20, gap, gap, 20, gap, gap, 20}, want: "2 x7",
		},
		"a fallback wakes a workload from zero": {
			spec: []string{trigger(nullFails), fallback}, values: times(9, gap), want: "0 x6, 1, 4, 6",
		},
		"a cached metric is as old as the last poll": {
			spec:     []string{"pollingInterval: 60", "triggers: [{type: prometheus, useCachedMetrics: true, metadata: {query: sum(load), threshold: '10'}}]"},
			replicas: 2, values: slices.Concat(times(1, 20), times(4, 40)), want: "2 x4, 4",
		},
		"CPU scales a workload, but does not keep it awake": {
			spec: []string{"cooldownPeriod: 0", "triggers:", "- {type: prometheus, metadata: {query: sum(load), threshold: '10'}}",
				"- {type: cpu, metricType: AverageValue, metadata: {value: 500m}}"},
			replicas: 2, values: []float64{5, 0, 0}, others: []float64{2}, want: "4 x2, 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			replicas, limits := replay{manifest: scaledObject(test.spec...), replicas: test.replicas, values: test.values, others: test.others}.run(t)

			if expect(t, replicas, test.want); test.limits != "" {
				expect(t, limits, test.limits)
			}
		})
	}
}

func TestFallbackBehaviors(t *testing.T) {
	for behavior, want := range map[string]string{
		"static": "6 x2", "currentReplicas": "4, 8", "currentReplicasIfHigher": "6, 8", "currentReplicasIfLower": "4, 6",
	} {
		for _, metricType := range []string{"AverageValue", "Value"} {
			t.Run(behavior+" "+metricType, func(t *testing.T) {
				manifest := scaledObject(noDownWindow, "fallback: {failureThreshold: 0, replicas: 6, behavior: "+behavior+"}",
					"triggers: [{type: prometheus, metricType: "+metricType+", metadata: {query: sum(load), threshold: '10', "+nullFails+"}}]")

				fromFour, _ := replay{manifest: manifest, replicas: 4, values: times(1, gap)}.run(t)
				fromEight, _ := replay{manifest: manifest, replicas: 8, values: times(1, gap)}.run(t)
				expect(t, append(fromFour, fromEight...), want)
			})
		}
	}
}
