package explain

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/stream"
)

// Fixes returns, as YAML, the rulesets and environments that each best remedy changes, with suffix added to their names.
// It returns nothing if all rulesets settle and none needs a fix.
func (x *Explanation) Fixes(suffix string) ([]byte, error) {
	var documents []string

	changedFor := map[string]string{} // by environment, the ruleset whose remedy has changed it

	for _, r := range x.Results {
		if !r.hasFix() {
			continue
		}

		best := r.Remedies[0]

		var fixes []any

		if len(best.ruleChanges) > 0 {
			best.ruleset.Metadata.Name += suffix
			fixes = append(fixes, best.ruleset)
		}

		for _, environment := range best.Environments {
			name := environment.Metadata.Name
			if first, changed := changedFor[name]; changed {
				documents[len(documents)-1] += fmt.Sprintf("# Left out, as %s is changed for %s already. For %s: %s.\n",
					name, first, r.Ruleset, oneLine(best.Description))

				continue
			}

			changedFor[name] = r.Ruleset
			environment.Metadata.Name += suffix
			fixes = append(fixes, environment)
		}

		for _, fix := range fixes {
			encoded, err := encodeFix(fix)
			if err != nil {
				return nil, err
			}

			documents = append(documents, fmt.Sprintf("# %s, fixed: %s.\n%s", r.Ruleset, oneLine(best.Description), encoded))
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
