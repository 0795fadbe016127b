package queries

import (
	"cmp"
	"fmt"
	"slices"
)

// listed is how many inputs or names a warning shows.
const listed = 5

// Warnings names what was not understood, and the alerts whose value a drop changes.
func (s *Set) Warnings() (warnings []string) {
	unclear := slices.DeleteFunc(slices.Clone(s.Skipped), func(one Skipped) bool { return !one.unclear() || one.inGap })
	all := len(unclear)

	// A repository is full of READMEs and scripts, which nobody expects to parse.
	if all > listed {
		unclear = slices.DeleteFunc(unclear, func(one Skipped) bool { return one.Line == 0 && !manifestFile.MatchString(one.File) })
	}

	// A place inside a file comes before a whole file.
	slices.SortStableFunc(unclear, func(a, b Skipped) int { return cmp.Compare(min(b.Line, 1), min(a.Line, 1)) })

	for _, skipped := range unclear[:min(len(unclear), listed)] {
		warnings = append(warnings, skipped.String())
	}
	if all > len(warnings) {
		warnings = append(warnings, fmt.Sprintf("%d inputs in all were not understood, and every name in them counts as used; "+
			"the JSON lists them under skipped", all))
	}

	for _, rule := range s.Rules {
		if rule.Alerting && rule.hasCensus() {
			warnings = append(warnings, fmt.Sprintf("%s counts all series, so it keeps none of them, and any drop lowers its value", rule.reason()))
		}
	}

	return warnings
}
