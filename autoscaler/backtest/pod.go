package backtest

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	// These are OpenCost's default prices, in USD per hour.
	assumedCorePrice = 0.031611
	assumedGiBPrice  = 0.004237

	gib = 1 << 30

	fromCapacity = "taken to be the {capacity}"
	fromTarget   = "assumed: the target and its tolerance"
)

// A pod is one replica under one of the autoscalers. A proposal has its own if it comes with other requests or limits.
type pod struct {
	containers []autoscaler.Container
	// capacities has, for each metric of the first autoscaler, what the pod can serve, or 0 if that is not known.
	capacities []float64
	// price is in USD per hour, or nil if it is not known.
	price *float64
}

func isCPU(metric *autoscaler.Metric) bool { return metric.IsResource(autoscaler.CPU) }

// findPods gives each autoscaler its pod, and that pod's containers in place of those that its manifests declare.
func (m *Model) findPods() error {
	declared := m.current().Workload
	if len(declared.Containers) > 0 {
		m.Settings.ManifestChecksum = gate.Checksum(fmt.Append(nil, declared.Containers))
	}

	today := &pod{}
	m.pods = slices.Repeat([]*pod{today}, len(m.Autoscalers))

	if err := m.findContainers(today); err != nil {
		return err
	}

	if err := m.findCapacity(today); err != nil {
		return err
	}

	m.findPrice(today)

	for i, a := range m.Autoscalers {
		// A workload's manifest that stands only in the proposal's file was linked to today's autoscaler too.
		isOwn := !slices.Equal(a.Workload.Containers, declared.Containers) || a.Workload.File == a.File && a.File != m.current().File
		if isOwn && len(a.Workload.Containers) > 0 {
			m.pods[i] = m.proposedPod(a)
		}

		a.Workload.Containers = m.pods[i].containers
	}

	return nil
}

// findContainers prefers the recorded containers, since webhooks and LimitRanges add to what a manifest declares.
func (m *Model) findContainers(today *pod) error {
	a, options := m.current(), m.options
	load := a.LoadMetric()
	containers, from := m.History.Containers, "recorded"

	if earlier, _ := m.earlier(); len(containers) == 0 || earlier != nil && earlier.ManifestChecksum != m.Settings.ManifestChecksum {
		containers, from = overlay(containers, a.Workload.Containers), "the manifest of the "+a.Workload.Kind
	}

	today.containers = m.withUse(containers)

	requests := options.Requests
	isGiven := load.Request([]autoscaler.Container{{Name: load.Container, Requests: requests}}) > 0

	switch standsIn := len(containers) == 0 && !isGiven && options.Capacity > 0; {
	case standsIn && isCPU(load):
		requests.CPU, from = options.Capacity, options.Say(fromCapacity)
	case standsIn && load.IsResource(autoscaler.Memory):
		requests.Memory, from = options.Capacity, options.Say(fromCapacity)
	case requests != autoscaler.Resources{}:
		from = "given"
	}

	if requests != (autoscaler.Resources{}) {
		today.containers = withRequests(today.containers, load.Container, requests)
	}

	if len(today.containers) > 0 {
		m.note("Requests of a pod", describeResources(total(today.containers)), from)
	}

	// Containers that were read and lack a request make the metric fail, as they do in a cluster.
	for _, a := range m.Autoscalers {
		for _, metric := range a.Metrics {
			if metric.TargetType == autoscaler.Utilization && metric.Request(today.containers) == 0 && (len(containers) == 0 || from == "given") {
				return setting.Errorf("its %s target is a share of the pods' request, which is not known; "+
					"give the manifest of %s %s too, or set {"+metric.Name+" request}",
					metric.Name, a.Workload.Kind, a.Workload.Name)
			}
		}
	}

	return nil
}

// overlay returns the recorded containers as they would be with a manifest applied: what that leaves out is added again.
func overlay(recorded, declared []autoscaler.Container) []autoscaler.Container {
	containers := slices.Clone(recorded)

	for _, d := range declared {
		i := slices.IndexFunc(containers, func(c autoscaler.Container) bool { return c.Name == d.Name })
		if i < 0 {
			i, containers = len(containers), append(containers, d)
		}

		containers[i].Requests, containers[i].Limits = either(d.Requests, containers[i].Requests), either(d.Limits, containers[i].Limits)
	}

	for i := 0; i < len(containers) && len(declared) > 0; i++ {
		containers[i].PodRequests, containers[i].PodLimits = declared[0].PodRequests, declared[0].PodLimits
	}

	return containers
}

func either(first, second autoscaler.Resources) autoscaler.Resources {
	return autoscaler.Resources{CPU: cmp.Or(first.CPU, second.CPU), Memory: cmp.Or(first.Memory, second.Memory)}
}

// withRequests returns one container that stands for a whole pod with other requests. A limit stays, unless the request outgrows it.
func withRequests(containers []autoscaler.Container, name string, requests autoscaler.Resources) []autoscaler.Container {
	cpu, own := &autoscaler.Metric{Kind: autoscaler.Resource, Name: autoscaler.CPU, Container: name}, total(containers)
	whole := autoscaler.Container{Name: name, Requests: either(requests, own)}

	if ceiling := cpu.Ceiling(containers); requests.CPU <= max(ceiling, own.CPU)+halfMillicore {
		whole.Limits.CPU = ceiling
	}

	return []autoscaler.Container{whole}
}

// halfMillicore allows for a sum of requests, which is not exact.
const halfMillicore = 0.0005

func total(containers []autoscaler.Container) (sum autoscaler.Resources) {
	for _, c := range containers {
		sum.CPU += c.Requests.CPU
		sum.Memory += c.Requests.Memory
	}

	if len(containers) > 0 {
		return either(containers[0].PodRequests, sum)
	}

	return sum
}

func describeResources(r autoscaler.Resources) string {
	cpu, memory := number(r.CPU)+" CPU", number(r.Memory/gib)+" GiB"

	switch {
	case r.Memory == 0:
		return cpu
	case r.CPU == 0:
		return memory
	default:
		return cpu + ", " + memory
	}
}

// findCapacity finds what one pod can serve of the load and, if the autoscaler also scales on CPU, of that.
func (m *Model) findCapacity(today *pod) error {
	a := m.current()
	load, capacity, from := a.LoadMetric(), m.options.Capacity, "given"

	switch {
	case capacity > 0:
	case m.Settings.ClosedLoop:
		capacity, from = m.observedThroughput(), "the 95th percentile of what a recorded pod cleared"
		if capacity == 0 {
			return setting.Errorf("its queue can be replayed only with the items that one pod clears per second; give them as {capacity}")
		}
	default:
		capacity, from = today.impliedCapacity(a, load)
		if from == fromTarget {
			m.Warn("What one pod can serve is not known, so any demand above the target and its tolerance counts as short of capacity. " +
				"If a pod can serve more, give {capacity}.")
		}
	}

	today.capacities = make([]float64, len(a.Metrics))
	for i := range a.Metrics {
		if metric := &a.Metrics[i]; isCPU(metric) && metric.Request(today.containers) > 0 {
			today.capacities[i], _ = today.impliedCapacity(a, metric)
		}
	}

	today.capacities[a.LoadIndex()], m.Settings.Capacity = capacity, capacity
	m.note("Capacity of a pod", number(capacity)+" "+m.demandUnit(), from)

	return nil
}

func (m *Model) demandUnit() string {
	switch load := m.current().LoadMetric(); {
	case m.Settings.ClosedLoop:
		return "items per second"
	case m.usesFormula() && m.options.Capacity > 0:
		return "of " + load.Name + ", or of the formula's value where that is more"
	case m.usesFormula():
		return "of the formula's value"
	case isCPU(load):
		return "CPU"
	case load.Kind == autoscaler.Resource:
		return "bytes"
	default:
		return "of " + load.Name
	}
}

// impliedCapacity returns the least that a pod is meant to serve: its request, or less if a container is throttled first,
// or its limit if the autoscaler aims at more than the request, or else as much as the autoscaler tolerates.
func (p *pod) impliedCapacity(a *autoscaler.Autoscaler, metric *autoscaler.Metric) (capacity float64, from string) {
	target := p.target(a, metric)

	if metric.Kind == autoscaler.Resource {
		request, ceiling := metric.Request(p.containers), metric.Ceiling(p.containers)

		switch limit := cmp.Or(ceiling, metric.Limit(p.containers)); {
		case ceiling > 0 && ceiling < request-halfMillicore:
			return ceiling, "what it uses when a container reaches its limit"
		case request > target:
			return request, "its request"
		case limit > target || ceiling > 0:
			return limit, "its limit"
		}
	}

	return max(target, 0.001) * (1 + cmp.Or(a.Behavior, autoscaler.DefaultBehavior()).Up.Tolerance), fromTarget
}

// target returns a metric's target in its own unit.
func (p *pod) target(a *autoscaler.Autoscaler, metric *autoscaler.Metric) float64 {
	if metric.TargetType == autoscaler.Utilization {
		return metric.Request(p.containers) * metric.Target / 100
	}

	return a.TargetOf(metric)
}

func (m *Model) prices() (core, perGiB float64) {
	return cmp.Or(m.History.CorePrice, assumedCorePrice), cmp.Or(m.History.GiBPrice, assumedGiBPrice)
}

func (m *Model) priceOfRequests(p *pod) float64 {
	requests := total(p.containers)
	core, perGiB := m.prices()

	return requests.CPU*core + requests.Memory/gib*perGiB
}

func (m *Model) findPrice(today *pod) {
	price, from := m.options.ReplicaPrice, "given"

	if ofRequests := m.priceOfRequests(today); price == nil && ofRequests > 0 {
		price, from = &ofRequests, "assumed"
		if m.History.CorePrice > 0 {
			from = "recorded"
		}

		core, perGiB := m.prices()
		from += fmt.Sprintf(": its requests at $%s per CPU and $%s per GiB", number(core), number(perGiB))
	}

	today.price, m.Settings.ReplicaPrice = price, price

	if price == nil {
		m.note("Price of a replica", "not known", m.options.Say("give {replica price} for dollars"))
	} else {
		m.note("Price of a replica", "$"+number(*price)+" per hour", from)
	}
}

// proposedPod returns the pod of a proposal's own manifest. What was given for today's pod grows or shrinks with it.
func (m *Model) proposedPod(a *autoscaler.Autoscaler) *pod {
	today, current := m.pods[0], m.current()

	p := &pod{containers: m.withUse(overlay(m.History.Containers, a.Workload.Containers)), capacities: slices.Clone(today.capacities)}
	if slices.Equal(p.containers, today.containers) {
		return today
	}

	for i := range current.Metrics {
		if metric := &current.Metrics[i]; metric.Kind == autoscaler.Resource && metric.Request(p.containers) > 0 {
			before, _ := today.impliedCapacity(current, metric)
			after, _ := p.impliedCapacity(current, metric)
			p.capacities[i] *= after / before
		}
	}

	if before, after := m.priceOfRequests(today), m.priceOfRequests(p); before > 0 && after > 0 {
		p.price = new(*today.price * after / before)
	}

	m.note("Requests of a pod in "+a.File, describeResources(total(p.containers)), "the manifest of the "+a.Workload.Kind)

	return p
}
