package review

import "github.com/watchbill/watchbill/fleet/pipeline"

// An Ending finds the members of a group that do not recover: those that are over their limit in most rounds of the last tenth of the run.
// One round would not do, since a wave can end the run at its peak. Nor would all, since a collapsed fleet lets a member catch up now and then.
type Ending struct {
	from, rounds int64
	exceeded     []int64
}

// LastTenth returns the round with which the last tenth of a run begins. That has at least one round.
func LastTenth(rounds int64) int64 { return rounds - max(1, rounds/10) }

// NewEnding returns the ending of a run that the members have yet to begin.
func NewEnding(members []pipeline.Member) *Ending {
	all := members[0].Document.Spec.Simulation.Rounds
	from := LastTenth(all)

	return &Ending{from: from, rounds: all - from, exceeded: make([]int64, len(members))}
}

// Observe takes in a member's round.
func (e *Ending) Observe(member int, round *pipeline.Outcome) {
	if round.Round >= e.from {
		e.exceeded[member] += round.Totals.ExceededRounds
	}
}

// Over says for each member, once the run has ended, whether it did not recover.
func (e *Ending) Over() []bool {
	over := make([]bool, len(e.exceeded))
	for i, exceeded := range e.exceeded {
		over[i] = 2*exceeded > e.rounds
	}

	return over
}
