// Package queries reads Prometheus rule files and Grafana dashboards, and says
// which metrics and labels their queries depend on.
//
// It errs on one side only: what it cannot prove unused, it calls used.
package queries

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/promql/parser"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A File is a rule file or a dashboard. Its name appears in messages.
type File struct {
	Name string
	Data []byte
}

// A Set is every query of some rule files and dashboards.
type Set struct {
	Rules  []Rule
	Panels []Panel

	// warnings name the queries that were understood only in part.
	warnings []string
}

// Load parses rule files and dashboards. A file that is neither is an error.
func Load(ruleFiles, dashboards []File) (*Set, error) {
	set := &Set{}

	for _, file := range ruleFiles {
		if err := set.addRules(file); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}

	for _, file := range dashboards {
		if err := set.addDashboard(file); err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
	}

	return set, nil
}

// Warnings names what was understood only in part, and the recording rules that are missing.
func (s *Set) Warnings() []string {
	var missing []string

	for use := range s.each {
		if name := s.Unrecorded(use); name != "" && !slices.Contains(missing, name) {
			missing = append(missing, name)
		}
	}

	if len(missing) == 0 {
		return s.warnings
	}

	return append(slices.Clip(s.warnings), "queries read "+strings.Join(missing, ", ")+
		", which no rule given records, so the metrics behind may look unused; add the recording rules with --rules")
}

// Unrecorded returns the metric that a selector names, if it has a recording rule's name and no rule here writes it.
func (s *Set) Unrecorded(use Use) string {
	at := slices.IndexFunc(use.Matchers, namesOneMetric)
	if at < 0 || use.guessed {
		return ""
	}

	name := use.Matchers[at].Value
	if !strings.Contains(name, ":") || slices.ContainsFunc(s.Rules, func(rule Rule) bool { return rule.Writes(name) }) {
		return ""
	}

	return name
}

// each visits the selectors of all rules and panels.
func (s *Set) each(yield func(Use) bool) {
	stops := func(use Use) bool { return !yield(use) }

	for _, rule := range s.Rules {
		if slices.ContainsFunc(rule.Uses, stops) || slices.ContainsFunc(rule.templateUses, stops) {
			return
		}
	}
	for _, panel := range s.Panels {
		if slices.ContainsFunc(panel.Uses, stops) {
			return
		}
	}
}

// Uses returns every place in which a query reads the metric.
func (s *Set) Uses(metric string) []Use {
	var found []Use

	for use := range s.each {
		if use.Reads(metric) {
			found = append(found, use)
		}
	}

	return found
}

// Unused reports whether there are queries, and the metric can go without changing any. The sum
// and the count of a histogram or a summary are the two sides of a mean, so
// both stay as long as any part of their family is read.
func (s *Set) Unused(metric string) bool {
	if len(s.Rules)+len(s.Panels) == 0 || MadeByPrometheus(metric) {
		return false
	}

	return len(s.familyUses(metric)) == 0
}

// Spare returns those of a metric's labels that can be aggregated away without
// changing any query, and the function to do it with.
func (s *Set) Spare(metric string, labelNames []string) (spare []string, function string) {
	uses := s.familyUses(metric)
	if len(uses) == 0 || MadeByPrometheus(metric) {
		return nil, ""
	}

	function = uses[max(0, slices.IndexFunc(uses, func(use Use) bool { return use.Fold != AnyFold }))].Fold
	if slices.ContainsFunc(uses, func(use Use) bool { return !use.Accepts(function) }) {
		return nil, ""
	}

	for _, label := range labelNames {
		if !slices.ContainsFunc(uses, func(use Use) bool { return use.Needs(label) }) {
			spare = append(spare, label)
		}
	}

	return spare, function
}

// familyUses returns the uses of a metric and, for a sum or a count, those of the rest of its family.
func (s *Set) familyUses(metric string) []Use {
	for _, suffix := range []string{"_sum", "_count"} {
		if family, ok := strings.CutSuffix(metric, suffix); ok {
			return slices.Concat(s.Uses(family), s.Uses(family+"_sum"), s.Uses(family+"_count"), s.Uses(family+"_bucket"))
		}
	}

	return s.Uses(metric)
}

// MadeByPrometheus reports whether the server writes the metric itself, where
// no relabelling reaches it. By convention only a recording rule's name has a colon.
func MadeByPrometheus(metric string) bool {
	switch metric {
	case "up", "ALERTS", "ALERTS_FOR_STATE",
		"scrape_duration_seconds", "scrape_samples_scraped", "scrape_samples_post_metric_relabeling",
		"scrape_series_added", "scrape_timeout_seconds", "scrape_sample_limit", "scrape_body_size_bytes":
		return true
	}

	return strings.Contains(metric, ":")
}

// Structural reports whether the label tells the parts of one histogram or
// summary apart, so that adding across it has no meaning.
func Structural(label string) bool {
	return label == "le" || label == "quantile"
}

// Parser returns the PromQL parser that every query here was read with.
func Parser() parser.Parser {
	return parser.NewParser(parser.Options{EnableExperimentalFunctions: true, EnableBinopFillModifiers: true})
}

func (f File) text() io.Reader {
	return transform.NewReader(bytes.NewReader(f.Data), unicode.BOMOverride(transform.Nop))
}
