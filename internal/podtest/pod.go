package podtest

import (
	"math"
	"time"
)

const (
	never       = time.Duration(math.MaxInt64)
	gracePeriod = 30 * time.Second
)

// A pod's times are in the order of its life, and may lie ahead.
type pod struct {
	name, owner string
	node        int
	weight      float64 // of its part of the traffic
	size        float64 // factor on its memory
	containers  []Container
	cgroups     []cgroup // one for each container, and then the pod's own

	created, scheduled, running, ready time.Duration
	deleted, stopped, gone             time.Duration
	outcome                            string // the phase from when it has stopped: Failed or Succeeded
}

func (p *pod) phase(at time.Duration) string {
	switch {
	case at >= p.stopped:
		return p.outcome
	case at >= p.running:
		return "Running"
	default:
		return "Pending"
	}
}

// active says whether the pod counts as one of its ReplicaSet's replicas.
func (p *pod) active(at time.Duration) bool { return at < min(p.deleted, p.stopped) }

func (p *pod) serves(at time.Duration) bool { return at >= p.ready && p.active(at) }

// A stat is one of cAdvisor's readings.
type stat struct {
	at                 time.Duration
	cpuSeconds, memory float64
}

// A cgroup counts usage. cAdvisor reads it every 10 to 20 seconds, and everybody else gets cAdvisor's latest reading.
type cgroup struct {
	cpuSeconds float64
	nextRead   time.Duration

	latest         stat   // cAdvisor's
	previous, last stat   // metrics-server's
	scraped        []stat // Prometheus's
}

func newCgroup(start time.Duration, r dice) cgroup {
	first := stat{at: start}

	return cgroup{nextRead: start + time.Duration(r.between(1, 3)*float64(time.Second)), latest: first, previous: first, last: first}
}

// use adds the tick that begins now.
func (g *cgroup) use(now time.Duration, cores, memory float64, r dice) {
	if g.nextRead <= now+Tick {
		g.latest = stat{g.nextRead, g.cpuSeconds + cores*(g.nextRead-now).Seconds(), memory}
		g.nextRead += time.Duration(r.between(10, 20) * float64(time.Second))
	}

	g.cpuSeconds += cores * Tick.Seconds()
}

// work runs the pod for one tick, in which it serves the given demand. The app's burn comes on top, up to its limit.
func (p *pod) work(now time.Duration, demand, burn float64, r dice) {
	var podCores, podMemory float64

	// Memory fills as the pod starts, and then creeps up by a twentieth in its first day.
	age := (now + Tick - p.running).Seconds()
	filled := p.size * min(1, age/(p.ready+Tick-p.running).Seconds()) * (0.95 + 0.05*min(1, age/day.Seconds()))

	for i, c := range p.containers {
		cores := c.Idle + c.Share*demand
		if i == 0 {
			cores += burn
		}

		if c.Limit > 0 {
			cores = min(cores, c.Limit)
		}

		memory := c.Memory*filled + c.MemoryPerCore*c.Share*demand
		p.cgroups[i].use(now, cores, memory, r)
		podCores += cores
		podMemory += memory
	}

	p.cgroups[len(p.containers)].use(now, podCores, podMemory, r)
}

// measure is a scrape by metrics-server, which keeps each container's last two different readings.
// A container's start stands in for the first, once it is 10 seconds past.
func (p *pod) measure() {
	for i := range p.containers {
		if g := &p.cgroups[i]; g.latest.at > g.last.at && g.latest.at >= p.running+10*time.Second {
			g.previous, g.last = g.last, g.latest
		}
	}
}

// scrape is a scrape of the pod's node by Prometheus, which drops a reading that it already has.
func (p *pod) scrape() {
	for i := range p.cgroups {
		g := &p.cgroups[i]

		if n := len(g.scraped); g.latest.at > p.running && (n == 0 || g.latest.at > g.scraped[n-1].at) {
			g.scraped = append(g.scraped, g.latest)
		}
	}
}

// view is the pod as the API server and metrics-server show it to the autoscaler.
func (p *pod) view(now time.Duration) podView {
	v := podView{pending: now < p.running, ready: now >= p.ready, started: p.scheduled, readySince: p.ready, measured: true, at: never}

	for i, c := range p.containers {
		g := &p.cgroups[i]
		v.cpu.request += int64(math.Round(1000 * c.Request))
		v.memory.request += int64(c.MemoryRequest)

		window := g.last.at - g.previous.at
		if window == 0 {
			v.measured = false

			continue
		}

		v.cpu.used += int64(math.Ceil(1000 * (g.last.cpuSeconds - g.previous.cpuSeconds) / window.Seconds()))
		v.memory.used += int64(g.last.memory)

		if g.last.at < v.at {
			v.at, v.window = g.last.at, window
		}
	}

	return v
}
