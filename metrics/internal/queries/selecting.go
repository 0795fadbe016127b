package queries

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"

	"github.com/watchbill/watchbill/metrics/internal/cardinality"
)

// A selection is a selector with no single name, in a mention or elsewhere.
type selection struct {
	selector string
	mention  bool
}

// addSelected keeps the metrics that a selector with no single name reaches. selected remembers them.
func (u *Usage) addSelected(r read, selected map[selection][]string) {
	key := selection{r.String(), r.reason.Kind == KindMention}

	names, known := selected[key]
	if !known {
		names = u.selectedBy(r.Use, key.mention)
		selected[key] = names
		u.patterns = append(u.patterns, r.Use)
	}

	if r.reason.Kind != KindKeep && r.reason.Kind != KindProgram {
		r.reason.Through = cmp.Or(r.reason.Through, key.selector)

		if u.tooBroad(r, names) {
			return
		}
	}

	for _, name := range names {
		u.reads[name] = append(u.reads[name], r)
	}
}

// picks tells a matcher that chooses among values from one that takes whatever there is.
func picks(matcher *labels.Matcher) bool {
	return !matcher.Matches("watchbill_any_value")
}

func picksNames(matcher *labels.Matcher) bool {
	return matcher.Name == model.MetricNameLabel && picks(matcher)
}

// isEverything reports whether the names have all that relabelling could drop.
func (u *Usage) isEverything(names []string) bool {
	scraped := 0

	for _, name := range names {
		if u.Scraped(name) {
			scraped++
		}
	}

	return scraped > 0 && scraped == u.scraped
}

// tooBroad reports whether text that was not understood would keep everything, which it must not: one line of prose would
// end all advice. That opens a gap if the text is a query, or picks values that the series really have.
func (u *Usage) tooBroad(r read, names []string) bool {
	if !r.Guessed || slices.ContainsFunc(r.Matchers, picksNames) || !u.isEverything(names) {
		return false
	}

	picksValues := slices.ContainsFunc(r.Matchers, func(m *labels.Matcher) bool { return picks(m) && len(u.table.Values(m.Name)) > 0 })

	switch {
	case !picksValues && !r.nearQuery && r.reason.Kind == KindMention:
	case !u.whole: // All of what was dropped is not everything.
		return false
	default:
		u.addGap(gapBroadSelector, r.reason.Place,
			fmt.Sprintf("Text at %s was not understood, and its selector %s could match every metric, so it keeps none.", r.reason.Place, r.Use),
			"Name what it reads with --keep and then waive this, or leave the file out with --exclude.")
	}

	return true
}

// selectedBy returns the metrics in which a selector with no single name matches a series, or might come to.
// One in a mention counts only for the series that there are.
func (u *Usage) selectedBy(use Use, mention bool) []string {
	byName := slices.ContainsFunc(use.Matchers, picksNames)

	var matchers []*labels.Matcher

	for _, matcher := range use.Matchers {
		values := u.table.Values(matcher.Name)

		switch {
		case matcher.Name == model.MetricNameLabel, u.dump && matcher.Name == model.InstanceLabel:
		case len(values) == 0:
			// No series has the label, so it may be an external label that is added on the way to the query.
		case matcher.Name == model.JobLabel && (!byName || slices.ContainsFunc(values, matcher.Matches)):
			matchers = append(matchers, matcher)
		case byName:
			// A pattern for names is like a list of them.
		case !mention && !slices.ContainsFunc(values, matcher.Matches) && !matcher.Matches(""):
			// The selector waits for a value such as code="500", which any series with the label could take.
			matchers = append(matchers, labels.MustNewMatcher(labels.MatchNotEqual, matcher.Name, ""))
		default:
			matchers = append(matchers, matcher)
		}
	}

	var names []string

	for name, metric := range u.metrics {
		if (use.Reads(name) || use.Reads(escaped(name))) && u.matchesSome(metric, matchers, u.dump && !mention) {
			names = append(names, name)
		}
	}

	return names
}

// matchesSome reports whether the matchers select a series of the metric. If it is lenient, a label that a series lacks may be added to it.
func (u *Usage) matchesSome(metric *cardinality.Metric, matchers []*labels.Matcher, lenient bool) bool {
	for _, matcher := range matchers {
		possible := lenient || matcher.Matches("") ||
			metric.Carrying(matcher.Name) > 0 && slices.ContainsFunc(u.table.Values(matcher.Name), matcher.Matches)
		if !possible {
			return false
		}
	}

	for row := range metric.Len() {
		series := metric.Series(row)

		refuses := func(m *labels.Matcher) bool {
			return !m.Matches(series.Get(m.Name)) && (!lenient || series.Has(m.Name))
		}
		if !slices.ContainsFunc(matchers, refuses) {
			return true
		}
	}

	return false
}

// A listing is a dashboard's variable that lists a label's values across all metrics.
type listing struct {
	label  string
	reason Reason
}

// keepListed keeps the smallest metrics that it takes for a listing to lose no value.
func (u *Usage) keepListed(l listing) {
	keep := func(metric *cardinality.Metric) {
		u.reads[metric.Name] = append(u.reads[metric.Name], read{Use{Guessed: true}, l.reason, l.label})
	}

	// What was dropped may have had any label. Every job and instance is still in up.
	if !u.whole {
		if l.label != model.JobLabel && l.label != model.InstanceLabel {
			for _, metric := range u.table.Metrics() {
				keep(metric)
			}
		}

		return
	}

	var unread []*cardinality.Metric

	shown := map[string]bool{"": true}
	show := func(metric *cardinality.Metric) (more bool) {
		for _, value := range metric.Column(l.label) {
			more, shown[value] = more || !shown[value], true
		}

		return more
	}

	for _, metric := range u.table.Carriers(l.label) {
		if u.Scraped(metric.Name) && len(u.allReads(metric.Name)) == 0 {
			unread = append(unread, metric)
		} else {
			show(metric)
		}
	}

	slices.SortFunc(unread, func(a, b *cardinality.Metric) int { return cmp.Or(a.Len()-b.Len(), cmp.Compare(a.Name, b.Name)) })

	for _, metric := range unread {
		if needed := show(metric); needed {
			keep(metric)
		}
	}
}
