package controller

import (
	"fmt"
	"math"
)

// An opcode says what an instruction does with the slots a and b. A result goes to slot c.
type opcode uint8

const (
	// opCompare and opCompareDouble go on to less, next or greater.
	opCompare opcode = iota
	opCompareDouble

	opMove
	opAdd
	opSubtract
	opMultiply
	opDivide
	opModulo
	opMin
	opMax
	opToInt

	opToDouble
	opMoveDouble
	opAddDouble
	opSubtractDouble
	opMultiplyDouble
	opDivideDouble
	opMinDouble
	opMaxDouble
	opAbsDouble
	opCeil
	opFloor

	opCall      // c = function(a, b)
	opMiss      // makes c missing for the rest of the round
	opInterpret // c = expression, by CEL's interpreter
	opEnter     // makes a an entry of window c
	opFire      // fires rule c, with the arguments in its slots
	opEnd
)

// An instruction is one step of a round, and points to those that can follow it. Instructions never
// change, and all the controllers of a ruleset share them, each with a frame of its own.
//
// Arithmetic reports no error. Where CEL might, where a result is not finite, and where an
// operand is a NaN, it stores nothing and goes to fail, where the interpreter runs the whole expression.
type instruction struct {
	op      opcode
	a, b, c slot
	// operands has the bits of a and b.
	operands slotFilter

	next, less, greater *instruction
	// missing follows if a or b is missing. The instruction then does nothing.
	missing *instruction
	fail    *instruction

	function   function
	expression *expression
}

// A slotFilter has a bit for each slot, which slots 64 apart share. A clear bit says that a slot is not in a set.
type slotFilter uint64

func filterOf(s slot) slotFilter { return 1 << (s % 64) }

// run follows the instructions to the end of the round. It is one long switch, so that arithmetic needs no call.
func (d *Decision) run(in *instruction, resource Panel) error {
	frame := d.frame

	for {
		if in.operands&d.suspects != 0 && (d.missing[in.a] || d.missing[in.b]) {
			in = in.missing

			continue
		}

		a, b := frame[in.a], frame[in.b]

		// Most of a round is comparisons of integers, which so need no jump through the switch.
		if in.op == opCompare {
			in = branch(in, a, b)

			continue
		}

		switch in.op {
		case opCompareDouble:
			in = branch(in, toDouble(a), toDouble(b))
		case opMiss:
			d.miss(in.c)
			in = in.next
		case opMove:
			in = in.store(frame, a, true)
		case opAdd:
			in = in.store(frame, a+b, ((a+b)^a)&((a+b)^b) >= 0)
		case opSubtract:
			in = in.store(frame, a-b, (a^b)&(a^(a-b)) >= 0)
		case opMultiply:
			// The product of the doubles is far closer to the true one than the margin of a half.
			in = in.store(frame, a*b, math.Abs(float64(a)*float64(b)) < 1<<62)
		case opDivide:
			switch {
			case b == 0 || b == -1:
				in = in.fail
			case uint64(a|b)>>32 == 0: // several times as fast on many processors
				in = in.store(frame, int64(uint32(a)/uint32(b)), true)
			default:
				in = in.store(frame, a/b, true)
			}
		case opModulo:
			if b == 0 || b == -1 {
				in = in.fail
			} else {
				in = in.store(frame, a%b, true)
			}
		case opMin:
			in = in.store(frame, min(a, b), true)
		case opMax:
			in = in.store(frame, max(a, b), true)
		case opToInt:
			in = in.store(frame, int64(toDouble(a)), math.Abs(toDouble(a)) < 1<<63)
		case opToDouble:
			in = in.store(frame, toBits(float64(a)), true)
		case opMoveDouble:
			in = in.store(frame, a, isFinite(a))
		case opAddDouble:
			in = in.storeDouble(frame, toDouble(a)+toDouble(b))
		case opSubtractDouble:
			in = in.storeDouble(frame, toDouble(a)-toDouble(b))
		case opMultiplyDouble:
			in = in.storeDouble(frame, toDouble(a)*toDouble(b))
		case opDivideDouble:
			in = in.storeDouble(frame, toDouble(a)/toDouble(b))
		case opMinDouble:
			in = in.storeEither(frame, a, b, toDouble(b) < toDouble(a))
		case opMaxDouble:
			in = in.storeEither(frame, a, b, toDouble(b) > toDouble(a))
		case opAbsDouble:
			in = in.storeDouble(frame, math.Abs(toDouble(a)))
		case opCeil:
			in = in.storeDouble(frame, math.Ceil(toDouble(a)))
		case opFloor:
			in = in.storeDouble(frame, math.Floor(toDouble(a)))
		case opCall:
			result, ok := in.function(d, a, b)
			in = in.store(frame, result, ok)
		case opInterpret:
			next, err := d.interpret(in)
			if err != nil {
				return err
			}

			in = next
		case opEnter:
			if err := d.enter(in.c, a); err != nil {
				return err
			}

			in = in.next
		case opFire:
			if err := d.fire(int(in.c), resource); err != nil {
				return err
			}

			in = in.next
		default:
			return nil
		}
	}
}

// interpret runs an instruction's expression in CEL's interpreter, and returns the instruction that follows.
func (d *Decision) interpret(in *instruction) (*instruction, error) {
	value, err := in.expression.interpret(d)

	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", in.expression.owner, err)
	case value.kind == 0:
		return in.missing, nil
	default:
		return in.store(d.frame, d.number(value), true), nil
	}
}

// branch returns the instruction that follows a comparison.
func branch[N int64 | float64](in *instruction, a, b N) *instruction {
	switch {
	case a > b:
		return in.greater
	case a < b:
		return in.less
	case a == b:
		return in.next
	default: // a NaN
		return in.fail
	}
}

// store keeps a result if it is ok, and returns the instruction that follows.
func (in *instruction) store(frame []int64, result int64, ok bool) *instruction {
	if !ok {
		return in.fail
	}

	frame[in.c] = result

	return in.next
}

func (in *instruction) storeDouble(frame []int64, result float64) *instruction {
	return in.store(frame, toBits(result), isFinite(toBits(result)))
}

// storeEither stores one of two doubles. Of 0 and -0, CEL takes the first, unlike Go's min and max.
func (in *instruction) storeEither(frame []int64, first, second int64, takeSecond bool) *instruction {
	ok := isFinite(first) && isFinite(second)
	if takeSecond {
		first = second
	}

	return in.store(frame, first, ok)
}

// isFinite takes a double as a slot holds it, whose 11 bits of exponent are not all set.
func isFinite(bits int64) bool { return uint64(bits)<<1>>53 != 0x7ff }
