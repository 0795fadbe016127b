package spec

import (
	"fmt"
	"io/fs"

	"github.com/watchbill/watchbill/examples"
)

// BuiltinNames returns the names of the rulesets that exist without a document.
func BuiltinNames() []string { return []string{"five", "five-backoff", "six"} }

// BuiltinRulesets returns the rulesets of [BuiltinNames], in that order.
func BuiltinRulesets() []Ruleset {
	var rulesets []Ruleset
	for _, name := range BuiltinNames() {
		rulesets = append(rulesets, example(name).Rulesets...)
	}

	return rulesets
}

// DefaultSet returns the set that a study runs when it is given no pipelines.
func DefaultSet() PipelineSet { return example("regions").Sets[0] }

// example panics on a fault, since the files are part of the program.
func example(name string) *Documents {
	data, err := fs.ReadFile(examples.Files(), name+".yaml")
	if err != nil {
		panic(fmt.Errorf("read built-in %s: %w", name, err))
	}

	docs, err := Parse(name+".yaml", data)
	if err != nil {
		panic(fmt.Errorf("parse built-in %s: %w", name, err))
	}

	return docs
}
