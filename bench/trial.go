package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Trial is one ruleset over some pipelines. It never changes, and makes a
// set's members only when asked, so its size does not grow with theirs.
type Trial struct {
	compiled *controller.Ruleset
	meter    *meter.Meter   // less the gauges that a pipeline adds with spec.export
	docs     spec.Documents // the ruleset alone, and the pipelines
	shared   sharing
	// only, unless it is empty, names the one pipeline to which the trial has been narrowed.
	only string
}

func newTrial(ruleset spec.Ruleset, pipelines []spec.Pipeline, sets []spec.PipelineSet) (*Trial, error) {
	compiled, err := ruleset.Compile()
	if err != nil {
		return nil, fmt.Errorf("compile ruleset %q: %w", ruleset.Metadata.Name, err)
	}

	return compiledTrial(ruleset, compiled, pipelines, sets), nil
}

func compiledTrial(ruleset spec.Ruleset, compiled *controller.Ruleset, pipelines []spec.Pipeline, sets []spec.PipelineSet) *Trial {
	name := ruleset.Metadata.Name
	docs := spec.Documents{Rulesets: []spec.Ruleset{ruleset}, Pipelines: slices.Clone(pipelines), Sets: slices.Clone(sets)}
	docs.Sets = slices.DeleteFunc(docs.Sets, func(s spec.PipelineSet) bool { return s.Spec.Count == 0 })
	docs.EachSpec(func(s *spec.PipelineSpec) { s.Ruleset = name })

	for i := range docs.Sets {
		docs.Sets[i].Spec.Canary = nil
	}

	return &Trial{compiled: compiled, meter: meter.New(name, compiled, 0), docs: docs}
}

// Under returns the trial of another ruleset over the same pipelines. The other members of their environments keep their rulesets.
func (t *Trial) Under(ruleset spec.Ruleset) (*Trial, error) {
	under, err := newTrial(ruleset, t.docs.Pipelines, t.docs.Sets)
	if err != nil {
		return nil, err
	}

	under.only = t.only

	return under, under.joinInPlaceOf(t)
}

// Name returns the ruleset's name.
func (t *Trial) Name() string { return t.Ruleset().Metadata.Name }

// Ruleset returns the ruleset's document. The caller must not change what it refers to.
func (t *Trial) Ruleset() spec.Ruleset { return t.docs.Rulesets[0] }

// Len returns the number of pipelines.
func (t *Trial) Len() int { return t.docs.Len() }

// Pipeline returns the document of pipeline i: the single pipelines come first, then each set's members.
func (t *Trial) Pipeline(i int) *spec.Pipeline { return t.docs.Pipeline(i) }

// OwnLabels returns the names of the pipelines' own labels, sorted.
func (t *Trial) OwnLabels() []string { return ownLabels(&t.docs) }

// Sample returns the trial of a stratified sample of about count pipelines, or t if it has no more.
// An environment is taken whole or not at all, and at least one is, so the sample can be larger.
func (t *Trial) Sample(count int) *Trial {
	if count >= t.Len() {
		return t
	}

	share := func(of int) int { return max(1, int(int64(of)*int64(count)/int64(t.Len()))) }
	environments, taken := t.Environments(), map[string]bool{}

	for i, wanted := 0, min(len(environments), share(len(environments))); i < wanted; i++ {
		taken[environments[(2*i+1)*len(environments)/(2*wanted)].Name()] = true
	}

	sample := pipelinesIn(&t.docs, func(environment string) bool { return taken[environment] })
	if lone := t.Lone(); lone.Len() > 0 {
		sample.Pipelines = append(sample.Pipelines, forecast.Sample(lone, share(lone.Len()))...)
	}

	return t.over(sample.Pipelines, sample.Sets)
}

// over returns the trial of the same ruleset over some of its pipelines.
func (t *Trial) over(pipelines []spec.Pipeline, sets []spec.PipelineSet) *Trial {
	narrowed := *t
	narrowed.docs.Pipelines, narrowed.docs.Sets = pipelines, sets
	_ = narrowed.join(&t.shared) // these environments have been checked

	return &narrowed
}

// Compiled returns the ruleset, ready to run.
func (t *Trial) Compiled() *controller.Ruleset { return t.compiled }

// shapes returns the series of the pipelines, by the fields that they export.
func (t *Trial) shapes() map[spec.FieldSet]metrics.Shape {
	shapes := map[spec.FieldSet]metrics.Shape{0: t.meter.Shape()}

	t.docs.EachSpec(func(s *spec.PipelineSpec) {
		if exported := s.Exported(); shapes[exported].Series == nil {
			shapes[exported] = meter.New(t.Name(), t.compiled, exported).Shape()
		}
	})

	return shapes
}

// mostSeries returns the greatest number of series that one of the pipelines has.
func (t *Trial) mostSeries() (most int) {
	for _, shape := range t.shapes() {
		most = max(most, len(shape.Series))
	}

	return most
}

// Rounds returns the most rounds that one of the pipelines asks for; 0 if all run for ever.
func (t *Trial) Rounds() int64 {
	var most int64

	t.docs.EachSpec(func(s *spec.PipelineSpec) { most = max(most, s.Simulation.Rounds) })

	return most
}

// Documents returns the ruleset and the pipelines that run it. The caller must not change them. See also [Trial.Whole].
func (t *Trial) Documents() *spec.Documents { return &t.docs }
