package queries

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/watchbill/watchbill/metrics/audit"
)

// A tree is the files of a repository, by their paths.
type tree map[string]string

// inputs gives the files beside an alert and a dashboard, so that no evidence is missing but what they point to.
func (files tree) inputs() audit.Inputs {
	in := audit.Inputs{Rules: ruleFile("up == 0"), Dashboards: []audit.File{{Name: "up.json", Data: []byte(dashboardWith("up"))}}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		in.Rules = append(in.Rules, audit.File{Name: name, Data: []byte(files[name])})
	}

	return in
}

func (files tree) against(t *testing.T, series ...string) *Usage {
	t.Helper()

	set, err := Gather(t.Context(), files.inputs())
	if err != nil {
		t.Fatal(err)
	}

	return set.Against(tableOf(t, series...), false)
}

func programsIn(u *Usage) (names []string) {
	for _, reader := range u.Others {
		if reader.Kind == KindProgram {
			names = append(names, reader.Name)
		}
	}

	return names
}

func canary(provider, check string) string {
	return fmt.Sprintf("apiVersion: flagger.app/v1beta1\nkind: Canary\nspec:\n  provider: %s\n  targetRef: {kind: Deployment}\n"+
		"  analysis:\n    metrics:\n      - name: %s\n", provider, check)
}

func objective(plugin string) string {
	return "version: prometheus/v1\nservice: shop\nslos:\n  - name: fast\n    sli:\n      plugin: {id: " + plugin + "}\n"
}

func deployment(container string) string {
	return "apiVersion: apps/v1\nkind: Deployment\nspec: {template: {spec: {containers: [{" + container + "}]}}}"
}

func helmRelease(chart, values string) string {
	return "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: app}\nspec:\n" +
		"  chart: {spec: {chart: " + chart + ", sourceRef: {kind: HelmRepository, name: charts}}}\n  values: {" + values + "}\n"
}

// Each row has an input here, with one of the metrics that the program's source code reads.
func TestEveryProgramIsRecognizedAndKeepsItsMetrics(t *testing.T) {
	const rate, duration = "request-success-rate", "request-duration"

	tested := map[string]bool{}

	for _, test := range []struct{ program, metric, input string }{
		{"Flagger's checks for Linkerd", "response_latency_ms_bucket", canary("linkerd", duration)},
		{"Flagger's checks for Istio", "istio_requests_total", canary("istio", rate)},
		{"Flagger's checks for Istio", "istio_requests_total", strings.Replace(canary("nginx", rate), "Deployment", "Service", 1)},
		{"Flagger's checks for Envoy", "envoy_cluster_upstream_rq", canary("appmesh:v1beta2", rate)},
		{"Flagger's checks for Kubernetes and the Gateway API", "http_request_duration_seconds_bucket", canary("gatewayapi:v1", duration)},
		{"Flagger's checks for NGINX", "nginx_ingress_controller_requests", canary("nginx", rate)},
		{"Flagger's checks for NGINX", "nginx_ingress_controller_requests", canary("", rate)},
		{"Flagger's checks for NGINX", "nginx_ingress_controller_requests", "{{- if .Values.canary }}\n" + canary("{{ .Values.mesh }}", rate)},
		{"Flagger's checks for Traefik", "traefik_service_request_duration_seconds_bucket", canary("traefik", rate)},
		{"Flagger's checks for Skipper", "skipper_serve_route_duration_seconds_sum", canary("skipper", duration)},
		{"Flagger's checks for APISIX", "apisix_http_status", canary("apisix", rate)},
		{"Flagger's checks for Open Service Mesh", "osm_request_total", canary("osm", rate)},
		{"Tempo's service map", "traces_service_graph_request_failed_total",
			configMap("datasources:\n- type: tempo\n  jsonData:\n    serviceMap: {datasourceUid: prometheus}")},
		{"Tempo's service map", "traces_spanmetrics_latency_bucket", `{"panels": [{"targets": [{"queryType": "serviceMap"}]}]}`},
		{"Tempo's service map", "traces_spanmetrics_calls_total", "metrics_generator: {processors: [span-metrics, service-graphs]}"},
		{"Jaeger's service performance monitoring", "traces_span_metrics_calls_total",
			"extensions: {jaeger_storage: {metric_backends: {main: {prometheus: {endpoint: 'http://prometheus:9090'}}}}}"},
		{"Jaeger's service performance monitoring", "duration_milliseconds_bucket",
			deployment("env: [{name: METRICS_STORAGE_TYPE, value: prometheus}]")},
		{"Kiali", "istio_tcp_sent_bytes_total", "apiVersion: kiali.io/v1alpha1\nkind: Kiali\nspec: {}"},
		{"Kiali", "istio_request_bytes_bucket", helmRelease("kiali-server", "")},
		{"Kiali", "envoy_server_uptime", deployment("image: 'quay.io/kiali/kiali:v2.4'")},
		{"Linkerd's viz extension", "route_response_total", helmRelease("linkerd-viz", "")},
		{"Linkerd's viz extension", "tcp_open_connections", "metadata: {labels: {linkerd.io/extension: viz, component: metrics-api}}"},
		{"OpenCost", "kube_pod_container_status_running", deployment("image: 'ghcr.io/opencost/opencost@sha256:0a1b'")},
		{"OpenCost", "node_total_hourly_cost",
			"kind: Kustomization\nresources: [https://raw.githubusercontent.com/opencost/opencost/develop/kubernetes/opencost.yaml]"},
		{"OpenCost", "kube_pod_labels", helmRelease("cost-analyzer", "grafana: {sidecar: {dashboards: {enabled: false}}}")},
		{"Kubecost", "container_fs_inodes_free", "kubecostModel: {image: gcr.io/kubecost1/cost-model}"},
		{"KRR", "kube_replicaset_owner", deployment("image: 'robustadev/krr:v1.17.0'")},
		{"The history of the Vertical Pod Autoscaler", "container_memory_working_set_bytes", deployment("args: [--v=4, --storage=prometheus]")},
		{"Headlamp", "kubelet_volume_stats_used_bytes", "image: {registry: ghcr.io, repository: headlamp-k8s/headlamp}"},
		{"Argo CD's metrics extension", "container_memory_usage_bytes",
			"kind: Kustomization\nresources:\n- github.com/argoproj-labs/argocd-extension-metrics/manifests?ref=v1.0.3"},
		{"Ceph's dashboard", "ceph_pool_wr_bytes", "kind: CephCluster\nspec: {dashboard: {prometheusEndpoint: 'http://prometheus:9090'}}"},
		{"Sloth's plug-in for CoreDNS", "coredns_dns_responses_total", objective("sloth-common/coredns/availability")},
		{"Sloth's plug-in for HAProxy", "haproxy_frontend_http_responses_total", objective("sloth-common/haproxy/frontend/availability")},
		{"Sloth's plug-in for Istio", "istio_request_duration_milliseconds_bucket", objective("sloth-common/istio/v1/latency")},
		{"Sloth's plug-in for the API server", "apiserver_request_total", objective("sloth-common/kubernetes/apiserver/availability")},
		{"Sloth's plug-in for Kooper", "kooper_controller_queued_events_total", objective("sloth-common/kubernetes/kooper/availability")},
		{"Sloth's plug-in for NGINX", "nginx_ingress_controller_requests", objective("sloth-common/kubernetes/nginx-ingress/availability")},
		{"Sloth's plug-in for Prometheus", "prometheus_rule_evaluations_total", objective("sloth-common/prometheus/rules/eval-availability")},
		{"Sloth's plug-in for go-http-metrics", "http_request_duration_seconds_bucket", objective("sloth-common/slok-go-http-metrics/latency")},
		{"Sloth's plug-in for Traefik", "traefik_service_requests_total", objective("sloth-common/traefik/v2/availability")},
		{"Sloth's plug-ins for tests", "", objective("sloth-common/noop")},
		{"Sloth's own plug-ins", "", "slos: [{name: fast, plugins: {chain: [{id: sloth.dev/core/debug/v1}]}}]"},
		{"Grafana Logs Drilldown", "", "plugins: [grafana-lokiexplore-app]"},
		{"Grafana Traces Drilldown", "", "plugins: [grafana-exploretraces-app 1.0.0]"},
		{"Grafana Metrics Drilldown", "", "env: {GF_PLUGINS_PREINSTALL: grafana-metricsdrilldown-app@1.0.0}"},
	} {
		tested[test.program] = true

		u := tree{"in.yaml": test.input}.against(t, test.metric+`{zone="a"}`, "till_junk")
		if !u.Unused("till_junk") {
			t.Errorf("%s: an unread metric is kept by %v", test.program, u.Reasons("till_junk"))
		}
		if test.metric == "" {
			continue
		}

		_, unclear := u.Unclear(test.metric)
		spare, _ := u.Spare(test.metric, []string{"zone"})

		if why := fmt.Sprint(u.Reasons(test.metric)); !strings.Contains(why, fmt.Sprintf("program %q at in.yaml:", test.program)) ||
			!unclear || spare != nil {
			t.Errorf("%s: %s is kept by %s, unclear is %t, and %q are spare", test.program, test.metric, why, unclear, spare)
		}
	}

	for _, p := range known().Programs {
		if !tested[p.Name] {
			t.Errorf("%s has no input in this test", p.Name)
		}
	}
}

func TestEveryRowIsValid(t *testing.T) {
	names := map[string]bool{"": true}

	check := func(name string, cited citation) {
		if names[name] || strings.Count(cited.Repository, "/") != 1 || cited.Version == "" || len(cited.Files) == 0 {
			t.Errorf("%q needs a name of its own, and the repository, version and files that it was checked against", name)
		}
		names[name] = true
	}

	for _, p := range known().Programs {
		check(p.Name, p.Checked)

		for _, metric := range p.Reads {
			if _, err := regexp.Compile(metric); err != nil || namesMatching(metric).Reads("till_junk") {
				t.Errorf("%s: %q is no pattern for its metrics: %v", p.Name, metric, err)
			}
		}
	}

	for _, chart := range known().Charts {
		check(chart.Name, chart.Checked)
	}

	for _, key := range []string{"", "*"} {
		for _, loose := range known().shapes[key] {
			t.Errorf("%s: an object needs a key that must be there", loose.program.Name)
		}
	}
}

func TestProgramsAreNotRecognizedInLookalikes(t *testing.T) {
	for input, want := range map[string]string{
		canary("nginx", "request-duration"):                      "[Flagger's checks for Linkerd Flagger's checks for NGINX]",
		canary("istio", "from-a-template"):                       "[]",
		"apiVersion: canaries.flanksource.com/v1\nkind: Canary":  "[]",
		deployment("image: kiali/other, args: [--storage=disk]"): "[]",
		"jsonData: {serviceMap: {}}":                             "[]",
	} {
		if got := fmt.Sprint(programsIn(tree{"in.yaml": input}.against(t))); got != want {
			t.Errorf("%s: recognized %s, want %s", input, got, want)
		}
	}
}
