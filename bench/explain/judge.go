package explain

import (
	"context"
	"slices"

	"github.com/watchbill/watchbill/fleet/spec"
)

// judge makes a remedy of a candidate that was run on top of base.
func (s *search) judge(c candidate, found *survey, after score, base *Remedy) Remedy {
	count, totals := float64(after.pipelines), after.Totals
	left, err := s.example.cycleUnder(found.setups[s.exampleAt])

	remedy := Remedy{
		Kind: c.kind, Description: c.description, Unsettled: after.unsettled, Relapses: err != nil || left.isOscillation(),
		HarmAvoided:   -growth(s.before.harm(), after.harm()),
		ExceededShare: after.Score().ExceededShare, WorkerHours: after.Score().WorkerHours / count,
		Actions: float64(totals.Actions) / count, Restarts: float64(totals.Restarts) / count,
		ExceededRounds: float64(totals.ExceededRounds) / count, AddedReads: float64(totals.Reads-s.before.Totals.Reads) / count,
		ruleset: spec.Ruleset{Header: s.ruleset.Header, Spec: c.definition}, survey: found, severity: after.severity, left: left,
		pipelines: after.pipelines,
	}
	s.noteChanges(&remedy, c, base)

	harms := false

	for i, e := range found.environments {
		was := base.survey.environments[i]
		remedy.stillBehind += s.unchanged.environments[i].stillBehind(e)
		harms = harms || !raises(was.environment.Spec, e.environment.Spec) && was.harms(e)
	}

	// Higher limits are meant to add workers, and to pass on to later stages what was held up.
	if harms || !remedy.raisesLimits || after.severity >= s.before.severity {
		remedy.objection = objection(s.before, after, harms)
	}

	remedy.Helps = remedy.objection == ""

	return remedy
}

// noteChanges tells a remedy all that it changes.
func (s *search) noteChanges(remedy *Remedy, c candidate, base *Remedy) {
	remedy.ruleChanges, remedy.neighbourChanges, remedy.neighbours = base.ruleChanges, base.neighbourChanges, base.neighbours

	switch {
	case c.neighbour != nil:
		isOlder := func(r spec.Ruleset) bool { return r.Metadata.Name == c.neighbour.Metadata.Name }
		remedy.neighbours = append(slices.DeleteFunc(slices.Clone(base.neighbours), isOlder), *c.neighbour)
		remedy.neighbourChanges = append(slices.Clone(base.neighbourChanges), c.description)
	case c.environment == nil && c.description != "":
		remedy.ruleChanges = append(slices.Clone(base.ruleChanges), c.description)
	}

	for i, e := range remedy.survey.environments {
		if was := s.unchanged.environments[i].environment; e.environment != was {
			remedy.Environments = append(remedy.Environments, *e.environment)
			remedy.limitChanges = append(remedy.limitChanges, describeChange(was, e.environment))
			remedy.raisesLimits = remedy.raisesLimits || raises(was.Spec, e.environment.Spec)
		}
	}
}

// unsettles reports whether fewer of the members under a neighbour's ruleset settle in one survey than in that before it.
func unsettles(ctx context.Context, neighbour string, before, after *survey) bool {
	unsettled := func(s *survey) (members int) {
		for _, e := range s.environments {
			if theirs := e.ownedBy(neighbour); len(theirs.owned) > 0 {
				_, findings := examineEnvironment(ctx, theirs)
				for _, f := range findings {
					members += count(f.verdict != Settles)
				}
			}
		}

		return members
	}

	left := unsettled(after)

	return left > 0 && left > unsettled(before)
}
