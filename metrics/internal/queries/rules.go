package queries

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// A Rule is an alerting or a recording rule.
type Rule struct {
	Name          string
	Alerting      bool
	Expr          parser.Expr
	For           time.Duration
	KeepFiringFor time.Duration

	// Labels are the group's and the rule's own.
	Labels labels.Labels

	// Interval, QueryOffset and Limit are the group's. An Interval of 0 is the server's default.
	Interval    time.Duration
	QueryOffset time.Duration
	Limit       int

	Uses []Use

	place place
}

func (r Rule) reason() Reason {
	if r.Alerting {
		return Reason{Kind: KindAlert, Name: r.Name, Place: r.place.String()}
	}

	return Reason{Kind: KindRecording, Name: r.Name, Place: r.place.String()}
}

// A group is what the rules of one group share.
type group struct {
	Rule

	// language is vmalert's type of the group, if that is not PromQL.
	language string
}

// The keys that Prometheus, its rules API, Mimir, Thanos, vmalert and Grafana give a group and a rule.
const (
	groupKeys = " << name rules interval query_offset limit labels file evaluationTime lastEvaluation " +
		"partial_response_strategy partialResponseStrategy source_tenants sourceTenants evaluation_delay align_evaluation_time_on_interval " +
		"type concurrency eval_offset eval_delay eval_alignment params headers notifier_headers tenant debug id orgId folder "
	ruleKeys = " << alert record expr for keep_firing_for labels annotations debug update_entries_limit " +
		"name query type state duration keepFiringFor alerts health lastError evaluationTime lastEvaluation "
)

func isGroup(n *node, key string) bool {
	return n.get("name") != nil && n.get("rules") != nil &&
		(key == "groups" || slices.ContainsFunc(n.list("rules"), func(rule *node) bool { return rule.get("expr") != nil }))
}

func isRule(n *node, in scope) bool {
	if n.str("expr") != "" {
		return n.str("alert") != "" || n.str("record") != ""
	}

	return in.group != nil && n.str("query") != "" && (n.str("type") == "alerting" || n.str("type") == "recording")
}

// readRulesAnswer checks that an answer of /api/v1/rules is whole.
func (f *finder) readRulesAnswer(n *node) {
	f.found++
	f.fromServer = f.fromServer || len(n.list("data", "groups")) > 0

	switch {
	case n.str("status") != "success":
		f.notePartialRules(f.file + " is an error in place of the list of rules.")
	case len(n.list("warnings")) > 0:
		f.notePartialRules(f.file + " came with the warning " + strconv.Quote(n.list("warnings")[0].text) + ".")
	case n.str("data", "groupNextToken") != "":
		f.notePartialRules(f.file + " is only one page of the rules.")
	}
}

func (s *Set) notePartialRules(reason string) {
	s.addGap(gapPartialRules, "", reason, "Run again when the server lists all of its rules, or give their files with --rules and waive this.")
}

func (f *finder) readGroup(n *node, in scope) *group {
	f.found++
	f.listUnknownKeys(n, groupKeys, in)

	if rules := n.get("rules"); rules.text != "" && !strings.Contains(rules.text, "expr") {
		f.filledInLater(f.at(rules, in), fmt.Sprintf("the rules of group %q", n.str("name")))
	} else if rules.text != "" || rules.fields != nil {
		f.skip(f.at(rules, in), notUnderstood, "the rules of group %q are not a list", n.str("name"))
	}
	for _, rule := range n.list("rules") {
		if cmp.Or(rule.str("expr"), rule.str("query")) == "" && cmp.Or(rule.get("data"), rule.get("grafana_alert")) == nil {
			f.skip(f.at(rule, in), notUnderstood, "a rule of group %q has no expr", n.str("name"))
		}
	}

	found := &group{Rule: Rule{
		Interval:    f.duration(n, in, "interval"),
		QueryOffset: f.duration(n, in, "query_offset", "evaluation_delay"),
		Labels:      labelsOf(n, labels.EmptyLabels()),
	}}
	found.Limit, _ = strconv.Atoi(n.str("limit")) // No limit if there is none.

	if language := n.str("type"); language == "graphite" || language == "vlogs" {
		found.language = language
	}

	return found
}

func (f *finder) readRule(n *node, in scope) {
	f.found++
	f.listUnknownKeys(n, ruleKeys, in)

	shared, query := cmp.Or(in.group, &group{}), n.get("expr")

	if query == nil || query.text == "" {
		query = n.get("query")
	}

	rule := shared.Rule
	rule.Name = cmp.Or(n.str("alert"), n.str("record"), n.str("name"))
	rule.Alerting = n.str("alert") != "" || n.str("type") == "alerting"
	rule.For = f.duration(n, in, "for", "duration")
	rule.KeepFiringFor = f.duration(n, in, "keep_firing_for", "keepFiringFor")
	rule.Labels = labelsOf(n, shared.Labels)
	rule.place = f.at(query, in)

	// What a rule writes is no use of it.
	name := cmp.Or(n.get("record"), n.get("name"))
	if !rule.Alerting && name.str() == rule.Name && model.LegacyValidation.IsValidMetricName(rule.Name) {
		name.explain()
	}

	query.explain()
	f.readTemplates(n, rule, in)

	// The rules API lists the alerts that are active, with their labels. They are results, not queries.
	for _, active := range n.list("alerts") {
		active.visited = active.visited || active.get("activeAt") != nil
	}

	if shared.language != "" || isLogQL(query.text) {
		f.skip(rule.place, notPromQL, "rule %s is a %s query", rule.Name, cmp.Or(shared.language, "LogQL"))
		f.search(query.text, rule.place, wordsOnly)

		return
	}

	var err error
	if rule.Expr, err = parse(query.text); err != nil {
		f.Others = append(f.Others, Reader{rule.reason(), f.notParsed("rule "+rule.Name, query.text, rule.place, err)})
		return
	}

	rule.Uses = UsesOf(rule.Expr)

	// The same rule often comes twice: from its file, and from the server that loaded it.
	id := ruleIdentity{rule.Name, rule.Expr.String(), rule.Labels.String(), rule.For, rule.KeepFiringFor}
	if first, found := f.ruleFiles[id]; !found || first == f.file {
		f.ruleFiles[id] = f.file
		f.Rules = append(f.Rules, rule)
	}
}

// A ruleIdentity is what two copies of one rule have in common.
type ruleIdentity struct {
	name, expr, labels     string
	pending, keepFiringFor time.Duration
}

var (
	resultLabel   = regexp.MustCompile(`(?:\$labels|\.Labels)\.\w+`)
	templateQuery = regexp.MustCompile(`(?s)\{\{.*\bquery\b`)
)

// readTemplates reads an alert's labels and annotations. They can run queries, which are often put together by printf.
func (f *finder) readTemplates(n *node, rule Rule, in scope) {
	for _, field := range slices.Concat(n.object("labels"), n.object("annotations")) {
		at, text := f.at(field.value, in), field.value.text

		if templateQuery.MatchString(text) {
			reason := Reason{Kind: KindAlert, Name: rule.Name, Place: at.String(), Through: "the template " + field.key}
			f.Others = append(f.Others, Reader{reason, guessUses(strings.ReplaceAll(text, "{{", " "))}) // An action is no placeholder here.
		}

		// A label of the alert's result is one that its query needs already.
		field.value.explain()
		f.search(resultLabel.ReplaceAllString(text, ""), at, withSelectors)
	}
}

// noteGrafanaRecording notes the metric that one of Grafana's own recording rules writes.
func (f *finder) noteGrafanaRecording(n *node) {
	if name := n.str("record", "metric"); name != "" {
		f.Others = append(f.Others, Reader{Reason: Reason{Kind: KindRecording, Name: name, Place: f.file}})
	}
}

func (f *finder) listUnknownKeys(n *node, known string, in scope) {
	for _, field := range n.fields {
		if !strings.Contains(known, " "+field.key+" ") {
			f.skip(f.at(field.value, in), notUnderstood, "the key %q is unknown, and was ignored", field.key)
		}
	}
}

// duration reads the first of the keys that is there. The rules API gives seconds.
func (f *finder) duration(n *node, in scope, keys ...string) time.Duration {
	for _, key := range keys {
		text := n.str(key)
		if text == "" {
			continue
		}

		if seconds, err := strconv.ParseFloat(text, 64); err == nil && seconds >= 0 && seconds < 1e9 {
			return time.Duration(seconds * float64(time.Second))
		}

		duration, err := model.ParseDuration(text)
		if err != nil {
			f.skip(f.at(n.get(key), in), notUnderstood, "%s: %q is not a duration such as 5m, and was ignored", key, text)
		}

		return time.Duration(duration)
	}

	return 0
}

func labelsOf(n *node, inherited labels.Labels) labels.Labels {
	all := inherited.Map()
	for _, field := range n.object("labels") {
		all[field.key] = field.value.text
	}

	return labels.FromMap(all)
}

// Behind returns the uses of a query, and those of the recording rules that it reads, however indirectly.
func (s *Set) Behind(uses []Use) []Use {
	all, _ := s.follow(uses)

	return all
}

// follow returns what [Set.Behind] does, and whether any of that reads each of the rules.
func (s *Set) follow(uses []Use) (all []Use, followed []bool) {
	writers := slices.Clip(s.Rules)

	for _, other := range s.Others {
		if other.Kind == KindRecording {
			writers = append(writers, Rule{Name: other.Name, Uses: other.Uses})
		}
	}

	// The writers that might feed a use, by the metric that it names. One that names none may read them all.
	byMetric := map[string][]int{}

	for i, writer := range writers {
		metrics := []string{"", writer.Name}
		if writer.Alerting {
			metrics = []string{"", "ALERTS", "ALERTS_FOR_STATE"}
		}

		for _, metric := range metrics {
			byMetric[metric] = append(byMetric[metric], i)
		}
	}

	all, followed = slices.Clone(uses), make([]bool, len(writers))

	for next := 0; next < len(all); next++ {
		for _, i := range byMetric[all[next].Name()] {
			if !followed[i] && writers[i].Feeds(all[next]) {
				followed[i] = true
				all = append(all, writers[i].Uses...)
			}
		}
	}

	return all, followed[:len(s.Rules)]
}

// keepWatchedCounts makes a count of series an ordinary use where its fall could set something off: behind a rule that
// compares it from below or with another count, or in Grafana's alerts and autoscalers, whose thresholds are not in the query.
func (s *Set) keepWatchedCounts() {
	var watching []Use

	for _, other := range s.Others {
		if other.Kind == KindAlert || other.Kind == KindManifest {
			for i := range other.Uses {
				other.Uses[i].Census = false
			}
			watching = append(watching, other.Uses...)
		}
	}

	for _, rule := range s.Rules {
		watching = append(watching, slices.DeleteFunc(slices.Clone(rule.Uses), func(use Use) bool { return !use.watchesFall && !use.inverts })...)
	}
	watching, watched := s.follow(watching)

	// To keep all that an alert on a target's count of samples covers would be to keep everything.
	if slices.ContainsFunc(watching, func(use Use) bool { return use.Name() == SamplesMetric }) {
		s.addGap(gapSampleCount, "", "Drops lower "+SamplesMetric+", and its fall may set off an alert.",
			"See who reads it with inspect --why "+SamplesMetric+", check their thresholds, and then waive this.")
	}

	for n, rule := range s.Rules {
		for i, use := range rule.Uses {
			rule.Uses[i].Census = use.Census && !use.inverts && (rule.Alerting || !watched[n])
		}
	}
}

func (r Rule) hasCensus() bool {
	return slices.ContainsFunc(r.Uses, func(use Use) bool { return use.Census })
}

// Feeds reports whether the selector can match what the rule writes.
func (r Rule) Feeds(use Use) bool {
	if !r.Alerting {
		return use.Reads(r.Name)
	}

	for _, matcher := range use.Matchers {
		if matcher.Name == labels.AlertName && !matcher.Matches(r.Name) {
			return false
		}
	}

	return use.Reads("ALERTS") || use.Reads("ALERTS_FOR_STATE")
}

// Writes reports whether the rule writes series of the metric.
func (r Rule) Writes(metric string) bool {
	if r.Alerting {
		return metric == "ALERTS" || metric == "ALERTS_FOR_STATE"
	}

	return metric == r.Name
}
