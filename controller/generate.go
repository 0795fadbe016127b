package controller

import (
	"slices"

	"cel.dev/cel-go/common/ast"
)

// A step updates a window if it has one, and otherwise assigns a cell or a value.
type step struct {
	window      *window
	target      *symbol
	when, value *expression
}

// A generator writes the instructions of a round. It works from the end to the start: each method takes
// the instructions that are to follow, and returns the first of its own. So there are no labels and no jumps.
type generator struct {
	*Ruleset

	scope     *scope
	constants map[int64]slot
}

// generate gives r its instructions, and adds their constants and temporaries to its frame.
func generate(r *Ruleset, s *scope, steps []step) {
	g := generator{Ruleset: r, scope: s, constants: map[int64]slot{}}
	end := g.emit(&instruction{op: opEnd})

	r.start, r.setup = end, end
	for i := range slices.Backward(r.rules) {
		r.start = g.rule(i, r.start, end)
	}

	for _, step := range slices.Backward(steps) {
		r.start = g.step(step, r.start)
	}
}

func (g *generator) step(s step, next *instruction) *instruction {
	switch {
	case s.window != nil:
		return g.window(s.window, next)
	case int(s.target.slot) < g.stored: // a cell, which keeps its value if the new one is missing
		return g.evaluate(s.value, s.target.slot, next, next)
	default:
		return g.assign(s.when, s.value, s.target.slot, next)
	}
}

func (g *generator) window(w *window, next *instruction) *instruction {
	enter := func(e *expression, next *instruction) *instruction {
		// The entry is often just a name, which needs no copy.
		if tree := g.scope.trees[e]; tree != nil && tree.Expr().Kind() == ast.IdentKind && e.kind == IntType {
			return g.emit(&instruction{op: opEnter, c: w.index, next: next, missing: next}, e.names[0].slot)
		}

		entry := g.newSlots(1)

		return g.evaluate(e, entry, g.emit(&instruction{op: opEnter, c: w.index, next: next}, entry), next)
	}

	if w.of != nil {
		next = g.require(w.when, enter(w.of, next), next)
	}

	if w.seed != nil {
		next = g.test(w.slot+wantsSeed, enter(w.seed, next), next, next)
	}

	return next
}

func (g *generator) rule(index int, next, end *instruction) *instruction {
	rule, then := &g.rules[index], next
	if rule.hold {
		then = end
	}

	then = g.emit(&instruction{op: opFire, c: slot(index), next: g.changes(rule, then)})
	rule.firstArg = g.newSlots(len(rule.args))

	for i, arg := range slices.Backward(rule.args) {
		then = g.evaluate(arg, rule.firstArg+slot(i), then, next)
	}

	return g.require(rule.when, then, next)
}

// changes computes all of a rule's entries and new values of cells aside, and then stores those that are not missing.
func (g *generator) changes(rule *rule, next *instruction) *instruction {
	changes := slices.Concat(rule.record, rule.set)
	aside := g.newSlots(len(changes))

	for i, change := range slices.Backward(changes) {
		op := opMove
		if i < len(rule.record) {
			op = opEnter
		}

		next = g.emit(&instruction{op: op, c: change.target, next: next, missing: next}, aside+slot(i))
	}

	for i, change := range slices.Backward(changes) {
		next = g.assign(nil, change.value, aside+slot(i), next)
	}

	return next
}

// assign puts a value in a slot. It makes the slot missing if the value is, or if the condition does not hold.
func (g *generator) assign(when, value *expression, into slot, next *instruction) *instruction {
	missing := g.emit(&instruction{op: opMiss, c: into, next: next})

	return g.require(when, g.evaluate(value, into, next, missing), missing)
}

// require goes on to holds if the condition is true or nil, and to otherwise if it is false or missing.
func (g *generator) require(condition *expression, holds, otherwise *instruction) *instruction {
	if condition == nil {
		return holds
	}

	result := g.newSlots(1)
	interpret := &instruction{op: opInterpret, expression: condition, c: result, missing: otherwise}
	interpret.next = g.test(result, holds, otherwise, otherwise)

	return g.translate(interpret, func(t *translation) *instruction { return t.branch(t.tree.Expr(), holds, otherwise, otherwise) })
}

// evaluate puts the expression's value in a slot. If the value is missing, it leaves the slot as it was.
func (g *generator) evaluate(e *expression, into slot, next, missing *instruction) *instruction {
	interpret := &instruction{op: opInterpret, expression: e, c: into, next: next, missing: missing}

	return g.translate(interpret, func(t *translation) *instruction { return t.value(t.tree.Expr(), into, next, missing) })
}

// translate returns the instructions that write makes of an expression, which fall back on interpret.
// If some part of the expression has no instruction, it returns interpret itself.
func (g *generator) translate(interpret *instruction, write func(*translation) *instruction) *instruction {
	const perInterpretedOperation = 10

	e, costBefore := interpret.expression, g.cost
	t := &translation{generator: g, tree: g.scope.trees[e], interpret: g.emit(interpret)}

	if t.tree != nil {
		if first := write(t); !t.incomplete {
			return first
		}
	}

	g.cost = costBefore + perInterpretedOperation*e.cost

	return interpret
}

// test branches on a slot that holds a boolean.
func (g *generator) test(boolean slot, yes, no, missing *instruction) *instruction {
	return g.emit(&instruction{op: opCompare, less: yes, next: no, greater: yes, missing: missing}, boolean, g.constant(Bool(false)))
}

// emit gives an instruction its operands. The machine loads two for each, so a constant stands in for none, and one serves as both.
func (g *generator) emit(in *instruction, operands ...slot) *instruction {
	if len(operands) == 0 {
		operands = []slot{g.constant(Int(0))}
	}

	in.a, in.b = operands[0], operands[len(operands)-1]
	in.operands = filterOf(in.a) | filterOf(in.b)
	g.cost++

	return in
}

// newSlots returns the first of count slots in a row.
func (g *generator) newSlots(count int) slot {
	g.frame = append(g.frame, make([]int64, count)...)

	return slot(len(g.frame) - count)
}

func (g *generator) constant(value Value) slot {
	number := g.constantOf(value)
	if _, found := g.constants[number]; !found {
		g.constants[number] = slot(len(g.frame))
		g.frame = append(g.frame, number)
	}

	return g.constants[number]
}
