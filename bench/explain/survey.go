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
	// setups has the lone pipelines first. Findings are those of their owned members, in the same order.
	setups       []*setup
	findings     []finding
	environments []*environmentFinding
}

func runSurvey(ctx context.Context, definition controller.Definition, setups []*setup) (*survey, error) {
	ruleset, err := controller.Compile(definition, spec.Schema())
	if err != nil {
		return nil, err
	}

	s := &survey{definition: definition, ruleset: ruleset, setups: make([]*setup, len(setups))}
	findings, environments := make([][]finding, len(setups)), make([]*environmentFinding, len(setups))

	err = parallel.Each(ctx, len(setups), func(i int) error {
		s.setups[i] = setups[i].under(ruleset)

		if setups[i].environment == nil {
			findings[i] = []finding{examine(ctx, s.setups[i], 0).finding}
		} else {
			environments[i], findings[i] = examineEnvironment(ctx, s.setups[i])
		}

		return nil
	})
	s.findings, s.environments = slices.Concat(findings...), slices.DeleteFunc(environments, func(e *environmentFinding) bool { return e == nil })

	return s, err
}

// environment returns what was found of the one with that name.
func (s *survey) environment(name string) *environmentFinding {
	return s.environments[slices.IndexFunc(s.environments, func(e *environmentFinding) bool { return e.environment.Metadata.Name == name })]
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

		err = parallel.Each(ctx, len(s.setups), func(i int) error {
			if !mattered.Load() && !decideAlike(ctx, s.setups[i].start(), s.setups[i].under(blind).start()) {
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

func decideAlike(ctx context.Context, a, b *pipeline.Group) bool {
	var (
		scratch       pipeline.Outcome
		first, second decisions
	)

	for !a.Done() && ctx.Err() == nil {
		stalled := first.step(a, &scratch) != nil || second.step(b, &scratch) != nil
		if stalled || !slices.Equal(first.fired, second.fired) || !slices.Equal(first.moves, second.moves) {
			return false
		}
	}

	return true
}

// decisions are those of all a group's members in one round.
type decisions struct {
	// fired has -1 after each member's rules.
	fired []int
	moves []pipeline.Move
}

func (d *decisions) step(g *pipeline.Group, scratch *pipeline.Outcome) error {
	d.fired, d.moves = d.fired[:0], d.moves[:0]

	return g.Step(scratch, func(_ int, o *pipeline.Outcome) {
		d.fired, d.moves = append(append(d.fired, o.Fired...), -1), append(d.moves, o.Moves...)
	})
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
	// limitsAreCause is true if the example oscillates, and would settle if its environment had no limits.
	limitsAreCause bool
	// feedIsCause is true if the example oscillates, and would settle if what others feed it came at a steady rate.
	feedIsCause bool
}

func diagnose(ctx context.Context, s *survey) (*diagnosis, error) {
	const mostExamples = 8 // pipelines whose rounds are searched for clues

	alike := s.mostCommonProblem()
	d := &diagnosis{survey: s, example: alike[0].revisit(ctx)}

	most := mostExamples
	if d.example.setup.environment != nil {
		most = min(most, d.example.setup.cycleSearches)
	}

	examples := []*examination{d.example}
	for _, i := range sample.Spaced(len(alike)-1, most-1) {
		examples = append(examples, alike[1+i].revisit(ctx))
	}

	if err := ctx.Err(); err != nil {
		return nil, err
	}

	d.clues, d.ignored = findClues(examples)

	if e := d.example; e.verdict == Oscillates {
		settlesIn := func(changed *setup) bool { return examine(ctx, changed, e.member).verdict == Settles }

		d.lagIsCause = lag(&e.doc.Spec) > 0 && settlesIn(e.setup.withoutLag())
		d.limitsAreCause = (e.setup.hasQuota() || e.setup.hasCapacity()) && settlesIn(e.setup.alone())
		d.feedIsCause = e.setup.isFed(e.member) && settlesIn(e.setup.fedSteadily(e.member, meanArrivals(e.rounds)))
	}

	return d, ctx.Err()
}

// mostCommonProblem returns the findings of the most common verdict other than
// Settles, if there is any, and among them those of the most common form. Those that were estimated come last.
func (s *survey) mostCommonProblem() []*finding {
	counts, verdict := s.verdicts(), Settles

	for _, other := range []Verdict{Collapses, Undersized, Starved, Stuck, Oscillates, Unknown} {
		if counts[other] > 0 && (verdict == Settles || counts[other] > counts[verdict]) {
			verdict = other
		}
	}

	wasteful := slices.ContainsFunc(s.findings, func(f finding) bool { return f.needlessRestarts > 0 })
	byForm := map[string][]*finding{}

	var mostCommon []*finding

	for i := range s.findings {
		f := &s.findings[i]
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

	slices.SortStableFunc(mostCommon, func(a, b *finding) int { return trueFirst(!a.estimated, !b.estimated) })

	return mostCommon
}

// wantsRemedy is true of a ruleset that misbehaves, or that settles only after needless restarts.
func (d *diagnosis) wantsRemedy() bool {
	return d.example.verdict != Unknown && (d.example.verdict != Settles || d.example.needlessRestarts > 0)
}

// rulesToBlame returns the rules that act in the cycle or, if there is none, that restart.
// At a target that stays overloaded, they are those that add workers or restart while it is.
func (d *diagnosis) rulesToBlame() []int {
	if d.example.verdict == Oscillates {
		return d.example.cycle.rules
	}

	if d.example.verdict.blamesLimits() {
		onset := max(0, slices.Index(d.example.badRounds(), true))

		return rulesWith(d.example.rounds[onset:], d.ruleset.Rules(), 1, func(move pipeline.Move) bool {
			return disrupts(move) || move.WorkersAfter > move.WorkersBefore
		})
	}

	var restarting []int

	for i, rule := range d.ruleset.Rules() {
		if d.example.fired[i] && rule.Action == spec.Schema().Actions[spec.ActionRestart].Name {
			restarting = append(restarting, i)
		}
	}

	return restarting
}
