package controller

import "math"

// An opcode says what an instruction does with the slots a and b.
type opcode uint8

// The opcodes that compute runs. They store their result in slot c, or jump to address c.
const (
	opMove opcode = iota
	opAdd
	opSubtract
	opMultiply
	opDivide
	opModulo
	opMin
	opMax

	opMoveFinite
	opAddDouble
	opSubtractDouble
	opMultiplyDouble
	opDivideDouble
	opMinDouble
	opMaxDouble
	opNegateDouble
	opAbsDouble
	opCeil
	opFloor
	opToDouble
	opToInt

	// Each comparison is next to its opposite, and those of doubles are in the same order.
	opIfEqual
	opIfNotEqual
	opIfLess
	opIfGreaterOrEqual
	opIfGreater
	opIfLessOrEqual
	opIfEqualDouble
	opIfNotEqualDouble
	opIfLessDouble
	opIfGreaterOrEqualDouble
	opIfGreaterDouble
	opIfLessOrEqualDouble
	opJump

	// The opcodes from here on call out, so Decision.run runs them.

	opNumber    // c = function(a, b)
	opText      // c = function(a, b), of strings
	opWord      // c = the number of the string in field a
	opMoveText  // c = a, if it is short enough to store
	opInterpret // c = expression a; goes to fail if it is missing
	opIfBegun   // jumps if window b has had its first round
	opRecord    // makes a an entry of window b
	opPublish   // lets the statistics show the entries made so far
	opEnter     // opRecord and opPublish in one
	opFire      // fires rule a, with its action's arguments in the slots from b on
	opEnd
)

func (op opcode) opposite() opcode { return opIfEqual + ((op - opIfEqual) ^ 1) }

func (op opcode) compares() bool { return opIfEqual <= op && op < opJump }

func (op opcode) jumps() bool { return opIfEqual <= op && op <= opJump || op == opIfBegun }

// An instruction never reports an error. Where CEL might, and where arithmetic leaves the finite
// numbers, it stores nothing and goes to the address fail, where the interpreter runs the whole expression.
type instruction struct {
	op       opcode
	function function
	a, b, c  slot
	fail     uint32
}

// compute runs links from l on, and returns the first that it cannot run. It is one
// long switch with no call in it, so that all its variables stay in registers.
func compute(l *link) *link {
	for {
		// Most of a round is comparisons of integers, which so need no jump through the switch.
		for l.op == opIfEqual {
			switch a, b := *l.a, *l.b; {
			case a > b:
				l = l.greater
			case a < b:
				l = l.less
			default:
				l = l.next
			}
		}

		result, b := *l.a, *l.b

		switch a, x, y := result, toDouble(result), toDouble(b); l.op {
		case opMove:
		case opAdd:
			if result = a + b; (result^a)&(result^b) < 0 {
				goto fail
			}
		case opSubtract:
			if result = a - b; (a^b)&(a^result) < 0 {
				goto fail
			}
		case opMultiply:
			// The product of the doubles is far closer to the true one than the margin of a half.
			if result = a * b; math.Abs(float64(a)*float64(b)) >= 1<<62 {
				goto fail
			}
		case opDivide:
			if b == 0 || b == -1 {
				goto fail
			} else if uint64(a|b)>>32 == 0 { // several times as fast on many processors
				result = int64(uint32(a) / uint32(b))
			} else {
				result = a / b
			}
		case opModulo:
			if b == 0 || b == -1 {
				goto fail
			}

			result = a % b
		case opMin:
			result = min(a, b)
		case opMax:
			result = max(a, b)
		case opMoveFinite:
			goto finite
		case opAddDouble:
			result = toBits(x + y)

			goto finite
		case opSubtractDouble:
			result = toBits(x - y)

			goto finite
		case opMultiplyDouble:
			result = toBits(x * y)

			goto finite
		case opDivideDouble:
			result = toBits(x / y)

			goto finite
		case opMinDouble:
			if math.IsNaN(x) || math.IsNaN(y) {
				goto fail
			} else if y < x {
				result = b
			}
		case opMaxDouble:
			if math.IsNaN(x) || math.IsNaN(y) {
				goto fail
			} else if y > x {
				result = b
			}
		case opNegateDouble:
			result = toBits(-x)
		case opAbsDouble:
			result = toBits(math.Abs(x))
		case opCeil:
			result = toBits(math.Ceil(x))
		case opFloor:
			result = toBits(math.Floor(x))
		case opToDouble:
			result = toBits(float64(a))
		case opToInt:
			if result = int64(x); !(math.Abs(x) < 1<<63) {
				goto fail
			}
		case opIfEqualDouble:
			switch {
			case x > y:
				l = l.greater
			case x < y:
				l = l.less
			case x == y:
				l = l.next
			default:
				l = l.fail
			}

			continue
		default:
			return l
		}

		*l.c, l = result, l.next

		continue

	finite:
		if result&exponentBits != exponentBits {
			*l.c, l = result, l.next

			continue
		}

	fail:
		l = l.fail
	}
}

// exponentBits are all set in a double that is not finite.
const exponentBits = 0x7ff << 52
