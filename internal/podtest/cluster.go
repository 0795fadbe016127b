package podtest

import (
	"math"
	"slices"
	"time"
)

const (
	leadIn     = time.Hour // played and recorded before Start, as a real history does not begin with the query
	syncPeriod = 15 * time.Second
	nodes      = 12
	jobName    = name + "-reindex"
)

// An Outcome is the truth about a stretch of time.
type Outcome struct {
	ShortShare   float64 // of the time, in which the demand was above the Capacity of the ready pods
	ReplicaHours float64 // of spec.replicas
}

// Record plays the history under today's autoscaler, and writes its series into a Prometheus data folder.
func (w Workload) Record(dataDir string) (Outcome, error) {
	c, history, err := w.playHistory()
	if err != nil {
		return Outcome{}, err
	}

	return history, c.export().write(dataDir)
}

// PlayLater plays the history under today's autoscaler, applies the one among the manifests, and returns the truth about the later days.
func (w Workload) PlayLater(manifests string) (Outcome, error) {
	c, _, err := w.playHistory()
	if err != nil {
		return Outcome{}, err
	}

	if err := c.autoscaler.apply(manifests); err != nil {
		return Outcome{}, err
	}

	return c.play(Later), nil
}

type cluster struct {
	Workload

	dice       dice
	demand     []float64
	now        time.Duration
	autoscaler autoscaler
	replicas   int
	pods       []*pod // the Deployment's that have not stopped, oldest first
	jobs       []*pod
	names      map[string]bool // of every pod so far

	syncOffset, measureOffset time.Duration

	// What kube-state-metrics has seen.
	everyPod    []*pod
	replicaSets []replicaSet
	statuses    []status // for each tick, from the lead-in on
}

type replicaSet struct {
	name    string
	created time.Duration
}

type status struct{ spec, replicas, ready int }

func (w Workload) playHistory() (*cluster, Outcome, error) {
	r := newDice(w.Seed, clusterStream)
	c := &cluster{Workload: w, dice: r, demand: w.Demand(), now: -leadIn, names: map[string]bool{}}
	c.syncOffset, c.measureOffset = Tick*time.Duration(r.IntN(12)), Tick*time.Duration(r.IntN(12))
	c.replicas = min(max(int(math.Ceil(c.demand[0]/w.atTarget())), w.Min), w.Max)
	c.rollOut()

	if err := c.autoscaler.apply(w.Manifests()); err != nil {
		return nil, Outcome{}, err
	}

	c.play(leadIn)

	return c, c.play(History), nil
}

func (c *cluster) play(length time.Duration) Outcome {
	var short, replicas int

	capacity := c.Capacity()

	for end := c.now + length; c.now < end; c.now += Tick {
		c.disturb()
		c.observe()
		c.reconcile()

		demand := c.demand[max(0, c.now/Tick)]
		c.serve(demand)

		s := c.status()
		c.statuses = append(c.statuses, s)
		replicas += s.spec

		if demand > capacity*float64(s.ready) {
			short++
		}
	}

	return Outcome{ShortShare: float64(short) / float64(length/Tick), ReplicaHours: float64(replicas) * Tick.Hours()}
}

// disturb starts what is due of the rollouts, evictions and Jobs, and forgets the pods that have stopped.
func (c *cluster) disturb() {
	if slices.Contains(c.Rollouts, c.now) {
		c.rollOut()
	}

	if slices.Contains(c.Evictions, c.now) {
		if p := oneOf(c.dice, c.pods...); p.serves(c.now) {
			p.stopped, p.outcome = c.now, "Failed" // It stays in the API.
		}
	}

	if slices.Contains(c.Jobs, c.now) {
		p := c.newPod(jobName, []Container{{Name: "app", Request: 2, Idle: 1.8, MemoryRequest: 4096 * mebibyte, Memory: 3000 * mebibyte}})
		p.stopped = p.ready + c.dice.span(20*time.Minute, time.Hour)
		p.gone = p.stopped + 12*time.Hour
		c.jobs = append(c.jobs, p)
	}

	stopped := func(p *pod) bool { return c.now >= p.stopped }
	c.pods, c.jobs = slices.DeleteFunc(c.pods, stopped), slices.DeleteFunc(c.jobs, stopped)
}

func (c *cluster) rollOut() {
	c.replicaSets = append(c.replicaSets, replicaSet{name + "-" + c.dice.suffix(10), c.now})
}

// observe runs what is due of Prometheus, metrics-server and the autoscaler.
func (c *cluster) observe() {
	due := func(period, offset time.Duration) bool { return (c.now+offset)%period == 0 }

	for _, pods := range [][]*pod{c.pods, c.jobs} {
		for _, p := range pods {
			if due(c.ScrapeInterval, Tick*time.Duration(p.node)) {
				p.scrape()
			}

			if due(c.Resolution, c.measureOffset) {
				p.measure()
			}
		}
	}

	if due(syncPeriod, c.syncOffset) {
		views := make([]podView, 0, len(c.pods))

		for _, p := range c.pods {
			if p.active(c.now) {
				views = append(views, p.view(c.now))
			}
		}

		c.replicas = c.autoscaler.sync(c.now, c.replicas, views)
	}
}

// reconcile is the Deployment's rolling update and its ReplicaSets. Pods added during a rollout all go to the newest.
func (c *cluster) reconcile() {
	newest := c.replicaSets[len(c.replicaSets)-1].name

	var updated, old, starting int

	for _, p := range c.pods {
		switch {
		case !p.active(c.now):
		case p.owner != newest:
			old++
		case p.serves(c.now):
			updated++
		default:
			updated++
			starting++
		}
	}

	for ; updated > c.replicas; updated-- {
		c.deleteOne(func(p *pod) bool { return p.owner == newest })
		starting = max(0, starting-1)
	}

	for needed := c.replicas - c.replicas*c.MaxUnavailable/100; old > 0 && old+updated-starting > needed; old-- {
		c.deleteOne(func(p *pod) bool { return p.owner != newest })
	}

	for surge := (c.replicas + 3) / 4; updated < c.replicas && updated+old < c.replicas+surge; updated++ {
		c.pods = append(c.pods, c.newPod(newest, c.Containers))
	}
}

// deleteOne takes a pod that is not ready, or else the one that has been ready for the shortest time.
func (c *cluster) deleteOne(among func(*pod) bool) {
	var last *pod

	for _, p := range c.pods {
		if p.active(c.now) && among(p) && (last == nil || p.ready >= last.ready) {
			last = p
		}
	}

	last.deleted, last.stopped, last.gone = c.now, c.now+c.Shutdown, c.now+c.Shutdown

	if c.now < last.running {
		last.stopped, last.gone = c.now, c.now
	}
}

func (c *cluster) newPod(owner string, containers []Container) *pod {
	r := c.dice
	p := &pod{
		name: c.freeName(owner), owner: owner, node: r.IntN(nodes), containers: containers,
		weight: math.Exp(c.Imbalance * r.NormFloat64()), size: r.between(0.95, 1.05),
		created: c.now, scheduled: c.now, deleted: never, stopped: never, gone: never, outcome: "Succeeded",
	}

	if r.Float64() < c.SlowShare {
		p.scheduled += r.span(c.SlowNode*2/3, c.SlowNode*3/2)
	}

	p.running = p.scheduled + Tick
	p.ready = p.scheduled + r.span(c.Startup*4/5, c.Startup*5/4)

	for range len(containers) + 1 {
		p.cgroups = append(p.cgroups, newCgroup(p.running, r))
	}

	c.everyPod = append(c.everyPod, p)

	return p
}

func (c *cluster) freeName(owner string) string {
	for {
		if name := owner + "-" + c.dice.suffix(5); !c.names[name] {
			c.names[name] = true

			return name
		}
	}
}

// serve shares the demand among the ready pods. What a throttled pod cannot serve is lost.
func (c *cluster) serve(demand float64) {
	var weights float64

	for _, p := range c.pods {
		if p.serves(c.now) {
			weights += p.weight
		}
	}

	ceiling := c.ceiling()

	for _, p := range c.pods {
		switch {
		case c.now < p.running:
		case !p.active(c.now):
			p.work(c.now, 0, 0, c.dice)
		case c.now < p.ready:
			p.work(c.now, 0, c.Burn, c.dice)
		default:
			var burn float64
			if age := c.now - p.ready; age < c.WarmUp {
				burn = c.WarmUpBurn * (1 - age.Seconds()/c.WarmUp.Seconds())
			}

			p.work(c.now, min(demand*p.weight/weights, ceiling), burn, c.dice)
		}
	}

	for _, p := range c.jobs {
		if c.now >= p.running {
			p.work(c.now, 0, 0, c.dice)
		}
	}
}

func (c *cluster) status() status {
	s := status{spec: c.replicas}

	for _, p := range c.pods {
		if p.active(c.now) {
			s.replicas++
		}

		if p.serves(c.now) {
			s.ready++
		}
	}

	return s
}
