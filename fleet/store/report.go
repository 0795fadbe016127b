package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/leader"
)

// mostReadWhole is the largest fleet whose every pipeline [Store.QuickSummary] reads.
const mostReadWhole = 10_000

// NeedsReports tells whether the fleet is so large that [Store.QuickSummary] asks for its nodes' reports.
func (c *Catalog) NeedsReports() bool {
	return c.Count() > mostReadWhole
}

// A Report sums up pipelines. Each node stores one of those that it runs, so that nobody need read them all.
type Report struct {
	// Began is when the node began to count.
	Began time.Time `json:"began"`
	// These are by the name of the ruleset, by the name of the set, and by the reason.
	Rulesets map[string]Tally   `json:"rulesets"`
	Canaries map[string]Canary  `json:"canaries"`
	NotReady map[string]Trouble `json:"notReady"`
}

// NewReport returns a report of no pipelines.
func NewReport() *Report {
	return &Report{Began: time.Now(), Rulesets: map[string]Tally{}, Canaries: map[string]Canary{}, NotReady: map[string]Trouble{}}
}

// AddHeld takes in a pipeline of the catalog that a node leads. Stored is what the node would commit. If the
// pipeline has a ruleset, p holds its state in place of Stored.
func (r *Report) AddHeld(catalog *Catalog, id ID, stored *Stored, p *pipeline.Pipeline, now time.Time) {
	var held Pipeline
	held.Metadata.Name, held.Spec.Ruleset = id.Name(), catalog.RulesetOf(id)

	desired := Desired{Version: catalog.Version(id), Document: &held.Pipeline}
	desired.canary = catalog.canaryOf(id, desired.Version)

	if p == nil {
		desired.Err = errors.New(stored.Stall)
	} else {
		stored.State.Round, stored.State.Totals, stored.State.Period = p.Round(), p.Totals(), p.Period()
	}

	held.Status = newStatus(desired, stored, stored.Term, now, func() (*pipeline.Pipeline, bool) { return p, true })
	r.add(&held)
}

func (r *Report) add(p *Pipeline) {
	status := &p.Status
	r.addTally(p.Spec.Ruleset, countOf(status))

	for _, account := range p.Accounts() {
		r.addTally(account.Ruleset, Tally{Rounds: account.Rounds, Totals: account.Totals})
	}

	if member := status.Canary; member != nil {
		one := Canary{Set: member.Set, Control: CanaryGroup{Account: member.Account, Pipelines: 1, WorkerRounds: member.WorkerRounds}}
		if member.InCanary {
			one.Control, one.Canary = one.Canary, one.Control
		}
		r.addCanary(one)
	}

	if ready := status.Condition(pipeline.Ready); ready.Status != "True" {
		r.addTrouble(Trouble{Reason: ready.Reason, Pipelines: 1, Example: p.Metadata.Name, Message: ready.Message})
	}
}

func (r *Report) addTally(ruleset string, more Tally) {
	r.Rulesets[ruleset] = r.Rulesets[ruleset].plus(more)
}

func (r *Report) addCanary(more Canary) {
	before := r.Canaries[more.Set]
	more.Control.add(before.Control)
	more.Canary.add(before.Canary)
	r.Canaries[more.Set] = more
}

func (r *Report) addTrouble(more Trouble) {
	if before, found := r.NotReady[more.Reason]; found {
		before.Pipelines += more.Pipelines
		more = before
	}
	r.NotReady[more.Reason] = more
}

// merge takes in another report, and returns how many pipelines that has.
func (r *Report) merge(other *Report) (pipelines int) {
	for ruleset, tally := range other.Rulesets {
		r.addTally(ruleset, tally)
		pipelines += tally.Pipelines
	}
	for _, canary := range other.Canaries {
		r.addCanary(canary)
	}
	for _, trouble := range other.NotReady {
		r.addTrouble(trouble)
	}

	if other.Began.Before(r.Began) {
		r.Began = other.Began
	}

	return pipelines
}

func (s *Store) reportKey(member leader.MemberID) string {
	return s.prefix + leaderFolder + "reports/" + member.String()
}

// PutReport stores the member's report, which goes with its lease.
func (l *Ledger) PutReport(ctx context.Context, report *Report) error {
	value, err := json.Marshal(report)
	if err == nil {
		_, err = l.store.do(ctx, clientv3.OpPut(l.store.reportKey(l.ID()), string(value), clientv3.WithLease(clientv3.LeaseID(l.ID()))))
	}

	return explain(err)
}

// QuickSummary is [Store.Summary] in a time that does not grow with the fleet. Above 10,000 pipelines it adds
// up the nodes' reports, provided that there are nodes and none is of the first release. A pipeline that is in no
// report then counts as leaderless, and its rounds are left out.
func (s *Store) QuickSummary(ctx context.Context) (*Summary, error) {
	var count int
	var nodes []Node
	var sum *Report

	err := retryRaces(ctx, func() error {
		catalog, err := s.readCatalog(ctx, nil)
		if err != nil {
			return err
		}

		if count, err = catalog.countStored(ctx); err != nil {
			return err
		}

		if count += catalog.Count(); count > mostReadWhole && catalog.Err() == nil {
			sum, nodes, err = s.awaitReports(ctx)
		}

		return err
	})
	if err != nil {
		return nil, err
	}
	if len(nodes) == 0 {
		return s.Summary(ctx)
	}

	unreported := count
	for _, node := range nodes {
		unreported = max(0, unreported-node.Pipelines)
	}
	if unreported > 0 {
		sum.addTrouble(Trouble{Reason: reasonNoLeader, Pipelines: unreported, Message: "no node has reported yet that it leads them"})
	}

	summary := s.summaryOf(ctx, sum, nodes)
	summary.Tally = summary.plus(Tally{Reconciling: unreported, Leaderless: unreported})
	summary.Pipelines, summary.ReportAgeSeconds = count, new(time.Since(sum.Began).Round(time.Millisecond).Seconds())

	return summary, nil
}

// countStored returns the number of Pipeline documents in etcd.
func (c *Catalog) countStored(ctx context.Context) (int, error) {
	response, err := c.store.do(ctx, clientv3.OpGet(c.store.documentKey(spec.KindPipeline, ""),
		clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithRev(c.revision)))
	if err != nil {
		return 0, fmt.Errorf("count the pipelines: %w", err)
	}

	return int(response.Get().Count), nil
}

// awaitReports gives a node that has just joined, or whose fleet has just grown, a moment to store its first
// report. It returns no nodes if one is of the first release, which never reports.
func (s *Store) awaitReports(ctx context.Context) (*Report, []Node, error) {
	const patience, pause = time.Second, 200 * time.Millisecond

	for deadline := time.Now().Add(patience); ; {
		sum, nodes, complete, err := s.readReports(ctx)
		if err != nil || complete {
			return sum, nodes, err
		}

		if time.Now().After(deadline) {
			if old, _, err := s.membersBelow(ctx, secondFormat); err != nil || len(old) > 0 {
				return nil, nil, err
			}

			return sum, nodes, nil
		}

		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// readReports returns the sum of the members' reports, the members, and whether each has a report.
func (s *Store) readReports(ctx context.Context) (_ *Report, _ []Node, complete bool, _ error) {
	observer, revision, err := s.observe(ctx)
	if err != nil {
		return nil, nil, false, fmt.Errorf("read the nodes: %w", err)
	}

	var keys []string
	for _, member := range observer.Members() {
		keys = append(keys, s.reportKey(member.ID))
	}

	found, err := s.getAll(ctx, keys, revision)
	if err != nil {
		return nil, nil, false, fmt.Errorf("read the nodes' reports: %w", err)
	}

	sum, nodes, reported := NewReport(), make([]Node, len(found)), 0
	for i, member := range observer.Members() {
		nodes[i] = Node{Name: member.Name, Member: member.ID.String()}

		var report Report
		if json.Unmarshal(found[i].GetValue(), &report) == nil {
			nodes[i].Pipelines = sum.merge(&report)
			reported++
		}
	}
	slices.SortStableFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Name, b.Name) })

	return sum, nodes, reported == len(nodes), nil
}
