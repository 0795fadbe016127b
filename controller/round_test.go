package controller_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/watchbill/watchbill/controller"
)

type (
	definition = controller.Definition
	rules      = []controller.Rule
	cells      = []controller.Cell
	set        = map[string]controller.Expression
	values     = map[string]controller.Value
)

// A box has two numbers and a mode. Its one action sets the first number.
type box struct {
	a, b int64
	puts []int64
	// blind makes the second number missing.
	blind bool
}

func boxSchema() controller.Schema {
	return controller.Schema{
		Fields: []controller.Field{
			{Name: "box.a", Type: controller.IntType},
			{Name: "box.b", Type: controller.IntType},
			{Name: "box.mode", Type: controller.StringType, OneOf: []string{"idle", "busy"}},
			{Name: "spec.goal", Type: controller.IntType, Free: true},
		},
		Actions: []controller.Action{{Name: "put", Args: []controller.Type{controller.IntType}, Changes: []string{"box.a"}}},
	}
}

func (b *box) Get(field int) controller.Value {
	if b.blind && field == 1 {
		return controller.Value{}
	}

	return []controller.Value{controller.Int(b.a), controller.Int(b.b), controller.String("idle"), controller.Int(7)}[field]
}

func (*box) Gauges([]int64) bool { return false }

func (b *box) Do(_ int, args []controller.Value) error {
	if args[0].Int() < 0 {
		return errors.New("negative")
	}

	b.a, b.puts = args[0].Int(), append(b.puts, args[0].Int())

	return nil
}

// A rig runs a ruleset over a box.
type rig struct {
	box
	controller.Decision

	ruleset *controller.Ruleset
	state   controller.State
	round   int64
}

func newRig(t *testing.T, def definition) *rig {
	t.Helper()

	ruleset, err := controller.Compile(def, boxSchema())
	if err != nil {
		t.Fatal(err)
	}

	return &rig{ruleset: ruleset, state: ruleset.Resume(controller.Snapshot{})}
}

func (r *rig) try() error { return r.ruleset.Decide(r.round, &r.state, &r.box, &r.Decision) }

func (r *rig) step(t *testing.T) {
	t.Helper()

	if err := r.try(); err != nil {
		t.Fatal(err)
	}

	r.round++
}

func (r *rig) memory() values { return r.ruleset.Save(&r.state).Memory }

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()

	if diff := cmp.Diff(want, got, cmp.Comparer(func(a, b controller.Value) bool { return a == b })); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestTheReadSetIsWhatTheExpressionsName(t *testing.T) {
	memory := cells{{Name: "x", Initial: controller.Int(0)}}

	for name, test := range map[string]struct {
		def  definition
		want []int
	}{
		"when":     {definition{Rules: rules{{Name: "r", When: "box.b > 0 && box.b < 9", Hold: true}}}, []int{1}},
		"argument": {definition{Rules: rules{{Name: "r", When: "false", Do: "put(box.b)"}}}, []int{1}},
		"set":      {definition{Memory: memory, Rules: rules{{Name: "r", When: "false", Set: set{"x": "box.a"}}}}, []int{0}},
		"update":   {definition{Memory: cells{{Name: "x", Initial: controller.Int(0), Update: "box.b + box.a"}}}, []int{0, 1}},
		"inside a macro": {
			definition{Rules: rules{{Name: "r", When: "true", Do: "put([1, 2].exists(n, n == box.b) ? 1 : 0)"}}}, []int{1},
		},
		"spec and memory":   {definition{Memory: memory, Rules: rules{{Name: "r", When: "spec.goal > memory.x", Hold: true}}}, []int{}},
		"inside a string":   {definition{Rules: rules{{Name: "r", When: `"box.a" == "" // box.b`, Hold: true}}}, []int{}},
		"only under reads:": {definition{Reads: []controller.Read{{Field: "box.a", Every: 2}}}, []int{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, test.def)
			r.step(t)

			expect(t, "fields", r.ruleset.Fields(), test.want)
			expect(t, "reads in a round", len(r.Read), len(test.want))
		})
	}
}

func TestASlowFieldIsRememberedBetweenItsReads(t *testing.T) {
	r := newRig(t, definition{
		Reads: []controller.Read{{Field: "box.b", Every: 3}},
		Rules: rules{{Name: "copy", When: "true", Do: "put(box.b)"}},
	})

	var reads []int

	for round := range int64(7) {
		r.b = 10 + round
		r.step(t)
		reads = append(reads, len(r.Read))
	}

	expect(t, "values seen", r.puts, []int64{10, 10, 10, 13, 13, 13, 16})
	expect(t, "reads", reads, []int{1, 0, 0, 1, 0, 0, 1})
}

func TestCellsUpdateInOrderBeforeTheRules(t *testing.T) {
	r := newRig(t, definition{
		Memory: cells{
			{Name: "before", Initial: controller.Int(0), Update: "memory.count"},
			{Name: "count", Initial: controller.Int(10), Update: "memory.count + 1"},
			{Name: "after", Initial: controller.Int(0), Update: "memory.count"},
		},
		Rules: rules{{Name: "show", When: "true", Do: "put(memory.count)"}},
	})
	r.step(t)

	expect(t, "memory", r.memory(), values{"before": controller.Int(10), "count": controller.Int(11), "after": controller.Int(11)})
	expect(t, "puts", r.puts, []int64{11})
}

func TestLaterRulesSeeEarlierActionsAtNoRead(t *testing.T) {
	r := newRig(t, definition{Rules: rules{
		{Name: "early", When: "box.a == 5", Do: "put(100)"},
		{Name: "first", When: "box.a == 0", Do: "put(5)"},
		{Name: "stale", When: "box.a == 0", Do: "put(200)"},
		{Name: "second", When: "box.a == 5", Do: "put(box.a + 1)"},
	}})
	r.step(t)

	expect(t, "puts", r.puts, []int64{5, 6})
	expect(t, "fired", r.Fired, []int{1, 3})
	expect(t, "reads", r.Read, []int{0})
	expect(t, "value as last read", r.state.LastRead(0), controller.Int(0))
}

func TestSetFollowsTheActionAndAssignsAtOnce(t *testing.T) {
	r := newRig(t, definition{
		Memory: cells{
			{Name: "x", Initial: controller.Int(1)},
			{Name: "y", Initial: controller.Int(2)},
			{Name: "z", Initial: controller.Int(0)},
		},
		Rules: rules{
			{Name: "swap", When: "true", Do: "put(memory.x + 40)", Set: set{"x": "memory.y", "y": "memory.x", "z": "box.a"}},
			{Name: "next", When: "memory.x == 2", Do: "put(memory.y)"},
		},
	})
	r.step(t)

	expect(t, "memory", r.memory(), values{"x": controller.Int(2), "y": controller.Int(1), "z": controller.Int(41)})
	expect(t, "puts", r.puts, []int64{41, 1})
}

func TestHoldRunsItsSetAndEndsTheRules(t *testing.T) {
	r := newRig(t, definition{
		Memory: cells{{Name: "held", Initial: controller.Bool(false)}},
		Rules: rules{
			{Name: "before", When: "true", Do: "put(1)"},
			{Name: "wait", When: "!memory.held", Hold: true, Set: set{"held": "true"}},
			{Name: "after", When: "true", Do: "put(2)"},
		},
	})

	r.step(t)
	expect(t, "fired in the held round", r.Fired, []int{0, 1})

	r.step(t)
	expect(t, "puts", r.puts, []int64{1, 1, 2})
}

func TestPlanReadsOnlyReads(t *testing.T) {
	r := newRig(t, definition{
		Memory: cells{{Name: "n", Initial: controller.Int(0), Update: "memory.n + 1"}},
		Rules:  rules{{Name: "act", When: "box.b == 3", Do: "put(1)"}},
	})
	r.b = 3
	r.ruleset.PlanReads(controller.Clock{}, &r.state, &r.box, &r.Decision)
	r.state.Commit(&r.Decision)

	expect(t, "puts", r.puts, nil)
	expect(t, "memory", r.memory(), values{"n": controller.Int(0)})
	expect(t, "value as last read", r.state.LastRead(0), controller.Int(3))
}

func TestAFailedRoundLeavesTheStateAlone(t *testing.T) {
	for cause, rule := range map[string]controller.Rule{
		"division by zero": {When: "1 / box.a > 0", Hold: true},
		"overflow":         {When: "memory.big + memory.n > 0", Hold: true},
		"negative":         {When: "true", Do: "put(-1)"},
		"not a finite":     {When: "true", Set: set{"ratio": "1.0 / double(box.a)"}},
		"limit of 256":     {When: "true", Set: set{"text": "memory.text + memory.text"}},
	} {
		t.Run(cause, func(t *testing.T) {
			rule.Name = "bad"
			r := newRig(t, definition{Rules: rules{rule}, Memory: cells{
				{Name: "n", Initial: controller.Int(0), Update: "memory.n + 1"},
				{Name: "big", Initial: controller.Int(math.MaxInt64)},
				{Name: "ratio", Initial: controller.Double(0)},
				{Name: "text", Initial: controller.String(strings.Repeat("x", 200))},
			}})
			before := r.ruleset.Save(&r.state)

			if err := r.try(); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), `rule "bad"`) {
				t.Errorf("error is %v, want the rule and %q", err, cause)
			}

			expect(t, "state", r.ruleset.Save(&r.state), before)
		})
	}
}

func TestASnapshotResumesThroughJSON(t *testing.T) {
	def := definition{
		Reads: []controller.Read{{Field: "box.a", Every: 10}},
		Memory: cells{
			{Name: "half", Initial: controller.Double(1), Update: "memory.half * 2.0"},
			{Name: "word", Initial: controller.String(`"1"`)},
		},
		Rules: rules{{Name: "climb", When: "true", Do: "put(box.a + 1)"}},
	}

	first, second := newRig(t, def), newRig(t, def)
	first.step(t)

	stored, err := json.Marshal(first.ruleset.Save(&first.state))
	if err != nil {
		t.Fatal(err)
	}

	var saved controller.Snapshot
	if err := json.Unmarshal(stored, &saved); err != nil {
		t.Fatal(err)
	}

	second.state, second.round, second.a = second.ruleset.Resume(saved), 1, 99
	second.step(t)

	expect(t, "puts, from what the action left", second.puts, []int64{2})
	expect(t, "value as last read", second.state.LastRead(0), controller.Int(0))
	expect(t, "memory", second.memory(), values{"half": controller.Double(4), "word": controller.String(`"1"`)})
}

func TestAnotherRulesetTakesCellsByNameAndType(t *testing.T) {
	r := newRig(t, definition{
		Reads: []controller.Read{{Field: "box.b", Every: 10}},
		Memory: cells{
			{Name: "new", Initial: controller.Int(1)},
			{Name: "retyped", Initial: controller.Bool(true)},
			{Name: "kept", Initial: controller.Int(0)},
		},
		Rules: rules{{Name: "copy", When: "true", Do: "put(box.b)"}},
	})
	r.state = r.ruleset.Resume(controller.Snapshot{
		Memory: values{"kept": controller.Int(5), "retyped": controller.Int(0), "gone": controller.Int(9)},
	})
	r.round, r.b = 3, 8
	r.step(t)

	expect(t, "memory", r.memory(), values{"new": controller.Int(1), "retyped": controller.Bool(true), "kept": controller.Int(5)})
	expect(t, "a field never read is read out of turn", r.puts, []int64{8})
}
