package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Query is PromQL with the name under which a user can replace it.
type Query struct {
	Name   string `json:"name"`
	PromQL string `json:"promql"`
}

// ParseQuery reads NAME=PROMQL.
func ParseQuery(text string) (Query, error) {
	name, promQL, _ := strings.Cut(text, "=")
	if strings.TrimSpace(promQL) == "" || strings.ContainsAny(name, "{(") {
		return Query{}, setting.Errorf("{query} %q is not NAME=PROMQL", text)
	}

	return Query{Name: strings.TrimSpace(name), PromQL: strings.TrimSpace(promQL)}, nil
}

// The names of the queries that are not a metric's.
const (
	queryReplicas    = "replicas"
	queryReady       = "ready"
	queryRequests    = "requests"
	queryLimits      = "limits"
	queryStartup     = "startup"
	queryArrivals    = "arrivals"
	queryCPUPrice    = "cpu-price"
	queryMemoryPrice = "memory-price"
)

const cpuCounter = "container_cpu_usage_seconds_total"

// queryName returns the name of the query for one of a's metrics: the metric's own,
// after its container's if it has one, and with a number if an earlier metric has it too.
func queryName(a *autoscaler.Autoscaler, metric int) string {
	nameOf := func(m autoscaler.Metric) string { return strings.TrimPrefix(m.Container+"/"+m.Name, "/") }
	name, nth := nameOf(a.Metrics[metric]), 1

	for _, earlier := range a.Metrics[:metric] {
		if nameOf(earlier) == name {
			nth++
		}
	}

	if nth > 1 {
		return fmt.Sprintf("%s-%d", name, nth)
	}

	return name
}

// A target writes the standard queries of cAdvisor's and kube-state-metrics's series for one workload.
type target struct {
	// current is the autoscaler that was in force.
	current   *autoscaler.Autoscaler
	namespace string
	// match is the user's matchers for every selector.
	match string
	// pods is a regular expression for the names of the workload's pods.
	pods string
	// window is the range of a rate.
	window time.Duration
}

func equals(label, value string) string { return label + "=" + strconv.Quote(value) }

// anywhere returns a selector that holds in every namespace. Empty matchers are left out.
func (t *target) anywhere(metric string, matchers ...string) string {
	matchers = append(matchers, t.match)
	if !model.LegacyValidation.IsValidMetricName(metric) {
		metric, matchers = "", append(matchers, equals(model.MetricNameLabel, metric))
	}

	return metric + "{" + strings.Join(slices.DeleteFunc(matchers, func(m string) bool { return m == "" }), ",") + "}"
}

func (t *target) selector(metric string, matchers ...string) string {
	return t.anywhere(metric, append([]string{equals("namespace", t.namespace)}, matchers...)...)
}

func (t *target) ofPods(metric string, matchers ...string) string {
	return t.selector(metric, append([]string{"pod=~" + strconv.Quote(t.pods)}, matchers...)...)
}

// expand fills in the variables of a user's query. They stand inside double quotes.
func (t *target) expand(query string) string {
	inside := func(text string) string { return strings.TrimSuffix(strconv.Quote(text)[1:], `"`) }

	variables := strings.NewReplacer("$namespace", inside(t.namespace), "$workload", inside(t.current.Workload.Name), "$pods", inside(t.pods))

	return variables.Replace(query)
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

	hpa := t.current.Name
	if t.current.KEDA != nil {
		hpa = "keda-hpa-" + hpa
	}

	return append(replicas, gauge{"kube_horizontalpodautoscaler_status_desired_replicas", equals("horizontalpodautoscaler", hpa)}), ready
}

// firstOf takes the greatest of each gauge's series, since two copies of kube-state-metrics may export it.
func (t *target) firstOf(gauges []gauge, otherwise ...string) string {
	var choices []string
	for _, g := range gauges {
		choices = append(choices, "max("+t.selector(g.metric, g.matcher)+")")
	}

	return strings.Join(append(choices, otherwise...), " or ")
}

func (t *target) replicas() string {
	replicas, _ := t.gauges()

	return t.firstOf(replicas)
}

func (t *target) ready() string {
	_, ready := t.gauges()

	return t.firstOf(ready, "sum(max by (pod) ("+t.ofPods("kube_pod_status_ready", `condition="true"`)+"))")
}

// resources gives the requests or the limits by container and resource, those of sidecars among the
// init containers too. Every container also has a series without a resource, so that one with no request shows.
func (t *target) resources(kind string) string {
	return fmt.Sprintf("max by (container, resource) (%s or %s and on (pod, container) %s or %s)",
		t.ofPods("kube_pod_container_resource_"+kind), t.ofPods("kube_pod_init_container_resource_"+kind),
		t.ofPods("kube_pod_init_container_info", `restart_policy="Always"`), t.ofPods("kube_pod_container_info"))
}

// startup gives the median seconds until a pod was first ready, of those created since start.
func (t *target) startup(start, end time.Time) string {
	span := model.Duration(end.Sub(start))

	return fmt.Sprintf("quantile(0.5, min by (pod) (min_over_time(%s[%s])) - (max by (pod) (max_over_time(%s[%[2]s])) > %[4]d))",
		t.ofPods("kube_pod_status_ready_time"), span, t.ofPods("kube_pod_created"), start.Unix())
}

// containers selects a metric of cAdvisor without the series of whole pods and of their sandboxes.
func (t *target) containers(metric, only string) string {
	if only != "" {
		return t.ofPods(metric, equals("container", only))
	}

	return t.ofPods(metric, `container!=""`, `container!="POD"`)
}

func (t *target) rate(selector string) string {
	return fmt.Sprintf("rate(%s[%s])", selector, model.Duration(t.window))
}

// usage gives a resource's total. A container that two jobs scrape counts once.
func (t *target) usage(m *autoscaler.Metric) string {
	each := t.rate(t.containers(cpuCounter, m.Container))
	if m.Name == autoscaler.Memory {
		each = t.containers("container_memory_working_set_bytes", m.Container)
	}

	return "sum(max by (pod, container) (" + each + "))"
}

// custom selects the series of a Pods, Object or External metric that Prometheus has under the given name.
func (t *target) custom(m *autoscaler.Metric, name string) string {
	switch m.Kind {
	case autoscaler.Pods:
		return t.ofPods(name, m.Selector)
	case autoscaler.Object:
		kind, object, _ := strings.Cut(m.Object, "/")

		return t.selector(name, equals(strings.ToLower(kind), object), m.Selector)
	default:
		return t.anywhere(name, m.Selector)
	}
}

// podsOf returns the pattern of the names that ReplicaSets give their pods.
func podsOf(replicaSets []string) string {
	const longestPrefix = 58 // of a generated name, which has 5 random characters more

	prefixes := make([]string, len(replicaSets))
	for i, name := range replicaSets {
		prefixes[i] = regexp.QuoteMeta((name + "-")[:min(len(name)+1, longestPrefix)])
	}

	return "(" + strings.Join(slices.Compact(prefixes), "|") + ")[a-z0-9]+"
}

// podsByName returns the pattern that the pods of a workload's kind follow.
func podsByName(w *autoscaler.Workload) string {
	suffix := map[string]string{"StatefulSet": "-[0-9]+", "ReplicaSet": "-[a-z0-9]{5}"}[w.Kind]

	return regexp.QuoteMeta(w.Name) + cmp.Or(suffix, "-[a-z0-9]{5,10}-[a-z0-9]{5}")
}
