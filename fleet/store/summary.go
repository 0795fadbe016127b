package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/report"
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
	// Environments are by name. From the nodes' reports come only the first [MostNamed] by [EnvironmentStatus.Compare], without ByRuleset.
	Environments     []Environment `json:"environments,omitempty"`
	EnvironmentCount int           `json:"environmentCount,omitempty"`
	// ReadsByField splits ReadsPerSecond.
	ReadsByField map[string]float64 `json:"readsPerSecondByField"`
	// Series is the sum of the nodes'. It is nil if one has not told.
	Series *int64 `json:"series,omitempty"`
	// Attention has the pipelines that need a look, the worst concern first. ClosestToLimit has some of the others.
	Attention      []Attention `json:"attention"`
	ClosestToLimit []Glance    `json:"closestToLimit,omitempty"`
	// NotReady groups the pipelines that are not Ready, the largest group first.
	NotReady []Trouble `json:"notReady"`
	// Etcd is zero if the server does not tell this user.
	Etcd EtcdStatus `json:"etcd,omitzero"`
	// ReportAgeSeconds is set if the figures come from the nodes' reports, and is the age of the oldest.
	ReportAgeSeconds *float64 `json:"reportAgeSeconds,omitempty"`
	// ReportsBehind says that the reports do not yet show a change of the documents, the nodes or the leaders.
	ReportsBehind bool `json:"reportsBehind,omitempty"`
	// OlderNodes are those whose reports lack the reads, the environments, and which pipelines need a look.
	OlderNodes []string `json:"olderNodes,omitempty"`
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
	// ReadsPerSecond is what they read at present, if they keep their pace. It leaves out as many pipelines as ReadsUnknown.
	ReadsPerSecond float64 `json:"readsPerSecond"`
	ReadsUnknown   int     `json:"readsUnknown,omitempty"`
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
	t.ReadsPerSecond += other.ReadsPerSecond
	t.ReadsUnknown += other.ReadsUnknown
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
	catalog, err := retryRaces(ctx, func() (*Catalog, error) { return s.Catalog(ctx) })
	if err != nil {
		return nil, err
	}

	nodes, err := retryRaces(ctx, func() ([]Node, error) { return catalog.nodes(ctx) })
	if err != nil {
		return nil, err
	}

	var environments []Environment
	sum, r := catalog.NewReport(), reading{catalog: catalog, whole: true}

	visit := func(id ID, v *view) {
		sum.add(v)

		if _, ok := id.environment(); ok && v.desired.Environment != nil {
			environments = append(environments, Environment{Environment: *v.desired.Environment, Status: v.environmentStatus()})
		}
	}

	for _, page := range catalog.pagesOfGroups() {
		if _, err := retryRaces(ctx, func() (any, error) { return nil, r.readViews(ctx, page, visit) }); err != nil {
			return nil, fmt.Errorf("read the pipelines' status: %w", err)
		}
	}

	summary, err := s.summaryOf(ctx, sum, nodes)
	if err != nil {
		return nil, err
	}

	slices.SortFunc(environments, func(a, b Environment) int { return cmp.Compare(a.Metadata.Name, b.Metadata.Name) })
	summary.Environments, summary.EnvironmentCount = environments, len(environments)

	return summary, nil
}

// pagesOfGroups has every group in the order of its keys, with any environment that is named and missing.
func (c *Catalog) pagesOfGroups() (pages [][]ID) {
	if c.Serial() == 0 {
		return nil
	}

	groups := slices.Collect(c.Groups())
	for name := range c.parts {
		if c.environments[name] == nil {
			groups = append(groups, c.environmentID(name))
		}
	}
	slices.Sort(groups)

	start, pipelines := 0, 0

	for i, id := range groups {
		pipelines += max(1, c.Size(id))
		if pipelines >= pipelinesPerPage || i == len(groups)-1 {
			pages, start, pipelines = append(pages, groups[start:i+1]), i+1, 0
		}
	}

	return pages
}

func (s *Store) summaryOf(ctx context.Context, sum *Report, nodes []Node) (*Summary, error) {
	// A sum of many fractions depends in its last digits on their order.
	const digits = 9

	summary := &Summary{
		Prefix: s.prefix, Nodes: nodes, Etcd: s.etcdStatus(ctx), ClosestToLimit: sum.Attention[noConcern].Worst,
		Rulesets: []RulesetTally{}, NotReady: []Trouble{}, Attention: []Attention{}, ReadsByField: map[string]float64{},
	}

	for _, name := range slices.Sorted(maps.Keys(sum.Rulesets)) {
		tally := sum.Rulesets[name]
		summary.Tally = summary.plus(tally)
		tally.ReadsPerSecond = report.RoundToDigits(tally.ReadsPerSecond, digits)
		summary.Rulesets = append(summary.Rulesets, RulesetTally{name, tally})
	}

	summary.ReadsPerSecond = report.RoundToDigits(summary.ReadsPerSecond, digits)
	for field, perSecond := range sum.Reads {
		summary.ReadsByField[field] = report.RoundToDigits(perSecond, digits)
	}

	for _, name := range slices.Sorted(maps.Keys(sum.Canaries)) {
		summary.Canaries = append(summary.Canaries, sum.Canaries[name])
	}

	for concern, attention := range sum.Attention {
		if concern != noConcern && attention.Pipelines > 0 {
			attention.Worst = append([]Glance{}, attention.Worst...)
			summary.Attention = append(summary.Attention, attention)
		}
	}
	slices.SortFunc(summary.Attention, func(a, b Attention) int { return cmp.Compare(a.Reason.rank(), b.Reason.rank()) })

	summary.NotReady = slices.AppendSeq(summary.NotReady, maps.Values(sum.NotReady))
	slices.SortFunc(summary.NotReady, func(a, b Trouble) int {
		return cmp.Or(cmp.Compare(b.Pipelines, a.Pipelines), cmp.Compare(a.Reason, b.Reason))
	})

	return summary, s.readSeries(ctx, summary)
}

// readSeries fills in what the summary's nodes have stored with [Ledger.PutSeries].
func (s *Store) readSeries(ctx context.Context, summary *Summary) error {
	keys := make([]string, len(summary.Nodes))
	for i, node := range summary.Nodes {
		keys[i] = s.prefix + seriesFolder + node.Member
	}

	found, err := s.getAll(ctx, keys, 0)
	if err != nil {
		return fmt.Errorf("read the numbers of the nodes' series: %w", err)
	}

	total, told := int64(0), 0

	for i := range summary.Nodes {
		if series, err := strconv.ParseInt(string(found[i].GetValue()), 10, 64); err == nil {
			summary.Nodes[i].Series, total, told = &series, total+series, told+1
		}
	}

	if told == len(summary.Nodes) {
		summary.Series = &total
	}

	return nil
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
