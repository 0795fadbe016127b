// Package bench is the harness: it runs rulesets over pipelines, in memory or on
// a live fleet, and measures what they do and what their telemetry costs.
//
// Every measurement starts from a [Study]. [Compare] runs it in memory, [Run] on a real etcd, and [Cost] prices
// its telemetry. All of them call the same round function and count the same series. The watchbill command
// and this package's benchmarks are thin callers, and a user's own Benchmark can be another.
//
// Each returns a result that encodes as its command's JSON, and whose Page method presents it to people.
package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/hint"
	"github.com/watchbill/watchbill/internal/setting"
	"github.com/watchbill/watchbill/metrics"
)

// Options say what to study. The zero Options leave the documents as they are.
type Options struct {
	// Rulesets each run over all the pipelines. Left out, each pipeline runs under
	// the one that it names; and where the documents hold no pipelines, their
	// rulesets, or else the built-in ones, each run over the default set.
	Rulesets []string
	// Pipelines replaces the count of every set.
	Pipelines int
	// Rounds replaces the rounds of every pipeline.
	Rounds int64
	// Labels are those that the series carry. Left out, they are the default selection.
	Labels *metrics.Selection
	// Set changes a param in each of the study's rulesets that has it. At least one must.
	Set []controller.Setting
}

// A Study is rulesets, each with the pipelines to run it over.
type Study struct {
	Trials []*Trial
	Labels metrics.Selection
	// Warnings say where the documents may not mean what their author intends.
	Warnings []string

	detail Detail
}

// NewStudy resolves options against docs, which may be nil and which it does not change.
// Any error is a fault in one or the other.
func NewStudy(docs *spec.Documents, options Options) (*Study, error) {
	own := *cmp.Or(docs, &spec.Documents{})
	own.Pipelines, own.Sets = slices.Clone(own.Pipelines), slices.Clone(own.Sets)
	available := slices.Concat(own.Rulesets, spec.BuiltinRulesets()) // the first of a name wins
	names := options.Rulesets

	if len(own.Pipelines)+len(own.Sets) == 0 {
		own.Sets = []spec.PipelineSet{spec.DefaultSet()}

		if len(names) == 0 {
			names = rulesetNames(own.Rulesets)
		}

		if len(names) == 0 {
			names = spec.BuiltinNames()
		}
	}

	own.EachSpec(func(s *spec.PipelineSpec) { s.Simulation.DefaultLatency() }) // for documents that a program built or changed

	if err := override(&own, options); err != nil {
		return nil, err
	}

	study := &Study{Labels: metrics.DefaultSelection(), Warnings: docs.Warnings()}
	if options.Labels != nil {
		study.Labels = *options.Labels
	}

	if err := checkLabels(study.Labels, &own); err != nil {
		return nil, err
	}

	groups, err := own.Groups()
	if err != nil {
		return nil, err
	}

	study.Warnings = append(slices.Clip(study.Warnings), unusedEnvironments(own.Environments, groups)...)

	members := pipelinesIn(&own, func(environment string) bool { return environment != "" }) // before canaries are taken apart
	members.Environments = own.Environments

	if study.Trials, err = trialsOf(names, available, &own); err != nil {
		return nil, err
	}

	if err := study.setParams(options.Set); err != nil {
		return nil, err
	}

	return study, study.join(members, len(names) > 0)
}

// join gives each trial its environments. Their members run that trial's ruleset if they are alike, and otherwise those that they name.
func (s *Study) join(members spec.Documents, alike bool) error {
	all := sharing{docs: members, rulesets: pipeline.Rulesets{}, sizes: map[string]int{}}

	for _, trial := range s.Trials {
		all.docs.Rulesets, all.rulesets[trial.Name()] = append(all.docs.Rulesets, trial.Ruleset()), trial.compiled
		all.sizes[trial.Name()] = trial.Len()
	}

	for _, trial := range s.Trials {
		var err error

		if alike {
			err = trial.joinAlike(members.Environments)
		} else {
			err = trial.join(&all)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

// StudyOf returns the study of one ruleset over all the pipelines in docs, for a caller that has compiled it.
func StudyOf(ruleset spec.Ruleset, compiled *controller.Ruleset, docs *spec.Documents) (*Study, error) {
	if err := checkSize(docs); err != nil {
		return nil, err
	}

	if _, err := docs.Groups(); err != nil {
		return nil, err
	}

	trial := compiledTrial(ruleset, compiled, docs.Pipelines, docs.Sets)

	return &Study{Trials: []*Trial{trial}, Labels: metrics.DefaultSelection()}, trial.joinAlike(docs.Environments)
}

// divided reports whether each of several rulesets has pipelines of its own.
func (s *Study) divided() bool {
	first := s.Trials[0]

	return slices.ContainsFunc(s.Trials, func(t *Trial) bool {
		return t.Len() != first.Len() || t.Pipeline(0).Metadata.Name != first.Pipeline(0).Metadata.Name
	})
}

// CheckFinite refuses a study in which some pipeline runs for ever.
func (s *Study) CheckFinite() error {
	for _, trial := range s.Trials {
		for _, p := range trial.docs.Pipelines {
			if p.Spec.Simulation.Rounds == 0 {
				return runsForEver(p.Header, &p.Spec.Simulation)
			}
		}

		for _, set := range trial.docs.Sets {
			if set.Spec.Template.Spec.Simulation.Rounds == 0 {
				return runsForEver(set.Header, &set.Spec.Template.Spec.Simulation)
			}
		}
	}

	return nil
}

// runsForEver says how to end a simulation, and how many rounds its trace would fill.
func runsForEver(doc spec.Header, s *spec.Simulation) error {
	const advice = "%s %q runs for ever; give it simulation.rounds, or set {rounds}"

	if trace := s.Load.Trace; trace != nil {
		rounds := int64(len(trace.Values)) * max(1, trace.Step)

		return setting.Errorf(advice+"; to play its trace once, that is %d", doc.Kind, doc.Metadata.Name, rounds)
	}

	return setting.Errorf(advice, doc.Kind, doc.Metadata.Name)
}

// rulesetNames returns each name once, in order.
func rulesetNames(rulesets []spec.Ruleset) []string {
	var names []string

	for _, ruleset := range rulesets {
		if !slices.Contains(names, ruleset.Metadata.Name) {
			names = append(names, ruleset.Metadata.Name)
		}
	}

	return names
}

// override applies the options' counts to docs, and checks the result's size.
func override(docs *spec.Documents, options Options) error {
	switch {
	case options.Pipelines < 0 || options.Pipelines > spec.MaxPipelines:
		return setting.Errorf("{pipelines} %d is out of range; it must be from 1 to the limit of %d", options.Pipelines, spec.MaxPipelines)
	case options.Rounds < 0 || options.Rounds > spec.MaxRounds:
		return setting.Errorf("{rounds} %d is out of range; it must be from 1 to the limit of %d", options.Rounds, spec.MaxRounds)
	case options.Pipelines > 0 && len(docs.Sets) == 0:
		return setting.Errorf("{pipelines} is the count of a PipelineSet, and the documents hold none")
	case options.Pipelines > 0:
		if err := docs.Resize(options.Pipelines); err != nil {
			return err
		}
	}

	if options.Rounds > 0 {
		docs.EachSpec(func(s *spec.PipelineSpec) { s.Simulation.Rounds = options.Rounds })
	}

	return checkSize(docs)
}

func checkSize(docs *spec.Documents) error {
	if total := docs.Len(); total == 0 || total > spec.MaxPipelines {
		return fmt.Errorf("the documents hold %d pipelines; a study takes from 1 to the limit of %d", total, spec.MaxPipelines)
	}

	return nil
}

// checkLabels refuses a label that no series would have, which can only be a slip.
func checkLabels(selection metrics.Selection, docs *spec.Documents) error {
	known := append(metrics.BuiltinLabels(), ownLabels(docs)...)

	for _, name := range selection.Names() {
		if !slices.Contains(known, name) {
			return setting.Errorf("{labels}: unknown label %q%s", name, hint.For(name, known))
		}
	}

	return nil
}

// ownLabels returns the names of the pipelines' own labels, sorted.
func ownLabels(docs *spec.Documents) []string {
	own := map[string]string{}

	for _, p := range docs.Pipelines {
		maps.Copy(own, p.Metadata.Labels)
	}

	for _, set := range docs.Sets {
		maps.Copy(own, set.Member(0).Metadata.Labels)
	}

	return slices.Sorted(maps.Keys(own))
}
