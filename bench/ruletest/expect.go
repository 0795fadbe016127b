package ruletest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
)

// An expectation is one thing that must hold of a round, or of a whole run.
type expectation struct {
	subject, expected string
	line              int
	check             func(*observation) (got string, holds bool)
}

func unmet(expectations []expectation, of *observation) (mismatches []Mismatch) {
	for _, e := range expectations {
		if got, holds := e.check(of); !holds {
			mismatches = append(mismatches, Mismatch{Line: e.line, Subject: e.subject, Expected: e.expected, Got: got})
		}
	}

	return mismatches
}

// A step is one entry of a test's rounds.
type step struct {
	first, last int64
	inputs      []given
	// each must hold in every one of the rounds, and final after the last.
	each, final []expectation
}

func (b *builder) buildSteps() error {
	var next int64

	for i := range b.written.Rounds {
		written, at := &b.written.Rounds[i], b.at.To("rounds").Item(i)

		s := step{first: *cmp.Or(written.At, &next)}
		if s.first < next {
			return b.Errorf(at.To("at"), "round %d has been run by then; the next is %d", s.first, next)
		}

		s.last = s.first + max(1, written.Repeat) - 1
		next = s.last + 1

		if b.test.study != nil {
			if rounds := b.test.study.Trials[0].Rounds(); rounds > 0 && s.last >= rounds {
				return b.Errorf(at, "round %d is past the pipeline's last, which is %d", s.last, rounds-1)
			}
		}

		expectAt := at.To("expect")

		err := cmp.Or(b.addInputs(&s, at.To("input"), written.Input), b.expectLists(&s, expectAt, written),
			b.expectFields(&s, expectAt.To("fields"), written.Expect.Fields), b.expectState(&s, expectAt, written))
		if err != nil {
			return err
		}

		b.test.steps = append(b.test.steps, s)
	}

	return b.checkFirstInputs()
}

// expectLists adds the actions and the rules. An empty list expects none, and no list expects nothing.
func (b *builder) expectLists(s *step, at path, written *writtenRound) error {
	actions, rules := make([]string, len(written.Expect.Actions)), ruleNames(b.test.ruleset)

	for i, text := range written.Expect.Actions {
		var err error
		if actions[i], err = parseAction(text); err != nil {
			return b.Errorf(at.To("actions").Item(i), "%w", err)
		}
	}

	for i, name := range written.Expect.Rules {
		if !slices.Contains(rules, name) {
			return b.unknown(at.To("rules").Item(i), "rule", name, rules)
		}
	}

	expect := func(key string, want []string, got func(*observation) []string) {
		if b.Has(at.To(key)) {
			s.each = append(s.each, expectation{key, list(want), b.Find(at.To(key)).Line, func(o *observation) (string, bool) {
				return list(got(o)), slices.Equal(got(o), want)
			}})
		}
	}

	expect("actions", actions, func(o *observation) []string { return o.actions })
	expect("rules", written.Expect.Rules, (*observation).fired)

	return nil
}

func list(items []string) string { return "[" + strings.Join(items, ", ") + "]" }

func ruleNames(ruleset *controller.Ruleset) (names []string) {
	for _, rule := range ruleset.Rules() {
		names = append(names, rule.Name)
	}

	return names
}

// parseAction returns a call as [call] writes it. One with no argument may leave out its parentheses.
func parseAction(text string) (string, error) {
	name, argument, _ := strings.Cut(strings.TrimSuffix(strings.Join(strings.Fields(text), ""), ")"), "(")
	actions := spec.Schema().Actions

	action := slices.IndexFunc(actions, func(a controller.Action) bool { return a.Name == name })
	workers, err := strconv.ParseInt(argument, 10, 64)

	if action == spec.ActionScale && err == nil || action >= 0 && action != spec.ActionScale && argument == "" {
		return call(action, workers), nil
	}

	calls := make([]string, len(actions))
	for i := range actions {
		calls[i] = call(i, 5)
	}

	return "", fmt.Errorf("%q is not an action; they are written %s", text, strings.Join(calls, ", "))
}

// call writes an action that left so many workers.
func call(action int, workers int64) string {
	if action == spec.ActionScale {
		return fmt.Sprintf("scale(%d)", workers)
	}

	return spec.Schema().Actions[action].Name + "()"
}

// expectFields adds what fields truly are after the step, whether or not a rule reads them.
func (b *builder) expectFields(s *step, at path, written literals) error {
	var known []string

	fields := spec.Schema().Fields
	for _, field := range fields {
		known = append(known, field.Name)
	}

	for _, name := range written.names() {
		i := slices.Index(known, name)
		if i < 0 {
			return b.unknown(at.To(name), "field", name, known)
		}

		field := func(o *observation) controller.Value { return o.field(i) }
		if err := b.expectValue(&s.final, at.To(name), name, written[name], fields[i].Type, field); err != nil {
			return err
		}
	}

	return nil
}

// expectState adds the workers, the memory and the values.
func (b *builder) expectState(s *step, at path, written *writtenRound) error {
	if want := written.Expect.Workers; b.Has(at.To("workers")) {
		if want.node == nil {
			return b.Errorf(at.To("workers"), "the value is missing")
		}

		workers := func(o *observation) controller.Value { return o.field(spec.FieldWorkers) }
		if err := b.expectValue(&s.final, at.To("workers"), "workers", want, controller.IntType, workers); err != nil {
			return err
		}
	}

	cells := initialMemory(b.test.ruleset)

	for _, name := range written.Expect.Memory.names() {
		at := at.To("memory").To(name)
		if _, found := cells[name]; !found {
			return b.unknown(at, "memory cell", name, slices.Sorted(maps.Keys(cells)))
		}

		cell := func(o *observation) controller.Value { return o.state.Memory[name] }
		if err := b.expectValue(&s.final, at, "memory."+name, written.Expect.Memory[name], cells[name].Type(), cell); err != nil {
			return err
		}
	}

	derived := b.test.ruleset.Derived()

	for _, name := range written.Expect.Values.names() {
		at, i := at.To("values").To(name), slices.Index(valueNames(b.test.ruleset), name)
		if i < 0 {
			return b.unknown(at, "value", name, valueNames(b.test.ruleset))
		}

		value := func(o *observation) controller.Value { return o.decision.Derived(i) }
		if err := b.expectValue(&s.final, at, derived[i], written.Expect.Values[name], b.test.ruleset.DerivedType(i), value); err != nil {
			return err
		}
	}

	return nil
}

// valueNames gives what a round derives as a test names it: desired, or windows.down.max.
func valueNames(ruleset *controller.Ruleset) []string {
	names := ruleset.Derived()
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], "values.")
	}

	return names
}

// A getter finds one value in what a round or a run did.
type getter func(*observation) controller.Value

// expectValue adds to a list that a value of some type is as written.
func (b *builder) expectValue(list *[]expectation, at path, subject string, want literal, kind controller.Type, get getter) error {
	matches, err := want.matcher(kind)

	switch {
	case want.text() == missing && want.node.Style == 0:
		matches = func(got controller.Value) bool { return got.Type() == 0 }
	case err != nil:
		return b.Errorf(at, "%w", err)
	}

	check := func(o *observation) (string, bool) { return show(get(o)), matches(get(o)) }
	*list = append(*list, expectation{subject, want.text(), b.Find(at).Line, check})

	return nil
}
