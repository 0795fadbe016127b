package controller

import (
	"math"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
)

// A shortcut computes an integer, or a boolean as 0 or 1, without CEL's
// interpreter and without allocating. It covers what rules mostly are: integer
// arithmetic, comparisons and logic.
//
// It never reports an error. Where CEL might, it gives up, and the interpreter
// runs the expression instead: CEL alone defines what an expression means.
type shortcut func(frame []Value) (result int64, ok bool)

// shortcuts builds shortcuts for the nodes of one checked tree.
type shortcuts struct {
	tree  *ast.AST
	slots map[string]int
}

// build returns nil if some part of node has no shortcut.
func (s shortcuts) build(node ast.Expr) shortcut {
	if kind := s.tree.GetType(node.ID()).Kind(); kind != types.IntKind && kind != types.BoolKind {
		return nil
	}

	switch node.Kind() {
	case ast.IdentKind:
		if slot, found := s.slots[node.AsIdent()]; found {
			return func(frame []Value) (int64, bool) { return frame[slot].number, true }
		}
	case ast.LiteralKind:
		number := bit(node.AsLiteral() == types.True)
		if n, ok := node.AsLiteral().(types.Int); ok {
			number = int64(n)
		}

		return func([]Value) (int64, bool) { return number, true }
	case ast.CallKind:
		return s.call(node.AsCall())
	}

	return nil
}

func (s shortcuts) call(call ast.CallExpr) shortcut {
	if match := s.stringMatch(call); match != nil {
		return match
	}

	args := make([]shortcut, len(call.Args()))
	for i, arg := range call.Args() {
		if args[i] = s.build(arg); args[i] == nil {
			return nil
		}
	}

	always := func(n int64) shortcut { return func([]Value) (int64, bool) { return n, true } }

	switch function := call.FunctionName(); {
	case function == operators.Conditional:
		return choose(args[0], args[1], args[2])
	case function == operators.LogicalAnd:
		return choose(args[0], args[1], always(0))
	case function == operators.LogicalOr:
		return choose(args[0], always(1), args[1])
	case function == operators.LogicalNot:
		return choose(args[0], always(0), always(1))
	case function == operators.Negate:
		return combine(subtract, always(0), args[0])
	case len(args) == 2:
		return combine(binaryOperator(function), args[0], args[1])
	default:
		return nil
	}
}

// stringMatch covers NAME == "text" and NAME != "text".
func (s shortcuts) stringMatch(call ast.CallExpr) shortcut {
	equal := call.FunctionName() == operators.Equals
	if !equal && call.FunctionName() != operators.NotEquals {
		return nil
	}

	slot, isName := s.slots[call.Args()[0].AsIdent()]
	text, isText := call.Args()[1].AsLiteral().(types.String)

	if !isName || !isText {
		return nil
	}

	return func(frame []Value) (int64, bool) { return bit((frame[slot].text == string(text)) == equal), true }
}

func choose(condition, then, otherwise shortcut) shortcut {
	return func(frame []Value) (int64, bool) {
		holds, ok := condition(frame)

		switch {
		case !ok:
			return 0, false
		case holds != 0:
			return then(frame)
		default:
			return otherwise(frame)
		}
	}
}

type operator func(a, b int64) (result int64, ok bool)

func combine(apply operator, left, right shortcut) shortcut {
	if apply == nil {
		return nil
	}

	return func(frame []Value) (int64, bool) {
		a, leftOK := left(frame)
		b, rightOK := right(frame)

		if !leftOK || !rightOK {
			return 0, false
		}

		return apply(a, b)
	}
}

func binaryOperator(function string) operator {
	switch function {
	case operators.Equals:
		return func(a, b int64) (int64, bool) { return bit(a == b), true }
	case operators.NotEquals:
		return func(a, b int64) (int64, bool) { return bit(a != b), true }
	case operators.Less:
		return func(a, b int64) (int64, bool) { return bit(a < b), true }
	case operators.LessEquals:
		return func(a, b int64) (int64, bool) { return bit(a <= b), true }
	case operators.Greater:
		return func(a, b int64) (int64, bool) { return bit(a > b), true }
	case operators.GreaterEquals:
		return func(a, b int64) (int64, bool) { return bit(a >= b), true }
	case operators.Add:
		return func(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) }
	case operators.Subtract:
		return subtract
	case operators.Multiply:
		return func(a, b int64) (int64, bool) { return a * b, isSmall(a) && isSmall(b) }
	case operators.Divide:
		return func(a, b int64) (int64, bool) { return a / max(b, 1), b > 0 }
	case operators.Modulo:
		return func(a, b int64) (int64, bool) { return a % max(b, 1), b > 0 }
	case "math.@min":
		return func(a, b int64) (int64, bool) { return min(a, b), true }
	case "math.@max":
		return func(a, b int64) (int64, bool) { return max(a, b), true }
	default:
		return nil
	}
}

func subtract(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) }

// isSmall reports whether a product of two such numbers cannot overflow.
func isSmall(n int64) bool { return math.MinInt32 <= n && n <= math.MaxInt32 }
