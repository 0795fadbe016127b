package explain

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A search tries remedies on a fixed set of pipelines.
type search struct {
	ruleset spec.Ruleset
	// neighbours are the other rulesets that it may change.
	neighbours []spec.Ruleset
	example    *examination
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
	s := &search{ruleset: trial.Ruleset(), neighbours: changeable(trial, setups), example: d.example, unchanged: d.survey, exampleAt: exampleAt}
	s.mostOfKind = kindBudget / (len(d.example.setup.members) * int(r.effort))

	if len(setups) < len(d.setups) {
		if s.unchanged, err = runSurvey(ctx, d.definition, setups); err != nil {
			return err
		}
	}

	s.before = s.unchanged.score()
	r.unchanged = s.judge(ruleChange("unchanged", "", d.definition), s.unchanged, s.before, &Remedy{survey: s.unchanged})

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

// changeable returns the neighbours' rulesets that have all their pipelines in the setups. A change to another could harm those that are not run.
func changeable(trial *bench.Trial, setups []*setup) []spec.Ruleset {
	seen := map[string]int{}

	for _, s := range setups {
		for _, m := range s.members {
			seen[m.Document.Spec.Ruleset]++
		}
	}

	runsElsewhere := func(r spec.Ruleset) bool { return seen[r.Metadata.Name] < trial.PipelinesUnder(r.Metadata.Name) }

	return slices.DeleteFunc(trial.Whole().Rulesets[1:], runsElsewhere)
}

// bestOfEachKind runs what the diagnosis suggests on top of base, and returns the best of each kind, the best of all first.
func (s *search) bestOfEachKind(ctx context.Context, d *diagnosis, base *Remedy) ([]Remedy, error) {
	remedies, err := s.changeRules(ctx, d, base)
	if err != nil {
		return nil, err
	}

	limits, err := s.changeLimits(ctx, d, base)
	if err != nil {
		return nil, err
	}

	remedies = append(remedies, limits...)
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
	candidates := slices.DeleteFunc(append(d.holderChanges(slices.Concat(base.neighbours, s.neighbours)), d.candidates()...), func(c candidate) bool {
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

		if i := slices.IndexFunc(tried, func(r Remedy) bool { return c.isEnough(base, r) }); i >= 0 {
			return tried[i : i+1], nil
		}
	}

	return tried, nil
}

// isEnough reports whether a remedy like the candidate does all that it can be asked to. Limits can only cease to hold members back.
func (c candidate) isEnough(base *Remedy, r Remedy) bool {
	if c.environment == nil {
		return r.Helps && r.severity == 0
	}

	return r.Helps && r.severity < base.severity && !r.survey.environment(c.environment.Metadata.Name).holdsBack()
}

// try runs the candidates on top of base, adds them to remedies and sorts those.
func (s *search) try(ctx context.Context, base *Remedy, remedies []Remedy, candidates ...candidate) ([]Remedy, error) {
	for _, c := range candidates {
		found, err := c.run(ctx, base.survey.setups)
		if _, pastLimit := errors.AsType[*controller.DefinitionError](err); pastLimit {
			continue // the ruleset has no room for this change
		}

		if err != nil {
			return nil, err
		}

		s.tried++

		if after := found.score(); !after.failed {
			remedy := s.judge(c, found, after, base)
			if remedy.Helps && c.neighbour != nil && unsettles(ctx, c.neighbour.Metadata.Name, base.survey, found) {
				remedy.Helps, remedy.objection = false, harmsOthers
			}

			remedies = append(remedies, remedy)
		}
	}

	slices.SortStableFunc(remedies, compareRemedies)

	return remedies, nil
}

// run surveys the setups with the candidate's changes.
func (c candidate) run(ctx context.Context, setups []*setup) (*survey, error) {
	setups = slices.Clone(setups)

	for i, s := range setups {
		if c.environment != nil && s.environment != nil && s.environment.Metadata.Name == c.environment.Metadata.Name {
			setups[i] = s.in(c.environment)
		}
	}

	if c.neighbour != nil {
		ruleset, err := c.neighbour.Compile()
		if err != nil {
			return nil, err
		}

		for i, s := range setups {
			setups[i] = s.ownedBy(c.neighbour.Metadata.Name).under(ruleset)
			setups[i].owned = s.owned
		}
	}

	return runSurvey(ctx, c.definition, setups)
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
		combined.Description = strings.Join(slices.Concat(combined.ruleChanges, combined.neighbourChanges, combined.limitChanges), "; ")
		remedies = slices.Insert(remedies, 0, combined)
	}

	return remedies, nil
}
