package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/leader"
)

// mostReadWhole is the largest fleet whose every pipeline [Store.QuickSummary] reads.
const mostReadWhole = 10_000

// reportLifetime is well above the longest pause between two reports. A node whose report is older hangs, or cannot write.
const reportLifetime = 2 * time.Minute

// reportsFolder holds each member's latest [Report].
const reportsFolder = leaderFolder + "reports/"

var errUnreported = errors.New("a node has no report yet")

// NeedsReports tells whether the fleet is so large that [Store.QuickSummary] asks for its nodes' reports.
func (c *Catalog) NeedsReports() bool {
	return c.count() > mostReadWhole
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

// AddHeld takes in a group of the catalog that a node leads. Stored is what the node would commit. If the
// group is not nil, it holds the members' snapshots in place of Stored.
func (r *Report) AddHeld(catalog *Catalog, id ID, stored *Stored, group *pipeline.Group, now time.Time) {
	desired := catalog.desiredOutline(id)

	if group == nil && stored.Stall != "" {
		desired.Err, desired.reason = errors.New(stored.Stall), reasonRuleset
		if catalog.addDocuments(id, &desired) != nil {
			desired.reason = reasonEnvironment
		}
	}

	for i := 0; group != nil && i < group.Len(); i++ {
		member, p := &stored.Members[i], group.Member(i)
		member.Round, member.Totals, member.Period = p.Round(), p.Totals(), p.Period()
	}

	v := newView(&desired, stored, stored.Term, now, func() (*pipeline.Group, bool) { return group, true })

	for i, member := range desired.Members {
		held := Pipeline{Status: v.status(i)}
		held.Metadata.Name, held.Spec.Ruleset = member.ID.Name(), member.rulesetName
		r.add(&held)
	}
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

// PutReport stores the member's report, which goes with its lease.
func (l *Ledger) PutReport(ctx context.Context, report *Report) error {
	value, err := json.Marshal(report)
	if err != nil {
		return err
	}

	return l.putOwn(ctx, reportsFolder, string(value))
}

// QuickSummary is [Store.Summary] in a time that does not grow with the fleet. Above 10,000 pipelines it adds
// up the nodes' reports, if there are nodes and none has stopped reporting. A pipeline that is in no report then counts as
// leaderless, and its rounds are left out.
func (s *Store) QuickSummary(ctx context.Context) (*Summary, error) {
	return retryRaces(ctx, func() (*Summary, error) {
		catalog, err := s.readCatalog(ctx, nil)
		if err != nil {
			return nil, err
		}

		stored, err := catalog.countStored(ctx)
		if err != nil {
			return nil, err
		}

		count := stored + catalog.count()
		if count <= mostReadWhole || catalog.Err() != nil {
			return s.Summary(ctx)
		}

		// A node that has just joined, or whose fleet has just grown, gets a moment to store its first report.
		summary, err := retryFor(ctx, time.Second, func() (*Summary, error) { return s.sumReports(ctx, count) })
		if errors.Is(err, errUnreported) {
			return summary, nil
		}

		return summary, err
	})
}

// sumReports sums up a fleet of so many pipelines. If a member has no report, the summary comes with errUnreported.
func (s *Store) sumReports(ctx context.Context, count int) (*Summary, error) {
	members, reports, _, err := s.readNodes(ctx, reportsFolder)
	if err != nil {
		return nil, backoff.Permanent(fmt.Errorf("read the nodes' reports: %w", err))
	}

	sum, held, unreported := NewReport(), map[leader.MemberID]int{}, count

	for i, member := range members {
		var report Report
		if json.Unmarshal(reports[i].GetValue(), &report) == nil {
			held[member.ID] = sum.merge(&report)
			unreported = max(0, unreported-held[member.ID])
		}
	}

	if len(members) == 0 || time.Since(sum.Began) > reportLifetime {
		summary, err := s.Summary(ctx)

		return summary, backoff.Permanent(err)
	}

	if unreported > 0 {
		sum.addTrouble(Trouble{Reason: reasonNoLeader, Pipelines: unreported, Message: "no node has reported yet that it leads them"})
	}

	summary := s.summaryOf(ctx, sum, nodesByName(members, held))
	summary.Tally = summary.plus(Tally{Reconciling: unreported, Leaderless: unreported})
	summary.Pipelines, summary.ReportAgeSeconds = count, new(time.Since(sum.Began).Round(time.Millisecond).Seconds())

	if len(held) < len(members) {
		return summary, errUnreported
	}

	return summary, nil
}
