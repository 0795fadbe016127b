package bench

import (
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
)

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
