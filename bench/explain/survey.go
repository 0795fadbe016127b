package explain

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/parallel"
	"github.com/watchbill/watchbill/internal/sample"
)

// A survey is the findings of one ruleset over some pipelines.
type survey struct {
	definition controller.Definition
	ruleset    *controller.Ruleset
	findings   []finding
}

func runSurvey(ctx context.Context, definition controller.Definition, docs []*spec.Pipeline) (*survey, error) {
	ruleset, err := controller.Compile(definition, spec.Schema())
	if err != nil {
		return nil, err
	}

	s := &survey{definition: definition, ruleset: ruleset, findings: make([]finding, len(docs))}

	return s, parallel.Each(ctx, len(docs), func(i int) error {
		s.findings[i] = examine(ctx, docs[i], ruleset).finding

		return nil
	})
}

func (s *survey) verdicts() map[Verdict]int {
	counts := map[Verdict]int{}
	for _, f := range s.findings {
		counts[f.verdict]++
	}

	return counts
}

func (s *survey) ruleNames(rules []int) []string {
	names := []string{}
	for _, rule := range rules {
		names = append(names, s.definition.Rules[rule].Name)
	}

	return names
}

func (s *survey) idleRules() []string {
	var idle []int

	for rule := range s.definition.Rules {
		if !slices.ContainsFunc(s.findings, func(f finding) bool { return f.fired[rule] }) {
			idle = append(idle, rule)
		}
	}

	return s.ruleNames(idle)
}

// idleReads runs the pipelines again for each field, reading it only in round 0,
// and returns the fields for which that changes no decision.
func (s *survey) idleReads(ctx context.Context) ([]string, error) {
	idle := []string{}

	for _, field := range s.ruleset.Fields() {
		name := spec.Schema().Fields[field].Name

		blind, err := controller.Compile(readEvery(s.definition, name, spec.MaxRounds), spec.Schema())
		if err != nil {
			return nil, fmt.Errorf("compile it without the reads of %s: %w", name, err)
		}

		var mattered atomic.Bool

		err = parallel.Each(ctx, len(s.findings), func(i int) error {
			if doc := s.findings[i].doc; !mattered.Load() && !decideAlike(ctx, pipeline.New(doc, s.ruleset), pipeline.New(doc, blind)) {
				mattered.Store(true)
			}

			return nil
		})
		if err != nil {
			return nil, err
		}

		if !mattered.Load() {
			idle = append(idle, name)
		}
	}

	return idle, nil
}

func decideAlike(ctx context.Context, a, b *pipeline.Pipeline) bool {
	var first, second pipeline.Outcome

	for !a.Done() && ctx.Err() == nil {
		stalled := a.Step(&first) != nil || b.Step(&second) != nil
		if stalled || !slices.Equal(first.Fired, second.Fired) || !slices.Equal(first.Moves, second.Moves) {
			return false
		}
	}

	return true
}

// A diagnosis is a survey's main problem.
type diagnosis struct {
	*survey

	// example is the first of the pipelines that have the most common problem.
	example *examination
	// clues are on fields that no rule reads, and ignored on states that one does.
	clues, ignored []Clue
	// lagIsCause is true if the example would settle without its start-up time and metric delay.
	lagIsCause bool
}

func diagnose(ctx context.Context, s *survey) (*diagnosis, error) {
	const mostExamples = 8 // pipelines whose rounds are searched for clues

	alike := s.mostCommonProblem()
	d := &diagnosis{survey: s, example: examine(ctx, alike[0].doc, s.ruleset)}

	examples := []*examination{d.example}
	for _, i := range sample.Spaced(len(alike)-1, mostExamples-1) {
		examples = append(examples, examine(ctx, alike[1+i].doc, s.ruleset))
	}

	if err := ctx.Err(); err != nil {
		return nil, err
	}

	d.clues, d.ignored = findClues(examples)

	if d.example.verdict == Oscillates && d.example.lag() > 0 {
		prompt := *d.example.doc
		prompt.Spec.Simulation.Startup, prompt.Spec.Simulation.MetricDelay = 0, 0
		d.lagIsCause = examine(ctx, &prompt, s.ruleset).verdict == Settles
	}

	return d, ctx.Err()
}

// mostCommonProblem returns the findings of the most common verdict other than
// Settles, if there is any, and among them those of the most common form.
func (s *survey) mostCommonProblem() []finding {
	counts, verdict := s.verdicts(), Settles

	for _, other := range []Verdict{Stuck, Oscillates, Unknown} {
		if counts[other] > 0 && (verdict == Settles || counts[other] > counts[verdict]) {
			verdict = other
		}
	}

	wasteful := slices.ContainsFunc(s.findings, func(f finding) bool { return f.needlessRestarts > 0 })
	byForm := map[string][]finding{}

	var mostCommon []finding

	for _, f := range s.findings {
		if f.verdict != verdict || verdict == Settles && wasteful && f.needlessRestarts == 0 {
			continue
		}

		form := f.cause
		if verdict == Oscillates {
			form = fmt.Sprint(f.cycle.period, f.cycle.rules)
		}

		byForm[form] = append(byForm[form], f)
		if len(byForm[form]) > len(mostCommon) {
			mostCommon = byForm[form]
		}
	}

	return mostCommon
}

// wantsRemedy is true of a ruleset that misbehaves, or that settles only after needless restarts.
func (d *diagnosis) wantsRemedy() bool {
	return d.example.verdict != Unknown && (d.example.verdict != Settles || d.example.needlessRestarts > 0)
}

// rulesToBlame returns the rules that act in the cycle or, if there is none, that restart.
func (d *diagnosis) rulesToBlame() []int {
	if d.example.verdict == Oscillates {
		return d.example.cycle.rules
	}

	var restarting []int

	for i, rule := range d.ruleset.Rules() {
		if d.example.fired[i] && rule.Action == spec.Schema().Actions[spec.ActionRestart].Name {
			restarting = append(restarting, i)
		}
	}

	return restarting
}
