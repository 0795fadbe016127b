package bench

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/meter"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// A Trial is one ruleset over some pipelines. It never changes, and makes a
// set's members only when asked, so its size does not grow with theirs.
type Trial struct {
	ruleset   spec.Ruleset
	compiled  *controller.Ruleset
	meter     *meter.Meter
	pipelines []spec.Pipeline
	sets      []spec.PipelineSet
}

func newTrial(ruleset spec.Ruleset, pipelines []spec.Pipeline, sets []spec.PipelineSet) (*Trial, error) {
	name := ruleset.Metadata.Name

	compiled, err := ruleset.Compile()
	if err != nil {
		return nil, fmt.Errorf("compile ruleset %q: %w", name, err)
	}

	docs := &spec.Documents{Pipelines: slices.Clone(pipelines), Sets: slices.Clone(sets)}
	docs.Sets = slices.DeleteFunc(docs.Sets, func(s spec.PipelineSet) bool { return s.Spec.Count == 0 })
	eachSpec(docs, func(s *spec.PipelineSpec) { s.Ruleset = name })

	return &Trial{ruleset: ruleset, compiled: compiled, meter: meter.New(name, compiled), pipelines: docs.Pipelines, sets: docs.Sets}, nil
}

// Under returns the trial of another ruleset over the same pipelines.
func (t *Trial) Under(ruleset spec.Ruleset) (*Trial, error) {
	return newTrial(ruleset, t.pipelines, t.sets)
}

// Name returns the ruleset's name.
func (t *Trial) Name() string { return t.ruleset.Metadata.Name }

// Ruleset returns the ruleset's document. The caller must not change what it refers to.
func (t *Trial) Ruleset() spec.Ruleset { return t.ruleset }

// Len returns the number of pipelines.
func (t *Trial) Len() int {
	count := len(t.pipelines)
	for i := range t.sets {
		count += t.sets[i].Spec.Count
	}

	return count
}

// Pipeline returns the document of pipeline i: the single pipelines come first, then each set's members.
func (t *Trial) Pipeline(i int) *spec.Pipeline {
	if i < len(t.pipelines) {
		single := t.pipelines[i]

		return &single
	}

	i -= len(t.pipelines)

	set := 0
	for ; i >= t.sets[set].Spec.Count; set++ {
		i -= t.sets[set].Spec.Count
	}

	member := t.sets[set].Member(i)

	return &member
}

// Start returns pipeline i before round 0.
func (t *Trial) Start(i int) *pipeline.Pipeline { return pipeline.New(t.Pipeline(i), t.compiled) }

// Rounds returns the most rounds that one of the pipelines asks for; 0 if all run for ever.
func (t *Trial) Rounds() int64 {
	var most int64

	eachSpec(t.documents(), func(s *spec.PipelineSpec) { most = max(most, s.Simulation.Rounds) })

	return most
}

// documents returns the trial as documents, which share its storage.
func (t *Trial) documents() *spec.Documents {
	return &spec.Documents{Rulesets: []spec.Ruleset{t.ruleset}, Pipelines: t.pipelines, Sets: t.sets}
}

func identityOf(doc *spec.Pipeline) metrics.Pipeline {
	return metrics.Pipeline{Name: doc.Metadata.Name, Labels: doc.Metadata.Labels}
}

// A Progress is told how much of a task is done, from any goroutine. A nil Progress is silent.
type Progress func(task string, done, total int64)

func (p Progress) report(task string, done, total int64) {
	if p != nil {
		p(task, done, total)
	}
}

// inParallel calls visit for 0 to count-1 on every core, and returns the state
// that each core's calls built. If calls fail, it returns the error of the lowest
// index, so that the error does not depend on timing.
func inParallel[S any](ctx context.Context, count int, visit func(state *S, i int) error) ([]*S, error) {
	type failure struct {
		index int
		err   error
	}

	var (
		group  errgroup.Group
		next   atomic.Int64
		failed atomic.Bool
	)

	states := make([]*S, runtime.GOMAXPROCS(0))
	failures := make([]failure, len(states))

	for worker := range states {
		group.Go(func() error {
			states[worker], failures[worker].index = new(S), count

			for !failed.Load() && ctx.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= count {
					break
				}

				if err := visit(states[worker], i); err != nil {
					failures[worker] = failure{index: i, err: err}
					failed.Store(true)
				}
			}

			return ctx.Err()
		})
	}

	if err := group.Wait(); err != nil {
		return nil, err
	}

	return states, slices.MinFunc(failures, func(a, b failure) int { return a.index - b.index }).err
}
