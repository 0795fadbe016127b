package explain

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/stream"
)

// chooseFixes leaves out each fix that meets a better one in an environment or a ruleset.
// Each was run with all else unchanged, and two together can cancel each other.
func (x *Explanation) chooseFixes() {
	var fixed []*Result

	for i := range x.Results {
		if x.Results[i].hasFix() {
			fixed = append(fixed, &x.Results[i])
		}
	}

	slices.SortStableFunc(fixed, func(a, b *Result) int { return compareRemedies(a.Remedies[0], b.Remedies[0]) })

	claimedBy := map[string]*Result{}

	for _, r := range fixed {
		var claims []string

		for _, e := range r.Environments {
			claims = append(claims, "environment "+e.Name)
		}

		for _, ruleset := range r.Remedies[0].rulesets() {
			claims = append(claims, "ruleset "+ruleset.Metadata.Name)
		}

		if at := slices.IndexFunc(claims, func(claim string) bool { return claimedBy[claim] != nil }); at >= 0 {
			r.yieldsTo = claimedBy[claims[at]]

			continue
		}

		for _, claim := range claims {
			claimedBy[claim] = r
		}
	}
}

// Fixes returns, as YAML, the environments and rulesets that the best remedies change, with suffix added to the names of the rulesets.
// It has at most one remedy for an environment. It returns nothing if all rulesets settle and none needs a fix.
func (x *Explanation) Fixes(suffix string) ([]byte, error) {
	var documents []string

	for _, r := range x.Results {
		if !r.hasFix() || r.yieldsTo != nil {
			continue
		}

		best := r.Remedies[0]
		comment := fmt.Sprintf("# %s, fixed: %s.\n", r.Ruleset, oneLine(best.Description))

		for _, ruleset := range best.rulesets() {
			ruleset.Metadata.Name += suffix

			encoded, err := encodeFix(ruleset)
			if err != nil {
				return nil, err
			}

			documents = append(documents, comment+string(encoded))
		}

		for _, environment := range best.Environments {
			encoded, err := encodeFix(environment)
			if err != nil {
				return nil, err
			}

			documents = append(documents, comment+"# Put this in the place of your Environment.\n"+string(encoded))
		}
	}

	if len(documents) == 0 && x.Err() != nil {
		return nil, errors.New("no remedy helps, so no fix was written")
	}

	return []byte(strings.Join(documents, "---\n")), nil
}

func encodeFix(document any) ([]byte, error) {
	var encoded bytes.Buffer
	if err := stream.YAML(&encoded, document); err != nil {
		return nil, fmt.Errorf("encode the fix: %w", err)
	}

	// Reading it back refuses a suffix that spoils the name.
	_, err := spec.Parse("the fix", encoded.Bytes())

	return encoded.Bytes(), err
}

// oneLine keeps a rule's name from ending a comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
