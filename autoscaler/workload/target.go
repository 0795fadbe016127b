package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
)

// The series of cAdvisor.
const (
	cpuCounter  = "container_cpu_usage_seconds_total"
	memoryGauge = "container_memory_working_set_bytes"
)

// The series of kube-state-metrics about a pod that decide how the others are read.
const (
	podCreated   = "kube_pod_created"
	podPhase     = "kube_pod_status_phase"
	podReady     = "kube_pod_status_ready"
	podReadyTime = "kube_pod_status_ready_time"
	podDeletion  = "kube_pod_deletion_timestamp"
	// podRequest is kube-scheduler's, and is the only series that shows a pod's own requests.
	podRequest = "kube_pod_resource_request"
)

// exported is the prefix that Prometheus gives a scraped label whose name the target has too, unless honor_labels is set.
const exported = "exported_"

// A layout is the names of the labels under which kube-state-metrics's series name their objects.
type layout struct{ namespace, pod, container string }

// A target writes the standard queries of cAdvisor's and kube-state-metrics's series for one workload.
type target struct {
	// current is the autoscaler that was in force.
	current   *autoscaler.Autoscaler
	namespace string
	// match is the user's matchers for every selector.
	match string
	// pods is a regular expression for the names of the workload's pods. It is empty until they were looked up.
	pods  string
	state layout
	// recorded names the metrics that were found of the workload and of its pods.
	recorded []string
}

func (t *target) has(metric string) bool { return slices.Contains(t.recorded, metric) }

func equals(label, value string) string { return label + "=" + strconv.Quote(value) }

func matches(label string, patterns ...string) string {
	return label + "=~" + strconv.Quote(strings.Join(patterns, "|"))
}

// anywhere returns a selector that holds in every namespace. Empty matchers are left out, and so is an empty name.
func (t *target) anywhere(metric string, matchers ...string) string {
	matchers = append(matchers, t.match)
	if metric != "" && !model.LegacyValidation.IsValidMetricName(metric) {
		metric, matchers = "", append(matchers, equals(model.MetricNameLabel, metric))
	}

	return metric + "{" + strings.Join(slices.DeleteFunc(matchers, func(m string) bool { return m == "" }), ",") + "}"
}

// ofPods selects a metric of the workload's pods.
func (t *target) ofPods(metric string, matchers ...string) string {
	return t.anywhere(metric, append([]string{equals("namespace", t.namespace), matches("pod", t.pods)}, matchers...)...)
}

// objectState selects a metric of kube-state-metrics in the workload's namespace.
func (t *target) objectState(metric string, matchers ...string) string {
	return t.anywhere(metric, append([]string{equals(t.state.namespace, t.namespace)}, matchers...)...)
}

// podState is ofPods for a metric of kube-state-metrics.
func (t *target) podState(metric string, matchers ...string) string {
	return t.objectState(metric, append([]string{matches(t.state.pod, t.pods)}, matchers...)...)
}

// renamed gives the series of a query the label to, with the value of from.
func renamed(query, from, to string) string {
	if from == to {
		return query
	}

	return fmt.Sprintf(`label_replace(%s, %q, "$1", %q, "(.*)")`, query, to, from)
}

// A gauge is a metric of kube-state-metrics, and the matcher that picks this workload's.
type gauge struct{ metric, matcher string }

// gauges returns the workload's series of replicas and of ready replicas, the most direct first.
func (t *target) gauges() (replicas, ready []gauge) {
	kind := strings.ToLower(t.current.Workload.Kind)
	named := equals(kind, t.current.Workload.Name)

	switch kind {
	case "deployment":
		replicas = []gauge{{"kube_deployment_spec_replicas", named}, {"kube_deployment_status_replicas", named}}
		ready = []gauge{{"kube_deployment_status_replicas_ready", named}, {"kube_deployment_status_replicas_available", named}}
	case "statefulset":
		replicas, ready = []gauge{{"kube_statefulset_replicas", named}}, []gauge{{"kube_statefulset_status_replicas_ready", named}}
	case "replicaset":
		replicas, ready = []gauge{{"kube_replicaset_spec_replicas", named}}, []gauge{{"kube_replicaset_status_ready_replicas", named}}
	}

	return append(replicas, gauge{"kube_horizontalpodautoscaler_status_desired_replicas", t.hpa()}), ready
}

// hpa returns the matcher for the HPA that was in force.
func (t *target) hpa() string {
	if t.current.KEDA != nil {
		return equals("horizontalpodautoscaler", cmp.Or(t.current.KEDA.HPAName, "keda-hpa-"+t.current.Name))
	}

	return equals("horizontalpodautoscaler", t.current.Name)
}

// firstOf takes the greatest of each gauge's series, since two copies of kube-state-metrics may export it.
func (t *target) firstOf(gauges []gauge) string {
	var choices []string
	for _, g := range gauges {
		choices = append(choices, "max("+t.objectState(g.metric, g.matcher)+")")
	}

	return strings.Join(choices, " or ")
}

func (t *target) readyPods() string {
	return fmt.Sprintf("sum(max by (%s) (%s))", t.state.pod, t.podState(podReady, `condition="true"`))
}

// knowsReadiness reports whether podStates can tell the pods that are starting.
func (t *target) knowsReadiness() bool {
	return t.has(podReady) || t.has(podReadyTime) && t.has(podCreated)
}

// podStates returns a selector of all the pods, and a query for those whose samples count: that have been ready for warm,
// and are not terminating. Both are empty if nothing of that was recorded.
func (t *target) podStates(warm time.Duration) (known, counted string) {
	samePod := fmt.Sprintf("on (%s, uid)", t.state.pod)

	switch {
	case t.has(podReady):
		known = t.podState(podReady, `condition="true"`)
		counted = known + " == 1"

		if warm > 0 {
			counted += fmt.Sprintf(" and %s %s offset %s == 1", samePod, known, model.Duration(warm))
		}
	case t.knowsReadiness():
		known, counted = t.podState(podCreated), fmt.Sprintf("%s <= time() - %.0f", t.podState(podReadyTime), warm.Seconds())
	case t.has(podPhase):
		known = t.podState(podPhase, `phase="Running"`)
		counted = known + " == 1"
	case t.has(podCreated):
		known, counted = t.podState(podCreated), t.podState(podCreated)
	default:
		return "", ""
	}

	if t.has(podDeletion) {
		counted += fmt.Sprintf(" unless %s %s", samePod, t.podState(podDeletion))
	}

	return known, counted
}

// setAside gives the pods whose samples do not count, and those that went within the samples' window.
// It names the pods to leave out, and not those to keep, so that no demand is lost while kube-state-metrics is down.
func (t *target) setAside(known, counted string, samples, state scrape) string {
	recent := fmt.Sprintf("%s[%s]", known, model.Duration(samples.window()))

	// A new pod has samples before a slower kube-state-metrics shows it, so the query looks ahead by one scrape.
	if state.interval > samples.interval {
		recent = fmt.Sprintf("%s[%s] offset -%s", known, model.Duration(samples.window()+state.interval), model.Duration(state.interval))
	}

	pods := fmt.Sprintf("last_over_time(%s) unless on (%s) (%s)", recent, t.state.pod, counted)
	if t.state.pod == "pod" {
		return "(" + pods + ")"
	}

	return renamed(fmt.Sprintf("max by (%s) (%s)", t.state.pod, pods), t.state.pod, "pod")
}
