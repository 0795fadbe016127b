package store

import (
	"fmt"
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
	// ActionDetails says more of the last of those actions. A record of format 1 may have none.
	ActionDetails []ActionDetail `json:"actionDetails,omitempty"`
	// LagSeconds is for how long the next round is known to have been due. It is zero without a leader.
	LagSeconds float64 `json:"lagSeconds,omitempty"`
	// RoundsNotReplayed are due, and may have run since the last commit, but were too costly to replay.
	// The rest of the status does not include them.
	RoundsNotReplayed int64 `json:"roundsNotReplayed,omitempty"`
	// ByRuleset splits Round and Totals among the rulesets that ran them. It is empty if all were under the present one.
	ByRuleset []Account `json:"byRuleset,omitempty"`
	// Canary is set for a member of a set with a canary, once its leader has taken that up.
	Canary *CanaryMember `json:"canary,omitempty"`
}

// The reasons that a summary counts apart.
const (
	reasonNoLeader = "NoLeader"
	reasonLagging  = "Lagging"
)

// A catchUp returns a pipeline after the quiet rounds since its last commit, and whether that is all of them.
type catchUp func() (p *pipeline.Pipeline, complete bool)

// newStatus works out a pipeline's status from its last commit. The term is zero if it has no leader.
func newStatus(desired Desired, stored *Stored, term leader.Term, now time.Time, latest catchUp) Status {
	status := Status{
		Round:              stored.State.Round,
		Term:               term,
		Totals:             stored.State.Totals,
		ObservedGeneration: stored.Observed.Generation,
		World:              stored.State.World,
		Recent:             stored.Recent,
	}

	current := stored.Revision != 0 && stored.Observed == desired.Version
	period := stored.State.Period
	leaderless := func() []pipeline.Condition {
		return pipeline.NewConditions(pipeline.Reconciling, reasonNoLeader, "no node leads the pipeline")
	}

	switch {
	case stored.Err != nil:
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "StateUnreadable", stored.Err.Error())
	case desired.Err != nil:
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "RulesetUnavailable", desired.Err.Error())
	case current && stored.Stall != "":
		status.Conditions = pipeline.NewConditions(pipeline.Stalled, "RoundFailed", stored.Stall)
	case current:
		p, complete := latest()

		// The holder has not run the next round or, if that is unknown, the next checkpoint.
		notRun := p.Round()
		if !complete {
			notRun = stored.State.Round + CheckpointRounds
			status.RoundsNotReplayed = min(stored.Pace.Due(now), notRun) - p.Round()
		}

		period = p.Period()
		status.observe(p, stored.Pace, notRun, now)
		if term == 0 && !p.Done() {
			status.Conditions, status.LagSeconds = leaderless(), 0
		}
	case term == 0:
		status.Conditions = leaderless()
	case stored.Revision == 0:
		status.Conditions = pipeline.NewConditions(pipeline.Reconciling, "Starting", "the first round has not been committed yet")
	default:
		status.Conditions = pipeline.NewConditions(pipeline.Reconciling, "DocumentChanged", "the leader has not taken up the change yet")
	}

	status.account(desired, &stored.Standing, period)

	return status
}

// readStatus is the status that a reading command shows, which replays within its budget.
func readStatus(desired Desired, stored *Stored, holder string, term leader.Term, now time.Time, budget *replayBudget) Status {
	status := newStatus(desired, stored, term, now, func() (*pipeline.Pipeline, bool) {
		p := pipeline.Resume(desired.Document, desired.Ruleset, stored.State)

		switch due := stored.Pace.Due(now); {
		case stored.Released:
			return p, true
		case desired.standIn:
			return p, p.Done() || p.Round() >= due
		default:
			return budget.replay(p, desired.Ruleset, due)
		}
	})
	status.Leader, status.ActionDetails = holder, stored.actionDetails()

	return status
}

// observe takes in where a pipeline stands that runs under its latest documents, and has yet to run a round.
func (s *Status) observe(p *pipeline.Pipeline, pace Pace, notRun int64, now time.Time) {
	s.Round, s.Totals, s.World, s.Conditions = p.Round(), p.Totals(), p.World(), p.Conditions()
	if p.Done() {
		return
	}

	lag := pace.lag(notRun, now).Round(time.Millisecond)
	s.LagSeconds = lag.Seconds()

	if pace.Lagging(notRun, now) {
		s.Conditions = pipeline.NewConditions(pipeline.Reconciling, reasonLagging, fmt.Sprintf(
			"it is %.1f rounds (%s) late; if that lasts, lengthen the interval, simplify the ruleset or add nodes",
			lag.Seconds()/pace.Interval.Seconds(), lag.Round(100*time.Millisecond)))
	}
}
