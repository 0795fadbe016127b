package store

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/watchbill/watchbill/fleet/pipeline"
)

// A Summary is a fleet at a glance.
type Summary struct {
	Prefix string `json:"prefix"`
	Nodes  []Node `json:"nodes"`

	Tally

	// Rulesets are those in use, by name.
	Rulesets []RulesetTally `json:"rulesets"`
	// NotReady groups the pipelines that are not Ready, the largest group first.
	NotReady []Trouble `json:"notReady"`
	// Etcd is zero if the server does not tell this user.
	Etcd EtcdStatus `json:"etcd,omitzero"`
}

// A Tally sums up pipelines.
type Tally struct {
	Pipelines   int `json:"pipelines"`
	Ready       int `json:"ready"`
	Reconciling int `json:"reconciling"`
	Stalled     int `json:"stalled"`
	Leaderless  int `json:"leaderless"`
	// Rounds is the sum of the rounds done.
	Rounds int64           `json:"rounds"`
	Totals pipeline.Totals `json:"totals"`
}

// A RulesetTally sums up the pipelines under one ruleset.
type RulesetTally struct {
	Ruleset string `json:"ruleset"`

	Tally
}

// A Trouble is the pipelines that are not Ready for one reason. Example is the first, and Message is its own.
type Trouble struct {
	Reason    string `json:"reason"`
	Pipelines int    `json:"pipelines"`
	Example   string `json:"example"`
	Message   string `json:"message"`
}

// EtcdStatus is what one server says of itself.
type EtcdStatus struct {
	Version       string `json:"version"`
	DatabaseBytes int64  `json:"databaseBytes"`
	// Alarms are etcd's own words, such as "memberID:1 alarm:NOSPACE".
	Alarms []string `json:"alarms,omitempty"`
}

// Condition returns the condition of a type, such as [pipeline.Ready].
func (s *Status) Condition(kind string) pipeline.Condition {
	for _, condition := range s.Conditions {
		if condition.Type == kind {
			return condition
		}
	}

	return pipeline.Condition{}
}

func (t *Tally) add(status *Status) {
	for kind, count := range map[string]*int{pipeline.Ready: &t.Ready, pipeline.Reconciling: &t.Reconciling, pipeline.Stalled: &t.Stalled} {
		if status.Condition(kind).Status == "True" {
			*count++
		}
	}

	if status.Term == 0 {
		t.Leaderless++
	}

	t.Pipelines++
	t.Rounds += status.Round
	t.Totals.Add(status.Totals)
}

// Summary reads every pipeline's status, a page at a time.
func (s *Store) Summary(ctx context.Context) (*Summary, error) {
	nodes, err := s.Nodes(ctx)
	if err != nil {
		return nil, err
	}

	summary := &Summary{Prefix: s.prefix, Nodes: nodes, Rulesets: []RulesetTally{}, NotReady: []Trouble{}, Etcd: s.etcdStatus(ctx)}
	rulesets, troubles := map[string]Tally{}, map[string]Trouble{}

	for p, err := range s.Pipelines(ctx, Query{}) {
		if err != nil {
			return nil, err
		}

		summary.add(&p.Status)

		tally := rulesets[p.Spec.Ruleset]
		tally.add(&p.Status)
		rulesets[p.Spec.Ruleset] = tally

		if ready := p.Status.Condition(pipeline.Ready); ready.Status != "True" {
			trouble := cmp.Or(troubles[ready.Reason], Trouble{Reason: ready.Reason, Example: p.Metadata.Name, Message: ready.Message})
			trouble.Pipelines++
			troubles[ready.Reason] = trouble
		}
	}

	for _, name := range slices.Sorted(maps.Keys(rulesets)) {
		summary.Rulesets = append(summary.Rulesets, RulesetTally{name, rulesets[name]})
	}

	summary.NotReady = slices.AppendSeq(summary.NotReady, maps.Values(troubles))
	slices.SortFunc(summary.NotReady, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(b.Pipelines, a.Pipelines), cmp.Compare(a.Reason, b.Reason))
	})

	return summary, nil
}

func (s *Store) etcdStatus(ctx context.Context) EtcdStatus {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	status, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return EtcdStatus{}
	}

	return EtcdStatus{Version: status.Version, DatabaseBytes: status.DbSize, Alarms: status.Errors}
}
