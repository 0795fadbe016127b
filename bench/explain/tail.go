package explain

import (
	"fmt"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// leastRecovery is the share of an overloaded target's spare capacity that must go to the backlog. Members that cycle in step
// may gain a little on it for hours, and lose it all once they fall out of step.
const leastRecovery = 0.1

// A tail counts the rounds by which an environment is judged: the last of its run, or of its look-ahead.
type tail struct {
	*setup

	rounds int
	parts  []part
	// overloaded and quotaFull count the rounds in which the target refused items, and in which no worker was free.
	overloaded, quotaFull int
	used                  use
	// growth is the items by which the queues grew, or that they dropped.
	arrivals, growth float64
	// collapsed is true if the target stays overloaded, half of the members are mostly over their limits, and the backlog hardly shrinks.
	collapsed bool
	// needed is the least that the load takes in a round. Workers may take turns, so they count in fractions.
	needed use
}

// A part is one member's rounds in a tail.
type part struct {
	// exceeded, idle and waiting count the rounds that were over the limit, processed nothing, and had pending workers.
	exceeded, idle, waiting int
	// workers and pending are sums, and firstQueue is the queue in the first round.
	workers, pending, firstQueue int64
	workersNeeded                float64
	behind                       bool
}

func newTail(s *setup) *tail { return &tail{setup: s, parts: make([]part, len(s.members))} }

func (t *tail) countMember(member int, round *keptRound) {
	p := &t.parts[member]
	if t.rounds == 0 {
		p.firstQueue = round.Queue
	}

	p.exceeded += count(exceeds(round))
	p.idle += count(processesNothing(round))
	p.waiting += count(round.Pending > 0)
	p.workers += round.Workers
	p.pending += round.Pending

	t.arrivals += float64(round.Arrivals)
	t.growth += float64(round.Dropped)
}

// countRound follows countMember for each member.
func (t *tail) countRound(g *pipeline.Group, used use) {
	t.rounds++
	t.overloaded += count(g.Shared().Target.Load > 1)
	t.quotaFull += count(g.Member(0).Field(spec.FieldFreeWorkers).Int() == 0)
	t.used = use{t.used.workers + used.workers, t.used.items + used.items, t.used.connections + used.connections}
}

// finish follows the last round.
func (t *tail) finish(g *pipeline.Group) {
	late := 0

	for i := range t.parts {
		t.growth += float64(g.Member(i).World().Queue - t.parts[i].firstQueue)
		late += count(t.mostly(t.parts[i].exceeded))
	}

	spare := max(0, float64(t.environment.Spec.Capacity)-t.mean(t.arrivals))
	t.collapsed = t.mostly(t.overloaded) && 2*late >= len(t.parts) && -t.mean(t.growth) <= leastRecovery*spare
}

// setLoad works out what is needed, from each member's arrivals less what others feed it. An idle member needs nothing.
func (t *tail) setLoad(own []float64, idle func(member int) bool) {
	t.needed = use{}

	for i, flow := range t.flows(own, idle) {
		t.parts[i].workersNeeded = flow / float64(t.members[i].Document.Spec.Simulation.PerWorker)
		t.needed.items += flow
		t.needed.workers += t.parts[i].workersNeeded
	}
}

// mostly reports whether so many rounds are at least half of the tail.
func (t *tail) mostly(rounds int) bool { return rounds > 0 && 2*rounds >= t.rounds }

func (t *tail) isIdle(member int) bool { return t.mostly(t.parts[member].idle) }

// mean turns a sum over the tail into a figure per round.
func (t *tail) mean(sum float64) float64 { return sum / float64(max(1, t.rounds)) }

// limitsMet reports whether, in most of the tail, a member met a quota that was used up, and a target that was overloaded.
func (t *tail) limitsMet(member int) (atQuota, atTarget bool) {
	return t.mostly(max(t.parts[member].waiting, t.quotaFull)), t.mostly(t.overloaded)
}

// The causes of Starved.
const (
	starvedOfWorkers = "cannot get the workers that it needs"
	crowdedOut       = "is crowded out at the target"
	leftWithBacklog  = "is left with a backlog that the limits of its environment caused"
)

// conclusion judges a member that the limits hold back.
func (t *tail) conclusion(member int) conclusion {
	atQuota, atTarget := t.limitsMet(member)
	lacksWorkers := t.mean(float64(t.parts[member].workers)) <= t.parts[member].workersNeeded

	switch {
	case t.shortage() != "":
		return conclusion{verdict: Undersized}
	case t.collapsed:
		return conclusion{verdict: Collapses}
	case atQuota && (lacksWorkers || !atTarget):
		return conclusion{verdict: Starved, cause: starvedOfWorkers}
	case atTarget:
		return conclusion{verdict: Starved, cause: crowdedOut}
	default:
		return conclusion{verdict: Starved, cause: leftWithBacklog}
	}
}

// shortage says why the environment could not work off a backlog under any rules, or is empty.
func (t *tail) shortage() string {
	limits, needed := &t.environment.Spec, t.needed

	switch capacity, connections := float64(limits.Capacity), float64(limits.Connections); {
	case t.hasQuota() && needed.workers >= float64(*limits.WorkerQuota):
		return fmt.Sprintf("the load keeps %s workers busy, and its workerQuota is %s", figure(needed.workers), figure(*limits.WorkerQuota))
	case !t.hasCapacity():
		return ""
	case needed.items >= capacity:
		return fmt.Sprintf("%s items arrive per round, and its capacity is %s", figure(needed.items), figure(capacity))
	case connections > 0 && needed.items*needed.workers >= capacity*connections && needed.workers > connections:
		return fmt.Sprintf("%s items arrive per round and keep %s workers busy, and with so many connections its target accepts %s",
			figure(needed.items), figure(needed.workers), figure(capacity*connections/needed.workers))
	default:
		return ""
	}
}
