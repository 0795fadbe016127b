package tune

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func scaledObject(trigger, more string) string {
	return `apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web}
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: 7
  triggers:
  - {type: cron, metadata: {timezone: UTC, start: "0 * * * *", end: "20 * * * *", desiredReplicas: "12"}}
  - ` + trigger + "\n  " + more + "\n"
}

func TestOnlyAThresholdThatCountsIsTuned(t *testing.T) {
	const trigger = `{type: prometheus, name: a, metadata: {query: requests, threshold: "1"}}`

	options := optionsOf(60, "target", "min")
	options.Capacity = 5

	for formula, wantTuned := range map[string]bool{"": true, `advanced: {scalingModifiers: {formula: "a * 2", target: "4"}}`: false} {
		result := tuned(t, scaledObject(trigger, formula), slices.Repeat(demand{10}, 1440), options)

		written, err := result.Edited()
		if err != nil || !result.Improved {
			t.Fatalf("nothing better was written with %q: %v", formula, err)
		}

		if text := string(written); strings.Contains(text, trigger) == wantTuned || !strings.Contains(text, formula) || !strings.Contains(text, `desiredReplicas: "12"`) {
			t.Errorf("wrote\n%s", text)
		}
	}
}

func TestKafkasThresholdStaysAWholeNumber(t *testing.T) {
	today := parse(t, scaledObject(`{type: kafka, metadata: {lagThreshold: "3"}}`, "")).Autoscalers[0]
	s := (&manifestSpace{today: today, bounds: []bounds{{judged: true}}}).with([]string{"target"})

	for level := range s.dims[0].levels {
		if target := s.at(point{level}).Metrics[0].Target; target != math.Trunc(target) {
			t.Errorf("it would try the threshold %v", target)
		}
	}
}
