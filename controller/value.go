package controller

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Type is the type of a field, a memory cell or an argument.
type Type uint8

// The types that a [Value] can have. The zero Type is that of the zero Value.
const (
	BoolType Type = iota + 1
	IntType
	DoubleType
	StringType
)

// String returns the type's name in CEL.
func (t Type) String() string {
	return [...]string{"null", "bool", "int", "double", "string"}[t]
}

// A Value is a boolean, an integer, a double or a string. Values compare with ==.
type Value struct {
	kind   Type
	number int64 // 0 or 1, the integer, or the double's bits
	text   string
}

// Bool returns b as a Value.
func Bool(b bool) Value { return Value{kind: BoolType, number: bit(b)} }

// Int returns n as a Value.
func Int(n int64) Value { return Value{kind: IntType, number: n} }

// Double returns f as a Value.
func Double(f float64) Value { return Value{kind: DoubleType, number: int64(math.Float64bits(f))} }

// String returns s as a Value.
func String(s string) Value { return Value{kind: StringType, text: s} }

// Type returns the value's type.
func (v Value) Type() Type { return v.kind }

// Int returns the integer in a value of [IntType], 0 or 1 for one of [BoolType], and the bits of a double.
func (v Value) Int() int64 { return v.number }

// Double returns the number in a value of [DoubleType].
func (v Value) Double() float64 { return math.Float64frombits(uint64(v.number)) }

// Text returns the string in a value of [StringType].
func (v Value) Text() string { return v.text }

// String returns the value as a CEL literal.
func (v Value) String() string {
	switch v.kind {
	case BoolType:
		return strconv.FormatBool(v.number != 0)
	case IntType:
		return strconv.FormatInt(v.number, 10)
	case DoubleType:
		text := strconv.FormatFloat(v.Double(), 'g', -1, 64)
		if !strings.ContainsAny(text, ".e") {
			text += ".0"
		}

		return text
	case StringType:
		return strconv.Quote(v.text)
	default:
		return "null"
	}
}

// Brief returns the value for people to read: a string without quotes, a double to six digits, and "missing" for none.
func (v Value) Brief() string {
	switch v.kind {
	case 0:
		return "missing"
	case StringType:
		return v.text
	case DoubleType:
		rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v.Double(), 'g', 6, 64), 64)

		return Double(rounded).String()
	default:
		return v.String()
	}
}

// MarshalJSON writes a JSON scalar. A whole double keeps its decimal point, and so its type.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.kind == StringType {
		return json.Marshal(v.text)
	}

	return []byte(v.String()), nil
}

// UnmarshalJSON reads what MarshalJSON writes.
func (v *Value) UnmarshalJSON(data []byte) error {
	switch text := string(data); {
	case text == "null":
		*v = Value{}
	case text == "true", text == "false":
		*v = Bool(text == "true")
	case strings.HasPrefix(text, `"`):
		*v = Value{kind: StringType}

		return json.Unmarshal(data, &v.text)
	case strings.ContainsAny(text, ".eE"):
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("decode value: %w", err)
		}

		*v = Double(f)
	default:
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return fmt.Errorf("decode value: %w", err)
		}

		*v = Int(n)
	}

	return nil
}

// checkStorable keeps memory small and writable as JSON, whatever a ruleset computes.
func (v Value) checkStorable() error {
	if len(v.text) > maxStringBytes {
		return fmt.Errorf("a string of %d bytes is past the limit of %d", len(v.text), maxStringBytes)
	}

	if v.kind == DoubleType && (math.IsInf(v.Double(), 0) || math.IsNaN(v.Double())) {
		return fmt.Errorf("%v is not a finite number", v.Double())
	}

	return nil
}

func bit(b bool) int64 {
	if b {
		return 1
	}

	return 0
}

// as converts an integer to a double, or a whole double to an integer. It returns any other value as it is.
func (v Value) as(kind Type) Value {
	const exact = 1 << 53

	switch {
	case v.kind == IntType && kind == DoubleType:
		return Double(float64(v.number))
	case v.kind == DoubleType && kind == IntType && math.Abs(v.Double()) <= exact && v.Double() == math.Trunc(v.Double()):
		return Int(int64(v.Double()))
	default:
		return v
	}
}

// A slot holds a double as its bits.
func toDouble(bits int64) float64 { return math.Float64frombits(uint64(bits)) }
func toBits(f float64) int64      { return int64(math.Float64bits(f)) }

// less compares two numbers of one kind as slots hold them.
func less(kind Type, a, b int64) bool {
	if kind == DoubleType {
		return toDouble(a) < toDouble(b)
	}

	return a < b
}
