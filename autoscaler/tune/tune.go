// Package tune searches the settings of an autoscaler, or the params of a ruleset, for
// the cheapest that are short of capacity no more than a given share of the time.
//
// A search fits noise, so it sees only the first two thirds of a history. Every
// figure that it reports is from the last third. One seed gives one result.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/internal/setting"
)

const (
	mostCandidates = 100_000
	// leastRounds gives each third of a history two rounds.
	leastRounds = 6
	// sampledRounds is about how many rounds of a fleet's pipelines each candidate runs.
	sampledRounds = 200_000
	// looseLimit is the limit on time short from which a percentage may have been taken for a share.
	looseLimit = 0.1
)

// Options say what to search for.
type Options struct {
	backtest.Options

	// MaxShort is the limit on the share of the time short of capacity.
	MaxShort float64
	// Candidates is how many settings to try. A few more go to making the winner's change small.
	Candidates int
	Seed       uint64
	// Vary names the settings to search: target, min, windows and policies, or a ruleset's params. Left out, it is all of them.
	Vary []string
}

func (o *Options) check() error {
	if o.Candidates < 1 || o.Candidates > mostCandidates {
		return setting.Errorf("{candidates} %d is out of range; it must be from 1 to the limit of %d", o.Candidates, mostCandidates)
	}

	return o.Check()
}

// A Tuning is the result of a search.
type Tuning struct {
	Name     string  `json:"name"`
	MaxShort float64 `json:"maxShort"`
	Seed     uint64  `json:"seed"`
	// Candidates is the number of settings tried.
	Candidates int `json:"candidates"`

	Current *Setting `json:"current"`
	// Best is the cheapest that is within the limit. It is Current if nothing beats that, and nil if nothing is within the limit.
	Best     *Setting `json:"best"`
	Improved bool     `json:"improved"`
	// Frontier holds settings that no other of them beats in both cost and time short, the cheapest first.
	Frontier []*Setting `json:"frontier"`
	// TurnedDown counts the cheaper finalists that missed the limit on the held-out part, and Unsettled those that did not settle.
	TurnedDown int `json:"turnedDown"`
	Unsettled  int `json:"unsettled"`

	// Workload, HeldOutFrom and Fidelity are those of a recorded history. Pipelines is how many of a fleet's were run.
	Workload    *backtest.Workload `json:"workload,omitempty"`
	HeldOutFrom time.Time          `json:"heldOutFrom,omitzero"`
	Fidelity    *backtest.Fidelity `json:"fidelity,omitempty"`
	Pipelines   int                `json:"pipelines,omitempty"`
	Warnings    []string           `json:"warnings"`

	space space
	// winner is nil unless Improved.
	winner point
	// today is the run of today's settings over the last case.
	today backtest.Timeline
}

// A Setting is some changes to today's settings, and their figures on the held-out part.
type Setting struct {
	Changes []autoscaler.Change `json:"changes"`

	backtest.Figures

	Verdict explain.Verdict `json:"verdict"`
	// Tuning has the figures on the part that the search saw.
	Tuning backtest.Figures `json:"tuning"`
}

// OverHistory tunes the subject on its workload's history. For a ruleset, the options must give a pod's capacity.
func (s *Subject) OverHistory(ctx context.Context, source backtest.Source, options Options) (*Tuning, error) {
	if err := options.check(); err != nil {
		return nil, err
	}

	if s.Ruleset != nil {
		return s.tuneParams(ctx, source, options)
	}

	return tuneManifest(ctx, source, s.Autoscaler, options)
}

func tuneManifest(ctx context.Context, source backtest.Source, a *autoscaler.Autoscaler, options Options) (*Tuning, error) {
	model, err := backtest.NewModel(ctx, source, []*autoscaler.Autoscaler{a}, &options.Options)
	if err != nil {
		return nil, backtest.Blame(a, err)
	}

	if model.RecordedBacklog != "" {
		return nil, backtest.Blame(a, setting.Errorf("%s seems to be a backlog, whose record says nothing of other settings; "+
			"set {backlog} and give the items that arrive per second as the {load} or as {query} 'arrivals=PROMQL', "+
			"or set {backlog}=false if it is no backlog", model.RecordedBacklog))
	}

	if model.Settings.ClosedLoop && options.MaxWait == 0 {
		model.Warn("A queue is meant to hold what its pods cannot clear at once. " +
			"To limit how long items wait, and not how often arrivals outrun the pods, give {max wait}.")
	}

	for _, m := range model.Autoscalers[0].Metrics {
		if m.TargetType == autoscaler.Value && !m.Backlog {
			model.Warn("The target of %s is a Value, which suits a metric that falls as pods are added, such as latency. "+
				"Its record does not respond to other settings, so do not rely on this search.", m.Name)
		}
	}

	space, err := newManifestSpace(model, options.Vary)
	if err != nil {
		return nil, err
	}

	t, err := overHistory(ctx, a.ID(), space, model, &options)
	if err != nil {
		return nil, backtest.Blame(a, err)
	}

	return t, nil
}

// tuneParams gives a ruleset that reads the queue or its latency the demand as items per second, which wait.
// For any other the demand is pipeline.arrivals, in thousandths, and does not wait.
func (s *Subject) tuneParams(ctx context.Context, source backtest.Source, options Options) (*Tuning, error) {
	if options.Capacity == 0 {
		return nil, setting.Errorf("a ruleset does not say what one worker can serve; give that as {capacity}")
	}

	space, err := newParamSpace(s.Ruleset, options.Vary)
	if err != nil {
		return nil, err
	}

	standIn := s.Autoscaler.Clone()
	standIn.Metrics[0].Target = options.Capacity

	if err := standIn.Validate(); err != nil {
		return nil, err
	}

	replay := options.Options
	replay.Backlog = cmp.Or(replay.Backlog, new(space.today.Names(spec.FieldQueue) || space.today.Names(spec.FieldLatency)))
	replay.MetricDelay = cmp.Or(replay.MetricDelay, new(time.Duration)) // a fit would be the stand-in's
	replay.WholeItems = true

	model, err := backtest.NewModel(ctx, source, []*autoscaler.Autoscaler{standIn}, &replay)
	if err != nil {
		return nil, err
	}

	return overHistory(ctx, space.name, space, model, &options)
}

func overHistory(ctx context.Context, name string, space space, model *backtest.Model, options *Options) (*Tuning, error) {
	c, err := model.Case(0, model.Expected())
	if err != nil {
		return nil, err
	}

	t := &Tuning{Name: name, Workload: model.Describe(), HeldOutFrom: model.RoundTime(tuningRounds(c.Rounds())), space: space}
	if err := t.search(ctx, []*backtest.Case{c}, options); err != nil {
		return nil, err
	}

	if t.Fidelity, err = model.Check(ctx, 0); err != nil {
		return nil, err
	}

	if t.Fidelity != nil && !t.Fidelity.Trusted {
		model.Warn("The replay of today's settings is too far from the recorded replicas to trust, and so is this search. %s", t.Fidelity.Cause)
	}

	if options.MetricDelay == nil && model.History.Replicas == nil {
		model.Warn("Metrics are taken to reach the controller at once, which favours settings with little headroom. " +
			"Give their real age as {metric delay}.")
	}

	if length := t.Workload.To.Sub(t.Workload.From); length < 3*24*time.Hour {
		model.Warn("The history is shorter than 3 days, so the held-out part does not cover a whole day. " +
			"Settings that suit it may not suit the next peak.")
	}

	t.Warnings = append(t.Warnings, model.Warnings...)

	return t, nil
}

// OverPipelines tunes a ruleset's params on the pipelines of its files, which must end. Time short is time over the latency limit.
func (s *Subject) OverPipelines(ctx context.Context, options Options) (*Tuning, error) {
	study, err := bench.NewStudy(s.Documents, bench.Options{Rulesets: []string{s.Ruleset.Metadata.Name}})
	if err != nil {
		return nil, err
	}

	if err := cmp.Or(study.CheckFinite(), options.check()); err != nil {
		return nil, err
	}

	space, err := newParamSpace(s.Ruleset, options.Vary)
	if err != nil {
		return nil, err
	}

	trial := study.Trials[0]
	if trial.Rounds() > workload.MaxSteps {
		return nil, setting.Errorf("a pipeline of %s rounds is past a search's limit of %s; lower its simulation.rounds",
			report.Count(trial.Rounds()), report.Count(workload.MaxSteps))
	}

	var cases []*backtest.Case

	arrivals := func(i int) int64 { return trial.Pipeline(i).Spec.Simulation.Arrivals }
	for _, i := range sample.Stratified(trial.Len(), max(1, sampledRounds/int(trial.Rounds())), arrivals, cmp.Compare) {
		cases = append(cases, backtest.CaseOf(trial.Pipeline(i)))
	}

	t := &Tuning{Name: trial.Name(), Pipelines: len(cases), space: space}
	if err := t.search(ctx, cases, &options); err != nil {
		return nil, err
	}

	if len(cases) < trial.Len() {
		t.Warnings = append(t.Warnings,
			fmt.Sprintf("The figures are those of a sample of %s of the %s pipelines.", report.Count(len(cases)), report.Count(trial.Len())))
	}

	t.Warnings = append(t.Warnings, study.Warnings...)

	return t, nil
}

func (t *Tuning) search(ctx context.Context, cases []*backtest.Case, options *Options) error {
	for _, c := range cases {
		if c.Rounds() < leastRounds {
			return fmt.Errorf("%s cannot be split into a part to tune on and a part to report on; give at least %d",
				report.Quantity(c.Rounds(), "round", "rounds"), leastRounds)
		}
	}

	t.MaxShort, t.Seed, t.Warnings = options.MaxShort, options.Seed, []string{}
	if t.MaxShort >= looseLimit {
		t.Warnings = append(t.Warnings, fmt.Sprintf("The limit on time short is %s. If you meant %s, write it with a percent sign.",
			report.Percent(t.MaxShort), report.Percent(t.MaxShort/100)))
	}

	s := newSearch(t.space, cases, options)

	if err := s.explore(ctx); err != nil {
		return err
	}

	if err := s.choose(ctx, t); err != nil {
		return err
	}

	if failed := slices.IndexFunc(s.tried, func(c *candidate) bool { return c.failure != nil }); failed >= 0 {
		t.Warnings = append(t.Warnings, fmt.Sprintf("%s could not run. With %s, %v.",
			report.Quantity(len(s.tried)-len(s.runnable()), "setting", "settings"),
			describe(t.space.changes(s.tried[failed].point)), s.tried[failed].failure))
	}

	return nil
}

// Err returns an error if no setting is within the limit.
func (t *Tuning) Err() error {
	if t.Best != nil {
		return nil
	}

	return setting.Errorf("no setting that was tried is within {max short} %s", report.Percent(t.MaxShort))
}
