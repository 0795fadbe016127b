package controller

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An inference finds the cells, params and values whose literals a tool has rewritten as the other type of
// number: kubectl makes 0 of 0.0, and Helm 2e+06 of 2000000. It only runs on a definition that
// does not compile as it stands, so it never changes the meaning of one that does.
type inference struct {
	def    Definition
	schema Schema
	// tries bounds the search, which backtracks.
	tries int
}

// compile changes the type of the names in retyped, and adds to them while a type error points to another.
func (in *inference) compile(retyped []string) (*Ruleset, error) {
	c := newCompiler(in.def, in.schema, retyped)

	err := c.checkAll()
	if err == nil {
		return c.ruleset()
	}

	fault, ok := errors.AsType[*mismatch](err)
	if !ok {
		return nil, err
	}

	for _, name := range in.suspects(fault) {
		if slices.Contains(retyped, name) || in.tries == 0 {
			continue
		}

		in.tries--

		tried := append(slices.Clip(retyped), name)

		r, nextErr := in.compile(tried)

		next, mismatched := errors.AsType[*mismatch](nextErr)
		if !mismatched {
			return r, nextErr
		}

		if in.isAuthors(next, fault, tried) {
			err = nextErr
		}
	}

	return nil, err
}

// isAuthors reports whether a fault is the author's own, and so the one to report: it is not the
// first, and owes nothing to what was retyped to get past that. A window's type may.
func (in *inference) isAuthors(fault, first *mismatch, retyped []string) bool {
	return fault.source != first.source && !strings.Contains(string(fault.source), windowsQualifier) &&
		!slices.ContainsFunc(in.namesIn(fault), func(name string) bool { return slices.Contains(retyped, name) })
}

// mayBeRewritten reports whether a tool could have written this literal for one of the other type.
func mayBeRewritten(literal Value) bool {
	const firstWithExponent = 1e6

	return literal.kind == IntType || literal.as(IntType).kind == IntType && math.Abs(literal.Double()) >= firstWithExponent
}

// namesIn lists what the faulty expression assigns or uses, directly or through values.
// It leaves out a name inside double(), which was meant to be an integer.
func (in *inference) namesIn(fault *mismatch) []string {
	use := regexp.MustCompile(`(double\()?((?:memory|params|values)\.\w+)(\))?`)

	names := []string{fault.cell}
	collect := func(source Expression) {
		for _, parts := range use.FindAllStringSubmatch(string(source), -1) {
			if name, converted := parts[2], parts[1] != "" && parts[3] != ""; !converted && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}

	collect(fault.source)

	for i := 0; i < len(names); i++ {
		for _, value := range in.def.Values {
			if valuesQualifier+value.Name == names[i] {
				collect(value.Value)
			}
		}
	}

	return names
}

// suspects lists the numbers of no stated type in a faulty expression that a tool may have rewritten.
func (in *inference) suspects(fault *mismatch) []string {
	// A large whole double is the rarer sign, and so the first to try.
	var doubles, integers []string

	for _, name := range in.namesIn(fault) {
		switch literal := in.untypedLiteral(name); {
		case literal.kind == IntType:
			integers = append(integers, name)
		case mayBeRewritten(literal):
			doubles = append(doubles, name)
		}
	}

	return append(doubles, integers...)
}

// untypedLiteral returns the literal that gives a cell, param or value its type, or the zero Value if there is none.
func (in *inference) untypedLiteral(name string) Value {
	for _, c := range in.def.Memory {
		if memoryQualifier+c.Name == name && c.Type == "" {
			return c.Initial
		}
	}

	for _, p := range in.def.Params {
		if paramsQualifier+p.Name == name && p.Type == "" {
			return p.Default.as(p.kind())
		}
	}

	for _, v := range in.def.Values {
		if whole, err := strconv.ParseInt(string(v.Value), 10, 64); valuesQualifier+v.Name == name && err == nil {
			return Int(whole)
		}
	}

	return Value{}
}
