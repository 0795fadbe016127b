package spec

import (
	"bytes"
	"fmt"
	"io/fs"

	"github.com/watchbill/watchbill/examples"
	"github.com/watchbill/watchbill/internal/input"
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

// Levels returns the rulesets of the five capability levels, lowest first, and the set that shows them.
func Levels() *Documents { return example("levels/*") }

// example reads the files that match a pattern. It panics on a fault, since they are part of the program.
func example(pattern string) *Documents {
	docs := &Documents{}
	names, _ := fs.Glob(examples.Files(), pattern+".yaml") // the only error is a malformed pattern

	for _, name := range names {
		data, err := fs.ReadFile(examples.Files(), name)
		if err == nil {
			err = docs.read(input.File{Path: name}, "", bytes.NewReader(data))
		}

		if err != nil {
			panic(fmt.Errorf("read built-in %s: %w", name, err))
		}
	}

	return docs
}
