package controller

import "github.com/watchbill/watchbill/internal/hint"

// A DefinitionError is a fault in a [Definition].
type DefinitionError struct {
	// Path leads to the fault by JSON keys and list indexes, such as rules, 2, when.
	Path []string
	Err  error
}

func (e *DefinitionError) Error() string { return e.Err.Error() }

func (e *DefinitionError) Unwrap() error { return e.Err }

// Hint returns how to fix an unknown name, ready to end a message: the one
// of known that was probably meant or, failing that, a short list of them.
func Hint(name string, known []string) string { return hint.For(name, known) }
