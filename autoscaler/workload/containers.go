package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/promapi"
)

const containerRequests = "kube_pod_container_resource_requests"

// wholePod stands in an answer for the container of what is a pod's own. No container can have this name.
const wholePod = "POD"

// readContainers reads the requests and the limits of the newest running pod, and when its requests last changed.
func (r *reader) readContainers(ctx context.Context) error {
	const times = 200

	var pod autoscaler.Container

	h, kinds := r.history, []string{queryRequests, queryLimits}

	// The limits still say where a pod is throttled, which matters only to a metric of CPU.
	if r.options.HasRequests {
		if !slices.ContainsFunc(r.current.Metrics, func(m autoscaler.Metric) bool { return m.IsResource(autoscaler.CPU) }) {
			return nil
		}

		kinds = []string{queryLimits}
	}

	for _, kind := range kinds {
		query, err := r.useOfPods(ctx, kind, func() string { return r.resources(kind) })
		if err != nil {
			return err
		}

		answer, err := r.over(ctx, query, probes(r.kept(), times))
		if err != nil {
			return err
		}

		h.takeResources(kind, answer, &pod)
	}

	for i := range h.Containers {
		h.Containers[i].PodRequests, h.Containers[i].PodLimits = pod.Requests, pod.Limits
	}

	isKnown := func(c autoscaler.Container) bool {
		return c.Requests != autoscaler.Resources{} || r.options.HasRequests && c.Limits != autoscaler.Resources{}
	}
	if !isKnown(pod) && !slices.ContainsFunc(h.Containers, isKnown) {
		h.Containers = nil
	}

	return nil
}

// takeResources fills in the requests or the limits from the last time in an answer.
func (h *History) takeResources(kind string, answer []promapi.Series, pod *autoscaler.Container) {
	times := timesOf(answer)

	for _, series := range answer {
		name, resource := series.Labels.Get("container"), series.Labels.Get("resource")
		if kind == queryRequests && (resource == autoscaler.CPU || resource == autoscaler.Memory) {
			h.noteRequestChange(series, times)
		}

		last := len(series.Times) - 1
		if series.Times[last] < times[len(times)-1] {
			continue
		}

		container := pod
		if name != wholePod {
			container = h.container(name)
		}

		amounts := &container.Requests
		if kind == queryLimits {
			amounts = &container.Limits
		}

		switch resource {
		case autoscaler.CPU:
			amounts.CPU = series.Values[last]
		case autoscaler.Memory:
			amounts.Memory = series.Values[last]
		}
	}
}

// container returns the container of a name, which it adds if there is none.
func (h *History) container(name string) *autoscaler.Container {
	index := autoscaler.ContainerNamed(h.Containers, name)
	if index < 0 {
		index, h.Containers = len(h.Containers), append(h.Containers, autoscaler.Container{Name: name})
	}

	return &h.Containers[index]
}

// noteRequestChange notes the last change of a request, among the times at which any was recorded.
func (h *History) noteRequestChange(series promapi.Series, times []int64) {
	at, before, after, changed := lastChange(series, times)
	if !changed {
		return
	}

	resource, whose := series.Labels.Get("resource"), "container "+series.Labels.Get("container")
	if series.Labels.Get("container") == wholePod {
		whose = "the pod"
	}

	h.warn("The %s request of %s changed in this history. The replay uses the newest throughout.", resource, whose)
	h.Changes = append(h.Changes, Change{
		Step: h.stepAt(at), Resource: resource,
		What: fmt.Sprintf("the %s request of %s went from %s to %s", resource, whose, amount(before), amount(after)),
	})
}

// resources gives the requests or the limits of the newest running pod by container and resource, those of sidecars among the
// init containers too. Every container also has a series without a resource, so that one with no request shows.
func (t *target) resources(kind string) string {
	own, ofInit := t.podState("kube_pod_container_resource_"+kind), t.podState("kube_pod_init_container_resource_"+kind)
	onPod := fmt.Sprintf("on (%s)", t.state.pod)

	all := fmt.Sprintf("%s or %s and on (%s, %s) %s or %s", own, ofInit, t.state.pod, t.state.container,
		t.podState("kube_pod_init_container_info", `restart_policy="Always"`), t.podState("kube_pod_container_info"))

	if t.has(podRequest) {
		// The scheduler's figure covers init containers and overhead, so it is known to be the pod's own only if it is above all of those.
		all += fmt.Sprintf(` or label_replace(max by (%s, resource) (%s) unless on (%[1]s, resource) (max by (%[1]s, resource) (%[2]s) `+
			`<= 1.001 * sum by (%[1]s, resource) (max by (%[1]s, %[3]s, resource) (%[4]s or %[5]s))) unless %[6]s %[7]s, %[3]q, %[8]q, "", "")`,
			t.state.pod, t.podState("kube_pod_resource_"+strings.TrimSuffix(kind, "s")), t.state.container, own, ofInit,
			onPod, t.podState("kube_pod_overhead_cpu_cores"), wholePod)
	}

	running := ""

	if t.has(podPhase) {
		running = fmt.Sprintf(" unless %s %s == 0", onPod, t.podState(podPhase, `phase="Running"`))
	} else if t.has(podReady) {
		running = fmt.Sprintf(" unless %s %s == 0", onPod, t.podState(podReady, `condition="true"`))
	}

	if t.has(podCreated) {
		running = fmt.Sprintf(" and %s topk(1, %s%s)", onPod, t.podState(podCreated), running)
	}

	return renamed(fmt.Sprintf("max by (%s, resource) ((%s)%s)", t.state.container, all, running), t.state.container, "container")
}
