package store

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/report"
)

// MostNamed is how many pipelines a summary names for each [Concern], and how many environments it takes from the nodes' reports.
const MostNamed = 10

// A Concern is why a pipeline needs a look. One with several has only the worst, and one that has finished has none.
type Concern string

// The concerns, worst first.
const (
	ConcernStalled   Concern = "Stalled"
	ConcernNoLeader  Concern = reasonNoLeader
	ConcernLagging   Concern = reasonLagging
	ConcernHung      Concern = "Hung"
	ConcernDropping  Concern = "Dropping"
	ConcernOverLimit Concern = "OverLimit"
	ConcernStopped   Concern = "Stopped"
	ConcernQuota     Concern = "WaitingForQuota"
	noConcern        Concern = "None"
)

func (c Concern) rank() int {
	return slices.Index([]Concern{
		ConcernStalled, ConcernNoLeader, ConcernLagging, ConcernHung, ConcernDropping, ConcernOverLimit, ConcernStopped, ConcernQuota, noConcern,
	}, c)
}

// Attention is the pipelines that need a look for one reason.
type Attention struct {
	Reason    Concern `json:"reason"`
	Pipelines int     `json:"pipelines"`
	// Worst names up to [MostNamed] of them, worst first.
	Worst []Glance `json:"worst"`
}

// A Glance is where a pipeline stands after its last round.
type Glance struct {
	Name    string `json:"name"`
	Ruleset string `json:"ruleset"`
	// Severity orders the pipelines of one concern. It is the lag in seconds, the items dropped in the round or the pending workers,
	// if the concern is that. Otherwise it is the latency as a share of its limit, or -1 if the pipeline does not run.
	Severity       float64 `json:"severity"`
	Workers        int64   `json:"workers"`
	Queue          int64   `json:"queue"`
	LatencySeconds int64   `json:"latencySeconds"`
	// LimitSeconds is the latency limit of a pipeline that runs.
	LimitSeconds int64 `json:"limitSeconds,omitempty"`
	// Message is that of the condition Ready, for a pipeline that does not run.
	Message string `json:"message,omitempty"`
}

func compareGlances(a, b Glance) int {
	if order := cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Queue, a.Queue)); order != 0 {
		return order
	}

	return cmp.Or(report.CompareNames(a.Name, b.Name), cmp.Compare(a.Name, b.Name))
}

// running returns member i if it has a leader and rounds to run under its latest documents, and otherwise nil.
func (v *view) running(i int) *pipeline.Pipeline {
	if v.group == nil || v.term == 0 || v.group.Done() {
		return nil
	}

	return v.group.Member(i)
}

// glance looks at member i, which has this status.
func (v *view) glance(i int, status *Status) (Concern, Glance) {
	member, world, ready := &v.desired.Members[i], &status.World, status.Condition(pipeline.Ready)
	g := Glance{Name: member.ID.Name(), Ruleset: member.rulesetName, Workers: world.Workers, Queue: world.Queue, LatencySeconds: world.Latency}

	p, concern := v.running(i), noConcern
	if p == nil {
		g.Message, g.Severity = ready.Message, -1
	} else {
		g.LimitSeconds = p.Document().Spec.LatencyLimit.Seconds()
		g.Severity = float64(world.Latency) / float64(max(1, g.LimitSeconds))
	}

	switch {
	case status.Condition(pipeline.Stalled).Status == "True":
		concern = ConcernStalled
	case ready.Reason == reasonNoLeader:
		concern = ConcernNoLeader
	case p == nil:
	case ready.Reason == reasonLagging:
		concern, g.Severity = ConcernLagging, status.LagSeconds
	case world.Hung:
		concern = ConcernHung
	case world.Dropped > 0:
		concern, g.Severity = ConcernDropping, float64(world.Dropped)
	case world.Latency > g.LimitSeconds:
		concern = ConcernOverLimit
	case !world.Running && status.Round > status.FirstRound:
		concern = ConcernStopped
	case world.Pending > 0:
		concern, g.Severity = ConcernQuota, float64(world.Pending)
	}

	return concern, g
}
