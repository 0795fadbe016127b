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

	// Rulesets are those in use, and those that have run rounds of the present pipelines, by name.
	Rulesets []RulesetTally `json:"rulesets"`
	// Canaries are by the name of the set.
	Canaries []Canary `json:"canaries,omitempty"`
	// Environments are by name. They are left out if the figures come from the nodes' reports.
	Environments []Environment `json:"environments,omitempty"`
	// NotReady groups the pipelines that are not Ready, the largest group first.
	NotReady []Trouble `json:"notReady"`
	// Etcd is zero if the server does not tell this user.
	Etcd EtcdStatus `json:"etcd,omitzero"`
	// ReportAgeSeconds is set if the figures come from the nodes' reports, and is the age of the oldest.
	ReportAgeSeconds *float64 `json:"reportAgeSeconds,omitempty"`
}

// A Tally sums up pipelines.
type Tally struct {
	Pipelines   int `json:"pipelines"`
	Ready       int `json:"ready"`
	Reconciling int `json:"reconciling"`
	Stalled     int `json:"stalled"`
	Leaderless  int `json:"leaderless"`
	// Lagging counts those that are Reconciling for that reason. MaxLagSeconds is the greatest lag of all.
	Lagging       int     `json:"lagging"`
	MaxLagSeconds float64 `json:"maxLagSeconds"`
	// NotReplayed counts those whose latest quiet rounds are left out: see [Status.RoundsNotReplayed].
	NotReplayed int `json:"notReplayed,omitempty"`
	// Rounds is the sum of the rounds done.
	Rounds int64           `json:"rounds"`
	Totals pipeline.Totals `json:"totals"`
}

// A RulesetTally counts the pipelines that are under one ruleset, and sums the rounds that any ran under it.
type RulesetTally struct {
	Ruleset string `json:"ruleset"`

	Tally
}

// A Canary compares the two parts of a set, each since the canary began.
type Canary struct {
	Set     string      `json:"set"`
	Control CanaryGroup `json:"control"`
	Canary  CanaryGroup `json:"canary"`
}

// A CanaryGroup sums the [CanaryMember] of the members under one of a set's two rulesets.
type CanaryGroup struct {
	Account

	Pipelines    int   `json:"pipelines"`
	WorkerRounds int64 `json:"workerRounds"`
}

// A Trouble is the pipelines that are not Ready for one reason. Example is one of them, and Message is its own.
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
	// QuotaBytes is zero before etcd 3.6.
	QuotaBytes int64 `json:"quotaBytes,omitempty"`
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

// countOf returns the tally of one pipeline, without its rounds.
func countOf(status *Status) Tally {
	one := func(holds bool) int {
		if holds {
			return 1
		}

		return 0
	}

	return Tally{
		Pipelines:     1,
		Ready:         one(status.Condition(pipeline.Ready).Status == "True"),
		Reconciling:   one(status.Condition(pipeline.Reconciling).Status == "True"),
		Stalled:       one(status.Condition(pipeline.Stalled).Status == "True"),
		Leaderless:    one(status.Term == 0),
		Lagging:       one(status.Condition(pipeline.Ready).Reason == reasonLagging),
		MaxLagSeconds: status.LagSeconds,
		NotReplayed:   one(status.RoundsNotReplayed > 0),
	}
}

func (t Tally) plus(other Tally) Tally {
	t.Pipelines += other.Pipelines
	t.Ready += other.Ready
	t.Reconciling += other.Reconciling
	t.Stalled += other.Stalled
	t.Leaderless += other.Leaderless
	t.Lagging += other.Lagging
	t.MaxLagSeconds = max(t.MaxLagSeconds, other.MaxLagSeconds)
	t.NotReplayed += other.NotReplayed
	t.Rounds += other.Rounds
	t.Totals.Add(other.Totals)

	return t
}

func (g *CanaryGroup) add(other CanaryGroup) {
	g.Ruleset = cmp.Or(g.Ruleset, other.Ruleset)
	g.Pipelines += other.Pipelines
	g.Rounds += other.Rounds
	g.WorkerRounds += other.WorkerRounds
	g.Totals.Add(other.Totals)
}

// Summary reads every pipeline's status, a page at a time. For a large fleet, see [Store.QuickSummary].
func (s *Store) Summary(ctx context.Context) (*Summary, error) {
	nodes, err := retryRaces(ctx, func() ([]Node, error) { return s.Nodes(ctx) })
	if err != nil {
		return nil, err
	}

	report := NewReport()

	for p, err := range s.Pipelines(ctx, Query{}) {
		if err != nil {
			return nil, err
		}

		report.add(&p)
	}

	summary := s.summaryOf(ctx, report, nodes)

	for environment, err := range s.Environments(ctx, Query{}) {
		if err != nil {
			return nil, err
		}

		summary.Environments = append(summary.Environments, environment)
	}

	return summary, nil
}

func (s *Store) summaryOf(ctx context.Context, report *Report, nodes []Node) *Summary {
	summary := &Summary{Prefix: s.prefix, Nodes: nodes, Rulesets: []RulesetTally{}, NotReady: []Trouble{}, Etcd: s.etcdStatus(ctx)}

	for _, name := range slices.Sorted(maps.Keys(report.Rulesets)) {
		summary.Tally = summary.plus(report.Rulesets[name])
		summary.Rulesets = append(summary.Rulesets, RulesetTally{name, report.Rulesets[name]})
	}

	for _, name := range slices.Sorted(maps.Keys(report.Canaries)) {
		summary.Canaries = append(summary.Canaries, report.Canaries[name])
	}

	summary.NotReady = slices.AppendSeq(summary.NotReady, maps.Values(report.NotReady))
	slices.SortFunc(summary.NotReady, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(b.Pipelines, a.Pipelines), cmp.Compare(a.Reason, b.Reason))
	})

	return summary
}

func (s *Store) etcdStatus(ctx context.Context) EtcdStatus {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	status, err := pb.NewMaintenanceClient(s.client.ActiveConnection()).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return EtcdStatus{}
	}

	return EtcdStatus{Version: status.Version, DatabaseBytes: status.DbSize, QuotaBytes: status.DbSizeQuota, Alarms: status.Errors}
}
