package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/top"
)

// These hold each member's latest [Report], and the number of its pipelines' series.
const (
	reportsFolder = leaderFolder + "reports/"
	seriesFolder  = leaderFolder + "series/"
)

// A Report sums up pipelines. Each node stores one of those that it runs, so that nobody need read them all.
type Report struct {
	// Began is when the node began to count.
	Began time.Time `json:"began"`
	// These are by the name of the ruleset, by the name of the set, and by the reason.
	Rulesets map[string]Tally   `json:"rulesets"`
	Canaries map[string]Canary  `json:"canaries"`
	NotReady map[string]Trouble `json:"notReady"`

	// A node of an earlier release leaves out the rest, and the tallies' ReadsPerSecond.
	Fleet        extent                `json:"fleet"`
	Reads        map[string]float64    `json:"readsPerSecondByField"`
	Attention    map[Concern]Attention `json:"attention"`
	Environments []namedStatus         `json:"environments"`

	fields []controller.Field
}

// An extent is how much a whole fleet has, as of a serial.
type extent struct {
	Serial       Serial `json:"serial"`
	Pipelines    int    `json:"pipelines"`
	Environments int    `json:"environments"`
}

type namedStatus struct {
	Name   string            `json:"name"`
	Status EnvironmentStatus `json:"status"`
}

// NewReport returns a report of none of the catalog's pipelines.
func (c *Catalog) NewReport() *Report {
	r := &Report{
		Began: time.Now(), Rulesets: map[string]Tally{}, Canaries: map[string]Canary{}, NotReady: map[string]Trouble{},
		Reads: map[string]float64{}, Attention: map[Concern]Attention{}, fields: spec.Schema().Fields,
	}

	if len(c.unreadable) == 0 {
		r.Fleet = extent{Serial: c.Serial(), Pipelines: c.count(), Environments: len(c.environments)}
	}

	return r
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
		member.Round, member.Totals, member.Period, member.World = p.Round(), p.Totals(), p.Period(), p.World()
	}

	v := newView(&desired, stored, stored.Term, now, func() (*pipeline.Group, bool) { return group, true })
	r.add(v)

	if name, ok := id.environment(); ok {
		status := v.environmentStatus()
		status.ByRuleset = nil // it could be as long as the members
		r.addEnvironment(namedStatus{name, status})
	}
}

// add takes in the members of a group.
func (r *Report) add(v *view) {
	for i := range v.desired.Members {
		status := v.status(i)
		concern, glance := v.glance(i, &status)

		tally := countOf(&status)
		r.addReads(&tally, v, i)
		r.addTally(glance.Ruleset, tally)
		r.addAttention(Attention{Reason: concern, Pipelines: 1, Worst: []Glance{glance}})

		for _, account := range status.accounts(glance.Ruleset) {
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
			r.addTrouble(Trouble{Reason: ready.Reason, Pipelines: 1, Example: glance.Name, Message: ready.Message})
		}
	}
}

// addReads counts what member i reads, by field and into its own tally.
func (r *Report) addReads(tally *Tally, v *view, i int) {
	p := v.running(i)

	// Until its leader takes up a change, a group runs on under documents that are gone.
	runsOn := v.group == nil && v.term != 0 && v.stored.Revision != 0 && !v.stored.Finished && tally.Stalled == 0

	switch {
	case runsOn, p != nil && v.desired.standIn:
		tally.ReadsUnknown++
	case p != nil:
		for field, rounds := range p.ReadPeriods {
			perSecond := 1 / (float64(rounds) * v.stored.Pace.Interval.Seconds())
			tally.ReadsPerSecond += perSecond
			r.Reads[r.fields[field].Name] += perSecond
		}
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

// addTrouble keeps the first example by name, so that it does not change from one summary to the next.
func (r *Report) addTrouble(more Trouble) {
	before, found := r.NotReady[more.Reason]
	if found && (more.Example == "" || report.CompareNames(before.Example, more.Example) <= 0) {
		more.Example, more.Message = before.Example, before.Message
	}

	more.Pipelines += before.Pipelines
	r.NotReady[more.Reason] = more
}

func (r *Report) addAttention(more Attention) {
	sum := r.Attention[more.Reason]
	sum.Reason, sum.Pipelines = more.Reason, sum.Pipelines+more.Pipelines

	for _, glance := range more.Worst {
		sum.Worst = top.Keep(sum.Worst, MostNamed, glance, compareGlances)
	}

	r.Attention[more.Reason] = sum
}

func (r *Report) addEnvironment(more namedStatus) {
	r.Environments = top.Keep(r.Environments, MostNamed, more, func(a, b namedStatus) int {
		return cmp.Or(a.Status.Compare(&b.Status), cmp.Compare(a.Name, b.Name))
	})
}

// isOlder reports whether a node of an earlier release wrote the report.
func (r *Report) isOlder() bool { return r.Attention == nil }

// merge takes in the report of a node, and returns how many pipelines that has.
func (r *Report) merge(other *Report, node string) (pipelines int) {
	for ruleset, tally := range other.Rulesets {
		if other.isOlder() {
			tally.ReadsUnknown = tally.Pipelines
			r.addAttention(Attention{Reason: ConcernStalled, Pipelines: tally.Stalled})
			r.addAttention(Attention{Reason: ConcernLagging, Pipelines: tally.Lagging})
		}

		r.addTally(ruleset, tally)
		pipelines += tally.Pipelines
	}
	for _, canary := range other.Canaries {
		r.addCanary(canary)
	}
	for _, trouble := range other.NotReady {
		r.addTrouble(trouble)
	}
	for field, perSecond := range other.Reads {
		r.Reads[field] += perSecond
	}
	for _, attention := range other.Attention {
		r.addAttention(attention)
	}
	for _, environment := range other.Environments {
		environment.Status.Leader = node
		r.addEnvironment(environment)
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

// PutSeries stores how many series the member exports for its pipelines. No reader could work that out: it depends
// on the node's labels, and a counter that pipelines share outlasts them.
func (l *Ledger) PutSeries(ctx context.Context, series int) error {
	return l.putOwn(ctx, seriesFolder, strconv.Itoa(series))
}
