package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	// These are OpenCost's default prices, in USD per hour.
	assumedCorePrice = 0.031611
	assumedGiBPrice  = 0.004237

	// assumedStartup is for a server's history in which no pod started.
	assumedStartup = 30 * time.Second

	gib = 1 << 30

	fromCapacity = "taken to be the {capacity}"
	fromTarget   = "assumed: the target and its tolerance"
)

// settle finds the settings but for the metric delay: each from the options, or else from the history, or else by assumption.
func (m *Model) settle() error {
	a := m.current()
	m.Settings.Metric, m.Settings.ClosedLoop = a.LoadMetric().Name, a.QueueIndex() >= 0
	m.Settings.SyncPeriodSeconds = m.options.SyncPeriod.Seconds()

	if m.Settings.ClosedLoop {
		m.Settings.MaxWaitSeconds = m.options.MaxWait.Seconds()
	} else if m.options.MaxWait > 0 {
		m.Warn("{max wait} has no effect, since no queue is replayed.")
	}

	if err := m.findRequests(); err != nil {
		return err
	}

	if err := m.findCapacity(); err != nil {
		return err
	}

	m.findNeed()
	m.findPrice()
	m.findReplicas()
	m.findStartup()

	return nil
}

func (m *Model) note(name, value, from string) {
	m.Settings.Origins = append(m.Settings.Origins, Origin{name, value, from})
}

func isCPU(metric *autoscaler.Metric) bool { return metric.IsResource(autoscaler.CPU) }

func (m *Model) findRequests() error {
	a, options := m.current(), m.options
	load := a.LoadMetric()
	containers, from := a.Workload.Containers, "the manifest of the "+a.Workload.Kind

	if len(containers) == 0 {
		containers, from = m.History.Containers, "recorded"
	}

	requests := options.Requests
	isGiven := load.Request([]autoscaler.Container{{Name: load.Container, Requests: requests}}) > 0

	switch standsIn := len(containers) == 0 && !isGiven && options.Capacity > 0; {
	case standsIn && isCPU(load):
		requests.CPU, from = options.Capacity, options.sayf(fromCapacity)
	case standsIn && load.IsResource(autoscaler.Memory):
		requests.Memory, from = options.Capacity, options.sayf(fromCapacity)
	case requests != autoscaler.Resources{}:
		from = "given"
	}

	m.containers = containers

	if requests != (autoscaler.Resources{}) {
		own := total(containers)
		requests.CPU, requests.Memory = cmp.Or(requests.CPU, own.CPU), cmp.Or(requests.Memory, own.Memory)
		m.containers = []autoscaler.Container{{Name: load.Container, Requests: requests}}
	}

	if len(m.containers) > 0 {
		m.note("Requests of a pod", describeResources(total(m.containers)), from)

		for _, a := range m.Autoscalers {
			a.Workload.Containers = m.containers
		}
	}

	// Containers that were read and lack a request make the metric fail, as they do in a cluster.
	for _, a := range m.Autoscalers {
		for _, metric := range a.Metrics {
			if metric.TargetType == autoscaler.Utilization && metric.Request(m.containers) == 0 && (len(containers) == 0 || from == "given") {
				return setting.Errorf("its %s target is a share of the pods' request, which is not known; "+
					"give the manifest of %s %s too, or set {"+metric.Name+" request}",
					metric.Name, a.Workload.Kind, a.Workload.Name)
			}
		}
	}

	return nil
}

func total(containers []autoscaler.Container) (sum autoscaler.Resources) {
	for _, c := range containers {
		sum.CPU += c.Requests.CPU
		sum.Memory += c.Requests.Memory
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

// number keeps four significant digits, and writes no exponent.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)

	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// findCapacity finds what one pod can serve of the load and, if the autoscaler also scales on CPU, of that.
func (m *Model) findCapacity() error {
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
		capacity, from = m.impliedCapacity(a, load)
		if from == fromTarget {
			m.Warn("What one pod can serve is not known, so any demand above the target and its tolerance counts as short of capacity. " +
				"If a pod can serve more, give {capacity}.")
		}
	}

	m.capacities = make([]float64, len(a.Metrics))
	for i := range a.Metrics {
		if metric := &a.Metrics[i]; isCPU(metric) && metric.Request(m.containers) > 0 {
			m.capacities[i], _ = m.impliedCapacity(a, metric)
		}
	}

	m.capacities[a.LoadIndex()], m.Settings.Capacity = capacity, capacity
	m.note("Capacity of a pod", number(capacity)+" "+m.demandUnit(), from)

	return nil
}

func (m *Model) demandUnit() string {
	switch load := m.current().LoadMetric(); {
	case m.Settings.ClosedLoop:
		return "items per second"
	case isCPU(load):
		return "CPU"
	case load.Kind == autoscaler.Resource:
		return "bytes"
	default:
		return "of " + load.Name
	}
}

// impliedCapacity returns the least that a pod is meant to serve: its request, or its limit
// if the autoscaler aims at more than that, or else as much as the autoscaler tolerates.
func (m *Model) impliedCapacity(a *autoscaler.Autoscaler, metric *autoscaler.Metric) (capacity float64, from string) {
	target := m.targetPerPod(metric)

	if metric.Kind == autoscaler.Resource {
		if request := metric.Request(m.containers); request > target {
			return request, "its request"
		}

		if limit := metric.Limit(m.containers); limit > target {
			return limit, "its limit"
		}
	}

	return max(target, 0.001) * (1 + cmp.Or(a.Behavior, autoscaler.DefaultBehavior()).Up.Tolerance), fromTarget
}

func (m *Model) targetPerPod(metric *autoscaler.Metric) float64 {
	if metric.TargetType == autoscaler.Utilization {
		return metric.Request(m.containers) * metric.Target / 100
	}

	return metric.Target
}

// observedThroughput returns the 95th percentile, over spans of 5 minutes, of the items that a ready pod
// cleared per second: the arrivals less the backlog's growth. It is 0 if the record does not tell.
func (m *Model) observedThroughput() float64 {
	h := m.History

	ready := cmp.Or(h.Ready, h.Replicas)
	if ready == nil || h.Backlog == nil {
		return 0
	}

	var rates []float64

	arrivals, pods, backlog := m.load().Recorded(), ready.Recorded(), h.Backlog.Recorded()

	for span, from := max(1, int(5*time.Minute/h.Step)), 0; from+span < h.Len(); from += span {
		cleared, podSeconds := backlog[from]-backlog[from+span], 0.0

		for step := from; step < from+span; step++ {
			cleared += arrivals[step] * h.Step.Seconds()
			podSeconds += pods[step] * h.Step.Seconds()
		}

		// A gap makes these NaN, which fails the test.
		if cleared > 0 && podSeconds > 0 {
			rates = append(rates, cleared/podSeconds)
		}
	}

	if len(rates) == 0 {
		return 0
	}

	slices.Sort(rates)

	return rates[len(rates)*95/100]
}

func (m *Model) findNeed() {
	m.need = make([]int32, m.History.Len())
	for step := range m.need {
		m.need[step] = wholePods(m.needed(step))
	}
}

// needed returns the replicas, with fractions, that a step's demand would keep fully busy.
func (m *Model) needed(step int) (most float64) {
	for metric, capacity := range m.capacities {
		if capacity > 0 {
			most = max(most, m.History.Demand[0][metric].Values[step]/capacity)
		}
	}

	return most
}

// wholePods rounds up, but not for the last digit of a division: 0.3 ÷ 0.1 needs 3.
func wholePods(pods float64) int32 { return int32(min(math.Ceil(pods*(1-1e-12)), math.MaxInt32)) }

func (m *Model) findPrice() {
	h, requests := m.History, total(m.containers)
	price, from := m.options.ReplicaPrice, "given"

	if price == nil && requests != (autoscaler.Resources{}) {
		core, perGiB := cmp.Or(h.CorePrice, assumedCorePrice), cmp.Or(h.GiBPrice, assumedGiBPrice)
		price = new(requests.CPU*core + requests.Memory/gib*perGiB)

		from = "assumed"
		if h.CorePrice > 0 {
			from = "recorded"
		}

		from += fmt.Sprintf(": its requests at $%s per CPU and $%s per GiB", number(core), number(perGiB))
	}

	m.Settings.ReplicaPrice = price

	if price == nil {
		m.note("Price of a replica", "not known", m.options.sayf("give {replica price} for dollars"))
	} else {
		m.note("Price of a replica", "$"+number(*price)+" per hour", from)
	}
}

func (m *Model) findReplicas() {
	a, from := m.current(), "given"

	switch load := a.LoadMetric(); {
	case m.options.Replicas != nil:
		m.Settings.Replicas = *m.options.Replicas
	case m.History.Replicas != nil:
		// From zero, an HPA that may not scale to zero would never act.
		m.Settings.Replicas, from = max(int64(min(m.History.Replicas.Values[0], float64(a.Max))), min(a.Min, 1)), "recorded"
	default:
		perPod := m.Settings.Capacity
		if target := m.targetPerPod(load); !m.Settings.ClosedLoop && load.TargetType != autoscaler.Value && target > 0 {
			perPod = target
		}

		m.Settings.Replicas, from = min(max(int64(wholePods(m.load().Values[0]/perPod)), a.Min), a.Max), "assumed: what the first demand asks for"
	}

	m.note("Replicas at the start", report.Count(m.Settings.Replicas).String(), from)
}

func (m *Model) findStartup() {
	from := "given"

	switch h := m.History; {
	case m.options.Startup != nil:
		m.startup = *m.options.Startup
	case len(h.Startups) > 0:
		m.startup, from = min(h.Startups[(len(h.Startups)-1)/2], longestLag), "recorded: the median from a pod's creation until it was ready"
	case len(h.ReadyLags) > 0:
		m.startup, from = min(h.ReadyLags[(len(h.ReadyLags)-1)/2], longestLag), "recorded: the median from a rise of the replicas until as many were ready"
	case len(h.Queries) > 0:
		m.startup, from = assumedStartup, "assumed"
		m.Warn("No pod's start was recorded, so start-up is taken to last %s. Give the real time as {startup}.", report.Duration(assumedStartup))
	default:
		from = "assumed"
	}

	if m.startup == 0 && m.options.Startup == nil {
		m.Warn("New pods are taken to be ready at once, which understates the time short of capacity. Give the real time as {startup}.")
	}

	m.Settings.StartupSeconds = m.startup.Seconds()
	m.note("Start-up time", report.Duration(m.startup).String(), from)
}
