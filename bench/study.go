// Package bench is the harness: it runs rulesets over pipelines, in memory or on
// a live fleet, and measures what they do and what their telemetry costs.
//
// Every measurement starts from a [Study], and all of them call the same round
// function and count the same series. The watchbill command and this package's
// benchmarks are thin callers, and a user's own Benchmark can be another.
package bench

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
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
}

// A Study is rulesets, each with the pipelines to run it over.
type Study struct {
	Trials []*Trial
	Labels metrics.Selection
}

// NewStudy resolves options against docs, which may be nil and which it does not change.
// Any error is a fault in one or the other.
func NewStudy(docs *spec.Documents, options Options) (*Study, error) {
	var own spec.Documents
	if docs != nil {
		own = *docs
	}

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

	if err := override(&own, options); err != nil {
		return nil, err
	}

	study := &Study{Labels: metrics.DefaultSelection()}
	if options.Labels != nil {
		study.Labels = *options.Labels
	}

	if err := checkLabels(study.Labels, &own); err != nil {
		return nil, err
	}

	var err error
	if len(names) > 0 {
		study.Trials, err = trialsOfEach(names, available, &own)
	} else {
		study.Trials, err = trialsAsWritten(available, &own)
	}

	if err != nil {
		return nil, err
	}

	return study, nil
}

// CheckFinite refuses a study in which some pipeline runs for ever.
func (s *Study) CheckFinite() error {
	const cure = "%s %q runs for ever; give it simulation.rounds, or pass --rounds"

	for _, trial := range s.Trials {
		for _, p := range trial.pipelines {
			if p.Spec.Simulation.Rounds == 0 {
				return fmt.Errorf(cure, p.Kind, p.Metadata.Name)
			}
		}

		for _, set := range trial.sets {
			if set.Spec.Template.Spec.Simulation.Rounds == 0 {
				return fmt.Errorf(cure, set.Kind, set.Metadata.Name)
			}
		}
	}

	return nil
}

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
		return fmt.Errorf("--pipelines %d is out of range; it must be from 1 to the limit of %d", options.Pipelines, spec.MaxPipelines)
	case options.Rounds < 0 || options.Rounds > spec.MaxRounds:
		return fmt.Errorf("--rounds %d is out of range; it must be from 1 to the limit of %d", options.Rounds, spec.MaxRounds)
	case options.Pipelines > 0 && len(docs.Sets) == 0:
		return errors.New("--pipelines is the count of a PipelineSet, and the documents hold none")
	case options.Pipelines > 0:
		if err := docs.Resize(options.Pipelines); err != nil {
			return err
		}
	}

	if options.Rounds > 0 {
		eachSpec(docs, func(s *spec.PipelineSpec) { s.Simulation.Rounds = options.Rounds })
	}

	total := len(docs.Pipelines)
	for _, set := range docs.Sets {
		total += set.Spec.Count
	}

	if total == 0 || total > spec.MaxPipelines {
		return fmt.Errorf("the documents hold %d pipelines; a study takes from 1 to the limit of %d", total, spec.MaxPipelines)
	}

	return nil
}

func eachSpec(docs *spec.Documents, visit func(*spec.PipelineSpec)) {
	for i := range docs.Pipelines {
		visit(&docs.Pipelines[i].Spec)
	}

	for i := range docs.Sets {
		visit(&docs.Sets[i].Spec.Template.Spec)
	}
}

// checkLabels refuses a label that no series would have, which can only be a slip.
func checkLabels(selection metrics.Selection, docs *spec.Documents) error {
	var own []string

	for _, p := range docs.Pipelines {
		own = slices.AppendSeq(own, maps.Keys(p.Metadata.Labels))
	}

	for _, set := range docs.Sets {
		own = slices.AppendSeq(own, maps.Keys(set.Member(0).Metadata.Labels))
	}

	slices.Sort(own)
	known := append(metrics.BuiltinLabels(), slices.Compact(own)...)

	for _, name := range selection.Names() {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--labels: unknown label %q%s", name, controller.Hint(name, known))
		}
	}

	return nil
}

// trialsOfEach runs each named ruleset over all the pipelines.
func trialsOfEach(names []string, available []spec.Ruleset, docs *spec.Documents) ([]*Trial, error) {
	var trials []*Trial

	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("--ruleset names %q twice", name)
		}

		trial, err := namedTrial(name, available, docs.Pipelines, docs.Sets)
		if err != nil {
			return nil, err
		}

		trials = append(trials, trial)
	}

	return trials, nil
}

// trialsAsWritten runs each pipeline under the ruleset that it names.
func trialsAsWritten(available []spec.Ruleset, docs *spec.Documents) ([]*Trial, error) {
	if err := docs.CheckRulesets(spec.BuiltinNames()); err != nil {
		return nil, err
	}

	var names []string

	eachSpec(docs, func(s *spec.PipelineSpec) {
		if !slices.Contains(names, s.Ruleset) {
			names = append(names, s.Ruleset)
		}
	})

	var trials []*Trial

	for _, name := range names {
		pipelines := slices.DeleteFunc(slices.Clone(docs.Pipelines), func(p spec.Pipeline) bool { return p.Spec.Ruleset != name })
		sets := slices.DeleteFunc(slices.Clone(docs.Sets), func(s spec.PipelineSet) bool { return s.Spec.Template.Spec.Ruleset != name })

		trial, err := namedTrial(name, available, pipelines, sets)
		if err != nil {
			return nil, err
		}

		if trial.Len() > 0 {
			trials = append(trials, trial)
		}
	}

	return trials, nil
}

func namedTrial(name string, available []spec.Ruleset, pipelines []spec.Pipeline, sets []spec.PipelineSet) (*Trial, error) {
	index := slices.IndexFunc(available, func(r spec.Ruleset) bool { return r.Metadata.Name == name })
	if index < 0 {
		return nil, fmt.Errorf("--ruleset: unknown ruleset %q%s", name, controller.Hint(name, rulesetNames(available)))
	}

	return newTrial(available[index], pipelines, sets)
}
