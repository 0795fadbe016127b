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

	// heldBack has, for each member that would recover with no limits and does not with them, the tail that shows it.
	heldBack []*tail
}

// examineEnvironment gives each owned member a finding. Whether they recover is seen for all of them, in one run.
// If ctx ends, the result means nothing.
func examineEnvironment(ctx context.Context, s *setup) (*environmentFinding, []finding) {
	together, stall := outlookOf(ctx, s)
	together.ahead.setLoad(s.nominal, func(int) bool { return false })

	e := &environmentFinding{setup: s, outlook: together, heldBack: make([]*tail, len(s.members))}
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

	for i := range findings {
		f := &findings[i]

		f.heldBack = e.heldBack[f.member]
		if f.verdict == Settles && f.heldBack != nil {
			f.conclusion, f.examined, f.estimated = f.heldBack.conclusion(f.member), false, false
		}
	}

	return e, findings
}

// blameLimits finds the members that are held back, by running the environment again with no limits.
// It judges those that stay behind for good while a limit binds. One that only ends the run behind may yet turn out to oscillate.
func (e *environmentFinding) blameLimits(ctx context.Context, findings []finding) {
	staysAtLimit := func(member int) bool {
		atQuota, atTarget := e.ahead.limitsMet(member)

		return e.ahead.parts[member].behind && (atQuota || atTarget)
	}

	var suspects []int

	for i, m := range e.members {
		if !m.Document.Spec.Suspend && (staysAtLimit(i) || e.endsOver[i]) {
			suspects = append(suspects, i)
		}
	}

	if len(suspects) == 0 || !e.hasQuota() && !e.hasCapacity() {
		return
	}

	alone, stall := outlookOf(ctx, e.alone())
	e.ahead.setLoad(e.nominal, alone.ahead.isIdle)
	e.ending.setLoad(e.ownArrivalsIn(e.lastTenth()), alone.ending.isIdle)

	for _, i := range suspects {
		e.ending.parts[i].behind = e.endsOver[i] && !alone.endsOver[i] && stall == nil

		if staysAtLimit(i) && alone.tallies[i].obstacle == nil {
			e.heldBack[i] = e.ahead
		} else if e.ending.parts[i].behind {
			e.heldBack[i] = e.ending
		}
	}

	for i := range findings {
		switch f := &findings[i]; {
		case e.heldBack[f.member] == e.ahead:
			f.conclusion = e.ahead.conclusion(f.member)
		case staysAtLimit(f.member) && !f.doc.Spec.Suspend:
			f.markStuck(alone.tallies[f.member].obstacle)
		}
	}
}

// holdsBack reports whether the limits keep any member behind, under any ruleset.
func (e *environmentFinding) holdsBack() bool {
	return slices.ContainsFunc(e.heldBack, func(t *tail) bool { return t != nil })
}

func (e *environmentFinding) recovers(member int) bool {
	return !e.ahead.parts[member].behind && e.heldBack[member] == nil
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

		ending := fmt.Sprint(f.doc.Spec.Suspend, t.calm >= e.enoughCalm(), cmp.Or(t.obstacle, &obstacle{}).cause)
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

// stillBehind counts the members that are held back, and do not recover after a change either, for whatever reason.
func (e *environmentFinding) stillBehind(after *environmentFinding) (members int) {
	for i, t := range e.heldBack {
		members += count(t != nil && (after.endsOver[i] || after.ahead.parts[i].behind))
	}

	return members
}

// harms reports whether a change to the run makes some member pay for it: it no longer recovers, or is over its limit for much more of the run.
func (e *environmentFinding) harms(after *environmentFinding) bool {
	for i := range e.tallies {
		added := after.tallies[i].sum.Totals.ExceededRounds - e.tallies[i].sum.Totals.ExceededRounds
		if e.recovers(i) && !after.recovers(i) || float64(added) > mostAddedDelay*float64(e.runRounds()) {
			return true
		}
	}

	return false
}

const targetIsFull = "target.load > 1.0"

// signs returns those of the limit that keeps a member behind. Where the environment is too small, there is nothing for a rule to know.
func (f *finding) signs() []sign {
	switch {
	case f.verdict == Undersized, f.cause == leftWithBacklog:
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
