package controller

import (
	"slices"
	"time"
)

// A Ruleset is a compiled [Definition]. It never changes, and is safe for concurrent use.
type Ruleset struct {
	*checkedRules

	params []Param
	// spans holds the length of each window.
	spans []time.Duration
	// shortestRound is the least length of a round at which the windows stay within their limit.
	shortestRound time.Duration

	// code is the round's instructions, and general the address of their second version. See [generate].
	code    []instruction
	general uint32
	// frame is what a round's frame starts as. It holds the params and the constants.
	frame      []int64
	vocabulary vocabulary
}

// checkedRules is the part of a ruleset that does not depend on the values of its params.
//
// A frame has a slot for each field of the schema, then for each cell, param, time, value and
// window statistic. Then comes a flag for each of these symbols, which is 1 while it
// is missing, and then the instructions' constants and temporaries.
type checkedRules struct {
	schema  Schema
	symbols []*symbol
	// stored is the number of slots, those of fields and cells, that a [State] keeps.
	stored int
	// These are the first slots of their kinds.
	paramSlot, timeSlot, windowSlot slot

	reads []read
	free  []*symbol
	// kept holds the slots of the reads, and then those of the cells.
	kept []slot
	// hasSlowReads is whether some field is not read in every round.
	hasSlowReads bool
	// timed is whether the ruleset has windows or names the time.
	timed bool

	cells   []cell
	windows []window
	// steps is the order in which cells, values and windows are computed before the rules.
	steps []step
	rules []rule

	expressions []*expression
	derived     []*symbol
	extended    bool
}

type read struct {
	*symbol

	every int64
}

type cell struct {
	name    string
	symbol  *symbol
	initial Value
}

// A step updates a window if it has one, and otherwise assigns a cell or a value.
type step struct {
	window      *window
	target      *symbol
	when, value *expression
}

type assignment struct {
	// target is an index into the cells or the windows.
	target int
	value  *expression
}

const noAction = -1

type rule struct {
	name   string
	when   *expression
	hold   bool
	action int
	args   []*expression
	// changes holds the fields that the action may alter and that an expression names.
	changes     []*symbol
	set, record []assignment
}

// A RuleInfo describes a compiled rule.
type RuleInfo struct {
	Name string
	// Action is the name of the action that the rule calls, if any.
	Action string
	Holds  bool
}

// Fields returns the schema indexes of the fields that the ruleset reads, in the schema's order.
func (r *Ruleset) Fields() []int {
	fields := make([]int, len(r.reads))
	for i, read := range r.reads {
		fields[i] = int(read.slot)
	}

	return fields
}

// Names reports whether an expression names the field at this index of the schema, be it read or free.
func (r *Ruleset) Names(field int) bool { return r.symbols[field].named }

// Extended reports whether the ruleset needs more of the language than reads, memory and rules over
// fields that are always there: params, values, windows, has(), the time, or a type that no literal gives.
func (r *Ruleset) Extended() bool { return r.extended }

// Cost estimates the most work that one round can be, in instructions, each a few nanoseconds.
func (r *Ruleset) Cost() int64 {
	const perInterpretedOperation = 10

	// A window may have to go through all its entries, of which rounds of a second make the most.
	cost := int64(len(r.code)/2) + int64(min(r.shortestRound, time.Second)*maxEntries/time.Second)

	for _, e := range r.expressions {
		if e.tree == nil {
			cost += perInterpretedOperation * e.cost
		}
	}

	return cost
}

// Rules describes the rules, in order.
func (r *Ruleset) Rules() []RuleInfo {
	infos := make([]RuleInfo, len(r.rules))
	for i, rule := range r.rules {
		infos[i] = RuleInfo{Name: rule.name, Holds: rule.hold}
		if rule.action != noAction {
			infos[i].Action = r.schema.Actions[rule.action].Name
		}
	}

	return infos
}

// Derived names what a round computes and does not store: every value, as values.NAME, and the window
// statistics that expressions use, as windows.NAME.max. [Decision.Derived] takes an index into it.
func (r *Ruleset) Derived() []string {
	names := make([]string, len(r.derived))
	for i, symbol := range r.derived {
		names[i] = symbol.name
	}

	return names
}

// DerivedType returns the type of the value at index i of [Ruleset.Derived].
func (r *Ruleset) DerivedType(i int) Type { return r.derived[i].kind }

// instantiate makes the instructions for these values of the params.
func (c *checkedRules) instantiate(params []Param) (*Ruleset, error) {
	r := &Ruleset{checkedRules: c, params: params, frame: make([]int64, 2*len(c.symbols))}

	for _, field := range c.schema.Fields {
		for _, word := range field.OneOf {
			r.vocabulary.add(word)
		}
	}

	for _, cell := range c.cells {
		r.constantOf(cell.initial)
	}

	for i, p := range params {
		r.frame[int(c.paramSlot)+i] = r.constantOf(p.Default)
	}

	if err := r.measureWindows(); err != nil {
		return nil, err
	}

	r.code, r.general = generate(r)
	r.frame = slices.Clip(r.frame)

	return r, nil
}

// constantOf returns a literal as a slot holds it.
func (r *Ruleset) constantOf(value Value) int64 {
	if value.kind == StringType {
		return r.vocabulary.add(value.text)
	}

	return value.number
}
