// Package controller compiles a ruleset against a resource's schema and decides
// one round at a time: read, remember, decide.
//
// It does no I/O, keeps no clock and knows nothing of the resource but its
// [Schema]. The same state, round and readings always give the same decision,
// and the fields it reads are exactly those that the ruleset's expressions name.
package controller

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// A Definition is a ruleset as its author writes it.
type Definition struct {
	// Reads slows the reading of some fields. The others are read every round.
	Reads []Read `json:"reads,omitempty"`
	// Memory is what the controller keeps from round to round, updated in this order.
	Memory []Cell `json:"memory,omitempty"`
	// Rules run in this order in every round.
	Rules []Rule `json:"rules"`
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
	// Initial is the first value, a literal. It fixes the cell's type.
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
	// Name is qualified, such as tank.level. The qualifier "memory" is taken.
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
	// Get returns the field's present value, of the type that the schema declares.
	Get(field int) Value
	// Do performs the action. It must not keep args.
	Do(action int, args []Value) error
}
