package workload_test

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/value"

	"github.com/watchbill/watchbill/internal/promtest"
)

// This file writes what the exporters of a cluster would, for an hour. Times are seconds from the start.

const (
	hour, scrapeInterval = 3600, 30
	never                = 10 * hour

	burn       = 3 // cores that a pod uses until it is ready, and while it terminates
	sidecarUse = 0.1
	podMemory  = 1 << 30
)

// A pod is not there before created, and from gone. It serves from ready until it is deleted.
type pod struct {
	name                          string
	created, ready, deleted, gone int
	// evicted pods stop running when they are deleted, and stay as Failed.
	evicted bool
	// request is its app's, in cores; 1 if left out.
	request float64
}

func (p pod) serves(t int) bool { return t >= p.ready && t < p.deleted }

// pods returns some of the ReplicaSet web-7d4b9c8f6, which take 20 s to terminate.
func pods(letter string, count, created, ready, deleted int) (all []pod) {
	for i := range count {
		all = append(all, pod{name: fmt.Sprintf("web-7d4b9c8f6-%s%04d", letter, i), created: created, ready: ready, deleted: deleted, gone: deleted + 20})
	}

	return all
}

func oldPods(letter string, count, deleted int) []pod {
	return pods(letter, count, -hour, 30-hour, deleted)
}

// A recording writes the series of one namespace in one cluster.
type recording struct {
	db        *promtest.TSDB
	namespace string
	// external are labels for every series, and lacks the beginnings of the selectors that are not scraped.
	external, lacks []string
	// exported is kube-state-metrics without honor_labels, and exporter is its instance.
	exported bool
	exporter string
	// down is when kube-state-metrics is not scraped.
	down [2]int
	// every is the seconds between scrapes, if not the usual, and stateEvery is that for kube-state-metrics.
	every, stateEvery int
	// unscraped is a pod of which cAdvisor's series are missing from a time on.
	unscraped     string
	unscrapedFrom int
	// wholePods leaves out cAdvisor's series of containers.
	wholePods bool
}

// write scrapes a series, which is NaN while it does not exist. One that is marked ends with a staleness marker.
func (r recording) write(name string, phase int, marked bool, at func(t int) float64, pairs ...string) {
	if slices.ContainsFunc(r.lacks, func(prefix string) bool { return strings.HasPrefix(name+"{", prefix) }) {
		return
	}

	series, exists := labels.FromStrings(slices.Concat([]string{"__name__", name}, r.external, pairs)...), false

	for t := phase; t <= hour; t += cmp.Or(r.every, scrapeInterval) {
		sample, existed := at(t), exists
		exists = !math.IsNaN(sample)

		if exists {
			r.db.Append(0, series, moment(t).UnixMilli(), sample)
		} else if existed && marked {
			r.db.Append(0, series, moment(t).UnixMilli(), math.Float64frombits(value.StaleNaN))
		}
	}
}

func moment(t int) time.Time { return start.Add(time.Duration(t) * time.Second) }

func constant(value float64) func(int) float64 { return func(int) float64 { return value } }

func between(from, to int, at func(int) float64) func(int) float64 {
	return func(t int) float64 {
		if t < from || t >= to {
			return math.NaN()
		}

		return at(t)
	}
}

func stepAt(change int, before, after float64) func(int) float64 {
	return func(t int) float64 { return map[bool]float64{true: before, false: after}[t < change] }
}

func oneIf(test func(int) bool) func(int) float64 {
	return func(t int) float64 { return map[bool]float64{true: 1}[test(t)] }
}

// counter adds up a rate.
func counter(rate func(int) float64) func(int) float64 {
	sums := make([]float64, hour+1)
	for t := range hour {
		sums[t+1] = sums[t] + rate(t)
	}

	return func(t int) float64 { return sums[t] }
}

// state writes a series of kube-state-metrics.
func (r recording) state(name string, at func(int) float64, pairs ...string) {
	pairs = append([]string{"namespace", r.namespace}, pairs...)

	if r.exported {
		for i := 0; i < len(pairs); i += 2 {
			if slices.Contains([]string{"namespace", "pod", "container"}, pairs[i]) {
				pairs[i] = "exported_" + pairs[i]
			}
		}

		pairs = append(pairs, "namespace", "monitoring", "pod", "kube-state-metrics-0", "container", "kube-state-metrics")
	}

	r.every = cmp.Or(r.stateEvery, r.every)
	r.write(name, 7, true, func(t int) float64 {
		if t >= r.down[0] && t < r.down[1] {
			return math.NaN()
		}

		return at(t)
	}, append(pairs, "instance", cmp.Or(r.exporter, "10.0.0.1:8080"))...)
}

// deployment writes the Deployment web, whose serving pods share a demand in cores.
func (r recording) deployment(demand func(int) float64, all ...pod) {
	count := func(test func(pod, int) bool) func(int) float64 {
		return func(t int) float64 {
			return float64(len(slices.DeleteFunc(slices.Clone(all), func(p pod) bool { return !test(p, t) })))
		}
	}
	serving := count(pod.serves)

	r.state("kube_deployment_spec_replicas", count(func(p pod, t int) bool { return t >= p.created && t < p.deleted }), "deployment", "web")
	r.state("kube_deployment_status_replicas_ready", serving, "deployment", "web")
	r.state("kube_replicaset_owner", constant(1), "replicaset", "web-7d4b9c8f6", "owner_kind", "Deployment", "owner_name", "web")

	for i, p := range all {
		r.podState(p, "ReplicaSet")
		r.podUse(p, i*11%scrapeInterval, func(t int) float64 {
			if p.serves(t) {
				return demand(t) / serving(t)
			}

			return burn
		})
	}
}

func (r recording) podState(p pod, ownerKind string) {
	if p.evicted {
		p.gone = never
	}

	state := func(name string, from, to int, at func(int) float64, pairs ...string) {
		r.state(name, between(from, to, at), append(pairs, "pod", p.name, "uid", fmt.Sprint(p.name, p.created, r.cluster()))...)
	}
	always := func(name string, at func(int) float64, pairs ...string) { state(name, p.created, p.gone, at, pairs...) }
	unix := func(t int) func(int) float64 { return constant(float64(moment(t).Unix())) }

	// A pod that terminates is still ready.
	stops := map[bool]int{true: p.deleted, false: p.gone}[p.evicted]

	always("kube_pod_created", unix(p.created))
	always("kube_pod_owner", constant(1), "owner_kind", ownerKind, "owner_name", p.name[:len(p.name)-6])
	always("kube_pod_status_phase", oneIf(func(t int) bool { return t < stops }), "phase", "Running")
	always("kube_pod_status_ready", oneIf(func(t int) bool { return t >= p.ready && t < stops }), "condition", "true")
	state("kube_pod_status_ready_time", p.ready, stops, unix(p.ready))

	if !p.evicted {
		state("kube_pod_deletion_timestamp", p.deleted, p.gone, unix(p.deleted))
	}

	always("kube_pod_container_info", constant(1), "container", "app")
	always("kube_pod_container_resource_requests", constant(cmp.Or(p.request, 1)), "container", "app", "resource", "cpu")
	always("kube_pod_container_resource_limits", constant(8), "container", "app", "resource", "cpu")
	always("kube_pod_init_container_info", constant(1), "container", "proxy", "restart_policy", "Always")
	always("kube_pod_init_container_resource_requests", constant(0.25), "container", "proxy", "resource", "cpu")
	always("kube_pod_init_container_info", constant(1), "container", "migrate")
	always("kube_pod_init_container_resource_requests", constant(2), "container", "migrate", "resource", "cpu")
}

// cluster is the value of the first external label, unless that is an HA pair's.
func (r recording) cluster() string {
	if len(r.external) == 0 || r.external[0] == "half" {
		return ""
	}

	return r.external[1]
}

func (r recording) podUse(p pod, phase int, app func(int) float64) {
	if p.evicted {
		p.gone = p.deleted
	}

	if p.name == r.unscraped {
		p.gone = r.unscrapedFrom
	}

	use := func(container string, cpu func(int) float64, memory float64) {
		pairs := []string{"namespace", r.namespace, "pod", p.name, "id", r.cluster() + p.name + container, "instance", fmt.Sprint("node-", phase)}
		pairs = append(pairs, "topology_kubernetes_io_zone", fmt.Sprint(phase%2))

		if container != "" {
			pairs = append(pairs, "container", container)
		}

		r.write("container_cpu_usage_seconds_total", phase, false, between(p.created, p.gone, counter(cpu)), pairs...)
		r.write("container_memory_working_set_bytes", phase, false, between(p.created, p.gone, constant(memory)), pairs...)
	}

	use("", func(t int) float64 { return app(t) + sidecarUse }, podMemory)

	if !r.wholePods {
		use("app", app, podMemory*0.75)
		use("proxy", constant(sidecarUse), podMemory*0.25)
	}
}
