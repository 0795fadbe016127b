package autoscaler_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
)

// versions splits a text whose lines start with "-", "+" or a space into the texts before and after.
func versions(diff string) (before, after string) {
	for line := range strings.Lines(strings.TrimPrefix(diff, "\n")) {
		if line[0] != '+' {
			before += line[1:]
		}

		if line[0] != '-' {
			after += line[1:]
		}
	}

	return before, after
}

func TestEditChangesOnlyTheValues(t *testing.T) {
	for name, diff := range map[string]string{
		"an HPA": `
 # The shop's front end.
 kind: HorizontalPodAutoscaler
 apiVersion: autoscaling/v2
 metadata: {name: web}
 spec:
   maxReplicas: 20
-  minReplicas: 2   # für Ausfälle
+  minReplicas: 3   # für Ausfälle
 
   scaleTargetRef: {kind: Deployment, name: web}
   metrics:
   - type: Resource
-    resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}
+    resource: {name: cpu, target: {type: Utilization, averageUtilization: 65}}
+  behavior:
+    scaleDown:
+      stabilizationWindowSeconds: 120
 ---
 {apiVersion: v1, kind: Service, metadata: {name: web}, minReplicas: 2}
`,
		"a ScaledObject": `
 apiVersion: keda.sh/v1alpha1
 kind: ScaledObject
 metadata: {name: web}
 spec:
   scaleTargetRef: {name: web}
   advanced:
     horizontalPodAutoscalerConfig:
       behavior:
-        scaleDown: {stabilizationWindowSeconds: 600} # as agreed
+        scaleDown: {stabilizationWindowSeconds: 120} # as agreed
   triggers:
     - type: prometheus
       metadata:
-        threshold: '50'
+        threshold: '65'
         query: |
           sum(rate(requests_total[1m]))
+  minReplicaCount: 3
`,
		"JSON objects that follow one another, as jq prints them": `
 {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}}
 
 {
   "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
   "spec": {
     "scaleTargetRef": {"kind": "Deployment", "name": "web"},
-    "minReplicas": 2, "maxReplicas": 20,
+    "minReplicas": 3, "maxReplicas": 20,
-    "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}]
+    "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 65}}}],
+    "behavior": {"scaleDown": {"stabilizationWindowSeconds": 120}}
   }
 } {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}}
 
`,
		"the escapes of JSON that the YAML parser lacks": `
-{"apiVersion": "autoscaling\/v2", "metadata": {"name": "web", "annotations": {"a\/b": "\ud83d\ude80 \\/"}}, "spec": {"minReplicas": 2,
+{"apiVersion": "autoscaling\/v2", "metadata": {"name": "web", "annotations": {"a\/b": "\ud83d\ude80 \\/"}}, "spec": {"minReplicas": 3,
   "behavior": {"scaleDown": {"stabilizationWindowSeconds": 120}}, "scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 20,
-  "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}}]},
+  "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 65}}}]},
   "kind": "HorizontalPodAutoscaler"}
`,
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			before, want := versions(diff)
			before, want = strings.ReplaceAll(before, "\n", newline), strings.ReplaceAll(want, "\n", newline)

			from := parse(t, before)
			to := from.Clone()
			to.Min, to.Metrics[0].Target, to.Behavior = 3, 65, autoscaler.DefaultBehavior()
			to.Behavior.Down.Window = 2 * time.Minute

			got, err := autoscaler.Edit([]byte(before), from, to)
			must(t, err)

			if diff := cmp.Diff(want, string(got)); diff != "" {
				t.Errorf("%s with %q (-want +got):\n%s", name, newline, diff)
			}
		}
	}
}

func TestEditRefusesWhatItCannotWriteExactly(t *testing.T) {
	shared := hpa("minReplicas: &n 4", "maxReplicas: *n")

	for want, file := range map[string]string{
		"a YAML anchor shares a value":           shared,
		"the file has changed since it was read": hpa("minReplicas: 1", "maxReplicas: 4"),
	} {
		from := parse(t, shared)
		to := from.Clone()
		to.Min = 2

		if _, err := autoscaler.Edit([]byte(file), from, to); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

func TestEditParams(t *testing.T) {
	before, want := versions(`
 apiVersion: watchbill.dev/v1
 kind: Ruleset
 metadata: {name: sized}
 spec:
   params:
     - name: size # workers
-      default: 3
+      default: 5
     - {name: ratio, default: 0.5}
   rules:
     - {name: size, when: pipeline.workers != params.size, do: scale(params.size)}
`)

	got, err := autoscaler.EditParams([]byte(before), "sized", []controller.Setting{{Name: "size", Value: controller.Int(5)}, {Name: "ratio", Value: controller.Double(0.5)}})
	must(t, err)

	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
