package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	// These are OpenCost's default prices, in USD per hour.
	assumedCorePrice = 0.031611
	assumedGiBPrice  = 0.004237

	gib = 1 << 30
	// farOff is how many times the request, either way, a capacity must be to be taken for a slip of the unit.
	farOff = 50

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

	if len(m.Autoscalers) == 1 {
		m.unrecordedPods = m.compareWithRecord(declared.Containers)
	}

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
	containers, from := slices.Clone(m.History.Containers), "recorded"

	// A limit that the record lacks may only have gone unrecorded.
	for i, c := range containers {
		if j := autoscaler.ContainerNamed(a.Workload.Containers, c.Name); j >= 0 {
			containers[i].Limits = either(c.Limits, a.Workload.Containers[j].Limits)
		}
	}

	if earlier, _ := m.earlier(); len(containers) == 0 || earlier != nil && earlier.ManifestChecksum != m.Settings.ManifestChecksum {
		containers, from = overlay(containers, a.Workload.Containers), "the manifest of the "+a.Workload.Kind
	}

	today.containers, m.limitsUnknown = m.withUse(containers), len(containers) == 0 && (options.Capacity == 0 || !isCPU(load))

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
		today.containers = m.withRequests(today.containers, requests)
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

// compareWithRecord names a request or a limit that the autoscaler depends on, and that a manifest states otherwise than it was recorded.
func (m *Model) compareWithRecord(declared []autoscaler.Container) string {
	for _, d := range declared {
		i := autoscaler.ContainerNamed(m.History.Containers, d.Name)

		for _, metric := range m.current().Metrics {
			if i < 0 || metric.Kind != autoscaler.Resource {
				continue
			}

			own, recorded := []autoscaler.Container{d}, m.History.Containers[i:i+1]
			differs := func(stated, was float64) bool { return stated > 0 && was > 0 && math.Abs(stated-was) > stated/100 }

			if differs(metric.Request(own), metric.Request(recorded)) || isCPU(&metric) && differs(metric.Limit(own), metric.Limit(recorded)) {
				return fmt.Sprintf("The manifest gives the container %s another %s request or limit than it was recorded to have", d.Name, metric.Name)
			}
		}
	}

	return ""
}

// overlay returns the recorded containers as they would be with a manifest applied: what that leaves out is added again.
func overlay(recorded, declared []autoscaler.Container) []autoscaler.Container {
	containers := slices.Clone(recorded)

	for _, d := range declared {
		i := autoscaler.ContainerNamed(containers, d.Name)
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

// withRequests returns one container that stands for a whole pod with other requests.
// A CPU limit stays, unless the request has outgrown it and so must be another pod's.
func (m *Model) withRequests(containers []autoscaler.Container, requests autoscaler.Resources) []autoscaler.Container {
	name := m.current().LoadMetric().Container
	cpu, own := &autoscaler.Metric{Kind: autoscaler.Resource, Name: autoscaler.CPU, Container: name}, total(containers)

	ceiling := cpu.Ceiling(containers)
	whole := autoscaler.Container{Name: name, Requests: either(requests, own), Limits: autoscaler.Resources{CPU: ceiling}}

	// If the pod's own requests were not read, a sidecar may request nearly as much again.
	most := max(ceiling, cmp.Or(own.CPU, 2*ceiling-2*halfMillicore)) + halfMillicore
	if ceiling > 0 && requests.CPU > most && !m.options.Cautious {
		whole.Limits.CPU = 0

		m.Warn("{cpu request} is above the %s CPU at which a container reaches its limit, so that limit is left out.", number(ceiling))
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

	switch request, ceiling := load.Request(today.containers), load.Ceiling(today.containers); {
	case capacity > 0 && load.Kind == autoscaler.Resource && request > 0 && (capacity > farOff*request || capacity < request/farOff):
		return setting.Errorf("{capacity} is for its first metric, %s, and %s is far from a pod's request of %s",
			load.Name, m.amount(capacity), m.amount(request))
	case ceiling > 0 && capacity > ceiling+halfMillicore:
		capacity, from = ceiling, m.options.Say("its limit, which is under the {capacity}")
	case capacity > 0:
	case m.Settings.ClosedLoop:
		capacity, from = m.observedThroughput(), "the 95th percentile of what a recorded pod cleared"
		if capacity == 0 {
			return setting.Errorf("its queue can be replayed only with the items that one pod clears per second; give them as {capacity}")
		}
	default:
		capacity, from = today.impliedCapacity(a, load)
		m.capacityAssumed = from == fromTarget

		if m.capacityAssumed {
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
	m.note("Capacity of a pod", m.amount(capacity), from)

	return nil
}

// amount gives some of the load with its unit.
func (m *Model) amount(value float64) string {
	switch load := m.current().LoadMetric(); {
	case m.Settings.ClosedLoop:
		return number(value) + " items per second"
	case isCPU(load):
		return number(value) + " CPU"
	case load.Kind == autoscaler.Resource:
		return report.Bytes(value).String()
	default:
		return number(value) + " of " + load.Name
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

	return max(target, 0.001) * (1 + a.BehaviorOrDefault().Up.Tolerance), fromTarget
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
