package controller

// A DefinitionError is a fault in a [Definition].
type DefinitionError struct {
	// Path leads to the fault by JSON keys and list indexes, such as rules, 2, when.
	Path []string
	Err  error
}

func (e *DefinitionError) Error() string { return e.Err.Error() }

func (e *DefinitionError) Unwrap() error { return e.Err }
