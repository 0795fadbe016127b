package drops

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/metrics/internal/queries"
)

// temporary starts the names of the labels that hold the outcomes of matchers.
const temporary = "__tmp_watchbill_"

// regex returns a pattern in a form that reaches Prometheus. The operator leaves an empty one out, and the
// default matches everything. Prometheus takes the words for YAML's null to be empty, even in quotes.
func regex(pattern string) string {
	if pattern == "" || pattern == "null" || pattern == "~" {
		return "(" + pattern + ")"
	}

	return pattern
}

// CanBeExternal reports whether a label is one that a scrape need not set.
func CanBeExternal(name string) bool {
	return name != model.MetricNameLabel && name != model.JobLabel && name != model.InstanceLabel
}

// conditions returns the matchers that a job's rules test.
func (j Job) conditions(matchers labels.Selector) labels.Selector {
	return slices.DeleteFunc(slices.Clone(matchers), func(matcher *labels.Matcher) bool { return slices.Contains(j.external, matcher.Name) })
}

// test returns the rules that put a matcher's outcome into a label, since a rule cannot
// say "does not match". The label has the value that is returned if the matcher holds.
func (d dialect) test(job Job, matcher *labels.Matcher, flag string) (rules []*yaml.Node, holds string) {
	set := func(pattern, value, comment string) {
		rule := mapping(d.sourceLabels, list(matcher.Name))
		rule.HeadComment = comment
		rules = append(rules, add(rule, "regex", regex(pattern), d.targetLabel, flag, "replacement", value, "action", "replace"))
	}

	pattern := matcher.Value
	if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchNotEqual {
		pattern = regexp.QuoteMeta(pattern)
	}
	if matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchRegexp {
		holds = "matched"
	}

	set(pattern, "matched", "Only series with "+matcher.String())

	// Older operators leave out an empty replacement too, so that is written as the empty group.
	if slices.Contains(job.perhapsExternal, matcher.Name) && !matcher.Matches("") {
		set("", cmp.Or(holds, "$1"), "or without that label, since it may be an external one")
	}

	return rules, holds
}

// Notes returns what to know before loading the jobs' rules, as paragraphs of plain text: where they may be loaded, and what they need.
func Notes(jobs []Job, matchers labels.Selector) (notes []string) {
	jobs = ordered(jobs)
	if len(jobs) == 0 {
		return nil
	}

	untested := slices.ContainsFunc(jobs, func(job Job) bool { return len(job.conditions(matchers)) < len(matchers) })

	if untested || slices.ContainsFunc(matchers, func(matcher *labels.Matcher) bool { return CanBeExternal(matcher.Name) }) {
		notes = append(notes, fmt.Sprintf("Load the drops only on the servers whose series were audited as %s. "+
			"Relabelling sees no external label, so it cannot tell one server from another: "+
			"on any other, such as a cluster that shares the configuration, they can drop series that were not audited.",
			queries.Use{Matchers: matchers}))
	}

	var required, unusual []string

	for _, job := range jobs {
		for _, matcher := range job.conditions(matchers) {
			if job.Note != "" && CanBeExternal(matcher.Name) && !matcher.Matches("") && !slices.Contains(job.perhapsExternal, matcher.Name) {
				required = append(required, strconv.Quote(matcher.Name))
			}
			if !model.LegacyValidation.IsValidLabelName(matcher.Name) {
				unusual = append(unusual, matcher.Name)
			}
		}

		for _, metric := range job.Metrics {
			if !model.LegacyValidation.IsValidMetricName(metric.Name) {
				unusual = append(unusual, metric.Name)
			}
		}
	}

	if len(required) > 0 {
		notes = append(notes, fmt.Sprintf("Some rules drop a series only if it has %s when it is scraped. "+
			"On a server that adds such a label as an external one, they drop nothing.",
			strings.Join(slices.Compact(slices.Sorted(slices.Values(required))), " and ")))
	}

	if len(unusual) > 0 {
		return append(notes, fmt.Sprintf("The drops need Prometheus 3.0 or later, for UTF-8 names such as %q. "+
			"With such a name in sourceLabels, they need the operator 0.86 or later.", unusual[0]))
	}

	return append(notes, "The drops work with any Prometheus 2 or 3, and any operator that has metricRelabelings.")
}
