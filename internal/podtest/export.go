package podtest

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/prometheus/prometheus/model/value"
)

// An exporter turns what a cluster went through into series.
type exporter struct {
	*cluster
	block block
}

func (c *cluster) export() block {
	e := &exporter{cluster: c}
	e.deployment()

	for _, p := range c.everyPod {
		e.podState(p)
		e.podUsage(p)
	}

	return e.block
}

// A reading is a series' value at a time.
type reading func(at time.Duration) float64

func constant[T int | float64](v T) reading { return func(time.Duration) float64 { return float64(v) } }

func whether(holds func(at time.Duration) bool) reading {
	return func(at time.Duration) float64 {
		if holds(at) {
			return 1
		}

		return 0
	}
}

func (e *exporter) timestamp(at time.Duration) reading {
	return constant(float64(e.Start.Add(at).Unix()))
}

// state adds a series that kube-state-metrics has between two times. The first scrape without it leaves a staleness marker.
func (e *exporter) state(metric string, from, to time.Duration, read reading, pairs ...[]string) {
	const offset = 7341 * time.Millisecond // of the target's scrapes

	first := offset - leadIn + (from + leadIn - offset + e.ScrapeInterval).Truncate(e.ScrapeInterval)
	if first >= min(to, e.now) {
		return
	}

	target := []string{"job", "kube-state-metrics", "instance", "kube-state-metrics:8080", "namespace", "shop"}
	s := e.block.add(metric, slices.Concat(append(pairs, target)...))
	start := e.Start.UnixMilli()

	for at := first; at < e.now; at += e.ScrapeInterval {
		if at >= to {
			s.append(start+at.Milliseconds(), math.Float64frombits(value.StaleNaN))

			return
		}

		s.append(start+at.Milliseconds(), read(at))
	}
}

func with(pairs ...string) []string { return pairs }

func (e *exporter) deployment() {
	statusAt := func(at time.Duration) status { return e.statuses[(at+leadIn)/Tick] }
	spec := func(at time.Duration) float64 { return float64(statusAt(at).spec) }
	ready := func(at time.Duration) float64 { return float64(statusAt(at).ready) }
	replicas := func(at time.Duration) float64 { return float64(statusAt(at).replicas) }

	deployment := func(metric string, read reading) {
		e.state("kube_deployment_"+metric, -leadIn, never, read, with("deployment", name))
	}
	deployment("spec_replicas", spec)
	deployment("status_replicas", replicas)
	deployment("status_replicas_ready", ready)
	deployment("status_replicas_available", ready)

	hpa := func(metric string, read reading, pairs ...string) {
		e.state("kube_horizontalpodautoscaler_"+metric, -leadIn, never, read, with("horizontalpodautoscaler", name), pairs)
	}
	hpa("info", constant(1), "scaletargetref_api_version", "apps/v1", "scaletargetref_kind", "Deployment", "scaletargetref_name", name)
	hpa("spec_min_replicas", constant(e.Min))
	hpa("spec_max_replicas", constant(e.Max))
	hpa("status_desired_replicas", spec)

	for _, m := range e.autoscaler.spec.Metrics {
		target := constant(int(*m.Resource.Target.AverageUtilization))
		hpa("spec_target_metric", target, "metric_name", string(m.Resource.Name), "metric_target_type", "utilization")
	}

	for _, set := range e.replicaSets {
		e.state("kube_replicaset_owner", set.created, never, constant(1), with("replicaset", set.name), ownedBy("Deployment", name))
	}
}

func ownedBy(kind, owner string) []string {
	return with("owner_kind", kind, "owner_name", owner, "owner_is_controller", "true")
}

func (p *pod) uid() string      { return "uid-" + p.name }
func (p *pod) nodeName() string { return fmt.Sprintf("node-%d", p.node) }

func (e *exporter) podState(p *pod) {
	own := with("pod", p.name, "uid", p.uid())
	since := func(metric string, from time.Duration, read reading, pairs ...string) {
		e.state("kube_pod_"+metric, from, p.gone, read, own, pairs)
	}

	// A series that names the node is replaced by another when the pod gets one.
	placed := func(metric string, read reading, pairs ...string) {
		e.state("kube_pod_"+metric, p.created, min(p.scheduled, p.gone), read, own, pairs)
		since(metric, p.scheduled, read, append(pairs, "node", p.nodeName())...)
	}

	kind := "ReplicaSet"
	if p.owner == jobName {
		kind = "Job"
	}

	placed("info", constant(1), "created_by_kind", kind, "created_by_name", p.owner)
	since("owner", p.created, constant(1), ownedBy(kind, p.owner)...)
	since("created", p.created, e.timestamp(p.created))
	since("start_time", p.scheduled, e.timestamp(p.scheduled))

	for _, phase := range []string{"Pending", "Running", "Succeeded", "Failed", "Unknown"} {
		since("status_phase", p.created, whether(func(at time.Duration) bool { return p.phase(at) == phase }), "phase", phase)
	}

	// A terminating pod gets no traffic, but keeps its Ready condition until its containers stop.
	ready := func(at time.Duration) bool { return p.ready <= min(at, p.deleted) && at < p.stopped }
	since("status_ready", p.scheduled, whether(ready), "condition", "true")
	since("status_ready", p.scheduled, whether(func(at time.Duration) bool { return !ready(at) }), "condition", "false")
	since("status_ready", p.scheduled, constant(0), "condition", "unknown")

	if ready(p.ready) {
		e.state("kube_pod_status_ready_time", p.ready, p.stopped, e.timestamp(p.ready), own)
	}

	if p.deleted != never {
		since("deletion_timestamp", p.deleted, e.timestamp(p.deleted+gracePeriod))
	}

	for _, c := range p.containers {
		since("container_info", p.scheduled, constant(1), "container", c.Name, "image", "example.com/"+c.Name)
		placed("container_resource_requests", constant(c.Request), "container", c.Name, "resource", "cpu", "unit", "core")
		placed("container_resource_requests", constant(c.MemoryRequest), "container", c.Name, "resource", "memory", "unit", "byte")

		if c.Limit > 0 {
			placed("container_resource_limits", constant(c.Limit), "container", c.Name, "resource", "cpu", "unit", "core")
		}
	}
}

// podUsage adds cAdvisor's series. They carry their own timestamps, so they end without a staleness marker.
func (e *exporter) podUsage(p *pod) {
	for i, g := range p.cgroups {
		if len(g.scraped) == 0 {
			continue
		}

		pairs := with("job", "kubelet", "instance", p.nodeName()+":10250", "node", p.nodeName(), "namespace", "shop", "pod", p.name)
		id := "/kubepods/pod" + p.uid()

		if i < len(p.containers) {
			container := p.containers[i].Name
			pairs = append(pairs, "container", container, "image", "example.com/"+container, "name", p.name+"-"+container)
			id += "/" + container
		}

		cpu := e.block.add("container_cpu_usage_seconds_total", append(pairs, "id", id, "cpu", "total"))
		memory := e.block.add("container_memory_working_set_bytes", append(pairs, "id", id))

		for _, s := range g.scraped {
			at := e.Start.Add(s.at).UnixMilli()
			cpu.append(at, s.cpuSeconds)
			memory.append(at, 4096*math.Ceil(s.memory/4096))
		}
	}
}
