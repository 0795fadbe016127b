package ruletest

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
)

// members returns an environment with copies of all its members' documents.
func (lib *library) members(environment string) spec.Documents {
	docs := *lib.docs // which knows where each was written

	docs.Rulesets = nil
	docs.Pipelines = slices.DeleteFunc(slices.Clone(docs.Pipelines), func(p spec.Pipeline) bool { return p.Spec.Environment != environment })
	docs.Sets = slices.DeleteFunc(slices.Clone(docs.Sets), func(set spec.PipelineSet) bool {
		return set.Spec.Template.Spec.Environment != environment || set.Spec.Count == 0
	})

	return docs
}

// environment is [library.pipelines] for all the members of an environment. The spec is that of
// one of them, but it names a ruleset only if they all run the same.
func (lib *library) environment(name string) (spec.Documents, *spec.PipelineSpec, error) {
	var known, rulesets []string

	for _, environment := range lib.docs.Environments {
		known = append(known, environment.Metadata.Name)
	}

	if len(known) == 0 {
		return spec.Documents{}, nil, fmt.Errorf("unknown environment %q; list the file of its Environment under files", name)
	} else if !slices.Contains(known, name) {
		return spec.Documents{}, nil, fmt.Errorf("unknown environment %q%s", name, hint.For(name, known))
	}

	docs := lib.members(name)
	if docs.Len() == 0 {
		return spec.Documents{}, nil, fmt.Errorf("no pipeline of the files is a member of %q", name)
	}

	for _, set := range docs.Sets {
		rulesets = append(rulesets, set.Rulesets()...)
	}

	docs.EachSpec(func(s *spec.PipelineSpec) { rulesets = append(rulesets, s.Ruleset) })

	first := docs.Pipeline(0).Spec
	if len(slices.Compact(rulesets)) > 1 {
		first.Ruleset = ""
	}

	return docs, &first, nil
}

// studyAmongNeighbours returns the study of the test's pipelines, which are members of an environment. The others keep their rulesets.
func (b *builder) studyAmongNeighbours() (*bench.Study, error) {
	tested, name := b.written.Pipeline, b.ruleset.Metadata.Name
	docs := b.library.members(b.simulated.Environment)

	// A trial counts all that name its ruleset. So the neighbours that run the test's own get it under another name.
	alias := b.ruleset
	alias.Metadata.Name += " (neighbours)"
	docs.Rulesets = []spec.Ruleset{b.ruleset, alias}

	assign := func(ruleset *string, isTested bool) {
		if isTested {
			*ruleset = name
		} else if *ruleset == name {
			*ruleset = alias.Metadata.Name
		}
	}

	for i := range docs.Pipelines {
		assign(&docs.Pipelines[i].Spec.Ruleset, docs.Pipelines[i].Metadata.Name == tested)
	}

	for i := range docs.Sets {
		set := &docs.Sets[i].Spec
		hasTested := docs.Sets[i].Metadata.Name == b.library.setOf(tested)

		if hasTested && len(b.pipelines.Sets) == 0 && b.simulated.Ruleset == name {
			continue // the member runs the ruleset already, perhaps as a canary
		}

		assign(&set.Template.Spec.Ruleset, hasTested)

		if set.Canary != nil {
			set.Canary = new(*set.Canary)
			assign(&set.Canary.Ruleset, hasTested)
		}
	}

	study, err := b.studyAsWritten(&docs)
	if err != nil {
		return nil, err
	}

	study.Trials = slices.DeleteFunc(study.Trials, func(t *bench.Trial) bool { return t.Name() != name })
	if study.Trials[0].Len() == b.pipelines.Len() {
		return study, nil
	}

	return study.Single(tested)
}

// studyAsWritten returns the study in which each member runs the ruleset that it names. It adds to docs those that they lack.
func (b *builder) studyAsWritten(docs *spec.Documents) (*bench.Study, error) {
	var names []string

	docs.EachSpec(func(s *spec.PipelineSpec) { names = append(names, s.Ruleset) })

	for _, set := range docs.Sets {
		names = append(names, set.Rulesets()...)
	}

	for _, name := range names {
		if slices.ContainsFunc(docs.Rulesets, func(r spec.Ruleset) bool { return r.Metadata.Name == name }) {
			continue
		}

		subject, err := b.library.subject(name)
		if err != nil {
			return nil, fmt.Errorf("a member of environment %q cannot run: %w", b.simulated.Environment, err)
		}

		t := subject.Translate(b.test.roundLength)
		t.Ruleset.Metadata.Name = name
		docs.Rulesets, b.warnings = append(docs.Rulesets, t.Ruleset), slices.Concat(b.warnings, t.Assumed)
	}

	return bench.NewStudy(docs, bench.Options{})
}
