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

// Fixes returns, as YAML, each ruleset for which a remedy helps, with the best
// applied and suffix added to its name. It returns nothing if all rulesets settle and none needs a fix.
func (x *Explanation) Fixes(suffix string) ([]byte, error) {
	var documents []string

	for _, r := range x.Results {
		if !r.hasFix() {
			continue
		}

		fix := r.Remedies[0].ruleset
		fix.Metadata.Name += suffix

		var encoded bytes.Buffer
		if err := stream.YAML(&encoded, fix); err != nil {
			return nil, fmt.Errorf("encode the fix: %w", err)
		}

		// Reading it back refuses a suffix that spoils the name.
		if _, err := spec.Parse("the fix", encoded.Bytes()); err != nil {
			return nil, err
		}

		documents = append(documents, fmt.Sprintf("# %s, fixed: %s.\n%s", r.Ruleset, oneLine(r.Remedies[0].Description), &encoded))
	}

	if len(documents) == 0 && x.Err() != nil {
		return nil, errors.New("no remedy helps, so no fix was written")
	}

	return []byte(strings.Join(documents, "---\n")), nil
}

// oneLine keeps a rule's name from ending a comment.
func oneLine(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
}
