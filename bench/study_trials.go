package bench

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
)

// trialsOf runs each named ruleset over all the pipelines or, if none is named, each pipeline under the one that it names.
func trialsOf(names []string, available []spec.Ruleset, docs *spec.Documents) ([]*Trial, error) {
	shares := map[string]*spec.Documents{}

	if len(names) == 0 {
		if err := cmp.Or(docs.CheckRulesets(spec.BuiltinNames()), expandCanaries(docs)); err != nil {
			return nil, err
		}

		names, shares = byRuleset(docs)
	}

	rulesets := make(map[string]spec.Ruleset, len(available))
	for _, ruleset := range slices.Backward(available) { // the first of a name wins
		rulesets[ruleset.Metadata.Name] = ruleset
	}

	var trials []*Trial

	taken := make(map[string]bool, len(names))

	for _, name := range names {
		ruleset, known := rulesets[name]

		switch {
		case taken[name]:
			return nil, setting.Errorf("{ruleset} names %q twice", name)
		case !known:
			return nil, setting.Errorf("{ruleset}: unknown ruleset %q%s", name, hint.For(name, rulesetNames(available)))
		}

		taken[name] = true
		share := cmp.Or(shares[name], docs)

		trial, err := newTrial(ruleset, share.Pipelines, share.Sets)
		if err != nil {
			return nil, err
		}

		if trial.Len() > 0 {
			trials = append(trials, trial)
		}
	}

	return trials, nil
}

// byRuleset divides the pipelines and sets among the rulesets that they name, which it lists in order of first mention.
func byRuleset(docs *spec.Documents) (names []string, shares map[string]*spec.Documents) {
	shares = map[string]*spec.Documents{}

	docs.EachSpec(func(s *spec.PipelineSpec) {
		if shares[s.Ruleset] == nil {
			names, shares[s.Ruleset] = append(names, s.Ruleset), &spec.Documents{}
		}
	})

	for _, p := range docs.Pipelines {
		share := shares[p.Spec.Ruleset]
		share.Pipelines = append(share.Pipelines, p)
	}

	for _, set := range docs.Sets {
		share := shares[set.Spec.Template.Spec.Ruleset]
		share.Sets = append(share.Sets, set)
	}

	return names, shares
}

// expandCanaries replaces each set that has a canary by its members, since they run two rulesets and a trial has one.
func expandCanaries(docs *spec.Documents) error {
	const mostMembers = 100_000

	hasCanary := func(set spec.PipelineSet) bool { return set.Spec.Canary != nil }

	for _, set := range docs.Sets {
		if !hasCanary(set) {
			continue
		}

		if len(docs.Pipelines)+set.Spec.Count > mostMembers {
			return setting.Errorf("PipelineSet %q has a canary, which a study takes in up to %d pipelines; "+
				"lower {pipelines}, or set {ruleset} to %s,%s to run both over all of them",
				set.Metadata.Name, mostMembers, set.Spec.Template.Spec.Ruleset, set.Spec.Canary.Ruleset)
		}

		for i := range set.Spec.Count {
			docs.Pipelines = append(docs.Pipelines, set.Member(i))
		}
	}

	docs.Sets = slices.DeleteFunc(docs.Sets, hasCanary)

	return nil
}

// setParams gives each trial the settings that its ruleset has params for.
func (s *Study) setParams(settings []controller.Setting) error {
	var known []string

	for i, trial := range s.Trials {
		ruleset := trial.Ruleset()

		var own []controller.Setting

		for _, param := range ruleset.Spec.Params {
			known = append(known, param.Name)
			own = append(own, slices.DeleteFunc(slices.Clone(settings), func(s controller.Setting) bool { return s.Name != param.Name })...)
		}

		if len(own) == 0 {
			continue
		}

		// Compiling has found the types of params that kubectl wrote as integers.
		ruleset.Spec.Params = trial.Compiled().Params()

		var err error
		if ruleset.Spec, err = ruleset.Spec.With(own...); err == nil {
			s.Trials[i], err = trial.Under(ruleset)
		}

		if err != nil {
			return setting.Errorf("{set}: ruleset %q: %w", trial.Name(), err)
		}
	}

	slices.Sort(known)

	for _, unused := range settings {
		switch {
		case len(known) == 0:
			return setting.Errorf("{set} %s: no ruleset of the study has params", unused)
		case !slices.Contains(known, unused.Name):
			return setting.Errorf("{set}: unknown param %q%s", unused.Name, hint.For(unused.Name, slices.Compact(known)))
		}
	}

	return nil
}
