package store

import (
	"time"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// A Pipeline is a document, or a set's member, with its status.
type Pipeline struct {
	spec.Pipeline

	Status Status `json:"status"`
}

// Status is where a pipeline stands.
type Status struct {
	// Round is the number of rounds done.
	Round int64 `json:"round"`
	// Leader is the name of the node that leads the pipeline in Term. Both are zero if none does.
	Leader string          `json:"leader"`
	Term   leader.Term     `json:"term"`
	Totals pipeline.Totals `json:"totals"`
	// ObservedGeneration is the generation of the document that the pipeline runs under.
	ObservedGeneration int64                `json:"observedGeneration"`
	Conditions         []pipeline.Condition `json:"conditions"`
	World              pipeline.World       `json:"world,omitzero"`
	// Recent holds the latest actions, oldest first.
	Recent []Action `json:"recentActions,omitempty"`
}

// newStatus works out a pipeline's status from its last commit. The holder and term are zero if it has no leader.
func newStatus(desired Desired, stored Stored, holder string, term leader.Term, now time.Time) Status {
	status := Status{
		Round:              stored.State.Round,
		Leader:             holder,
		Term:               term,
		Totals:             stored.State.Totals,
		ObservedGeneration: stored.Observed.Generation,
		World:              stored.State.World,
		Recent:             stored.Recent,
	}

	current := stored.Revision != 0 && stored.Observed == desired.Version
	leaderless := pipeline.NewConditions(pipeline.Reconciling, "NoLeader", "no node leads the pipeline")

	switch {
	case stored.Err != nil:
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "StateUnreadable", stored.Err.Error())
	case desired.Err != nil:
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "RulesetUnavailable", desired.Err.Error())
	case current && stored.Stall != "":
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "RoundFailed", stored.Stall)
	case current:
		p := pipeline.Resume(desired.Document, desired.Ruleset, stored.State)
		if !stored.Released {
			p = replay(p, stored.Pace.Due(now))
		}

		status.Round, status.Totals, status.World, status.Conditions = p.Round(), p.Totals(), p.World(), p.Conditions()
		if term == 0 && !p.Done() {
			status.Conditions = leaderless
		}
	case term == 0:
		status.Conditions = leaderless
	case stored.Revision == 0:
		status.Conditions = pipeline.NewConditions(pipeline.Reconciling, "Starting", "the first round has not been committed yet")
	default:
		status.Conditions = pipeline.NewConditions(pipeline.Reconciling, "DocumentChanged", "the leader has not taken up the change yet")
	}

	return status
}

// replay runs the quiet rounds that are due, which a holder does not write down. It stops before the first
// round that counts only once committed, so it runs fewer than CheckpointRounds.
func replay(p *pipeline.Pipeline, due int64) *pipeline.Pipeline {
	var outcome pipeline.Outcome

	for scout := p.Clone(); !scout.Done() && scout.Round() < due; {
		if scout.Step(&outcome) != nil || !Quiet(scout, &outcome) {
			break
		}
		_ = p.Step(&outcome) // the scout has just run the same round
	}

	return p
}
