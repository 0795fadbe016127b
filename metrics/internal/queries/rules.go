package queries

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/rulefmt"
	"github.com/prometheus/prometheus/promql/parser"
	"go.yaml.in/yaml/v3"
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

	// Uses are those of Expr, and templateUses what the queries in an alert's labels and annotations might read.
	Uses, templateUses []Use
}

// A ruleDocument is a rule file, a PrometheusRule, or a list of them as kubectl prints it.
type ruleDocument struct {
	Groups yaml.Node `yaml:"groups"`
	Spec   struct {
		Groups yaml.Node `yaml:"groups"`
	} `yaml:"spec"`
	Items []ruleDocument `yaml:"items"`
}

func (s *Set) addRules(file File) error {
	text, err := io.ReadAll(file.text())
	if err != nil {
		return err
	}

	var documents []ruleDocument
	for decoder := yaml.NewDecoder(strings.NewReader(string(text))); ; {
		var document ruleDocument
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("not a Prometheus rule file: %w", err)
		}

		documents = append(append(documents, document), document.Items...)
	}

	before := len(s.Rules)

	// A plain file goes to Prometheus's parser as it is, so that messages give its own line numbers.
	if len(documents) == 1 && !documents[0].Groups.IsZero() {
		err = s.addGroups(text, false)
	} else {
		err = s.addDocuments(documents)
	}

	if err == nil && len(s.Rules) == before {
		return errors.New(`no rules found: want a Prometheus rule file with "groups", or a PrometheusRule`)
	}

	return err
}

func (s *Set) addDocuments(documents []ruleDocument) error {
	for _, document := range documents {
		// A PrometheusRule can have keys that Prometheus lacks, such as Thanos's partial_response_strategy.
		groups, resource := document.Groups, document.Groups.IsZero()
		if resource {
			groups = document.Spec.Groups
		}
		if groups.IsZero() {
			continue
		}

		text, err := yaml.Marshal(map[string]*yaml.Node{"groups": &groups})
		if err == nil {
			err = s.addGroups(text, resource)
		}
		if err != nil {
			return fmt.Errorf("in the groups that start on line %d: %w", groups.Line, err)
		}
	}

	return nil
}

func (s *Set) addGroups(text []byte, ignoreUnknownKeys bool) error {
	promQL := Parser()

	parsed, problems := rulefmt.Parse(text, ignoreUnknownKeys, model.UTF8Validation, promQL, slog.New(slog.DiscardHandler))
	if len(problems) > 0 {
		return errors.Join(problems...)
	}

	for _, group := range parsed.Groups {
		for _, rule := range group.Rules {
			expression, err := promQL.ParseExpr(rule.Expr)
			if err != nil {
				return err
			}

			ruleLabels := map[string]string{}
			maps.Copy(ruleLabels, group.Labels)
			maps.Copy(ruleLabels, rule.Labels)

			s.Rules = append(s.Rules, Rule{
				Name:          cmp.Or(rule.Alert, rule.Record),
				Alerting:      rule.Alert != "",
				Expr:          expression,
				For:           time.Duration(rule.For),
				KeepFiringFor: time.Duration(rule.KeepFiringFor),
				Labels:        labels.FromMap(ruleLabels),
				Interval:      time.Duration(group.Interval),
				QueryOffset:   time.Duration(*cmp.Or(group.QueryOffset, new(model.Duration))),
				Limit:         group.Limit,
				Uses:          UsesOf(expression),
				templateUses:  slices.Concat(templateUses(ruleLabels), templateUses(rule.Annotations)),
			})
		}
	}

	return nil
}

// templateUses takes each word for a metric in the templates that call query, whose argument is often put together by printf.
func templateUses(templates map[string]string) []Use {
	var uses []Use

	for _, name := range slices.Sorted(maps.Keys(templates)) {
		if _, action, found := strings.Cut(templates[name], "{{"); found && strings.Contains(action, "query") {
			uses = append(uses, everyName(action)...)
		}
	}

	return uses
}

// Behind returns the uses of a query, and those of the recording rules that it reads, however indirectly.
func (s *Set) Behind(uses []Use) []Use {
	all := append([]Use(nil), uses...)
	followed := make([]bool, len(s.Rules))

	for next := 0; next < len(all); next++ {
		for i, rule := range s.Rules {
			if !followed[i] && rule.Feeds(all[next]) {
				followed[i] = true
				all = append(all, rule.Uses...)
			}
		}
	}

	return all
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
