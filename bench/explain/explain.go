// Package explain finds out why a ruleset misbehaves, names what it does not
// know, and searches for a change that mends it.
//
// It judges by experiment, and knows no ruleset or rule by name. A cycle counts
// only if it goes on when load and target are held still, so a controller that
// follows a changing world raises no alarm. Every remedy that it offers has been
// run. The same study always gives the same explanation.
package explain

import (
	"cmp"
	"context"
	"fmt"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// Budgets, in rounds, above which a study is sampled.
const (
	longestRun      = 14 * spec.RoundsPerDay
	diagnosisBudget = 600_000
	remedyBudget    = 54_000 // for each remedy; the default set just fits
	probeAllowance  = 100    // what a pipeline's experiments add to its own rounds
)

// A Verdict says how a ruleset ends up.
type Verdict string

// The verdicts.
const (
	// Settles means that the controller comes to rest whenever the world does.
	Settles Verdict = "settles"
	// Oscillates means that it keeps undoing its own actions.
	Oscillates Verdict = "oscillates"
	// Stuck means that the pipeline would never recover, even with no further incident.
	Stuck Verdict = "stuck"
	// Unknown means that a rule failed, or that the run ended too soon to tell.
	Unknown Verdict = "unknown"
)

// An Explanation has a result for each ruleset of a study.
type Explanation struct {
	Results []Result `json:"results"`
}

// A Result explains one ruleset.
type Result struct {
	Ruleset string `json:"ruleset"`
	// Verdict is Settles only if every pipeline examined settles; otherwise it is the most common of the others.
	Verdict Verdict `json:"verdict"`
	// Period is the length of an oscillation in rounds, or its mean if it is irregular; otherwise 0.
	Period int `json:"period"`
	// Rules names, in file order, the rules that undo each other in an oscillation.
	Rules []string `json:"rules"`
	// UnreadFields names the fields of Clues.
	UnreadFields []string `json:"unreadFields"`
	// Summary is the explanation in words.
	Summary string `json:"summary"`

	Pipelines int `json:"pipelines"`
	// Examined is less than Pipelines if they were sampled.
	Examined int `json:"examined"`
	// Rounds is the most that were examined of one pipeline.
	Rounds int64 `json:"rounds"`
	// Verdicts counts the examined pipelines by their own verdicts.
	Verdicts map[Verdict]int `json:"verdicts"`
	// Example names the pipeline that the period, the rules and the pictures come from.
	Example string `json:"example"`

	Clues []Clue `json:"clues"`
	// IdleRules never fired.
	IdleRules []string `json:"idleRules"`
	// IdleReads are fields of which only the first read mattered: without the others, every round went the same.
	IdleReads []string `json:"idleReads"`

	// Remedies holds the best remedy of each kind, the best of all first.
	Remedies []Remedy `json:"remedies"`
	// RemediesTried is the number that were run, each on RemedyPipelines pipelines.
	RemediesTried   int `json:"remediesTried"`
	RemedyPipelines int `json:"remedyPipelines"`

	diagnosis *diagnosis
	// shortened is true if some pipeline has more rounds than were examined.
	shortened bool
	// unchanged has the figures that the remedies are set against.
	unchanged Remedy
	// mended is the example under the best remedy, if one helps.
	mended *examination
}

// mendable is true if the best remedy helps.
func (r *Result) mendable() bool { return len(r.Remedies) > 0 && r.Remedies[0].Helps }

// Explain examines each ruleset of the study, on every core. A pipeline that
// runs for ever is examined for a model day.
func Explain(ctx context.Context, study *bench.Study, progress bench.Progress) (*Explanation, error) {
	explanation := &Explanation{}

	for i, trial := range study.Trials {
		if progress != nil {
			progress("explain", int64(i), int64(len(study.Trials)))
		}

		result, err := explainTrial(ctx, trial, study.Labels)
		if err != nil {
			return nil, fmt.Errorf("explain ruleset %q: %w", trial.Name(), err)
		}

		explanation.Results = append(explanation.Results, result)
	}

	return explanation, nil
}

func explainTrial(ctx context.Context, trial *bench.Trial, labels metrics.Selection) (Result, error) {
	docs, shortened := sample(trial)

	found, err := takeSurvey(ctx, trial.Ruleset().Spec, docs)
	if err != nil {
		return Result{}, err
	}

	d := diagnose(found)
	result := Result{
		Ruleset: trial.Name(), Verdict: d.example.verdict, Rules: []string{}, UnreadFields: []string{},
		Pipelines: trial.Len(), Examined: len(docs), Rounds: longest(docs), Verdicts: found.verdicts(), Example: d.example.doc.Metadata.Name,
		Clues: append([]Clue{}, d.clues...), IdleRules: found.idleRules(), Remedies: []Remedy{},
		diagnosis: d, shortened: shortened,
	}

	if result.Verdict == Oscillates {
		result.Period, result.Rules = d.example.cycle.period, found.ruleNames(d.example.cycle.rules)
	}

	for _, clue := range d.clues {
		result.UnreadFields = append(result.UnreadFields, clue.Field)
	}

	if result.IdleReads, err = found.idleReads(ctx); err != nil {
		return Result{}, err
	}

	if d.wantsRemedy() {
		if err := result.searchRemedies(ctx, trial, labels); err != nil {
			return Result{}, err
		}
	}

	result.Summary = result.summary()

	return result, nil
}

// sample returns as many of the trial's pipelines as the budget allows, evenly
// spaced, each with the number of rounds to examine.
func sample(trial *bench.Trial) (docs []*spec.Pipeline, shortened bool) {
	rounds := min(cmp.Or(trial.Rounds(), spec.RoundsPerDay), longestRun)

	for _, i := range spaced(trial.Len(), int(diagnosisBudget/(rounds+probeAllowance))) {
		doc := trial.Pipeline(i)

		asked := doc.Spec.Simulation.Rounds
		doc.Spec.Simulation.Rounds = min(cmp.Or(asked, spec.RoundsPerDay), longestRun)
		docs, shortened = append(docs, doc), shortened || doc.Spec.Simulation.Rounds != asked
	}

	return docs, shortened
}

// spaced returns up to most indexes below count, evenly spaced from 0.
func spaced(count, most int) []int {
	indexes := make([]int, min(count, most))
	for i := range indexes {
		indexes[i] = i * count / len(indexes)
	}

	return indexes
}

func longest(docs []*spec.Pipeline) int64 {
	var rounds int64
	for _, doc := range docs {
		rounds = max(rounds, doc.Spec.Simulation.Rounds)
	}

	return rounds
}
