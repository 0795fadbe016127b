package controller

import (
	"math"
	"slices"
)

// anywhere asks for a value in whichever slot is cheapest.
const anywhere slot = math.MaxUint32

// value writes the instructions that compute n, and returns the slot of the result. That is into,
// unless into is anywhere. Only the last instruction on each path stores in it.
func (g *generator) value(n *node, into slot, missing label) slot {
	if n.form == formLiteral || n.form == formName {
		held := g.leaf(n, missing)
		if into == anywhere {
			return held
		}

		g.emit(instruction{op: opMove, a: held, c: into})

		return into
	}

	if into == anywhere {
		into = g.temporary()
	}

	switch n.form {
	case formOperation:
		a, b := g.operands(n, missing)
		g.emit(instruction{op: n.op, function: n.function, a: a, b: b, c: into, fail: g.fail})
	case formChoice:
		g.choose(n.args[0], missing, func(arm int) { g.value(n.args[arm], into, missing) })
	default:
		g.choose(n, missing, func(arm int) { g.value(literal(Bool(arm == 1)), into, missing) })
	}

	return into
}

func (g *generator) leaf(n *node, missing label) slot {
	if n.form == formLiteral {
		return g.constant(g.constantOf(n.literal))
	}

	if !g.isPresent(n.symbol) {
		g.emit(instruction{op: opIfNotEqual, a: g.missingFlag(n.symbol), b: g.constant(0), c: missing})
		g.present = append(g.present, n.symbol.slot)
	}

	return n.symbol.slot
}

func (g *generator) isPresent(s *symbol) bool {
	return !g.mayMiss[s.slot] || slices.Contains(g.present, s.slot)
}

// operands returns the same slot twice for a node of one argument.
func (g *generator) operands(n *node, missing label) (a, b slot) {
	a = g.value(n.args[0], anywhere, missing)
	if len(n.args) == 1 {
		return a, a
	}

	return a, g.value(n.args[1], anywhere, missing)
}

// choose writes arm 1 for when the condition holds, and arm 2 for when it does not.
func (g *generator) choose(condition *node, missing label, write func(arm int)) {
	otherwise, done, known := g.newLabel(), g.newLabel(), len(g.present)

	g.branch(condition, false, otherwise, missing)
	g.assume(condition, true)
	write(1)
	g.jump(done)
	g.present = g.present[:known]

	g.place(otherwise)
	g.assume(condition, false)
	write(2)
	g.place(done)
	g.present = g.present[:known]
}

// branch writes the instructions that jump to target if the boolean n equals want, and otherwise go on.
func (g *generator) branch(n *node, want bool, target, missing label) {
	known := len(g.present)
	jumpIf := func(in instruction) {
		if in.c = target; !want {
			in.op = in.op.opposite()
		}

		g.emit(in)
	}

	switch {
	case n.form == formLiteral, n.form == formHas && g.isPresent(n.symbol):
		if holds := n.form == formHas || n.literal.number != 0; holds == want {
			g.jump(target)
		}
	case n.form == formHas:
		jumpIf(instruction{op: opIfEqual, a: g.missingFlag(n.symbol), b: g.constant(0)})
	case n.form == formNot:
		g.branch(n.args[0], !want, target, missing)
	case n.form == formAnd, n.form == formOr:
		g.logical(n, want, target, missing)
	case n.form == formCompare:
		a, b := g.operands(n, missing)
		jumpIf(instruction{op: n.op, a: a, b: b, fail: g.fail})
	default:
		jumpIf(instruction{op: opIfNotEqual, a: g.value(n, anywhere, missing), b: g.constant(0)})
	}

	g.present = g.present[:known]
}

// logical is branch for && and ||. Either side can settle the result, even if the other is missing.
func (g *generator) logical(n *node, want bool, target, missing label) {
	settling, after := n.form == formOr, g.newLabel()
	defer g.place(after)

	settled := target
	if want != settling {
		settled = after
	}

	leftMissing := missing
	if settled != missing {
		leftMissing = g.newLabel()
	}

	g.branch(n.args[0], settling, settled, leftMissing)

	if leftMissing == missing || !g.used[leftMissing] {
		g.assume(n.args[0], !settling)
		g.branch(n.args[1], want, target, missing)

		return
	}

	wasMissing, right := g.temporary(), g.newLabel()
	g.rare = append(g.rare, func() {
		g.place(leftMissing)
		g.emit(instruction{op: opMove, a: g.constant(1), c: wasMissing})
		g.jump(right)
	})

	g.emit(instruction{op: opMove, a: g.constant(0), c: wasMissing})
	g.place(right)
	g.branch(n.args[1], settling, settled, missing)
	g.emit(instruction{op: opIfNotEqual, a: wasMissing, b: g.constant(0), c: missing})

	if want != settling {
		g.jump(target)
	}
}

// assume notes the symbols that must be present for the boolean n to have this result.
func (g *generator) assume(n *node, result bool) {
	switch n.form {
	case formHas:
		if result {
			g.present = append(g.present, n.symbol.slot)
		}
	case formNot:
		g.assume(n.args[0], !result)
	case formAnd, formOr:
		if result == (n.form == formAnd) {
			g.assume(n.args[0], result)
			g.assume(n.args[1], result)
		}
	default:
		g.assumeComputed(n)
	}
}

// assumeComputed notes the symbols without which n would be missing.
func (g *generator) assumeComputed(n *node) {
	switch n.form {
	case formName:
		if !g.isPresent(n.symbol) {
			g.present = append(g.present, n.symbol.slot)
		}
	case formCompare, formOperation:
		for _, arg := range n.args {
			g.assumeComputed(arg)
		}
	}
}

// fold returns n with the params put in, and with every part that needs nothing else computed.
func (g *generator) fold(n *node) *node {
	switch {
	case n.form == formName && g.isParam(n.symbol.slot):
		return literal(g.params[n.symbol.slot-g.paramSlot].Default)
	case n.form == formName && g.fixed[n.symbol.slot] != nil:
		return g.fixed[n.symbol.slot]
	case n.form == formHas && !g.mayMiss[n.symbol.slot]:
		return literal(Bool(true))
	case len(n.args) == 0:
		return n
	}

	folded := *n
	folded.args = make([]*node, len(n.args))

	for i, arg := range n.args {
		folded.args[i] = g.fold(arg)
	}

	first, last := folded.args[0], folded.args[len(n.args)-1]

	switch {
	case n.form == formAnd || n.form == formOr:
		return foldLogical(&folded)
	case first.form != formLiteral:
	case n.form == formChoice:
		return folded.args[2-first.literal.number]
	case n.form == formNot:
		return literal(Bool(first.literal.number == 0))
	case last.form == formLiteral:
		if result, ok := foldOperation(n, g.constantOf(first.literal), g.constantOf(last.literal)); ok {
			return literal(Int(result))
		}
	}

	return &folded
}

func foldLogical(n *node) *node {
	for i, side := range n.args {
		switch {
		case side.form != formLiteral:
		case side.literal.number == bit(n.form == formOr):
			return side
		default:
			return n.args[1-i]
		}
	}

	return n
}

// foldOperation runs n's one instruction, and returns the result as a slot holds it. It returns false if that fails.
func foldOperation(n *node, a, b int64) (result int64, ok bool) {
	if n.op == opNumber {
		return n.function.ofNumbers(a, b)
	}

	if n.op == opText || n.op == opWord {
		return 0, false
	}

	// The instruction goes on to address 1 or fails to address 3, and its c is both slot 2 and address 2.
	code := []instruction{{op: n.op, a: 0, b: 1, c: 2, fail: 3}, {op: opEnd}, {op: opEnd}, {op: opEnd}}
	frame := []int64{a, b, 0}

	links := bind(nil, code, frame)

	stop := compute(&links[0])
	if stop == &links[2] {
		return 1, true
	}

	return frame[2], stop == &links[1]
}
