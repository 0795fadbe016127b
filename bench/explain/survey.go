package explain

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A survey is the findings of one ruleset over some pipelines.
type survey struct {
	definition controller.Definition
	ruleset    *controller.Ruleset
	findings   []finding
}

// forEach calls visit for 0 to count-1, on every core.
func forEach(ctx context.Context, count int, visit func(i int) error) error {
	var next atomic.Int64

	group, ctx := errgroup.WithContext(ctx)

	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < count && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				if err := visit(i); err != nil {
					return err
				}
			}

			return ctx.Err()
		})
	}

	return group.Wait()
}

func takeSurvey(ctx context.Context, definition controller.Definition, docs []*spec.Pipeline) (*survey, error) {
	ruleset, err := controller.Compile(definition, spec.Schema())
	if err != nil {
		return nil, err
	}

	s := &survey{definition: definition, ruleset: ruleset, findings: make([]finding, len(docs))}

	return s, forEach(ctx, len(docs), func(i int) error {
		s.findings[i] = examine(docs[i], ruleset).finding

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

		err = forEach(ctx, len(s.findings), func(i int) error {
			if doc := s.findings[i].doc; !mattered.Load() && !decideAlike(pipeline.New(doc, s.ruleset), pipeline.New(doc, blind)) {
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

func decideAlike(a, b *pipeline.Pipeline) bool {
	var first, second pipeline.Outcome

	for !a.Done() {
		if a.Step(&first) != nil || b.Step(&second) != nil || !slices.Equal(first.Fired, second.Fired) || !slices.Equal(first.Moves, second.Moves) {
			return false
		}
	}

	return true
}

// A diagnosis is a survey's chief trouble.
type diagnosis struct {
	*survey

	// example is the first of the pipelines that have the most common trouble.
	example *examination
	// clues are on fields that no rule reads, and unheeded on states that one does.
	clues, unheeded []Clue
}

func diagnose(s *survey) *diagnosis {
	const witnesses = 8 // pipelines whose rounds are searched for clues

	alike := s.commonestTrouble()
	d := &diagnosis{survey: s}

	var examined []*examination
	for _, i := range spaced(len(alike), witnesses) {
		examined = append(examined, examine(alike[i].doc, s.ruleset))
	}

	d.example = examined[0]
	d.clues, d.unheeded = findClues(examined)

	return d
}

// commonestTrouble returns the findings of the most common verdict other than
// Settles, if there is any, and among them those of the most common form.
func (s *survey) commonestTrouble() []finding {
	counts, verdict := s.verdicts(), Settles

	for _, other := range []Verdict{Stuck, Oscillates, Unknown} {
		if counts[other] > 0 && (verdict == Settles || counts[other] > counts[verdict]) {
			verdict = other
		}
	}

	wasteful := slices.ContainsFunc(s.findings, func(f finding) bool { return f.needlessRestarts > 0 })
	byForm := map[string][]finding{}

	var commonest []finding

	for _, f := range s.findings {
		if f.verdict != verdict || verdict == Settles && wasteful && f.needlessRestarts == 0 {
			continue
		}

		form := f.cause
		if verdict == Oscillates {
			form = fmt.Sprint(f.cycle.period, f.cycle.rules)
		}

		if byForm[form] = append(byForm[form], f); len(byForm[form]) > len(commonest) {
			commonest = byForm[form]
		}
	}

	return commonest
}

// wantsRemedy is true of a ruleset that misbehaves, or that settles only after restarts that mend nothing.
func (d *diagnosis) wantsRemedy() bool {
	return d.example.verdict != Unknown && (d.example.verdict != Settles || d.example.needlessRestarts > 0)
}

// culprits returns the rules that act in the cycle or, if there is none, that restart.
func (d *diagnosis) culprits() []int {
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
