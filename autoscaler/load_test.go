package autoscaler_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/watchbill/watchbill/autoscaler"
)

func TestEveryFormOfAManifestReadsTheSame(t *testing.T) {
	v2 := hpa("maxReplicas: 9", "metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]")
	v1 := strings.Replace(hpa("maxReplicas: 9", "targetCPUUtilizationPercentage: 80"), "/v2", "/v1", 1)

	want := &autoscaler.Autoscaler{
		Kind: autoscaler.KindHPA, Name: "web", Workload: autoscaler.Workload{Kind: "Deployment", Name: "web"}, Min: 1, Max: 9,
		Metrics: []autoscaler.Metric{{Kind: autoscaler.Resource, Name: autoscaler.CPU, TargetType: autoscaler.Utilization, Target: 80}},
	}

	for name, manifest := range map[string]string{
		"v2":         v2,
		"v1":         v1,
		"no metrics": hpa("maxReplicas: 9"),
		"v2beta1": strings.Replace(hpa("maxReplicas: 9", "metrics: [{type: Resource, resource: {name: cpu, targetAverageUtilization: 80}}]"),
			"/v2", "/v2beta1", 1),
		"saved on Windows":    "\ufeff" + strings.ReplaceAll(v2, "\n", "\r\n"),
		"among other objects": "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\n---\n# nothing\n---\n" + v2,
		"kubectl's list":      "apiVersion: v1\nkind: List\nitems:\n- " + strings.ReplaceAll(v2, "\n", "\n  ") + "status: {currentReplicas: 3}\n",
		"JSON": `{"apiVersion": "autoscaling/v1", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"},
	"spec": {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 9}}`,
	} {
		if diff := cmp.Diff(want, parse(t, manifest), cmpopts.IgnoreFields(*want, "File", "Line")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhatIsNotModelledIsNamedAndTheRestGoOn(t *testing.T) {
	for want, manifest := range map[string]string{
		`<stdin>:6: ScaledObject "web": spec.triggers[0].type: a trigger of type "external" is not modelled`: scaledObject("triggers: [{type: external, metadata: {}}]"),

		`"scaledobject" is not modelled`:      strings.Replace(scaledObject(trigger("")), "ScaledObject", "scaledobject", 1),
		"it starts jobs":                      strings.Replace(scaledObject(trigger("")), "ScaledObject", "ScaledJob", 1),
		`"ten" is not a number`:               scaledObject("triggers: [{type: kafka, metadata: {lagThreshold: ten}}]"),
		"did you mean behavior?":              hpa("maxReplicas: 5", "behaviour: {}"),
		"spec.maxReplicas: it is missing":     hpa("minReplicas: 5"),
		"from 0 to the maximum of 5":          hpa("minReplicas: 6", "maxReplicas: 5"),
		"needs an Object or External metric":  hpa("minReplicas: 0", "maxReplicas: 5"),
		"whole seconds from 0 to 3600":        hpa("maxReplicas: 5", "behavior: {scaleDown: {stabilizationWindowSeconds: 3601}}"),
		"render it first, as with helm":       hpa("maxReplicas: {{ .Values.max }}"),
		"the key maxReplicas is given twice;": hpa("maxReplicas: 5", "maxReplicas: 6"),
	} {
		manifests, err := autoscaler.Load(strings.NewReader(manifest+"---\n"+hpa("maxReplicas: 7")), "-")
		must(t, err)

		if refused := errors.Join(manifests.Refused...); len(manifests.Refused) != 1 || !strings.Contains(refused.Error(), want) {
			t.Errorf("got %v; want one refusal with %q", refused, want)
		}

		if len(manifests.Autoscalers) != 1 || manifests.Autoscalers[0].Max != 7 {
			t.Errorf("after %q, the next manifest was not read", want)
		}
	}
}

func TestAFolderGivesEachAutoscalerItsNearestWorkload(t *testing.T) {
	dir := t.TempDir()

	for name, text := range map[string]string{
		"prod/hpa.yaml": hpa("maxReplicas: 9"), "prod/web.yml": strings.Replace(deployment, "500m", "2", 1),
		"test/hpa.yaml": hpa("maxReplicas: 2"), "test/web.yaml": deployment,
		".git/hpa.yaml": hpa("maxReplicas: 3"), "README.md": "{", "chart/hpa.yaml": "{{- if .Values.on }}\na: b\n{{- end }}\n",
	} {
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}

	manifests, err := autoscaler.Load(nil, dir, filepath.Join(dir, "prod/hpa.yaml"))
	must(t, err)

	requests := map[string]float64{}

	for i, name := range autoscaler.Names(manifests.Autoscalers) {
		a := manifests.Autoscalers[i]
		requests[name] = a.Metrics[0].Request(a.Workload.Containers)
	}

	if diff := cmp.Diff(map[string]float64{"web.prod": 2, "web.test": 0.5}, requests); diff != "" || manifests.Unreadable != 1 {
		t.Errorf("%d files are unreadable, want 1; requests (-want +got):\n%s", manifests.Unreadable, diff)
	}
}

func TestAnHPAThatKEDAMadeGivesWayToItsScaledObject(t *testing.T) {
	made := strings.Replace(hpa(tenPerReplica, "maxReplicas: 100"), "{name: web}", "{name: keda-hpa-web, ownerReferences: [{kind: ScaledObject, name: web}]}", 1)

	if a := parse(t, made+"---\n"+scaledObject(trigger(""))); a.KEDA == nil {
		t.Errorf("got %s %s; want the ScaledObject", a.Kind, a.Name)
	}

	if a := parse(t, made); a.MadeBy != "web" {
		t.Errorf("alone, the HPA was made by %q; want web", a.MadeBy)
	}
}

func TestAQuerysWordsSayWhetherItIsABacklog(t *testing.T) {
	for query, want := range map[string]struct{ backlog, inflow bool }{
		`sum(kafka_consumergroup_lag{topic="rate"})`:          {backlog: true},
		`max_over_time(rabbitmq_queue_messages_ready[1m])`:    {backlog: true},
		`sum(rate(queue_messages_published_total[1m]))`:       {inflow: true},
		`60 * sum(rate(queue_messages_published_total[1m]))`:  {},
		`sum by (queue) (http_in_flight{job="queue-worker"})`: {},
		`max(queue_oldest_age_seconds)`:                       {},
	} {
		m := parse(t, scaledObject("triggers: [{type: prometheus, metadata: {threshold: '1', query: '"+query+"'}}]")).Metrics[0]
		if m.Backlog != want.backlog || m.Inflow != want.inflow {
			t.Errorf("%s: got backlog %v and inflow %v; want %+v", query, m.Backlog, m.Inflow, want)
		}
	}
}

func TestAPodsOwnResourcesAreWhatTheHPAUses(t *testing.T) {
	const containers = "containers: [{name: app, resources: {requests: {cpu: 500m}}}, {name: proxy}]"

	cpu, memory := autoscaler.Metric{Name: autoscaler.CPU}, autoscaler.Metric{Name: autoscaler.Memory}
	ofApp := autoscaler.Metric{Name: autoscaler.CPU, Container: "app"}

	// Each case wants the requests of CPU, of memory and of the app's CPU, and the limit on CPU.
	for resources, want := range map[string][4]float64{
		"{}":                                     {0, 0, 0.5, 0},
		"{requests: {cpu: 2}, limits: {cpu: 3}}": {2, 0, 0.5, 3},
		"{requests: {memory: 1Ki}}":              {0.5, 1024, 0.5, 0},
		"{limits: {cpu: 3, memory: 2Ki}}":        {0.5, 2048, 0.5, 3},
	} {
		got := parse(t, hpa("maxReplicas: 9")+"---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\n"+
			"spec: {template: {spec: {resources: "+resources+", "+containers+"}}}\n").Workload.Containers

		if amounts := [4]float64{cpu.Request(got), memory.Request(got), ofApp.Request(got), cpu.Limit(got)}; amounts != want {
			t.Errorf("%s gives %v, want %v", resources, amounts, want)
		}
	}
}
