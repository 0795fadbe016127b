package bench

import (
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/forecast"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Trial is one ruleset over some pipelines. It never changes, and makes a
// set's members only when asked, so its size does not grow with theirs.
type Trial struct {
	compiled *controller.Ruleset
	meter    *meter.Meter   // less the gauges that a pipeline adds with spec.export
	docs     spec.Documents // the ruleset alone, and the pipelines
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

// Under returns the trial of another ruleset over the same pipelines.
func (t *Trial) Under(ruleset spec.Ruleset) (*Trial, error) {
	return newTrial(ruleset, t.docs.Pipelines, t.docs.Sets)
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

// Sample returns the trial of a stratified sample of count pipelines, or t if it has no more.
func (t *Trial) Sample(count int) *Trial {
	if count >= t.Len() {
		return t
	}

	return t.over(forecast.Sample(&t.docs, count))
}

// over returns the trial of the same ruleset over some of its pipelines.
func (t *Trial) over(pipelines []spec.Pipeline) *Trial {
	narrowed := *t
	narrowed.docs.Pipelines, narrowed.docs.Sets = pipelines, nil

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

// Start returns pipeline i before round 0.
func (t *Trial) Start(i int) *pipeline.Pipeline { return pipeline.New(t.Pipeline(i), t.compiled) }

// Rounds returns the most rounds that one of the pipelines asks for; 0 if all run for ever.
func (t *Trial) Rounds() int64 {
	var most int64

	t.docs.EachSpec(func(s *spec.PipelineSpec) { most = max(most, s.Simulation.Rounds) })

	return most
}

// Documents returns the ruleset and the pipelines. The caller must not change them.
func (t *Trial) Documents() *spec.Documents { return &t.docs }
