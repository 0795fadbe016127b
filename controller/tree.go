package controller

import (
	"slices"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
)

// A form is the shape of a node.
type form uint8

const (
	formLiteral form = iota
	formName         // the slot of symbol, as it is held
	formHas          // whether symbol is present
	formNot
	formAnd
	formOr
	formChoice    // args[0] ? args[1] : args[2]
	formCompare   // op is the jump that is taken if the comparison holds
	formOperation // op computes the result
)

// A node is part of an expression, in the terms of the instructions. A tree never changes.
type node struct {
	form form
	op   opcode
	// function is the one that opNumber or opText calls.
	function function
	literal  Value
	symbol   *symbol
	args     []*node
}

func literal(value Value) *node { return &node{form: formLiteral, literal: value} }

func operation(op opcode, args ...*node) *node { return &node{form: formOperation, op: op, args: args} }

// A lowering turns one checked CEL tree into nodes.
type lowering struct {
	scope   *scope
	checked *ast.AST
}

func (l lowering) kind(e ast.Expr) Type { return typeOf(l.checked.GetType(e.ID())) }

// lower returns nil if some part of e has no instruction.
func (l lowering) lower(e ast.Expr) *node {
	switch {
	case l.kind(e) == 0:
		return nil
	case e.Kind() == ast.CallKind:
		return l.call(e.AsCall())
	case e.Kind() == ast.IdentKind && l.scope.lookUp(e) != nil:
		name := &node{form: formName, symbol: l.scope.lookUp(e)}
		if len(name.symbol.oneOf) > 0 && name.symbol.kind == StringType {
			return operation(opWord, name)
		}

		return name
	}

	switch value := e.AsLiteral().(type) {
	case types.Bool:
		return literal(Bool(bool(value)))
	case types.Int:
		return literal(Int(int64(value)))
	case types.Double:
		return literal(Double(float64(value)))
	case types.String:
		return literal(String(string(value)))
	default:
		return nil
	}
}

func (l lowering) call(call ast.CallExpr) *node {
	name, operands := call.FunctionName(), call.Args()

	switch {
	case name == hasFunction && l.scope.lookUp(operands[0]) != nil:
		return &node{form: formHas, symbol: l.scope.lookUp(operands[0])}
	case name == operators.In:
		return l.membership(operands[0], operands[1])
	case call.IsMemberFunction():
		operands = append([]ast.Expr{call.Target()}, operands...)
	case (name == "math.@min" || name == "math.@max") && operands[0].Kind() == ast.ListKind:
		operands = operands[0].AsList().Elements()
	}

	args, kinds := make([]*node, len(operands)), make([]Type, len(operands))
	for i, operand := range operands {
		if args[i], kinds[i] = l.lower(operand), l.kind(operand); args[i] == nil {
			return nil
		}
	}

	switch name {
	case operators.LogicalNot:
		return &node{form: formNot, args: args}
	case operators.LogicalAnd:
		return &node{form: formAnd, args: args}
	case operators.LogicalOr:
		return &node{form: formOr, args: args}
	case operators.Conditional:
		return &node{form: formChoice, args: args}
	case operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals:
		return comparison(name, args[0], args[1], kinds[0], kinds[1])
	}

	if len(args) == 0 || slices.Min(kinds) != slices.Max(kinds) {
		return nil
	}

	return arithmetic(signature{name, kinds[0]}, args)
}

// membership covers NAME in [LITERAL, ...].
func (l lowering) membership(item, list ast.Expr) *node {
	name := l.lower(item)
	if name == nil || item.Kind() != ast.IdentKind || list.Kind() != ast.ListKind {
		return nil
	}

	var result *node

	for _, element := range list.AsList().Elements() {
		if element.Kind() != ast.LiteralKind || l.kind(element) != l.kind(item) {
			return nil
		}

		equal := comparison(operators.Equals, name, l.lower(element), l.kind(item), l.kind(item))
		if result != nil {
			equal = &node{form: formOr, args: []*node{result, equal}}
		}

		result = equal
	}

	return result
}

func comparison(operator string, left, right *node, leftKind, rightKind Type) *node {
	op := opIfEqual + opcode(slices.Index([]string{
		operators.Equals, operators.NotEquals, operators.Less, operators.GreaterEquals, operators.Greater, operators.LessEquals,
	}, operator))

	switch {
	case leftKind == DoubleType || rightKind == DoubleType:
		op += opIfEqualDouble - opIfEqual

		if leftKind == IntType {
			left = operation(opToDouble, left)
		} else if rightKind == IntType {
			right = operation(opToDouble, right)
		}
	case leftKind == StringType && op > opIfNotEqual:
		left, right = &node{form: formOperation, op: opText, function: compareText, args: []*node{left, right}}, literal(Int(0))
	case left.op == opWord && right.form == formLiteral:
		// The field's slot is an index into its OneOf, which saves finding the word.
		if index := slices.Index(left.args[0].symbol.oneOf, right.literal.text); index >= 0 {
			left, right = left.args[0], literal(Int(int64(index)))
		}
	}

	return &node{form: formCompare, op: op, args: []*node{left, right}}
}

// A signature is a function's name and the one type of all its arguments.
type signature struct {
	name string
	kind Type
}

func arithmetic(s signature, args []*node) *node {
	switch s {
	case signature{overloads.TypeConvertInt, IntType}, signature{overloads.TypeConvertDouble, DoubleType}:
		return args[0]
	case signature{operators.Negate, IntType}:
		return operation(opSubtract, literal(Int(0)), args[0])
	case signature{"math.sqrt", IntType}:
		return arithmetic(signature{s.name, DoubleType}, []*node{operation(opToDouble, args[0])})
	}

	if f, found := functionOf(s); found {
		if s.kind == StringType {
			return &node{form: formOperation, op: opText, function: f, args: args}
		}

		return &node{form: formOperation, op: opNumber, function: f, args: args}
	}

	if op, found := unaryOpcode(s); found {
		return operation(op, args[0])
	}

	op, found := binaryOpcode(s)
	if !found {
		return nil
	}

	result := args[0]
	for _, arg := range args[1:] {
		result = operation(op, result, arg)
	}

	return result
}

func unaryOpcode(s signature) (op opcode, found bool) {
	op, found = map[signature]opcode{
		{overloads.TypeConvertDouble, IntType}: opToDouble,
		{overloads.TypeConvertInt, DoubleType}: opToInt,
		{operators.Negate, DoubleType}:         opNegateDouble,
		{"math.abs", DoubleType}:               opAbsDouble,
		{"math.ceil", DoubleType}:              opCeil,
		{"math.floor", DoubleType}:             opFloor,
	}[s]

	return op, found
}

func binaryOpcode(s signature) (op opcode, found bool) {
	op, found = map[signature]opcode{
		{operators.Add, IntType}:         opAdd,
		{operators.Subtract, IntType}:    opSubtract,
		{operators.Multiply, IntType}:    opMultiply,
		{operators.Divide, IntType}:      opDivide,
		{operators.Modulo, IntType}:      opModulo,
		{"math.@min", IntType}:           opMin,
		{"math.@max", IntType}:           opMax,
		{operators.Add, DoubleType}:      opAddDouble,
		{operators.Subtract, DoubleType}: opSubtractDouble,
		{operators.Multiply, DoubleType}: opMultiplyDouble,
		{operators.Divide, DoubleType}:   opDivideDouble,
		{"math.@min", DoubleType}:        opMinDouble,
		{"math.@max", DoubleType}:        opMaxDouble,
	}[s]

	return op, found
}
