package queries

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/internal/report"
)

// listed is how many inputs or names a warning shows.
const listed = 5

// Warnings names what was not understood, and the evidence that is missing.
func (u *Usage) Warnings() []string {
	warnings := slices.Clone(u.warnings)

	for _, reason := range u.Partial {
		warnings = append(warnings, "nothing is offered for dropping, because "+reason)
	}

	unclear := slices.DeleteFunc(slices.Clone(u.Skipped), func(s Skipped) bool { return !s.unclear() })

	// A place inside a file comes before a whole file, which is most often a README or a script.
	slices.SortStableFunc(unclear, func(a, b Skipped) int { return cmp.Compare(min(b.Line, 1), min(a.Line, 1)) })

	for _, skipped := range unclear[:min(len(unclear), listed)] {
		warnings = append(warnings, skipped.String())
	}
	if len(unclear) > listed {
		warnings = append(warnings, fmt.Sprintf("%d more inputs were not understood, and every name in them counts as used", len(unclear)-listed))
	}

	for _, rule := range u.Rules {
		if rule.Alerting && rule.hasCensus() {
			warnings = append(warnings, fmt.Sprintf("%s counts all series, so it keeps none of them, and any drop lowers its value", rule.reason()))
		}
	}

	if len(u.missing) > 0 {
		warnings = append(warnings, "queries read "+report.SomeOf(u.missing, listed)+
			", which no given rule records, so the metrics behind them may look unused; give the recording rules too")
	}

	if unknown := u.unknownAlerts(); len(unknown) > 0 {
		warnings = append(warnings, "the data shows alerts that no given rule defines ("+report.SomeOf(unknown, listed)+
			"), so the metrics that they read may look unused; give their rules too")
	}

	return warnings
}
