// Package explain finds out why a ruleset misbehaves, names the fields that it
// should read, and searches for a change that fixes it.
//
// It judges by experiment, and knows no ruleset or rule by name. A cycle counts
// only if it goes on under a steady load and target, so a controller that
// follows a changing load raises no alarm. Every remedy that it offers has been
// run. A member of an environment only ever runs with all the others. The same
// study always gives the same explanation.
package explain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Verdict says how a ruleset ends up.
type Verdict string

// The verdicts.
const (
	// Settles means that the controller stops acting whenever the load and the target stop changing.
	Settles Verdict = "settles"
	// Oscillates means that it keeps undoing its own actions.
	Oscillates Verdict = "oscillates"
	// Stuck means that the pipeline would never recover, even with no further incident.
	Stuck Verdict = "stuck"
	// Collapses means that the members of an environment keep their target overloaded for good, though it has room for their load.
	Collapses Verdict = "collapses"
	// Starved means that the pipeline would recover alone, but other members hold the quota, or crowd it out at the target.
	Starved Verdict = "starved"
	// Undersized means that the pipeline's environment is too small for its load under any rules.
	Undersized Verdict = "undersized"
	// Unknown means that a rule failed, or that the run ended too soon to tell.
	Unknown Verdict = "unknown"
)

// blamesLimits is true of the verdicts on a member that would recover if its environment had no limits.
func (v Verdict) blamesLimits() bool { return v == Collapses || v == Starved || v == Undersized }

// An Explanation has a result for each ruleset of a study.
type Explanation struct {
	Results []Result `json:"results"`
	// Warnings are those of the study.
	Warnings []string `json:"warnings,omitempty"`

	// divided is true if each ruleset has pipelines of its own.
	divided bool
}

// A ShareRange is a 95% confidence interval of a share from 0 to 1.
type ShareRange struct {
	Low  float64 `json:"low"`
	High float64 `json:"high"`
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
	length bench.Length
	// Verdicts counts the examined pipelines by their own verdicts.
	Verdicts map[Verdict]int `json:"verdicts"`
	// Estimated is the number of them, all members of environments, that were given the verdict of a similar member.
	Estimated int `json:"estimated,omitempty"`
	// UnsettledShare is, if they were sampled and all are lone, the share of all the pipelines that do not settle.
	UnsettledShare *ShareRange `json:"unsettledShare,omitempty"`
	// Example names the pipeline that the period, the rules and the pictures come from.
	Example string `json:"example"`

	// Environments are those that were examined.
	Environments []Environment `json:"environments,omitempty"`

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
	// effort is roughly the rounds that it takes to examine one pipeline, its experiments included.
	effort int64
	// unchanged has the figures that the remedies are set against.
	unchanged Remedy
	// fixed is the example under the best remedy, if one helps.
	fixed *examination
	// yieldsTo is the result, if any, whose fix is written instead of this one's.
	yieldsTo *Result
}

// hasFix is true if the best remedy helps.
func (r *Result) hasFix() bool { return len(r.Remedies) > 0 && r.Remedies[0].Helps }

// Err names each ruleset that does not settle, if there is any.
func (x *Explanation) Err() (err error) {
	for _, r := range x.Results {
		if r.Verdict != Settles {
			err = errors.Join(err, fmt.Errorf("ruleset %q does not settle: its verdict is %s", r.Ruleset, r.Verdict))
		}
	}

	return err
}

// Explain examines each ruleset of the study, on every core. A pipeline that
// runs for ever is examined for a model day.
func Explain(ctx context.Context, s *bench.Study, progress bench.Progress) (*Explanation, error) {
	explanation := &Explanation{Warnings: s.Warnings}

	for i, trial := range s.Trials {
		progress.Report("explain", int64(i), int64(len(s.Trials)))

		result, err := explainTrial(ctx, trial, s.Labels)
		if err != nil {
			return nil, fmt.Errorf("explain ruleset %q: %w", trial.Name(), err)
		}

		explanation.divided = explanation.divided || trial.Pipeline(0).Metadata.Name != s.Trials[0].Pipeline(0).Metadata.Name
		explanation.Results = append(explanation.Results, result)
	}

	explanation.chooseFixes()

	for i := range explanation.Results {
		r := &explanation.Results[i]
		r.Summary = strings.Join(r.paragraphs(), " ")
	}

	return explanation, nil
}

// Judge returns the verdict that [Explain] would give a lone pipeline, which must end, without looking for causes or remedies.
// A member of an environment cannot be judged without the others, and is Unknown. If ctx ends, the verdict means nothing.
func Judge(ctx context.Context, doc *spec.Pipeline, ruleset *controller.Ruleset) Verdict {
	if doc.Spec.Environment != "" {
		return Unknown
	}

	return examine(ctx, loneSetup(doc, ruleset), 0).verdict
}

// JudgeTrial is [Judge] for a trial's pipelines, or for the sample of them that [Explain] would examine.
func JudgeTrial(ctx context.Context, trial *bench.Trial) (Verdict, error) {
	found, err := new(Result).survey(ctx, trial)
	if err != nil {
		return "", err
	}

	return found.mostCommonProblem()[0].verdict, ctx.Err()
}

func (r *Result) survey(ctx context.Context, trial *bench.Trial) (*survey, error) {
	setups, err := r.sample(trial)
	if err != nil {
		return nil, err
	}

	return runSurvey(ctx, trial.Ruleset().Spec, setups)
}

func explainTrial(ctx context.Context, trial *bench.Trial, labels metrics.Selection) (Result, error) {
	result := Result{Ruleset: trial.Name(), Pipelines: trial.Len(), Rules: []string{}, UnreadFields: []string{}, Remedies: []Remedy{}}

	found, err := result.survey(ctx, trial)
	if err != nil {
		return Result{}, err
	}

	d, err := diagnose(ctx, found)
	if err != nil {
		return Result{}, err
	}

	result.diagnosis, result.Verdict, result.Example = d, d.example.verdict, d.example.doc.Metadata.Name
	result.Examined, result.Verdicts = len(found.findings), found.verdicts()
	result.Clues, result.IdleRules = append([]Clue{}, d.clues...), found.idleRules()

	for _, e := range found.environments {
		result.Environments = append(result.Environments, e.describe())
	}

	for i := range found.findings {
		result.Estimated += count(found.findings[i].estimated)
	}

	// The members of an environment fail together, so they are no independent sample.
	if examined := float64(result.Examined); result.Examined < result.Pipelines && len(result.Environments) == 0 {
		result.UnsettledShare = wilsonInterval(1-float64(result.Verdicts[Settles])/examined, examined)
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

	return result, nil
}
