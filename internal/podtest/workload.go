// Package podtest plays a Deployment pod by pod under a HorizontalPodAutoscaler, and writes what cAdvisor and
// kube-state-metrics would export as a Prometheus block. One seed gives one result.
//
// It is the check on backtest and tune, so it shares no code with them, and its workloads are never adjusted to their results.
package podtest

import (
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	// Tick is the cluster's step.
	Tick = 5 * time.Second
	// History is how long a workload is recorded for, and Later how long it is played after that.
	History, Later = 7 * day, 3 * day

	day  = 24 * time.Hour
	name = "checkout"
)

// A Workload is the Deployment shop/checkout, its demand, its cluster and today's autoscaler. Times of events count from Start.
type Workload struct {
	Seed       uint64
	Start      time.Time
	Traffic    Traffic
	Containers []Container // the app comes first

	Startup    time.Duration // typical time from a pod's creation until it is ready
	SlowShare  float64       // of the pods, which first wait for a node
	SlowNode   time.Duration // typical length of that wait
	Burn       float64       // cores that the app wants until it is ready
	WarmUp     time.Duration // after readiness, in which WarmUpBurn falls to nothing
	WarmUpBurn float64       // extra cores
	Shutdown   time.Duration // from a pod's deletion until it is gone
	Imbalance  float64       // standard deviation of a pod's part of the traffic, over the mean

	Rollouts       []time.Duration
	MaxUnavailable int // percent of the replicas; the surge is 25%
	Evictions      []time.Duration
	Jobs           []time.Duration // starts of a Job whose pods are named like the Deployment's

	Resolution     time.Duration // of metrics-server
	ScrapeInterval time.Duration // of Prometheus

	Min, Max                int
	CPUTarget, MemoryTarget int    // percent of the requests; 0 is no metric on memory
	Behavior                string // YAML on one line, or empty
}

// A Container has its CPU in cores and its memory in bytes.
type Container struct {
	Name           string
	Injected       bool    // by a webhook, so the manifest does not show it
	Request, Limit float64 // 0 is no limit
	Idle           float64 // used with no traffic
	Share          float64 // its part of the demand; a pod's shares add up to 1

	MemoryRequest, Memory, MemoryPerCore float64
}

// End is when the history ends and the later days begin.
func (w Workload) End() time.Time { return w.Start.Add(History) }

// Capacity is the demand that one ready pod can serve beside its idle use: up to the sum of its requests, or until a limit binds.
func (w Workload) Capacity() float64 {
	var free float64
	for _, c := range w.Containers {
		free += c.Request - c.Idle
	}

	return min(free, w.ceiling())
}

// ceiling is the demand on one pod at which its first container is throttled.
func (w Workload) ceiling() float64 {
	ceiling := math.Inf(1)

	for _, c := range w.Containers {
		if c.Limit > 0 && c.Share > 0 {
			ceiling = min(ceiling, (c.Limit-c.Idle)/c.Share)
		}
	}

	return ceiling
}

// atTarget is the demand that puts one pod at today's CPU target.
func (w Workload) atTarget() (demand float64) {
	for _, c := range w.Containers {
		demand += c.Request*float64(w.CPUTarget)/100 - c.Idle
	}

	return demand
}

// Manifests returns the Deployment and today's autoscaler, as they would be kept in a repository.
func (w Workload) Manifests() string {
	var text strings.Builder

	fmt.Fprintf(&text, deploymentHead, name, w.MaxUnavailable)

	for _, c := range w.Containers {
		if c.Injected {
			continue
		}

		fmt.Fprintf(&text, containerEntry, c.Name, c.Request*1000, c.MemoryRequest/mebibyte)

		if c.Limit > 0 {
			fmt.Fprintf(&text, "            limits: {cpu: %.0fm}\n", c.Limit*1000)
		}
	}

	fmt.Fprintf(&text, autoscalerHead, name, w.Min, w.Max)
	fmt.Fprintf(&text, metricEntry, "cpu", w.CPUTarget)

	if w.MemoryTarget > 0 {
		fmt.Fprintf(&text, metricEntry, "memory", w.MemoryTarget)
	}

	if w.Behavior != "" {
		fmt.Fprintf(&text, "  behavior: %s\n", w.Behavior)
	}

	return text.String()
}

const (
	mebibyte = 1 << 20

	deploymentHead = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: shop}
spec:
  selector:
    matchLabels: {app: %[1]s}
  strategy:
    rollingUpdate: {maxSurge: 25%%, maxUnavailable: %[2]d%%}
  template:
    metadata:
      labels: {app: %[1]s}
    spec:
      containers:
`
	containerEntry = `        - name: %[1]s
          image: example.com/%[1]s
          resources:
            requests: {cpu: %.0[2]fm, memory: %.0[3]fMi}
`
	autoscalerHead = `---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[1]s, namespace: shop}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  minReplicas: %[2]d
  maxReplicas: %[3]d
  metrics:
`
	metricEntry = `    - type: Resource
      resource:
        name: %s
        target:
          type: Utilization
          averageUtilization: %d
`
)

// Traffic describes the demand: the cores that serving every request takes, whatever the pods.
type Traffic struct {
	Peak         float64 // cores at the top of an ordinary day
	Swing        float64 // the peak over the trough
	PeakHour     float64
	Sharpness    float64 // 1 is a sine; more gives a shorter peak
	Weekend      float64 // factor on Saturday and Sunday
	Growth       float64 // per day
	Noise        float64 // standard deviation over the mean
	NoiseMemory  time.Duration
	BurstsPerDay float64
}

// Demand returns the cores that the traffic needs in each Tick of the history and of the later days. Idle use is not part of it.
func (w Workload) Demand() []float64 {
	t, r := w.Traffic, newDice(w.Seed, demandStream)
	demand := make([]float64, (History+Later)/Tick)
	daily, slow, fast := r.noise(0.04, day), r.noise(t.Noise, t.NoiseMemory), r.noise(t.Noise/3, 20*time.Second)
	week := 1.0

	for i := range demand {
		at := time.Duration(i) * Tick
		wave := math.Pow((1+math.Cos(2*math.Pi*(at.Hours()-t.PeakHour)/24))/2, t.Sharpness)

		// A day begins at its trough, and the weekend sets in over about an hour.
		level := 1.0
		if weekday := w.Start.Add(at - time.Duration((t.PeakHour-12)*float64(time.Hour))).Weekday(); weekday%time.Saturday == 0 {
			level = t.Weekend
		}

		week += (level - week) * Tick.Hours()
		demand[i] = t.Peak * (wave + (1-wave)/t.Swing) * week * (1 + t.Growth*at.Hours()/24) * math.Exp(daily()+slow()+fast())
	}

	for _, start := range r.events(t.BurstsPerDay) {
		size := min(2, 0.45*math.Exp(0.5*r.NormFloat64())) // nine in ten are from 0.2 to 1
		rise, hold, fall := r.span(15*time.Second, 10*time.Minute), r.span(2*time.Minute, time.Hour), r.span(time.Minute, 20*time.Minute)

		for age := time.Duration(0); age < rise+hold+fall && start+age < History+Later; age += Tick {
			demand[(start+age)/Tick] *= 1 + size*min(1, age.Seconds()/rise.Seconds(), (rise+hold+fall-age).Seconds()/fall.Seconds())
		}
	}

	return demand
}
