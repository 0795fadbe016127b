package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/metrics"
)

// A search tries remedies on a fixed set of pipelines.
type search struct {
	ruleset spec.Ruleset
	example *examination
	// unchanged is the survey to improve on, and before its score. The example's setup is at exampleAt in that survey and in each other.
	unchanged *survey
	before    score
	exampleAt int
	// mostOfKind is the number of rule changes of one kind that the budget allows. It is 0 for a very large environment.
	mostOfKind int
	tried      int
}

func (r *Result) searchRemedies(ctx context.Context, trial *bench.Trial, labels metrics.Selection) (err error) {
	d := r.diagnosis
	setups, exampleAt := d.setupsToTry(int(remedyBudget / r.effort))
	s := &search{ruleset: trial.Ruleset(), example: d.example, unchanged: d.survey, exampleAt: exampleAt}
	s.mostOfKind = kindBudget / (len(d.example.setup.members) * int(r.effort))

	if len(setups) < len(d.setups) {
		if s.unchanged, err = runSurvey(ctx, d.definition, setups); err != nil {
			return err
		}
	}

	s.before = s.unchanged.score()
	r.unchanged = s.judge(ruleChange("unchanged", "", d.definition), s.unchanged, s.before)

	remedies, err := s.bestOfEachKind(ctx, d, &r.unchanged)
	if err != nil || len(remedies) == 0 {
		r.RemediesTried = s.tried

		return err
	}

	if remedies, err = s.combine(ctx, remedies); err != nil {
		return err
	}

	if err := s.price(ctx, remedies, trial, labels); err != nil {
		return err
	}

	slices.SortStableFunc(remedies, compareRemedies)
	r.Remedies, r.RemediesTried, r.RemedyPipelines = remedies, s.tried, len(s.unchanged.findings)

	if remedies[0].Helps {
		r.fixed = newExamination(ctx, remedies[0].survey.setups[exampleAt], d.example.member)
		_, _ = r.fixed.run() // It has run once without an error.
	}

	return ctx.Err()
}

// bestOfEachKind runs what the diagnosis suggests on top of base, and returns the best of each kind, the best of all first.
func (s *search) bestOfEachKind(ctx context.Context, d *diagnosis, base *Remedy) ([]Remedy, error) {
	remedies, err := s.changeRules(ctx, d, base)
	if err != nil {
		return nil, err
	}

	for _, series := range d.limitChanges() {
		mildest, err := s.firstEnough(ctx, base, series)
		if err != nil {
			return nil, err
		}

		remedies = append(remedies, mildest...)
	}

	slices.SortStableFunc(remedies, compareRemedies)

	var best []Remedy

	for _, remedy := range remedies {
		if !slices.ContainsFunc(best, func(r Remedy) bool { return r.Kind == remedy.Kind }) {
			best = append(best, remedy)
		}
	}

	return best, nil
}

// changeRules tries the changes to the ruleset that the budget allows. Past it, it tries one of each kind until one is enough.
func (s *search) changeRules(ctx context.Context, d *diagnosis, base *Remedy) ([]Remedy, error) {
	seen := map[string]int{}
	candidates := slices.DeleteFunc(d.candidates(), func(c candidate) bool {
		seen[c.kind]++

		return seen[c.kind] > max(1, s.mostOfKind)
	})

	if s.mostOfKind == 0 {
		return s.firstEnough(ctx, base, candidates)
	}

	remedies, err := s.try(ctx, base, nil, candidates...)
	if i := slices.IndexFunc(remedies, func(r Remedy) bool { return r.Kind == guardKind && r.Helps }); i >= 0 {
		return s.try(ctx, base, remedies, d.slowGuard(remedies[i])...)
	}

	return remedies, err
}

// firstEnough tries candidates in turn. It returns the first that helps and does all that it can be asked to, or else all of them.
func (s *search) firstEnough(ctx context.Context, base *Remedy, series []candidate) (tried []Remedy, err error) {
	for _, c := range series {
		if tried, err = s.try(ctx, base, tried, c); err != nil {
			return nil, err
		}

		isEnough := func(r Remedy) bool { return r.Helps && !slices.ContainsFunc(r.survey.findings, c.shouldFix) }
		if i := slices.IndexFunc(tried, isEnough); i >= 0 {
			return tried[i : i+1], nil
		}
	}

	return tried, nil
}

// shouldFix reports whether a finding is a problem of the candidate's sort. A change of limits is only for the members that they keep behind.
func (c candidate) shouldFix(f finding) bool {
	if c.environment == nil {
		return f.verdict != Settles
	}

	return f.doc.Spec.Environment == c.environment.Metadata.Name && f.verdict.blamesLimits()
}

// try runs the candidates on top of base, adds them to remedies and sorts those.
func (s *search) try(ctx context.Context, base *Remedy, remedies []Remedy, candidates ...candidate) ([]Remedy, error) {
	for _, c := range candidates {
		found, err := runSurvey(ctx, c.definition, c.place(base.survey.setups))
		if _, pastLimit := errors.AsType[*controller.DefinitionError](err); pastLimit {
			continue // the ruleset has no room for this change
		}

		if err != nil {
			return nil, err
		}

		s.tried++

		if after := found.score(); !after.failed {
			remedy := s.judge(c, found, after)

			remedy.ruleChanges = slices.Clone(base.ruleChanges)
			if c.environment == nil {
				remedy.ruleChanges = append(remedy.ruleChanges, c.description)
			}

			remedies = append(remedies, remedy)
		}
	}

	slices.SortStableFunc(remedies, compareRemedies)

	return remedies, nil
}

// place returns the setups with the candidate's environment, if it has one.
func (c candidate) place(setups []*setup) []*setup {
	setups = slices.Clone(setups)

	for i, s := range setups {
		if c.environment != nil && s.environment != nil && s.environment.Metadata.Name == c.environment.Metadata.Name {
			setups[i] = s.in(c.environment)
		}
	}

	return setups
}

func (s *search) judge(c candidate, found *survey, after score) Remedy {
	count, totals := float64(len(s.unchanged.findings)), after.Totals
	left, err := s.example.cycleUnder(found.setups[s.exampleAt])

	remedy := Remedy{
		Kind: c.kind, Description: c.description, Unsettled: after.unsettled, Relapses: err != nil || left.isOscillation(),
		objection: objection(s.before, after, int64(count)), HarmAvoided: -growth(s.before.harm(), after.harm()),
		ExceededShare: after.Score().ExceededShare, WorkerHours: after.Score().WorkerHours / count,
		Actions: float64(totals.Actions) / count, Restarts: float64(totals.Restarts) / count,
		ExceededRounds: float64(totals.ExceededRounds) / count, AddedReads: float64(totals.Reads-s.before.Totals.Reads) / count,
		ruleset: s.ruleset, survey: found, severity: after.severity, left: left,
	}

	for i, e := range found.environments {
		was := s.unchanged.environments[i]
		if e.environment != was.environment {
			remedy.Environments = append(remedy.Environments, *e.environment)
			remedy.limitChanges = append(remedy.limitChanges, describeLimits(was.environment, e.environment))
		}

		if remedy.objection == "" && was.harms(e) {
			remedy.objection = "harms others"
		}
	}

	remedy.ruleset.Spec, remedy.Helps = c.definition, remedy.objection == ""

	return remedy
}

// combine builds on the best remedy for as long as it leaves a problem that a further change reduces.
func (s *search) combine(ctx context.Context, remedies []Remedy) ([]Remedy, error) {
	for step := 1; step < mostChanges && remedies[0].Helps && remedies[0].severity > 0; step++ {
		base := remedies[0]

		d, err := diagnose(ctx, base.survey)
		if err != nil {
			return nil, err
		}

		further, err := s.bestOfEachKind(ctx, d, &base)
		if err != nil {
			return nil, err
		}

		if len(further) == 0 || !further[0].Helps || further[0].severity >= base.severity {
			break
		}

		combined := further[0]
		combined.Kind = base.Kind + " + " + combined.Kind
		combined.Description = strings.Join(slices.Concat(combined.ruleChanges, combined.limitChanges), "; ")
		remedies = slices.Insert(remedies, 0, combined)
	}

	return remedies, nil
}

// price adds what each remedy does to the series and bytes of the whole trial.
func (s *search) price(ctx context.Context, remedies []Remedy, trial *bench.Trial, labels metrics.Selection) error {
	priceOf := func(remedy *Remedy) (bench.Price, error) {
		changed, err := remedy.applyTo(trial)
		if err != nil {
			return bench.Price{}, err
		}

		return changed.Price(ctx, labels, bench.CostOptions{Effort: pricingEffort})
	}

	before, err := priceOf(&Remedy{ruleset: s.ruleset})
	if err != nil {
		return fmt.Errorf("price it: %w", err)
	}

	count, reads := float64(trial.Len()), float64(s.before.Totals.Reads)/float64(len(s.unchanged.findings))

	return parallel.Each(ctx, len(remedies), func(i int) error {
		remedy := &remedies[i]

		after, err := priceOf(remedy)
		if err != nil {
			return fmt.Errorf("price the remedy %q: %w", remedy.Description, err)
		}

		remedy.AddedSeries = float64(after.Series-before.Series) / count
		remedy.AddedBytes = float64(after.Bytes.Total-before.Bytes.Total) / count
		remedy.AddedBytesError = differenceError(before, after)
		remedy.AddedTelemetry = (growth(reads, reads+remedy.AddedReads) +
			growth(float64(before.Series), float64(after.Series)) +
			growth(float64(before.Bytes.Total), float64(after.Bytes.Total))) / 3

		return nil
	})
}

// applyTo returns the trial with the remedy's ruleset and environments.
func (r *Remedy) applyTo(trial *bench.Trial) (*bench.Trial, error) {
	changed, err := trial.Under(r.ruleset)
	if err != nil || len(r.Environments) == 0 {
		return changed, err
	}

	docs := changed.Whole()
	docs.Environments = slices.Clone(docs.Environments)

	for _, environment := range r.Environments {
		at := slices.IndexFunc(docs.Environments, func(e spec.Environment) bool { return e.Metadata.Name == environment.Metadata.Name })
		docs.Environments[at] = environment
	}

	study, err := bench.NewStudy(docs, bench.Options{})
	if err != nil {
		return nil, err
	}

	return study.Trials[slices.IndexFunc(study.Trials, func(t *bench.Trial) bool { return t.Name() == trial.Name() })], nil
}
