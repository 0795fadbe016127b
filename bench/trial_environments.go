package bench

import (
	"fmt"
	"slices"
	"strings"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// sharing is the environments in which a trial has pipelines. They run whole, so it has the members under other rulesets too.
type sharing struct {
	// docs holds the environments, all their members, and those members' rulesets.
	docs     spec.Documents
	groups   []*spec.Group
	rulesets pipeline.Rulesets
	// sizes has the number of pipelines under each ruleset, in the whole study.
	sizes map[string]int
}

// Environments returns those in which the trial has pipelines, by name. Their other members may run other rulesets.
func (t *Trial) Environments() []*spec.Group { return t.shared.groups }

// Members returns all the members of one of the trial's environments, ready for [pipeline.NewGroup].
func (t *Trial) Members(environment *spec.Group) []pipeline.Member {
	return t.shared.rulesets.Members(environment)
}

// Owns reports whether a member of one of its environments is among the trial's pipelines, and so counts in its results.
func (t *Trial) Owns(member *spec.Pipeline) bool {
	return member.Spec.Ruleset == t.Name() && (t.only == "" || t.only == member.Metadata.Name)
}

// Lone returns the trial's pipelines that are in no environment. The caller must not change them.
func (t *Trial) Lone() *spec.Documents {
	lone := pipelinesIn(&t.docs, func(environment string) bool { return environment == "" })

	return &lone
}

// Whole returns all that a fleet needs to run the trial: its own documents, and the other members of its environments with their rulesets.
func (t *Trial) Whole() *spec.Documents {
	whole, shared := t.Lone(), &t.shared.docs
	whole.Pipelines, whole.Sets = append(whole.Pipelines, shared.Pipelines...), append(whole.Sets, shared.Sets...)
	whole.Rulesets, whole.Environments = append([]spec.Ruleset{t.Ruleset()}, t.neighbours()...), shared.Environments

	return whole
}

// neighbours returns the other rulesets that members of the trial's environments run.
func (t *Trial) neighbours() []spec.Ruleset {
	return slices.DeleteFunc(slices.Clone(t.shared.docs.Rulesets), func(r spec.Ruleset) bool { return r.Metadata.Name == t.Name() })
}

// PipelinesUnder returns how many pipelines of the whole study run a neighbour's ruleset, in the trial's environments or elsewhere.
func (t *Trial) PipelinesUnder(neighbour string) int { return t.shared.sizes[neighbour] }

// StartGroupOf returns, before round 0, the group of the trial's pipeline i, and that pipeline's index in it.
func (t *Trial) StartGroupOf(i int) (group *pipeline.Group, member int) {
	doc := t.Pipeline(i)

	for _, environment := range t.Environments() {
		if environment.Name() == doc.Spec.Environment {
			return pipeline.NewGroup(environment.Environment, t.Members(environment)...), environment.Index(doc.Metadata.Name)
		}
	}

	return pipeline.NewGroup(nil, pipeline.Member{Document: doc, Ruleset: t.compiled}), 0
}

// unusedEnvironments warns of those with no members, whose limits the user may think that a study applies.
func unusedEnvironments(all []spec.Environment, used []*spec.Group) (warnings []string) {
	var names []string

	for _, environment := range all {
		name := environment.Metadata.Name
		if _, found := slices.BinarySearchFunc(used, name, func(g *spec.Group, name string) int { return strings.Compare(g.Name(), name) }); !found {
			names = append(names, name)
		}
	}

	if len(names) == 0 {
		return nil
	}

	return []string{"no pipeline has a spec.environment of " + report.SomeOf(names, 5) + ", so those limits apply to none"}
}

// pipelinesIn returns copies of the pipelines and sets whose environment is wanted. That of a lone pipeline is "".
func pipelinesIn(docs *spec.Documents, wanted func(environment string) bool) (found spec.Documents) {
	for _, p := range docs.Pipelines {
		if wanted(p.Spec.Environment) {
			found.Pipelines = append(found.Pipelines, p)
		}
	}

	for _, set := range docs.Sets {
		if wanted(set.Spec.Template.Spec.Environment) {
			if set.Spec.Canary != nil {
				set.Spec.Canary = new(*set.Spec.Canary)
			}

			found.Sets = append(found.Sets, set)
		}
	}

	return found
}

// join gives a new trial the environments of its pipelines, out of from. Their members there name rulesets that from has, or the trial's.
func (t *Trial) join(from *sharing) (err error) {
	entered := map[string]bool{}

	t.docs.EachSpec(func(s *spec.PipelineSpec) { entered[s.Environment] = true })
	delete(entered, "")

	if len(entered) == 0 {
		t.shared = sharing{}

		return nil
	}

	shared := sharing{docs: pipelinesIn(&from.docs, func(name string) bool { return entered[name] }), rulesets: pipeline.Rulesets{}, sizes: from.sizes}

	for _, environment := range from.docs.Environments {
		if entered[environment.Metadata.Name] {
			shared.docs.Environments = append(shared.docs.Environments, environment)
		}
	}

	eachRulesetName(&shared.docs, func(name *string) {
		if from.rulesets[*name] == nil { // no member runs it, as in a canary of 0%
			*name = t.Name()
		}

		shared.rulesets[*name] = from.rulesets[*name]
	})

	shared.rulesets[t.Name()] = t.compiled

	for _, ruleset := range from.docs.Rulesets {
		if shared.rulesets[ruleset.Metadata.Name] != nil {
			shared.docs.Rulesets = append(shared.docs.Rulesets, ruleset)
		}
	}

	t.shared = shared
	t.shared.groups, err = t.shared.docs.Groups()

	return err
}

// joinAlike is join for a trial whose ruleset all the members run.
func (t *Trial) joinAlike(environments []spec.Environment) error {
	return t.join(&sharing{docs: spec.Documents{Environments: environments, Pipelines: t.docs.Pipelines, Sets: t.docs.Sets}})
}

// joinInPlaceOf is join for a trial that takes the place of another, beside the same neighbours.
func (t *Trial) joinInPlaceOf(other *Trial) error {
	if t.Name() != other.Name() && other.shared.rulesets[t.Name()] != nil {
		return fmt.Errorf("other members of the environment run a ruleset named %q already", t.Name())
	}

	from := sharing{docs: pipelinesIn(&other.shared.docs, func(string) bool { return true }), rulesets: other.shared.rulesets}
	from.docs.Environments, from.docs.Rulesets, from.sizes = other.shared.docs.Environments, other.neighbours(), other.shared.sizes

	eachRulesetName(&from.docs, func(name *string) {
		if *name == other.Name() {
			*name = t.Name()
		}
	})

	return t.join(&from)
}

// eachRulesetName visits every place where a pipeline or a set names a ruleset.
func eachRulesetName(docs *spec.Documents, visit func(name *string)) {
	docs.EachSpec(func(s *spec.PipelineSpec) { visit(&s.Ruleset) })

	for _, set := range docs.Sets {
		if set.Spec.Canary != nil {
			visit(&set.Spec.Canary.Ruleset)
		}
	}
}
