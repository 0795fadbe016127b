package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
)

// A Level is what one ruleset buys, over the study's rounds, and what it costs.
type Level struct {
	Ruleset   string          `json:"ruleset"`
	Rules     int             `json:"rules"`
	Pipelines int             `json:"pipelines"`
	Rounds    int64           `json:"rounds"`
	Totals    pipeline.Totals `json:"totals"`

	Gains

	// ReadsPerRound is the mean of one pipeline. It and the rest are as [Trial.Price] gives them.
	ReadsPerRound float64     `json:"readsPerRound"`
	Series        int64       `json:"series"`
	Bytes         cost.Bytes  `json:"bytes"`
	Method        Method      `json:"method"`
	Projection    *Projection `json:"projection,omitempty"`
	// USD is a month's, at the dearest service priced.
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
	WorkerRounds    int64 `json:"workerRounds"`
}

func (g *Gains) add(other Gains) {
	g.Upgraded += other.Upgraded
	g.RolledBack += other.RolledBack
	g.Down += other.Down
	g.UnnoticedRounds += other.UnnoticedRounds
	g.WorkerRounds += other.WorkerRounds
}

// A Progression is rulesets that each add knowledge to the one before.
type Progression struct {
	Settings CostSettings `json:"settings"`
	Results  []Level      `json:"results"`
}

// NewLevelsStudy is [NewStudy] with the capability levels to stand in for what docs lack.
// Unless the options name rulesets, each of the documents' runs over all the pipelines.
func NewLevelsStudy(docs *spec.Documents, options Options) (*Study, error) {
	levels, own := spec.Levels(), spec.Documents{}
	if docs != nil {
		own = *docs
	}

	if len(options.Rulesets) == 0 {
		options.Rulesets = rulesetNames(own.Rulesets)
	}

	if len(options.Rulesets) == 0 {
		options.Rulesets = rulesetNames(levels.Rulesets)
	}

	if len(own.Pipelines)+len(own.Sets) == 0 {
		own.Sets = levels.Sets
	}

	own.Rulesets = slices.Concat(own.Rulesets, levels.Rulesets)

	return NewStudy(&own, options)
}

// Levels runs and prices each trial, to be set against the one before it.
func Levels(ctx context.Context, study *Study, options CostOptions, progress Progress) (*Progression, error) {
	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	options, err := options.resolved()
	if err != nil {
		return nil, err
	}

	progression := &Progression{Settings: options.settings()}

	for i, trial := range study.Trials {
		progress.report("levels", int64(i), int64(len(study.Trials)))

		level, err := climb(ctx, trial)
		if err != nil {
			return nil, fmt.Errorf("ruleset %q: %w", trial.Name(), err)
		}

		price, err := trial.Price(ctx, study.Labels, options)
		if err != nil {
			return nil, fmt.Errorf("ruleset %q: %w", trial.Name(), err)
		}

		level.ReadsPerRound, level.Series, level.Bytes = price.Reads.PerRound, price.Series, price.Bytes
		level.Method, level.Projection, level.Budget = price.Method, price.Projection, price.Budget
		level.USD = cost.Dearest(price.Bills).USD

		progression.Results = append(progression.Results, level)
	}

	return progression, nil
}

// climb runs every round of the trial.
func climb(ctx context.Context, trial *Trial) (Level, error) {
	type share struct {
		outcome pipeline.Outcome
		totals  pipeline.Totals
		gains   Gains
	}

	shares, err := inParallel(ctx, trial.Len(), func(s *share, i int) error {
		p := trial.Start(i)
		began := p.World().Version

		for !p.Done() && ctx.Err() == nil {
			if err := p.Step(&s.outcome); err != nil {
				return fmt.Errorf("pipeline %q is stalled in %w", p.Document().Metadata.Name, err)
			}

			s.gains.WorkerRounds += p.World().Workers

			if len(s.outcome.Fired) == 0 {
				s.gains.UnnoticedRounds += s.outcome.Totals.ExceededRounds
			}
		}

		s.totals.Add(p.Totals())
		s.gains.add(endOf(p, began))

		return nil
	})
	if err != nil {
		return Level{}, err
	}

	level := Level{Ruleset: trial.Name(), Rules: len(trial.ruleset.Spec.Rules), Pipelines: trial.Len(), Rounds: trial.Rounds()}

	for _, s := range shares {
		level.Totals.Add(s.totals)
		level.add(s.gains)
	}

	return level, nil
}

// endOf tells how a pipeline that began on some version has ended.
func endOf(p *pipeline.Pipeline, began int64) Gains {
	var end Gains

	world := p.World()
	if world.Version == p.Document().Spec.Version && world.Version != began {
		end.Upgraded = 1
	} else if world.RolledBack != 0 {
		end.RolledBack = 1
	}

	if !world.Running || world.Hung || world.Workers == 0 || world.Migration.To != 0 {
		end.Down = 1
	}

	return end
}
