package controller

import (
	"math"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// A translation turns one checked CEL tree into instructions.
type translation struct {
	*generator

	tree *ast.AST
	// interpret is where the instructions go if they fail.
	interpret *instruction
	// incomplete says that some part of the tree has no instruction, and so that none of them must run.
	incomplete bool
	// hoisting says that the instructions being written belong to the setup.
	hoisting bool
	// doublings counts the right sides of && and ||, around the present node, that are being written twice.
	doublings int
}

func (t *translation) kind(e ast.Expr) Type { return typeOf(t.tree.GetType(e.ID())) }

func (t *translation) giveUp() *instruction {
	t.incomplete = true

	return t.interpret
}

// value computes e into a slot. Only the last instruction on each path stores in it, and only what a state can hold.
func (t *translation) value(e ast.Expr, into slot, next, missing *instruction) *instruction {
	if from, isLeaf := t.leaf(e); isLeaf {
		return t.finish(t.move(e), into, next, missing, from)
	}

	if t.kind(e) == 0 || e.Kind() != ast.CallKind {
		return t.giveUp()
	}

	name, args := e.AsCall().FunctionName(), arguments(e.AsCall())

	switch {
	case t.canHoist(e):
		return t.finish(&instruction{op: opMoveDouble}, into, next, missing, t.hoist(e))
	case name == operators.Conditional:
		return t.branch(args[0], t.value(args[1], into, next, missing), t.value(args[2], into, next, missing), missing)
	case isBranch(name):
		store := func(b bool) *instruction {
			return t.finish(&instruction{op: opMove}, into, next, missing, t.constant(Bool(b)))
		}

		return t.branch(e, store(true), store(false), missing)
	case len(args) == 0 || slices.ContainsFunc(args, func(arg ast.Expr) bool { return t.kind(arg) != t.kind(args[0]) }):
		return t.giveUp()
	default:
		return t.apply(name, args, into, next, missing)
	}
}

// arguments lists what a call works on: its receiver too, and the items of the list that math.least and math.greatest take.
func arguments(call ast.CallExpr) []ast.Expr {
	switch name, args := call.FunctionName(), call.Args(); {
	case call.IsMemberFunction():
		return append([]ast.Expr{call.Target()}, args...)
	case (name == leastFunction || name == greatestFunction) && args[0].Kind() == ast.ListKind:
		return args[0].AsList().Elements()
	default:
		return args
	}
}

// leaf returns the slot of a name or a literal.
func (t *translation) leaf(e ast.Expr) (held slot, isLeaf bool) {
	if symbol := t.scope.lookUp(e); symbol != nil && e.Kind() == ast.IdentKind {
		return symbol.slot, true
	}

	if literal := fromCEL(e.AsLiteral()); literal.kind != 0 {
		return t.constant(literal), true
	}

	return 0, false
}

// canHoist reports whether e computes a double that is the same in every round.
func (t *translation) canHoist(e ast.Expr) bool {
	return !t.hoisting && e.Kind() == ast.CallKind && t.kind(e) == DoubleType && t.isFixed(e)
}

// isFixed reports whether e needs nothing but params and literals.
func (t *translation) isFixed(e ast.Expr) bool {
	switch e.Kind() {
	case ast.LiteralKind:
		return true
	case ast.CallKind:
		return !slices.ContainsFunc(arguments(e.AsCall()), func(arg ast.Expr) bool { return !t.isFixed(arg) })
	default:
		return t.scope.lookUp(e) != nil && t.isParam(t.scope.lookUp(e))
	}
}

// hoist leaves a fixed double to the ruleset's setup, and returns its slot. If the setup
// fails to compute it, the slot holds a NaN, on which every instruction fails in its turn.
func (t *translation) hoist(e ast.Expr) slot {
	held, costBefore := t.newSlots(1), t.cost
	failed := t.emit(&instruction{op: opMove, c: held, next: t.setup}, t.constant(Double(math.NaN())))
	inSetup := translation{generator: t.generator, tree: t.tree, interpret: failed, hoisting: true}

	t.setup = inSetup.value(e, held, t.setup, failed)
	t.incomplete, t.cost = t.incomplete || inSetup.incomplete, costBefore

	return held
}

// move returns the instruction that copies a leaf, or nil for a literal that is too long to store.
func (t *translation) move(leaf ast.Expr) *instruction {
	switch symbol := t.scope.lookUp(leaf); {
	case t.kind(leaf) == DoubleType:
		return &instruction{op: opMoveDouble}
	case t.kind(leaf) == StringType && symbol != nil && int(symbol.slot) < len(t.schema.Fields):
		return moveText(symbol)
	case fromCEL(leaf.AsLiteral()).checkStorable() != nil:
		return nil
	default:
		return &instruction{op: opMove}
	}
}

// finish completes an instruction that stores a result. It gives up if there is none.
func (t *translation) finish(in *instruction, into slot, next, missing *instruction, operands ...slot) *instruction {
	if in == nil {
		return t.giveUp()
	}

	in.c, in.next, in.missing, in.fail = into, next, missing, t.interpret

	return t.emit(in, operands...)
}

// An operand is the slot that an instruction reads, and a function that puts before an instruction whatever fills that slot.
type operand struct {
	slot slot
	fill func(next *instruction) *instruction
}

// operand leaves a name or a literal where it is, unless its slot holds an index into OneOf.
func (t *translation) operand(e ast.Expr, missing *instruction) operand {
	if held, isLeaf := t.leaf(e); isLeaf && len(t.oneOf(e)) == 0 {
		return inPlace(held)
	}

	held := t.newSlots(1)

	return operand{held, func(next *instruction) *instruction { return t.value(e, held, next, missing) }}
}

// secondOperand leaves a hoisted double where it is too. A first one has to be
// checked before the second is looked at, since in CEL its error wins over a missing second.
func (t *translation) secondOperand(e ast.Expr, missing *instruction) operand {
	if t.canHoist(e) {
		return inPlace(t.hoist(e))
	}

	return t.operand(e, missing)
}

func inPlace(held slot) operand {
	return operand{held, func(next *instruction) *instruction { return next }}
}

// result is the operand that an instruction computes from two others, or from one that is given twice.
func (t *translation) result(in *instruction, a, b operand, missing *instruction) operand {
	held := t.newSlots(1)

	return operand{held, func(next *instruction) *instruction {
		return a.fill(b.fill(t.finish(in, held, next, missing, a.slot, b.slot)))
	}}
}

func (t *translation) oneOf(e ast.Expr) []string {
	if symbol := t.scope.lookUp(e); symbol != nil && symbol.kind == StringType {
		return symbol.oneOf
	}

	return nil
}

// apply computes a function of arguments of one type. It takes more than two in pairs, from the left.
func (t *translation) apply(name string, args []ast.Expr, into slot, next, missing *instruction) *instruction {
	kind, last := t.kind(args[0]), len(args)-1
	a := t.operand(args[0], missing)
	b := inPlace(a.slot)

	for i := 1; i <= last; i++ {
		b = t.secondOperand(args[i], missing)
		if i < last {
			a = t.result(operation(name, kind), a, b, missing)
		}
	}

	return a.fill(b.fill(t.finish(operation(name, kind), into, next, missing, a.slot, b.slot)))
}

// isBranch reports whether a function gives its result by the instruction that follows, and not in a slot.
func isBranch(name string) bool {
	switch name {
	case operators.LogicalNot, operators.LogicalAnd, operators.LogicalOr, operators.Conditional, operators.In, hasFunction,
		operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return true
	default:
		return false
	}
}

// branch goes on to yes, no or missing, by the value of the boolean e.
func (t *translation) branch(e ast.Expr, yes, no, missing *instruction) *instruction {
	name, args := e.AsCall().FunctionName(), e.AsCall().Args()

	switch {
	case t.kind(e) != BoolType:
		return t.giveUp()
	case !isBranch(name):
		boolean := t.operand(e, missing)

		return boolean.fill(t.test(boolean.slot, yes, no, missing))
	case name == hasFunction && t.scope.lookUp(args[0]) != nil:
		return t.test(t.scope.lookUp(args[0]).slot, yes, yes, no)
	case name == hasFunction:
		return t.giveUp()
	case name == operators.LogicalNot:
		return t.branch(args[0], no, yes, missing)
	case name == operators.Conditional:
		return t.branch(args[0], t.branch(args[1], yes, no, missing), t.branch(args[2], yes, no, missing), missing)
	case name == operators.LogicalAnd:
		return t.either(args, no, yes, missing, func(side ast.Expr, settled, open, missing *instruction) *instruction {
			return t.branch(side, open, settled, missing)
		})
	case name == operators.LogicalOr:
		return t.either(args, yes, no, missing, t.branch)
	case name == operators.In:
		return t.membership(args[0], args[1], yes, no, missing)
	default:
		return t.compare(name, args[0], args[1], yes, no, missing)
	}
}

// A sideWriter writes one side of && or ||, which either settles the result or leaves it open.
type sideWriter func(side ast.Expr, settled, open, missing *instruction) *instruction

// either is branch for && and ||. The right side can settle the result even if the left is missing.
func (t *translation) either(sides []ast.Expr, settled, open, missing *instruction, write sideWriter) *instruction {
	// Deeper nests than this leave a missing left side to the interpreter, or the code could grow exponentially.
	const maxDoublings = 4

	var right, afterMissing *instruction

	switch {
	case missing == settled:
		right, afterMissing = write(sides[1], settled, open, missing), missing
	case missing == open:
		right = write(sides[1], settled, open, missing)
		afterMissing = right
	case t.doublings == maxDoublings:
		right, afterMissing = write(sides[1], settled, open, missing), t.interpret
	default:
		t.doublings++
		right, afterMissing = write(sides[1], settled, open, missing), write(sides[1], settled, missing, missing)
		t.doublings--
	}

	return write(sides[0], settled, right, afterMissing)
}

// membership covers NAME in [LITERAL, ...].
func (t *translation) membership(item, list ast.Expr, yes, no, missing *instruction) *instruction {
	if item.Kind() != ast.IdentKind || list.Kind() != ast.ListKind || list.AsList().Size() == 0 {
		return t.giveUp()
	}

	for _, element := range slices.Backward(list.AsList().Elements()) {
		if element.Kind() != ast.LiteralKind || t.kind(element) != t.kind(item) {
			return t.giveUp()
		}

		no = t.compare(operators.Equals, item, element, yes, no, missing)
	}

	return no
}

func (t *translation) compare(operator string, left, right ast.Expr, yes, no, missing *instruction) *instruction {
	in := &instruction{op: opCompare, missing: missing, fail: t.interpret}
	follows := func(holdsFor ...string) *instruction {
		if slices.Contains(holdsFor, operator) {
			return yes
		}

		return no
	}

	in.less = follows(operators.Less, operators.LessEquals, operators.NotEquals)
	in.next = follows(operators.Equals, operators.LessEquals, operators.GreaterEquals)
	in.greater = follows(operators.Greater, operators.GreaterEquals, operators.NotEquals)

	a, b := t.operand(left, missing), t.secondOperand(right, missing)
	word := slices.Index(t.oneOf(left), fromCEL(right.AsLiteral()).text)

	switch leftKind, rightKind := t.kind(left), t.kind(right); {
	case leftKind == IntType && rightKind == DoubleType:
		in.op, a = opCompareDouble, t.result(&instruction{op: opToDouble}, a, inPlace(a.slot), missing)
	case leftKind == DoubleType && rightKind == IntType:
		in.op, b = opCompareDouble, t.result(&instruction{op: opToDouble}, b, inPlace(b.slot), missing)
	case leftKind == DoubleType:
		in.op = opCompareDouble
	case leftKind == StringType && operator != operators.Equals && operator != operators.NotEquals:
		order := callOnTexts(func(a, b string) int64 { return int64(strings.Compare(a, b)) })
		a, b = t.result(order, a, b, missing), inPlace(t.constant(Int(0)))
	case word >= 0 && right.Kind() == ast.LiteralKind:
		// The field's slot is an index into its OneOf, which saves finding the word.
		a, b = inPlace(t.scope.lookUp(left).slot), inPlace(t.constant(Int(int64(word))))
	}

	t.emit(in, a.slot, b.slot)

	// A comparison of the same slots that follows, as in a rule's opposite, has its answer already.
	repeats := func(next *instruction) bool { return next.op == in.op && next.a == in.a && next.b == in.b }
	if repeats(in.less) {
		in.less = in.less.less
	}

	if repeats(in.next) {
		in.next = in.next.next
	}

	if repeats(in.greater) {
		in.greater = in.greater.greater
	}

	return a.fill(b.fill(in))
}
