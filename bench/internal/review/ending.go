package review

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
)

// An Ending finds the members of a group that do not recover: those that are over their limit in every round of the last tenth of the run.
// One round would not do, since a wave can end the run at its peak.
type Ending struct {
	from int64
	over []bool
}

// NewEnding returns the ending of a run that the members have yet to begin.
func NewEnding(members []pipeline.Member) *Ending {
	rounds := members[0].Document.Spec.Simulation.Rounds

	return &Ending{from: rounds - max(1, rounds/10), over: slices.Repeat([]bool{true}, len(members))}
}

// Observe takes in a member's round.
func (e *Ending) Observe(member int, round *pipeline.Outcome) {
	if round.Round >= e.from && round.Totals.ExceededRounds == 0 {
		e.over[member] = false
	}
}

// Over says for each member, once the run has ended, whether it did not recover.
func (e *Ending) Over() []bool { return e.over }
