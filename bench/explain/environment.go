package explain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
)

// An environmentFinding is what is kept of an environment's examination, beside the findings of its owned members.
type environmentFinding struct {
	*setup
	*outlook

	// flows has the load of each member, and needed is the least that all of it takes. Workers may take turns, so they count in fractions.
	flows  []float64
	needed use
	// unlimited is the peak of the same run with no limits. It is known if the limits keep a member behind.
	unlimited use
}

// examineEnvironment gives each owned member a finding. Whether they recover is seen for all of them, in one run.
// If ctx ends, the result means nothing.
func examineEnvironment(ctx context.Context, s *setup) (*environmentFinding, []finding) {
	together, stall := outlookOf(ctx, s)
	e := &environmentFinding{setup: s, outlook: together, flows: s.flows()}

	for i, flow := range e.flows {
		e.needed.items += flow
		e.needed.workers += e.workersNeeded(i)
	}

	e.needed.connections = e.needed.workers
	findings := make([]finding, len(s.owned))

	for i, member := range s.owned {
		t := &together.tallies[member]
		findings[i] = newFinding(s, member)
		findings[i].sum, findings[i].needlessRestarts, findings[i].fired = t.sum, t.needlessRestarts, together.fired
	}

	if stall != nil {
		for i := range findings {
			findings[i].markStalled(stall, findings[i].sum.Rounds < int64(s.runRounds()))
		}

		return e, findings
	}

	e.blameLimits(ctx, findings)
	e.examineRestless(ctx, findings)

	return e, findings
}

func (e *environmentFinding) workersNeeded(member int) float64 {
	return e.flows[member] / float64(e.members[member].Document.Spec.Simulation.PerWorker)
}

// blameLimits judges the members that stay behind while a limit binds, by running the environment again with no limits.
func (e *environmentFinding) blameLimits(ctx context.Context, findings []finding) {
	var alone *outlook

	undersized := e.shortage() != ""

	for i := range findings {
		f := &findings[i]
		t := &e.tallies[f.member]

		atQuota, atTarget := e.limitsMet(t)
		if t.behind == nil || !atQuota && !atTarget || f.doc.Spec.Suspend {
			continue
		}

		if alone == nil {
			alone, _ = outlookOf(ctx, e.alone()) // A stall leaves no member behind, and so none to blame.
			e.unlimited = alone.peak
		}

		lacksWorkers := e.mean(float64(t.workers)) <= e.workersNeeded(f.member)

		switch own := alone.tallies[f.member].behind; {
		case own != nil:
			f.markStuck(own)
		case undersized:
			f.verdict = Undersized
		case e.collapsed:
			f.verdict = Collapses
		case atQuota && (lacksWorkers || !atTarget):
			f.verdict, f.cause = Starved, starvedOfWorkers
		default:
			f.verdict, f.cause = Starved, crowdedOut
		}
	}
}

// The causes of Starved.
const (
	starvedOfWorkers = "cannot get the workers that it needs"
	crowdedOut       = "is crowded out at the target"
)

// shortage says why the environment could not work off a backlog under any rules, or is empty.
func (e *environmentFinding) shortage() string {
	limits, needed := &e.environment.Spec, e.needed

	switch capacity, connections := float64(limits.Capacity), float64(limits.Connections); {
	case e.hasQuota() && needed.workers >= float64(*limits.WorkerQuota):
		return fmt.Sprintf("the load keeps %s workers busy, and its workerQuota is %s", figure(needed.workers), figure(*limits.WorkerQuota))
	case !e.hasCapacity():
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

// examineRestless examines, within their environment, the members that may have a cycle or be stuck.
//
// Each examination runs all the members. So beyond the budget, those that end alike are ranked by their reversals
// and cut into batches, and the member with the most reversals stands for its batch.
func (e *environmentFinding) examineRestless(ctx context.Context, findings []finding) {
	alike, restless := map[string][]*finding{}, 0

	for i := range findings {
		f := &findings[i]

		t := &e.tallies[f.member]
		if f.verdict != Settles || !t.isRestless(e.setup) && !f.doc.Spec.Suspend {
			continue
		}

		ending := fmt.Sprint(f.doc.Spec.Suspend, t.calm >= e.enoughCalm(), cmp.Or(t.behind, &obstacle{}).cause)
		alike[ending] = append(alike[ending], f)
		restless++
	}

	var batches [][]*finding

	for _, ending := range slices.Sorted(maps.Keys(alike)) {
		slices.SortStableFunc(alike[ending], func(a, b *finding) int {
			return e.tallies[b.member].reversals - e.tallies[a.member].reversals
		})

		batches = slices.AppendSeq(batches, slices.Chunk(alike[ending], (restless+e.cycleSearches-1)/e.cycleSearches))
	}

	_ = parallel.Each(ctx, len(batches), func(i int) error {
		first := batches[i][0]
		*first = examine(ctx, e.setup, first.member).finding

		for _, f := range batches[i][1:] {
			f.conclusion, f.estimated = first.conclusion, true
		}

		return nil
	})
}

// harms reports whether a change to the run makes some members pay for it: one no longer recovers,
// one is over its limit for much more of the run, or the neighbours together are delayed.
func (e *environmentFinding) harms(after *environmentFinding) bool {
	var neighboursBefore, neighboursAfter int64

	for i := range e.tallies {
		was, is := &e.tallies[i], &after.tallies[i]

		added := is.sum.Totals.ExceededRounds - was.sum.Totals.ExceededRounds
		if was.behind == nil && is.behind != nil || float64(added) > mostAddedDelay*float64(e.runRounds()) {
			return true
		}

		if !e.owns(i) {
			neighboursBefore += was.sum.Totals.ExceededRounds
			neighboursAfter += is.sum.Totals.ExceededRounds
		}
	}

	return addsDelay(neighboursBefore, neighboursAfter, int64(len(e.tallies)-len(e.owned)))
}

const targetIsFull = "target.load > 1.0"

// signs returns those of the limit that keeps a member behind. Where the environment is too small, there is nothing for a rule to know.
func (f *finding) signs() []sign {
	switch {
	case f.verdict == Undersized:
		return nil
	case f.cause == starvedOfWorkers:
		return []sign{
			{spec.FieldPending, "pipeline.pending > 0", func(r *keptRound) bool { return r.Pending > 0 }},
			{spec.FieldFreeWorkers, "environment.freeWorkers == 0", func(r *keptRound) bool { return r.freeWorkers == 0 }},
		}
	}

	signs := []sign{{spec.FieldTargetLoad, targetIsFull, func(r *keptRound) bool { return r.target.Load > 1 }}}

	if most := f.setup.environment.Spec.Connections; most > 0 {
		signs = append(signs, sign{
			spec.FieldTargetConnections, fmt.Sprint("target.connections > ", most), func(r *keptRound) bool { return r.target.Connections > most },
		})
	}

	return signs
}
