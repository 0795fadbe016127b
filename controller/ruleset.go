package controller

import (
	"cmp"
	"slices"
	"time"
)

// A Ruleset is a compiled [Definition]. It never changes, and is safe for concurrent use.
type Ruleset struct {
	schema Schema

	// frame is what a round's frame starts as. It has a slot for each field of the schema, then for each cell,
	// param, time and value, then a summary of each window, and then the instructions' constants and temporaries.
	frame []int64
	// stored is the number of slots of the fields and the cells. The params follow them.
	stored   int
	timeSlot slot
	// symbols is indexed by slot, as far as the windows.
	symbols    []*symbol
	vocabulary vocabulary

	reads []read
	free  []*symbol
	// kept holds the slots that a [State] keeps: those of the reads and the cells.
	kept []slot
	// hasSlowReads is whether some field is not read in every round.
	hasSlowReads bool
	// timed is whether the ruleset has windows or names the time.
	timed bool

	params  []Param
	cells   []cell
	windows []window
	rules   []rule
	derived []*symbol

	// spans holds the length of each window.
	spans []time.Duration
	// shortestRound is the least length of a round at which the windows stay within their limit.
	shortestRound time.Duration

	// start is the first instruction of a round, and cost the work of them all. They serve any values of the params.
	start *instruction
	cost  int64
	// setup is the first of the instructions that run once for each set of params, to fill the frame with what follows from them.
	setup *instruction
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

type assignment struct {
	// target is the slot of a cell, or the index of a window.
	target slot
	value  *expression
}

const noAction = -1

type rule struct {
	name   string
	when   *expression
	hold   bool
	action int
	args   []*expression
	// firstArg is where the slots of the arguments begin.
	firstArg slot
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

// Cost estimates the most work that one round can be, in instructions, each a few nanoseconds.
func (r *Ruleset) Cost() int64 {
	// A window may have to go through all its entries, of which rounds of a second make the most.
	return r.cost + int64(min(r.shortestRound, time.Second)*maxEntries/time.Second)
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

// withParams returns a ruleset that shares r's instructions, and has these values of the params.
func (r *Ruleset) withParams(params []Param) (*Ruleset, error) {
	next := *r
	next.params, next.frame, next.vocabulary = params, slices.Clone(r.frame), r.vocabulary.clone()

	for i, p := range params {
		next.frame[r.stored+i] = next.constantOf(p.Default)
	}

	var d Decision

	d.adopt(&next)

	if err := cmp.Or(d.run(r.setup, nil), next.measureWindows(&d)); err != nil {
		return nil, err
	}

	next.frame = d.frame

	return &next, nil
}

func (r *Ruleset) isParam(s *symbol) bool { return r.stored <= int(s.slot) && s.slot < r.timeSlot }

// constantOf returns a literal or a param as a slot holds it.
func (r *Ruleset) constantOf(value Value) int64 {
	if value.kind == StringType {
		return r.vocabulary.add(value.text)
	}

	return value.number
}
