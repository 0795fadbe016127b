package controller

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// A DefinitionError is a fault in a [Definition].
type DefinitionError struct {
	// Path leads to the fault by JSON keys and list indexes, such as rules, 2, when.
	Path []string
	Err  error
}

func (e *DefinitionError) Error() string { return e.Err.Error() }

func (e *DefinitionError) Unwrap() error { return e.Err }

// Hint returns the cure for an unknown name, ready to end a message: the one
// of known that was probably meant or, failing that, a short list of them.
func Hint(name string, known []string) string {
	const mostListed = 16

	best, bestDistance := "", len(name)/3+2

	for _, candidate := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if strings.HasSuffix(candidate, "."+name) {
			distance = 0
		}

		if distance < min(bestDistance, 4) {
			best, bestDistance = candidate, distance
		}
	}

	switch {
	case best != "":
		return fmt.Sprintf("; did you mean %s?", best)
	case len(known) == 0 || len(known) > mostListed:
		return ""
	default:
		return "; choose from " + strings.Join(known, ", ")
	}
}
