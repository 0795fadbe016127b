package controller

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
)

// An expression is checked CEL, ready to run over a frame.
type expression struct {
	kind     Type
	program  cel.Program
	slots    map[string]int
	shortcut shortcut // nil unless the whole expression has one
}

func (e *expression) eval(frame []Value) (Value, error) {
	if e.shortcut != nil {
		if number, ok := e.shortcut(frame); ok {
			return Value{kind: e.kind, number: number}, nil
		}
	}

	return e.interpret(frame)
}

func (e *expression) interpret(frame []Value) (Value, error) {
	result, _, err := e.program.Eval(&activation{slots: e.slots, frame: frame})
	if err != nil {
		return Value{}, err
	}

	var value Value

	switch result := result.(type) {
	case types.Bool:
		value = Bool(bool(result))
	case types.Int:
		value = Int(int64(result))
	case types.Double:
		value = Double(float64(result))
	case types.String:
		value = String(string(result))
	}

	if value.kind != e.kind {
		return Value{}, fmt.Errorf("the result %v is not %s", result, describeType(e.kind))
	}

	return value, value.checkStorable()
}

// An activation shows a frame to CEL's interpreter.
type activation struct {
	slots map[string]int
	frame []Value
}

func (a *activation) ResolveName(name string) (any, bool) {
	slot, found := a.slots[strings.TrimPrefix(name, ".")]
	if !found {
		return nil, false
	}

	switch value := a.frame[slot]; value.kind {
	case BoolType:
		return types.Bool(value.number != 0), true
	case IntType:
		return types.Int(value.number), true
	case DoubleType:
		return types.Double(value.Double()), true
	default:
		return types.String(value.text), true
	}
}

func (*activation) Parent() cel.Activation { return nil }
