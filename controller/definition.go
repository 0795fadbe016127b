// Package controller compiles a ruleset against a resource's schema and decides
// one round at a time: read, remember, decide.
//
// It does no I/O, keeps no clock and knows nothing of the resource but its
// [Schema]. The same state, round and readings always give the same decision,
// and the fields it reads are exactly those that the ruleset's expressions name.
//
// CEL checks the expressions, and its interpreter defines what they mean. For speed, the checked
// trees are also translated, once, into instructions over a frame of 64-bit slots. An expression
// that has no translation, or whose instructions fail, is given to the interpreter.
package controller

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

// A Definition is a ruleset as its author writes it.
type Definition struct {
	// Params are the settings that can be changed without editing an expression.
	Params []Param `json:"params,omitempty"`
	// Reads slows the reading of some fields. The others are read every round.
	Reads []Read `json:"reads,omitempty"`
	// Memory is what the controller keeps from round to round, updated in this order.
	Memory []Cell `json:"memory,omitempty"`
	// Values are named expressions, computed once in every round before the rules, and not stored.
	Values []NamedValue `json:"values,omitempty"`
	// Windows keep the recent history of a number.
	Windows []Window `json:"windows,omitempty"`
	// Rules run in this order in every round.
	Rules []Rule `json:"rules"`
}

// A TypeName is a [Type] as a document spells it.
type TypeName string

// Choices lists the names of the types.
func (TypeName) Choices() []string { return []string{"bool", "int", "double", "string"} }

// resolve returns the zero Type for anything but one of the choices.
func (n TypeName) resolve() Type { return Type(slices.Index(n.Choices(), string(n)) + 1) }

// A Param is a constant, which expressions name as params.NAME.
type Param struct {
	// Name is a CEL identifier.
	Name string `json:"name"`
	// Type is that of the default unless given. A double among min and max makes it a double.
	Type TypeName `json:"type,omitempty"`
	// Default is the value, a literal, unless a setting replaces it.
	Default Value `json:"default"`
	// Min is the least value that a setting or a search may give a number.
	Min Value `json:"min,omitzero"`
	// Max is the greatest value that a setting or a search may give a number.
	Max Value `json:"max,omitzero"`
}

// A NamedValue is an expression that others name as values.NAME.
type NamedValue struct {
	// Name is a CEL identifier.
	Name string `json:"name"`
	// When, if given, leaves the value missing in the rounds in which it does not hold.
	When Expression `json:"when,omitempty"`
	// Value is the expression. It fixes the type.
	Value Expression `json:"value"`
}

// A Window holds the entries of this round, and the earlier ones that are younger than its length.
// Expressions name windows.NAME.max, and likewise min, mean, sum and count.
type Window struct {
	// Name is a CEL identifier.
	Name string `json:"name"`
	// Type is int or double. Unless given, it is that of the entries, or int if only rules make them.
	Type TypeName `json:"type,omitempty"`
	// Seconds is the length: a number, or an expression that names only params.
	Seconds Expression `json:"seconds"`
	// Of, if given, makes an entry in every round in which it is not missing.
	Of Expression `json:"of,omitempty"`
	// When, if given, skips that entry in the rounds in which it does not hold.
	When Expression `json:"when,omitempty"`
	// Seed, if given, makes one more entry in the window's first round, unless the length is 0.
	Seed Expression `json:"seed,omitempty"`
}

// A Read says how often a field is read. It has no effect on a field that no expression names.
type Read struct {
	// Field is the field's name, such as target.state.
	Field string `json:"field"`
	// Every is the number of rounds from one read to the next, counted from round 0.
	Every int64 `json:"every"`
}

// A Cell is one remembered value, which expressions name as memory.NAME.
type Cell struct {
	// Name is a CEL identifier.
	Name string `json:"name"`
	// Type is that of the initial value unless given.
	Type TypeName `json:"type,omitempty"`
	// Initial is the first value, a literal.
	Initial Value `json:"initial"`
	// Update, if given, is assigned to the cell in every round before the rules run.
	Update Expression `json:"update,omitempty"`
}

// A Rule is one item of operating knowledge.
type Rule struct {
	// Name identifies the rule in series and messages.
	Name string `json:"name"`
	// When is the condition under which the rule fires.
	When Expression `json:"when"`
	// Do is one call of an action.
	Do Expression `json:"do,omitempty"`
	// Hold ends the round's rules without acting.
	Hold bool `json:"hold,omitempty"`
	// Set assigns memory cells after the action, all from the values before any is assigned.
	Set map[string]Expression `json:"set,omitempty"`
	// Record makes an entry in each of these windows, computed together with set.
	Record map[string]Expression `json:"record,omitempty"`
}

// An Expression is CEL source text.
type Expression string

// UnmarshalJSON takes a string, or a bare number or boolean, which is CEL as it stands.
func (e *Expression) UnmarshalJSON(data []byte) error {
	var literal Value
	if err := literal.UnmarshalJSON(data); err != nil {
		return fmt.Errorf("decode expression: %w", err)
	}

	if literal.Type() == StringType || literal == (Value{}) {
		return json.Unmarshal(data, (*string)(e))
	}

	*e = Expression(bytes.TrimSpace(data))

	return nil
}

// A Schema is all that a controller knows of its resource.
type Schema struct {
	Fields  []Field
	Actions []Action
}

// A Field is a value that expressions may name.
type Field struct {
	// Name is qualified, such as tank.level. The qualifiers memory, params, values and windows are taken.
	Name string
	Type Type
	// OneOf lists the values that a string field can have, if they are few.
	// Comparing the field with any other literal does not compile.
	OneOf []string
	// Free marks desired state, which the controller has at hand without a read.
	Free bool
}

// An Action is a call that a rule may make.
type Action struct {
	Name string
	Args []Type
	// Changes names the fields that the action may alter. Later rules of the
	// round see their new values at no further read.
	Changes []string
}

// A Resource is the thing under control. Fields and actions are given by their index in its [Schema].
type Resource interface {
	// Get returns the field's present value, of the type that the schema declares,
	// or the zero Value if the field is missing.
	Get(field int) Value
	// Do performs the action. It must not keep args.
	Do(action int, args []Value) error
}

// A Panel is a [Resource] that can give all its fields in one call, which is faster than a Get for each.
type Panel interface {
	Resource
	// Gauges stores every field that the ruleset names at its index:
	// an integer as it is, a boolean as 0 or 1, a double as
	// its IEEE 754 bits, and a string as its index in OneOf. If it cannot, as when a field is
	// missing, it returns false, and the controller calls Get.
	Gauges(into []int64) bool
}

// A Clock places a round in the resource's own time.
type Clock struct {
	// Round counts from 0.
	Round int64
	// Now is the seconds from the start of round 0 to the start of this one.
	Now int64
	// Length is the time until the next round. Windows age by it.
	Length time.Duration
}
