package controller

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"cel.dev/cel-go/common/ast"

	"github.com/watchbill/watchbill/internal/hint"
)

// Compile type-checks def against schema. A fault in def is a *[DefinitionError].
func Compile(def Definition, schema Schema) (*Ruleset, error) {
	if err := checkOutline(def); err != nil {
		return nil, err
	}

	in := inference{def: def, schema: schema, tries: 2 * (len(def.Memory) + len(def.Params) + 8)}

	return in.compile(nil)
}

// A compiler checks one definition.
type compiler struct {
	scope

	def Definition
	out *Ruleset
	// steps is the order in which cells, values and windows are computed before the rules.
	steps []step
	// retyped names the numbers that have the other type than their literals give.
	retyped []string
	// resolving holds the values and windows being compiled, each named by the one before.
	resolving []string
}

// newCompiler takes the names in retyped as the other type of number than their literals give.
func newCompiler(def Definition, schema Schema, retyped []string) *compiler {
	c := &compiler{def: def, out: &Ruleset{schema: schema}, retyped: retyped}
	c.scope = scope{schema: schema, byName: map[string]*symbol{}, trees: map[*expression]*ast.AST{}}
	c.addSymbols()

	return c
}

// checkAll type-checks every expression.
func (c *compiler) checkAll() error {
	for _, stage := range []func() error{c.open, c.compileMemory, c.compileDerived, c.compileRules, c.bindFields} {
		if err := stage(); err != nil {
			return err
		}
	}

	return nil
}

// ruleset makes the ruleset of a definition that has passed checkAll.
func (c *compiler) ruleset() (*Ruleset, error) {
	c.out.frame = make([]int64, c.slots)

	for _, field := range c.schema.Fields {
		for _, word := range field.OneOf {
			c.out.vocabulary.add(word)
		}
	}

	for _, read := range c.out.reads {
		c.out.kept = append(c.out.kept, read.slot)
	}

	for _, cell := range c.out.cells {
		c.out.kept = append(c.out.kept, cell.symbol.slot)
		c.out.constantOf(cell.initial)
	}

	c.out.symbols = c.symbols
	c.out.timed = len(c.def.Windows) > 0 ||
		slices.ContainsFunc(c.symbols[c.out.timeSlot:][:timeSlots], func(s *symbol) bool { return s.named })

	for _, symbol := range c.symbols[int(c.out.timeSlot)+timeSlots:] {
		if symbol.named {
			c.out.derived = append(c.out.derived, symbol)
		}
	}

	generate(c.out, &c.scope, c.steps)

	return c.out.withParams(c.out.params)
}

// The slots of the time, from timeSlot on.
const (
	timeNow = iota
	timeRound
	timeRoundLength
	timeSlots
)

func (c *compiler) addSymbols() {
	addTyped := func(name string, kind Type) *symbol {
		if slices.Contains(c.retyped, name) {
			kind = IntType + DoubleType - kind
		}

		return c.add(name, kind)
	}

	for _, field := range c.schema.Fields {
		c.add(field.Name, field.Type).oneOf = field.OneOf
	}

	for _, written := range c.def.Memory {
		symbol := addTyped(memoryQualifier+written.Name, written.kind())
		c.out.cells = append(c.out.cells, cell{name: written.Name, symbol: symbol, initial: written.Initial.as(symbol.kind)})
	}

	c.out.stored = len(c.symbols)

	for _, written := range c.def.Params {
		c.out.params = append(c.out.params, written.typed(addTyped(paramsQualifier+written.Name, written.kind()).kind))
	}

	c.out.timeSlot = slot(len(c.symbols))

	for _, name := range [timeSlots]string{timeNow: "time.now", timeRound: "time.round", timeRoundLength: "time.roundLength"} {
		c.add(name, IntType)
	}

	c.addDerived()
}

// own tells expressions, which may be nil, what their errors are about.
func own(owner string, expressions ...*expression) {
	for _, e := range expressions {
		if e != nil {
			e.owner = owner
		}
	}
}

func (c *compiler) compileMemory() error {
	for i, written := range c.def.Memory {
		owner, target := fmt.Sprintf("memory cell %q", written.Name), c.out.cells[i].symbol

		update, err := c.optional(written.Update, target.kind)
		if err != nil {
			// An update that is a bare number contradicts the initial value, and neither is the likelier slip.
			if new(Value).UnmarshalJSON([]byte(written.Update)) != nil {
				err = assignedTo(written.Name, written.Update, err)
			}

			return fault(fmt.Errorf("%s: update: %w", owner, err), "memory", i, "update")
		}

		if update != nil {
			own(owner, update)
			c.steps = append(c.steps, step{target: target, value: update})
		}
	}

	return nil
}

func (c *compiler) compileRules() error {
	for i, written := range c.def.Rules {
		owner := fmt.Sprintf("rule %q", written.Name)

		compiled, key, err := c.compileRule(written)
		if err != nil {
			return fault(fmt.Errorf("%s: %w", owner, err), "rules", i, key...)
		}

		own(owner, compiled.when)
		own(owner, compiled.args...)

		for _, a := range slices.Concat(compiled.set, compiled.record) {
			own(owner, a.value)
		}

		c.out.rules = append(c.out.rules, compiled)
	}

	for i, w := range c.out.windows {
		if w.writers == 0 && w.seed == nil {
			err := fmt.Errorf("window %q: nothing makes an entry in it; give it of, or name it in a rule's record", w.name)

			return fault(err, "windows", i, "name")
		}
	}

	return nil
}

// compileRule returns, with any error, the keys that lead to it within the rule.
func (c *compiler) compileRule(written Rule) (compiled rule, key []string, err error) {
	switch {
	case written.When == "":
		return rule{}, []string{"when"}, errors.New("when is missing; write when: true for a rule that always fires")
	case written.Hold && written.Do != "":
		return rule{}, []string{"hold"}, errors.New("a rule either acts or holds; remove do or hold")
	case !written.Hold && written.Do == "" && len(written.Set)+len(written.Record) == 0:
		return rule{}, nil, errors.New("it does nothing; give it do, hold, set or record")
	}

	compiled = rule{name: written.Name, hold: written.Hold, action: noAction}
	if compiled.when, err = c.compile(written.When, BoolType); err != nil {
		return rule{}, []string{"when"}, err
	}

	if written.Do != "" {
		if compiled.action, compiled.args, err = c.compileCall(written.Do); err != nil {
			return rule{}, []string{"do"}, err
		}
	}

	for _, name := range slices.Sorted(maps.Keys(written.Set)) {
		set, err := c.compileSet(name, written.Set[name])
		if err != nil {
			return rule{}, []string{"set", name}, err
		}

		compiled.set = append(compiled.set, set)
	}

	for _, name := range slices.Sorted(maps.Keys(written.Record)) {
		record, err := c.compileRecord(name, written.Record[name])
		if err != nil {
			return rule{}, []string{"record", name}, err
		}

		compiled.record = append(compiled.record, record)
	}

	return compiled, nil, nil
}

func (c *compiler) compileSet(name string, source Expression) (assignment, error) {
	index, err := find("memory cell", name, c.def.Memory, func(cell Cell) string { return cell.Name })
	if err != nil {
		return assignment{}, fmt.Errorf("set: %w", err)
	}

	value, err := c.compile(source, c.out.cells[index].symbol.kind)
	if err != nil {
		return assignment{}, fmt.Errorf("set %s: %w", name, assignedTo(name, source, err))
	}

	return assignment{target: c.out.cells[index].symbol.slot, value: value}, nil
}

// find returns the index of the item that has a name, or an error that calls it a noun and hints at the others.
func find[T any](noun, name string, items []T, nameOf func(T) string) (int, error) {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}

	if index := slices.Index(names, name); index >= 0 {
		return index, nil
	}

	return 0, fmt.Errorf("unknown %s %q%s", noun, name, hint.For(name, names))
}

// bindFields derives the read set from the names that the checked expressions used.
func (c *compiler) bindFields() error {
	periods, err := readPeriods(c.def.Reads, c.schema)
	if err != nil {
		return err
	}

	for i, field := range c.schema.Fields {
		symbol := c.symbols[i]
		if !symbol.named {
			continue
		}

		if field.Free {
			c.out.free = append(c.out.free, symbol)
		} else {
			c.out.reads = append(c.out.reads, read{symbol: symbol, every: max(1, periods[field.Name])})
			c.out.hasSlowReads = c.out.hasSlowReads || periods[field.Name] > 1
		}

		for j := range c.out.rules {
			rule := &c.out.rules[j]
			if rule.action != noAction && slices.Contains(c.schema.Actions[rule.action].Changes, field.Name) {
				rule.changes = append(rule.changes, symbol)
			}
		}
	}

	return nil
}

func readPeriods(reads []Read, schema Schema) (map[string]int64, error) {
	var readable []string

	for _, field := range schema.Fields {
		if !field.Free {
			readable = append(readable, field.Name)
		}
	}

	periods := make(map[string]int64, len(reads))

	for i, read := range reads {
		switch {
		case !slices.Contains(readable, read.Field):
			return nil, fault(fmt.Errorf("reads: %q is not a field that is read%s", read.Field, hint.For(read.Field, readable)), "reads", i, "field")
		case periods[read.Field] != 0:
			return nil, fault(fmt.Errorf("reads: duplicate field %s; list it once", read.Field), "reads", i, "field")
		case read.Every < 1:
			return nil, fault(fmt.Errorf("reads: %s: every is %d; it must be 1 round or more", read.Field, read.Every), "reads", i, "every")
		}

		periods[read.Field] = read.Every
	}

	return periods, nil
}
