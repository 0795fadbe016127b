// Package hint suggests what a user meant by a name that is not known.
package hint

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// For returns the end of a message about an unknown name: the one of known
// that was probably meant or, failing that, a short list of them.
func For(name string, known []string) string {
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
