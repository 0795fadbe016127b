package controller

import "slices"

// A label stands for an address until all the instructions are placed. Label 0 is never jumped to.
type label = uint32

// A generator writes the instructions of a round.
type generator struct {
	*Ruleset

	constants map[int64]slot
	// fixed holds the values that depend on nothing but params, as literals.
	fixed map[slot]*node
	// temporaries are reused from one expression to the next, which takes them from taken on.
	temporaries []slot
	taken       int

	// hopeful says which of the round's two versions is being written.
	hopeful bool

	code      []instruction
	addresses []uint32
	used      []bool
	// rare writes the instructions that seldom run, which go after the end.
	rare []func()
	// fail is where the instructions being written go if they fail.
	fail label

	// mayMiss says of each symbol whether it can be missing, and present lists those that cannot be at this point.
	mayMiss []bool
	present []slot
}

// generate writes the round twice, and adds the constants and temporaries to the ruleset's frame.
//
// The code at address 0 is hopeful: it takes every field to be there and every window to have begun. At the
// first value or entry that turns out to be missing, it jumps to the same place in the general code, which checks everything.
// Only a value with a condition and one reader is checked in both.
func generate(r *Ruleset) (code []instruction, general uint32) {
	g := generator{Ruleset: r, constants: map[int64]slot{}, fixed: map[slot]*node{}, addresses: []uint32{0}, used: []bool{false}}

	afterStep := make([]label, len(g.steps))
	for i := range afterStep {
		afterStep[i] = g.newLabel()
	}

	g.round(true, afterStep)
	general = uint32(len(g.code))
	g.round(false, afterStep)

	for i := range g.code {
		in := &g.code[i]
		if in.fail = g.addresses[in.fail]; in.op.jumps() {
			in.c = g.addresses[in.c]
		}
	}

	return slices.Clip(g.code), general
}

// round writes one version of the round. The labels afterStep belong to the general one.
func (g *generator) round(hopeful bool, afterStep []label) {
	g.hopeful, g.rare, g.mayMiss = hopeful, nil, make([]bool, len(g.symbols))

	for field := range g.schema.Fields {
		g.mayMiss[field] = !hopeful
	}

	for i, step := range g.steps {
		switch g.present = nil; {
		case step.window != nil:
			g.updateWindow(step.window, afterStep[i])
		case int(step.target.slot) < g.stored:
			g.unlessMissing(func(keep label) { g.evaluate(step.value, step.target.slot, keep) })
		case !g.fix(step):
			g.computeValue(step, afterStep[i])
		}

		if !hopeful {
			g.place(afterStep[i])
		}
	}

	for i := range g.rules {
		g.present = nil
		g.rule(slot(i))
	}

	g.emit(instruction{op: opEnd})

	for _, write := range g.rare {
		write()
	}
}

// fix computes a value now, if it is the same in every round, and reports whether it did.
func (g *generator) fix(s step) bool {
	variable := func(name *symbol) bool { return !g.isParam(name.slot) && g.fixed[name.slot] == nil }
	if s.when != nil || s.value.tree == nil || s.value.kind == StringType || slices.ContainsFunc(s.value.names, variable) {
		return false
	}

	folded := g.fold(s.value.tree)
	if folded.form != formLiteral || !g.isStorable(folded, s.value.kind) {
		return false
	}

	g.frame[s.target.slot], g.fixed[s.target.slot] = folded.literal.number, folded

	return true
}

// computeValue relies on the value's flag having been cleared as the round began.
func (g *generator) computeValue(s step, after label) {
	absent := g.newLabel()

	g.require(s.when, absent)
	g.evaluate(s.value, s.target.slot, absent)

	if g.used[absent] {
		// For a value with one reader, a check of its flag costs less than a round in the general code.
		stays := g.hopeful && s.when != nil && g.readersOf(s.target) <= 1
		if stays {
			after = g.newLabel()
			g.place(after)
		}

		g.mayMiss[s.target.slot] = !g.hopeful || stays
		g.rare = append(g.rare, func() {
			g.place(absent)
			g.emit(instruction{op: opMove, a: g.constant(1), c: g.missingFlag(s.target)})
			g.jump(after)
		})
	}
}

func (g *generator) readersOf(value *symbol) (count int) {
	for _, e := range g.expressions {
		if slices.Contains(e.names, value) {
			count++
		}
	}

	return count
}

func (g *generator) updateWindow(w *window, after label) {
	if !g.hopeful && w.seed != nil && g.spans[w.index] > 0 {
		g.unlessMissing(func(seeded label) {
			g.emit(instruction{op: opIfBegun, b: w.index, c: seeded})
			g.record(opEnter, w.index, w.seed, seeded)
		})
	}

	skip := after
	if !g.hopeful {
		skip = g.newLabel()
		defer g.place(skip)
	}

	if w.of != nil {
		g.require(w.when, skip)
		g.record(opEnter, w.index, w.of, skip)
	}

	for _, statistic := range []int{statMax, statMin, statMean} {
		g.mayMiss[w.statistics[statistic].slot] = w.of == nil || !g.hopeful && g.used[skip]
	}
}

func (g *generator) record(op opcode, window slot, entry *expression, skip label) {
	g.emit(instruction{op: op, a: g.evaluate(entry, anywhere, skip), b: window})
}

func (g *generator) rule(index slot) {
	rule, next := &g.rules[index], g.newLabel()
	g.require(rule.when, next)

	args := g.newSlots(len(rule.args))
	for i, arg := range rule.args {
		g.evaluate(arg, args+slot(i), next)
	}

	g.emit(instruction{op: opFire, a: index, b: args})

	// An entry shows in the statistics only once it is published, and the cells are
	// assigned last, so every expression sees the values from before any of them.
	for _, record := range rule.record {
		g.unlessMissing(func(skip label) { g.record(opRecord, slot(record.target), record.value, skip) })
	}

	g.assign(rule.set)

	if len(rule.record) > 0 {
		g.emit(instruction{op: opPublish})
	}

	if rule.hold {
		g.emit(instruction{op: opEnd})
	}

	g.place(next)
}

// assign computes all the values but the last aside, and the last in place.
func (g *generator) assign(set []assignment) {
	if len(set) == 0 {
		return
	}

	last := len(set) - 1
	aside := g.newSlots(last)

	for i, a := range set {
		into := g.cells[a.target].symbol.slot
		if i < last {
			g.emit(instruction{op: opMove, a: into, c: aside + slot(i)})
			into = aside + slot(i)
		}

		g.unlessMissing(func(keep label) { g.evaluate(a.value, into, keep) })
	}

	for i, a := range set[:last] {
		g.emit(instruction{op: opMove, a: aside + slot(i), c: g.cells[a.target].symbol.slot})
	}
}

// unlessMissing writes instructions that may jump past their own end.
func (g *generator) unlessMissing(write func(skip label)) {
	skip, known := g.newLabel(), len(g.present)
	write(skip)
	g.place(skip)
	g.present = g.present[:known]
}

// require goes on if the condition holds or is nil, and jumps to otherwise if it is false or missing.
func (g *generator) require(condition *expression, otherwise label) {
	if condition == nil {
		return
	}

	g.taken = 0
	result, holds := g.temporary(), g.newLabel()
	interpret := func() {
		g.interpret(condition, result, otherwise)
		g.emit(instruction{op: opIfEqual, a: result, b: g.constant(0), c: otherwise})
	}

	if condition.tree == nil {
		interpret()

		return
	}

	tree := g.fold(condition.tree)
	g.fallBack(interpret, holds)
	g.branch(tree, false, otherwise, otherwise)
	g.place(holds)

	g.assume(tree, true)
}

// evaluate puts the expression's value in the slot into, which it returns. If the
// value is missing, it jumps to missing and leaves the slot as it was.
func (g *generator) evaluate(e *expression, into slot, missing label) slot {
	if into == anywhere && e.tree != nil && e.tree.form == formName && g.isStorable(e.tree, e.kind) {
		return g.leaf(e.tree, missing)
	}

	if g.taken = 0; into == anywhere {
		into = g.temporary()
	}

	interpret := func() { g.interpret(e, into, missing) }

	if e.tree == nil {
		interpret()

		return into
	}

	tree, done, known := g.fold(e.tree), g.newLabel(), len(g.present)
	g.fallBack(interpret, done)

	switch {
	case g.isStorable(tree, e.kind):
		g.value(tree, into, missing)
	case e.kind == DoubleType:
		g.emit(instruction{op: opMoveFinite, a: g.value(tree, anywhere, missing), c: into, fail: g.fail})
	default:
		g.emit(instruction{op: opMoveText, a: g.value(tree, anywhere, missing), c: into, fail: g.fail})
	}

	g.place(done)
	g.present = g.present[:known]

	return into
}

// isStorable reports whether n's result needs no check that it is finite, or short enough.
func (g *generator) isStorable(n *node, kind Type) bool {
	switch {
	case kind == IntType || kind == BoolType:
		return true
	case n.form == formLiteral:
		return Value{kind: kind, number: n.literal.number, text: n.literal.text}.checkStorable() == nil
	case n.form == formName:
		return int(n.symbol.slot) >= len(g.schema.Fields) && n.symbol.slot < g.windowSlot
	case n.form == formChoice:
		return g.isStorable(n.args[1], kind) && g.isStorable(n.args[2], kind)
	default:
		return n.op == opToDouble || opAddDouble <= n.op && n.op <= opDivideDouble
	}
}

// fallBack makes the instructions that follow fail to interpret, and go on from there at resume.
func (g *generator) fallBack(interpret func(), resume label) {
	fail := g.newLabel()
	g.fail = fail
	g.rare = append(g.rare, func() {
		if g.used[fail] {
			g.place(fail)
			interpret()
			g.jump(resume)
		}
	})
}

func (g *generator) interpret(e *expression, into slot, missing label) {
	wasUsed := g.used[missing]
	g.emit(instruction{op: opInterpret, a: e.index, c: into, fail: missing})
	g.used[missing] = wasUsed || slices.ContainsFunc(e.names, func(s *symbol) bool { return g.mayMiss[s.slot] })
}

func (g *generator) emit(in instruction) {
	if g.used[in.fail] = true; in.op.jumps() {
		g.used[in.c] = true
	}

	g.code = append(g.code, in)
}

func (g *generator) jump(to label) { g.emit(instruction{op: opJump, c: to}) }

func (g *generator) newLabel() label {
	g.addresses, g.used = append(g.addresses, 0), append(g.used, false)

	return label(len(g.addresses) - 1)
}

func (g *generator) place(l label) { g.addresses[l] = uint32(len(g.code)) }

// newSlots returns the first of count slots in a row.
func (g *generator) newSlots(count int) slot {
	g.frame = append(g.frame, make([]int64, count)...)

	return slot(len(g.frame) - count)
}

func (g *generator) missingFlag(s *symbol) slot { return slot(len(g.symbols)) + s.slot }

func (g *generator) temporary() slot {
	if g.taken++; g.taken > len(g.temporaries) {
		g.temporaries = append(g.temporaries, g.newSlots(1))
	}

	return g.temporaries[g.taken-1]
}

func (g *generator) constant(number int64) slot {
	if _, found := g.constants[number]; !found {
		g.constants[number] = slot(len(g.frame))
		g.frame = append(g.frame, number)
	}

	return g.constants[number]
}
