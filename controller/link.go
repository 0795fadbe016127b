package controller

// A link is an instruction that is bound to one frame. It points at its slots and at what follows
// it, so running it needs no index and no bounds check, and a jump costs nothing.
type link struct {
	// op is the instruction's, but every comparison is opIfEqual or opIfEqualDouble.
	op      opcode
	a, b, c *int64
	// A comparison goes on to less, next or greater. Any other link that jumps goes to greater.
	next, less, greater, fail *link

	source *instruction
}

// bind makes the links of code over frame, in the storage given. The link of a jump is not used.
func bind(links []link, code []instruction, frame []int64) []link {
	links = zeroed(links, len(code))

	at := func(address uint32) *link { return &links[pastJumps(code, address)] }

	for i := range code {
		in, l, next := &code[i], &links[i], uint32(min(i+1, len(code)-1))
		if in.op == opJump {
			continue
		}

		l.op, l.source, l.next, l.fail = in.op, in, at(next), at(in.fail)

		// Any link's operands are loaded before its opcode is looked at.
		if l.a, l.b = &frame[0], &frame[0]; in.op < opNumber {
			l.a, l.b = &frame[in.a], &frame[in.b]
		}

		switch {
		case in.op.compares():
			l.less, l.next, l.greater = at(after(code, i, isLess)), at(after(code, i, isEqual)), at(after(code, i, isGreater))

			if l.op = opIfEqual; in.op >= opIfEqualDouble {
				l.op = opIfEqualDouble
			}

			// A NaN has no order, but it does differ from everything.
			switch in.op {
			case opIfEqualDouble:
				l.fail = at(next)
			case opIfNotEqualDouble:
				l.fail = at(in.c)
			}
		case in.op.jumps():
			l.greater = at(in.c)
		case in.op < opNumber:
			l.c = &frame[in.c]
		}
	}

	return links
}

func pastJumps(code []instruction, address uint32) uint32 {
	for code[address].op == opJump {
		address = code[address].c
	}

	return address
}

// An order is how two numbers compare, as a bit.
type order uint8

const (
	isLess order = 1 << iota
	isEqual
	isGreater
)

// holds reports whether a comparison holds of numbers in this order.
func (op opcode) holds(o order) bool {
	orders := [...]order{isEqual, isLess | isGreater, isLess, isEqual | isGreater, isGreater, isLess | isEqual}

	return orders[int(op-opIfEqual)%len(orders)]&o != 0
}

// after returns where the comparison at an address leads if its slots are in this order. It
// passes over further comparisons of the same slots, as when a rule's opposite follows it.
func after(code []instruction, start int, o order) uint32 {
	first, address := &code[start], uint32(start)

	for {
		in := &code[address]
		if !in.op.compares() || in.a != first.a || in.b != first.b || (in.op < opIfEqualDouble) != (first.op < opIfEqualDouble) {
			return address
		}

		if address++; in.op.holds(o) {
			address = in.c
		}

		address = pastJumps(code, address)
	}
}
