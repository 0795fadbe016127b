package controller

import (
	"math"
	"strings"
	"unicode/utf8"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
)

// What the macros math.least and math.greatest become.
const (
	leastFunction    = "math.@min"
	greatestFunction = "math.@max"
)

// A function is an operation that rules use too seldom for it to have an opcode. It takes
// and returns values as slots hold them, and returns false where CEL might report an error.
type function func(d *Decision, a, b int64) (result int64, ok bool)

// operation returns the instruction for one of CEL's functions whose arguments are all of one type, or nil if there is none.
func operation(name string, kind Type) *instruction {
	switch kind {
	case IntType:
		return integerOperation(name)
	case DoubleType:
		return doubleOperation(name)
	case StringType:
		return textOperation(name)
	default:
		return nil
	}
}

func integerOperation(name string) *instruction {
	switch name {
	case overloads.TypeConvertInt:
		return &instruction{op: opMove}
	case overloads.TypeConvertDouble:
		return &instruction{op: opToDouble}
	case operators.Add:
		return &instruction{op: opAdd}
	case operators.Subtract:
		return &instruction{op: opSubtract}
	case operators.Multiply:
		return &instruction{op: opMultiply}
	case operators.Divide:
		return &instruction{op: opDivide}
	case operators.Modulo:
		return &instruction{op: opModulo}
	case leastFunction:
		return &instruction{op: opMin}
	case greatestFunction:
		return &instruction{op: opMax}
	case operators.Negate:
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return -a, a != math.MinInt64 })
	case "math.abs":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return max(a, -a), a != math.MinInt64 })
	case "math.sign":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return bit(a > 0) - bit(a < 0), true })
	case "math.sqrt":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return toBits(math.Sqrt(float64(a))), a >= 0 })
	case "math.bitAnd":
		return call(func(_ *Decision, a, b int64) (int64, bool) { return a & b, true })
	case "math.bitOr":
		return call(func(_ *Decision, a, b int64) (int64, bool) { return a | b, true })
	case "math.bitXor":
		return call(func(_ *Decision, a, b int64) (int64, bool) { return a ^ b, true })
	case "math.bitNot":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return ^a, true })
	case "math.bitShiftLeft":
		return call(func(_ *Decision, a, b int64) (int64, bool) { return a << uint64(b), b >= 0 })
	case "math.bitShiftRight":
		return call(func(_ *Decision, a, b int64) (int64, bool) { return int64(uint64(a) >> uint64(b)), b >= 0 })
	default:
		return nil
	}
}

func doubleOperation(name string) *instruction {
	switch name {
	case overloads.TypeConvertInt:
		return &instruction{op: opToInt}
	case overloads.TypeConvertDouble:
		return &instruction{op: opMoveDouble}
	case operators.Add:
		return &instruction{op: opAddDouble}
	case operators.Subtract:
		return &instruction{op: opSubtractDouble}
	case operators.Multiply:
		return &instruction{op: opMultiplyDouble}
	case operators.Divide:
		return &instruction{op: opDivideDouble}
	case leastFunction:
		return &instruction{op: opMinDouble}
	case greatestFunction:
		return &instruction{op: opMaxDouble}
	case "math.abs":
		return &instruction{op: opAbsDouble}
	case "math.ceil":
		return &instruction{op: opCeil}
	case "math.floor":
		return &instruction{op: opFloor}
	case operators.Negate:
		return callOnDouble(func(x float64) float64 { return -x })
	case "math.sign":
		return callOnDouble(func(x float64) float64 { return float64(bit(x > 0) - bit(x < 0)) })
	case "math.round":
		return callOnDouble(math.Round)
	case "math.trunc":
		return callOnDouble(math.Trunc)
	case "math.sqrt":
		return callOnDouble(math.Sqrt)
	case "math.isInf", "math.isNaN":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return 0, isFinite(a) })
	case "math.isFinite":
		return call(func(_ *Decision, a, _ int64) (int64, bool) { return 1, isFinite(a) })
	default:
		return nil
	}
}

func textOperation(name string) *instruction {
	switch name {
	case overloads.Size:
		return callOnTexts(func(a, _ string) int64 { return int64(utf8.RuneCountInString(a)) })
	case overloads.Contains:
		return callOnTexts(func(a, b string) int64 { return bit(strings.Contains(a, b)) })
	case overloads.StartsWith:
		return callOnTexts(func(a, b string) int64 { return bit(strings.HasPrefix(a, b)) })
	case overloads.EndsWith:
		return callOnTexts(func(a, b string) int64 { return bit(strings.HasSuffix(a, b)) })
	default:
		return nil
	}
}

func call(f function) *instruction { return &instruction{op: opCall, function: f} }

func callOnDouble(f func(float64) float64) *instruction {
	return call(func(_ *Decision, a, _ int64) (int64, bool) {
		result := toBits(f(toDouble(a)))

		return result, isFinite(a) && isFinite(result)
	})
}

func callOnTexts(f func(a, b string) int64) *instruction {
	return call(func(d *Decision, a, b int64) (int64, bool) {
		vocabulary := &d.ruleset.vocabulary

		return f(d.words.text(vocabulary, a), d.words.text(vocabulary, b)), true
	})
}

// moveText copies a symbol's string, if that is short enough to store.
func moveText(from *symbol) *instruction {
	return call(func(d *Decision, _, _ int64) (int64, bool) {
		value := d.valueOf(from)

		return d.number(value), len(value.text) <= maxStringBytes
	})
}
