package controller

import (
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// errMissing is the value of a missing name to the interpreter. CEL carries an error through
// every operator but has(), and but && and || where the other side settles the result.
var errMissing = errors.New("a value is missing")

// An expression is checked CEL, ready to run over a frame.
type expression struct {
	kind    Type
	program cel.Program
	names   []*symbol
	// cost is CEL's estimate of the most operations that the expression can take.
	cost int64

	// owner opens the message of an error, as in: rule "grow".
	owner string
}

// interpret returns the zero Value if the expression needs something that is missing.
func (e *expression) interpret(d *Decision) (Value, error) {
	result, _, err := e.program.Eval(&activation{names: e.names, decision: d})
	if errors.Is(err, errMissing) {
		return Value{}, nil
	}

	if err != nil {
		return Value{}, err
	}

	value := fromCEL(result)
	if value.kind != e.kind {
		return Value{}, fmt.Errorf("the result %v is not %s", result, describeType(e.kind))
	}

	return value, value.checkStorable()
}

// fromCEL returns the zero Value for what no Value can hold.
func fromCEL(value ref.Val) Value {
	switch value := value.(type) {
	case types.Bool:
		return Bool(bool(value))
	case types.Int:
		return Int(int64(value))
	case types.Double:
		return Double(float64(value))
	case types.String:
		return String(string(value))
	default:
		return Value{}
	}
}

// An activation shows a frame to CEL's interpreter.
type activation struct {
	names    []*symbol
	decision *Decision
}

func (a *activation) ResolveName(name string) (any, bool) {
	for _, symbol := range a.names {
		if symbol.name != strings.TrimPrefix(name, ".") {
			continue
		}

		switch value := a.decision.valueOf(symbol); value.kind {
		case BoolType:
			return types.Bool(value.number != 0), true
		case IntType:
			return types.Int(value.number), true
		case DoubleType:
			return types.Double(value.Double()), true
		case StringType:
			return types.String(value.text), true
		default:
			return types.WrapErr(errMissing), true
		}
	}

	return nil, false
}

func (*activation) Parent() cel.Activation { return nil }
