// Package levels sets each of a series of rulesets against the one before it: what it gains, and what it costs.
package levels

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A Level is what one ruleset gains, over the study's rounds, and what it costs.
type Level struct {
	Ruleset   string          `json:"ruleset"`
	Rules     int             `json:"rules"`
	Pipelines int             `json:"pipelines"`
	Rounds    int64           `json:"rounds"`
	Totals    pipeline.Totals `json:"totals"`

	Gains
	bench.Score

	// Standing is against the level before, if there is one.
	Standing pareto.Standing `json:"standing,omitempty"`
	// ReadsPerRound is the mean of one pipeline. It and the rest are as the cost study gives them.
	ReadsPerRound float64           `json:"readsPerRound"`
	Series        int64             `json:"series"`
	Bytes         cost.Bytes        `json:"bytes"`
	Method        bench.Method      `json:"method"`
	Projection    *bench.Projection `json:"projection,omitempty"`
	// USD is a month's, at the most expensive service priced.
	USD    float64        `json:"usd"`
	Budget []cost.Verdict `json:"budget,omitempty"`
}

// Gains are what the capability levels are meant to improve.
type Gains struct {
	// Upgraded counts the pipelines that ended on spec.version, having begun on another.
	Upgraded int64 `json:"upgraded"`
	// RolledBack counts those that ended back on the version from before a migration.
	RolledBack int64 `json:"rolledBack"`
	// Down counts those that ended unable to process: stopped, hung, without workers or in a migration.
	Down int64 `json:"down"`
	// UnnoticedRounds counts the exceeded rounds in which no rule fired.
	UnnoticedRounds int64 `json:"unnoticedRounds"`
	// UnnoticedShare is their share of the model time, from 0 to 1.
	UnnoticedShare float64 `json:"unnoticedShare"`
	WorkerRounds   int64   `json:"workerRounds"`
}

func (g *Gains) add(other Gains) {
	g.Upgraded += other.Upgraded
	g.RolledBack += other.RolledBack
	g.Down += other.Down
	g.UnnoticedRounds += other.UnnoticedRounds
}

// A Progression is rulesets that each add knowledge to the one before.
type Progression struct {
	Settings bench.CostSettings `json:"settings"`
	Results  []Level            `json:"results"`
	// Warnings are those of the study.
	Warnings []string `json:"warnings,omitempty"`

	length bench.Length
}

// Budget returns the verdicts on every level.
func (l *Progression) Budget() (verdicts []cost.Verdict) {
	for _, level := range l.Results {
		verdicts = append(verdicts, level.Budget...)
	}

	return verdicts
}

// NewStudy is [bench.NewStudy] with the capability levels to stand in for what docs lack.
// Unless the options name rulesets, each of the documents' runs over all the pipelines.
func NewStudy(docs *spec.Documents, options bench.Options) (*bench.Study, error) {
	levels, own := spec.Levels(), *cmp.Or(docs, &spec.Documents{})

	for _, rulesets := range [][]spec.Ruleset{own.Rulesets, levels.Rulesets} {
		if len(options.Rulesets) > 0 {
			break
		}

		for _, ruleset := range rulesets {
			options.Rulesets = append(options.Rulesets, ruleset.Metadata.Name)
		}
	}

	if len(own.Pipelines)+len(own.Sets) == 0 {
		own.Sets = levels.Sets
	}

	own.Rulesets = slices.Concat(own.Rulesets, levels.Rulesets)

	return bench.NewStudy(&own, options)
}

// Run runs and prices each trial, to be set against the one before it.
func Run(ctx context.Context, s *bench.Study, options bench.CostOptions, progress bench.Progress) (*Progression, error) {
	if err := s.CheckFinite(); err != nil {
		return nil, err
	}

	settings, err := options.Settings()
	if err != nil {
		return nil, err
	}

	progression := &Progression{Settings: settings, Warnings: s.Warnings, length: bench.LengthOf(s.Trials...)}

	for i, trial := range s.Trials {
		progress.Report("levels", int64(i), int64(len(s.Trials)))

		level, err := runLevel(ctx, trial, s.Labels, options)
		if err != nil {
			return nil, err
		}

		if i > 0 {
			level.Standing = level.Against(progression.Results[i-1].Score)
		}

		progression.Results = append(progression.Results, level)
	}

	return progression, nil
}

// runLevel runs every round of the trial, and prices it.
func runLevel(ctx context.Context, trial *bench.Trial, labels metrics.Selection, options bench.CostOptions) (Level, error) {
	lone, environments := trial.Lone(), trial.Environments()

	shares, err := parallel.WithState(ctx, len(environments)+lone.Len(), func(s *share, i int) error {
		if i < len(environments) {
			s.group.Reset(environments[i].Environment, trial.Members(environments[i])...)
		} else {
			s.group.Reset(nil, pipeline.Member{Document: lone.Pipeline(i - len(environments)), Ruleset: trial.Compiled()})
		}

		return s.run(ctx)
	})
	if err != nil {
		return Level{}, fmt.Errorf("ruleset %q: %w", trial.Name(), err)
	}

	var whole share

	for _, s := range shares {
		whole.sum.Add(s.sum)
		whole.gains.add(s.gains)
		whole.unnoticedSeconds += s.unnoticedSeconds
	}

	whole.gains.WorkerRounds, whole.gains.UnnoticedShare = whole.sum.WorkerRounds, whole.sum.ShareOf(float64(whole.unnoticedSeconds))
	price, err := trial.Price(ctx, labels, options)

	return Level{
		Ruleset: trial.Name(), Rules: len(trial.Ruleset().Spec.Rules), Pipelines: trial.Len(), Rounds: trial.Rounds(),
		Totals: whole.sum.Totals, Gains: whole.gains, Score: whole.sum.Score(),
		ReadsPerRound: price.Reads.PerRound, Series: price.Series, Bytes: price.Bytes, Method: price.Method, Projection: price.Projection,
		USD: cost.MostExpensive(price.Bills).USD, Budget: price.Budget,
	}, err
}

// A share is one core's part of a level.
type share struct {
	group   pipeline.Group
	scratch pipeline.Outcome
	sum     bench.Sum
	gains   Gains
	// unnoticedSeconds is the model time of the unnoticed rounds.
	unnoticedSeconds int64
}

// run runs the group, and counts all its members, since a level's ruleset is that of them all.
func (s *share) run(ctx context.Context) error {
	began := make([]int64, s.group.Len())
	for i := range began {
		began[i] = s.group.Member(i).World().Version
	}

	err := bench.RunGroup(ctx, &s.group, &s.scratch, func(member int, o *pipeline.Outcome) {
		if len(o.Fired) == 0 && o.Totals.ExceededRounds > 0 {
			s.gains.UnnoticedRounds++
			s.unnoticedSeconds += s.group.Member(member).Document().Spec.Simulation.RoundSeconds()
		}
	})

	for i, version := range began {
		s.sum.Add(bench.SumOfRun(s.group.Member(i)))
		s.gains.countEnd(s.group.Member(i), version)
	}

	return err
}

// countEnd counts how a pipeline that began on some version has ended.
func (g *Gains) countEnd(p *pipeline.Pipeline, began int64) {
	world := p.World()
	if world.Version == p.Document().Spec.Version && world.Version != began {
		g.Upgraded++
	} else if world.RolledBack != 0 {
		g.RolledBack++
	}

	if !world.Running || world.Hung || world.Workers == 0 || world.Migration.To != 0 {
		g.Down++
	}
}
