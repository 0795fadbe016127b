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
	// Round is the number of rounds done. A member's is its environment's, of which it has run those from FirstRound on.
	Round      int64 `json:"round"`
	FirstRound int64 `json:"firstRound,omitempty"`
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
	// Trace holds the rounds of those actions and the last round, as far as they could be replayed. Only a [Replay] has it.
	Trace []pipeline.TracedRound `json:"trace,omitempty"`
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

// The reasons that are given in more than one place.
const (
	reasonNoLeader    = "NoLeader"
	reasonLagging     = "Lagging"
	reasonRuleset     = "RulesetUnavailable"
	reasonEnvironment = "EnvironmentInvalid"
)

const adviceIfFinished = "raise simulation.rounds, or delete all the members and apply them again"

// A view is where a group stands, from which its members' statuses follow.
type view struct {
	desired *Desired
	stored  *Stored
	// indexes says where stored has each desired member, or -1.
	indexes []int
	// holder and term are zero if the group has no leader.
	holder string
	term   leader.Term

	// group is after the quiet rounds since the last commit. It is nil unless it runs under the latest documents.
	group *pipeline.Group
	// conditions are those of every member. They are nil if each has its own.
	conditions  []pipeline.Condition
	lagSeconds  float64
	notReplayed int64
}

// A catchUp returns a group after the quiet rounds since its last commit, and whether that is all of them.
type catchUp func() (group *pipeline.Group, complete bool)

// newView works out where a group stands from its last commit.
func newView(desired *Desired, stored *Stored, term leader.Term, now time.Time, latest catchUp) *view {
	v := &view{desired: desired, stored: stored, indexes: stored.indexesOf(desired), term: term}
	current := stored.runsUnder(desired)

	switch {
	case stored.Err != nil:
		v.conditions = pipeline.NewConditions(pipeline.Stalled, "StateUnreadable", stored.Err.Error())
	case desired.unfinished:
		// Only a term that began before the apply runs on.
		holds := pipeline.Stalled
		if stored.Revision != 0 && term != 0 && stored.Term == term {
			holds = pipeline.Reconciling
		}

		v.conditions = pipeline.NewConditions(holds, "ApplyUnfinished",
			"an apply has written only a part of its changes to the environment; if it was cut short, apply the same documents again")
	case desired.Err != nil:
		v.conditions = pipeline.NewConditions(pipeline.Stalled, desired.reason, desired.Err.Error())
	case len(desired.Members) == 0:
		v.conditions = pipeline.NewConditions(pipeline.Ready, "NoMembers", "no pipeline names the environment")
	case current && stored.Stall != "":
		v.conditions = pipeline.NewConditions(pipeline.Stalled, "RoundFailed", stored.Stall)
	case current:
		v.catchUp(latest, now)
	case term == 0:
		v.conditions = v.leaderless()
	case stored.Revision == 0:
		v.conditions = pipeline.NewConditions(pipeline.Reconciling, "Starting", "the first round has not been committed yet")
	default:
		v.conditions = pipeline.NewConditions(pipeline.Reconciling, "DocumentChanged", "the leader has not taken up the change yet")
	}

	return v
}

func (v *view) leaderless() []pipeline.Condition {
	what := "the pipeline"
	if v.desired.Environment != nil {
		what = "the environment"
	}

	return pipeline.NewConditions(pipeline.Reconciling, reasonNoLeader, "no node leads "+what)
}

// readView is the view of a reading command, which replays within its budget.
func (c *Catalog) readView(id ID, stored *Stored, holder string, term leader.Term, now time.Time, budget *replayBudget) *view {
	desired := c.desiredWithin(id, budget)

	v := newView(&desired, stored, term, now, func() (*pipeline.Group, bool) {
		group := stored.Resume(&desired)

		switch due := stored.Pace.Due(now); {
		case stored.Released:
			return group, true
		case desired.standIn:
			return group, group.Done() || group.Round() >= due
		default:
			return budget.replay(id, &desired, group, due)
		}
	})
	v.holder = holder

	return v
}

// catchUp takes in where a group stands that runs under its latest documents.
func (v *view) catchUp(latest catchUp, now time.Time) {
	group, complete := latest()
	pace := v.stored.Pace
	v.group = group

	// The holder has not run the next round or, if that is unknown, the next checkpoint.
	notRun := group.Round()
	if !complete {
		notRun = v.stored.Round() + CheckpointRounds
		v.notReplayed = min(pace.Due(now), notRun) - group.Round()
	}

	if group.Done() {
		return
	}
	if v.term == 0 {
		v.conditions = v.leaderless()
		return
	}

	lag := pace.lag(notRun, now).Round(time.Millisecond)
	v.lagSeconds = lag.Seconds()

	if pace.Lagging(notRun, now) {
		v.conditions = pipeline.NewConditions(pipeline.Reconciling, reasonLagging, fmt.Sprintf(
			"it is %.1f rounds (%s) late; if that lasts, lengthen the interval, simplify the ruleset or add nodes",
			lag.Seconds()/pace.Interval.Seconds(), lag.Round(100*time.Millisecond)))
	}
}

// member returns what is stored of desired member i, which is nothing for a new one.
func (v *view) member(i int) *Member {
	if v.indexes[i] < 0 {
		return new(Member)
	}

	return &v.stored.Members[v.indexes[i]]
}

// pipeline returns desired member i with its whole status.
func (v *view) pipeline(catalog *Catalog, i int) Pipeline {
	p := Pipeline{Pipeline: catalog.document(v.desired.Members[i].ID), Status: v.status(i)}
	p.Status.ActionDetails = v.member(i).actionDetails()

	return p
}

// status returns that of desired member i, but for its ActionDetails.
func (v *view) status(i int) Status {
	member := v.member(i)
	period := member.Period

	status := Status{
		Round:              max(member.Round, member.FirstRound),
		FirstRound:         member.FirstRound,
		Leader:             v.holder,
		Term:               v.term,
		Totals:             member.Totals,
		ObservedGeneration: member.Observed.Generation,
		Conditions:         v.conditions,
		World:              member.World,
		Recent:             member.Recent,
		LagSeconds:         v.lagSeconds,
		RoundsNotReplayed:  v.notReplayed,
	}

	if v.group != nil {
		p := v.group.Member(i)
		status.Round, status.Totals, status.World, period = p.Round(), p.Totals(), p.World(), p.Period()

		if v.conditions == nil {
			status.Conditions = p.Conditions()
		}
		if v.conditions == nil && p.Done() && p.Round() == member.FirstRound {
			status.Conditions = pipeline.NewConditions(pipeline.Ready, "Finished", "it joined after the last round, and has run none; "+adviceIfFinished)
		}
	}

	status.account(&v.desired.Members[i], &member.Logbook, period)

	return status
}
