package controller

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

// Limits on a ruleset. They bound the time of a round and the size of its stored state.
const (
	maxRules           = 500
	maxCells           = 100
	maxStringBytes     = 256
	maxExpressionRunes = 4096
	maxExpressionCost  = 10_000
)

const memoryQualifier = "memory."

// A Ruleset is a compiled [Definition]. It never changes, and is safe for concurrent use.
//
// Expressions run over a frame: a slot for each cell, then one for each field that they name.
type Ruleset struct {
	schema Schema
	cells  []cell
	rules  []rule
	reads  []read
	free   []binding
	slots  int
}

// A binding ties a field of the schema to its slot in the frame.
type binding struct{ field, slot int }

type read struct {
	binding

	every int64
}

type cell struct {
	name    string
	initial Value
	update  *expression
}

type assignment struct {
	cell  int
	value *expression
}

const noAction = -1

type rule struct {
	name    string
	when    *expression
	hold    bool
	action  int
	args    []*expression
	changes []binding
	set     []assignment
}

// A RuleInfo describes a compiled rule.
type RuleInfo struct {
	Name string
	// Action is the name of the action that the rule calls, if any.
	Action string
	Holds  bool
}

// Compile type-checks def against schema. A fault in def is a *[DefinitionError].
func Compile(def Definition, schema Schema) (*Ruleset, error) {
	if err := checkOutline(def); err != nil {
		return nil, err
	}

	scope, err := newScope(schema, def.Memory)
	if err != nil {
		return nil, err
	}

	r := &Ruleset{schema: schema}

	for i, written := range def.Memory {
		compiled := cell{name: written.Name, initial: written.Initial}
		if written.Update != "" {
			if compiled.update, err = scope.compile(written.Update, written.Initial.Type()); err != nil {
				return nil, fault(fmt.Errorf("memory cell %q: update: %w", written.Name, err), "memory", i, "update")
			}
		}

		r.cells = append(r.cells, compiled)
	}

	for i, written := range def.Rules {
		compiled, key, err := compileRule(written, def.Memory, scope)
		if err != nil {
			return nil, fault(fmt.Errorf("rule %q: %w", written.Name, err), "rules", i, key...)
		}

		r.rules = append(r.rules, compiled)
	}

	if err := r.bindFields(def.Reads, scope); err != nil {
		return nil, err
	}

	return r, nil
}

// Fields returns the schema indexes of the fields that the ruleset reads, in the schema's order.
func (r *Ruleset) Fields() []int {
	fields := make([]int, len(r.reads))
	for i, read := range r.reads {
		fields[i] = read.field
	}

	return fields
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

func fault(err error, list string, index int, keys ...string) error {
	return &DefinitionError{Path: append([]string{list, strconv.Itoa(index)}, keys...), Err: err}
}

// checkOutline checks all that needs no schema: counts, names and literals.
func checkOutline(def Definition) error {
	if len(def.Rules) > maxRules {
		return fault(fmt.Errorf("%d rules are past the limit of %d", len(def.Rules), maxRules), "rules", maxRules)
	}

	if len(def.Memory) > maxCells {
		return fault(fmt.Errorf("%d memory cells are past the limit of %d", len(def.Memory), maxCells), "memory", maxCells)
	}

	identifier := regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,62}$`)

	for i, c := range def.Memory {
		var err error

		switch {
		case !identifier.MatchString(c.Name):
			err = errors.New("a name is up to 63 letters, digits and _, and starts with a letter")
		case slices.ContainsFunc(def.Memory[:i], func(other Cell) bool { return other.Name == c.Name }):
			err = errors.New("duplicate name; each cell needs its own")
		case c.Initial.Type() == 0:
			err = errors.New("initial is missing; it gives the cell its type, as in initial: 0")
		default:
			err = c.Initial.checkStorable()
		}

		if err != nil {
			return fault(fmt.Errorf("memory cell %q: %w", c.Name, err), "memory", i, "name")
		}
	}

	for i, r := range def.Rules {
		if r.Name == "" || len(r.Name) > maxStringBytes {
			return fault(fmt.Errorf("rule number %d needs a name, of up to %d bytes", i+1, maxStringBytes), "rules", i, "name")
		}

		if slices.ContainsFunc(def.Rules[:i], func(other Rule) bool { return other.Name == r.Name }) {
			return fault(fmt.Errorf("rule %q: duplicate name; each rule needs its own", r.Name), "rules", i, "name")
		}
	}

	return nil
}

// compileRule returns, with any error, the keys that lead to it within the rule.
func compileRule(written Rule, memory []Cell, scope *scope) (compiled rule, key []string, err error) {
	switch {
	case written.When == "":
		return rule{}, []string{"when"}, errors.New("when is missing; write when: true for a rule that always fires")
	case written.Hold && written.Do != "":
		return rule{}, []string{"hold"}, errors.New("a rule either acts or holds; remove do or hold")
	case !written.Hold && written.Do == "" && len(written.Set) == 0:
		return rule{}, nil, errors.New("it does nothing; give it do, hold or set")
	}

	compiled = rule{name: written.Name, hold: written.Hold, action: noAction}
	if compiled.when, err = scope.compile(written.When, BoolType); err != nil {
		return rule{}, []string{"when"}, err
	}

	if written.Do != "" {
		if compiled.action, compiled.args, err = scope.compileCall(written.Do); err != nil {
			return rule{}, []string{"do"}, err
		}
	}

	names := make([]string, len(memory))
	for i, c := range memory {
		names[i] = c.Name
	}

	for _, name := range slices.Sorted(maps.Keys(written.Set)) {
		index := slices.Index(names, name)
		if index < 0 {
			return rule{}, []string{"set", name}, fmt.Errorf("set: unknown memory cell %q%s", name, Hint(name, names))
		}

		value, err := scope.compile(written.Set[name], memory[index].Initial.Type())
		if err != nil {
			return rule{}, []string{"set", name}, fmt.Errorf("set %s: %w", name, err)
		}

		compiled.set = append(compiled.set, assignment{cell: index, value: value})
	}

	return compiled, nil, nil
}

// bindFields derives the read set from the names that the checked expressions used.
func (r *Ruleset) bindFields(reads []Read, scope *scope) error {
	periods, err := readPeriods(reads, r.schema)
	if err != nil {
		return err
	}

	r.slots = len(scope.slots)

	for i, field := range r.schema.Fields {
		slot, named := scope.slots[field.Name]
		if !named {
			continue
		}

		bound := binding{field: i, slot: slot}
		if field.Free {
			r.free = append(r.free, bound)
		} else {
			r.reads = append(r.reads, read{binding: bound, every: max(1, periods[field.Name])})
		}

		for j := range r.rules {
			rule := &r.rules[j]
			if rule.action != noAction && slices.Contains(r.schema.Actions[rule.action].Changes, field.Name) {
				rule.changes = append(rule.changes, bound)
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
			return nil, fault(fmt.Errorf("reads: %q is not a field that is read%s", read.Field, Hint(read.Field, readable)), "reads", i, "field")
		case periods[read.Field] != 0:
			return nil, fault(fmt.Errorf("reads: duplicate field %s; list it once", read.Field), "reads", i, "field")
		case read.Every < 1:
			return nil, fault(fmt.Errorf("reads: %s: every is %d; it must be 1 round or more", read.Field, read.Every), "reads", i, "every")
		}

		periods[read.Field] = read.Every
	}

	return periods, nil
}
