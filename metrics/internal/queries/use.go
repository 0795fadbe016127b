package queries

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

// Folds that PromQL has no aggregation for.
const (
	// SumOfRises adds up what counters count, so that one's reset or end does not make the sum fall.
	SumOfRises = "sum of rises"

	// AnyFold is for a query that asks only which series exist.
	AnyFold = "any"
)

// A Use is one selector of a query, with what the query needs of its series.
type Use struct {
	Matchers []*labels.Matcher

	// Range is the selector's window, and Function what is applied to it. An instant selector has neither.
	Range    time.Duration
	Function string

	// Reach is how far before the time of evaluation the selector reads.
	Reach time.Duration

	// Census is set if the query only counts all the series of some targets. Such
	// a query measures a saving, and does not stand in its way.
	Census bool

	// guessed is set for a word of a text that was not parsed, which may be no metric at all.
	guessed bool

	demand
}

// A demand is what the expression around a selector needs. Its zero value needs every label.
type demand struct {
	// Fold is how the query merges the series: sum, max, min, [SumOfRises] or
	// [AnyFold]. Series merged beforehand in the same way give the same result.
	Fold string

	grouping []string
	without  bool
}

// Reads reports whether the selector can match series of the metric.
func (u Use) Reads(metric string) bool {
	if u.Census {
		return false
	}

	for _, matcher := range u.Matchers {
		if matcher.Name == model.MetricNameLabel && !matcher.Matches(metric) {
			return false
		}
	}

	return true
}

// Selects reports whether the selector matches the series.
func (u Use) Selects(series labels.Labels) bool {
	for _, matcher := range u.Matchers {
		if !matcher.Matches(series.Get(matcher.Name)) {
			return false
		}
	}

	return true
}

// Needs reports whether the query's result depends on the label: it filters or
// groups by it, shows it, or treats the series that it tells apart one by one.
func (u Use) Needs(label string) bool {
	if u.Fold == "" || Structural(label) {
		return true
	}

	if slices.ContainsFunc(u.Matchers, func(matcher *labels.Matcher) bool { return matcher.Name == label || hasVariable(matcher.Name) }) {
		return true
	}

	return slices.Contains(u.grouping, label) != u.without
}

// Accepts reports whether the query is the same over series that were merged by the fold.
func (u Use) Accepts(fold string) bool {
	return u.Fold == fold || u.Fold == AnyFold
}

// ReadsCounter reports whether the query takes a fall in the series for a reset.
func (u Use) ReadsCounter() bool {
	return ofCounters(u.Function)
}

func ofCounters(function string) bool {
	return function == "rate" || function == "irate" || function == "increase"
}

// UsesOf returns the selectors of an expression.
func UsesOf(expression parser.Expr) []Use {
	var uses []Use

	parser.Inspect(expression, func(node parser.Node, path []parser.Node) error {
		selector, ok := node.(*parser.VectorSelector)
		if !ok {
			return nil
		}

		use := Use{Matchers: widened(selector.LabelMatchers), Reach: selector.OriginalOffset}
		function := ""

		for _, ancestor := range path {
			use.demand = use.through(ancestor)

			switch ancestor := ancestor.(type) {
			case *parser.Call:
				function = ancestor.Func.Name
			case *parser.MatrixSelector:
				use.Range, use.Function = ancestor.Range, function
				use.Reach += ancestor.Range
			case *parser.SubqueryExpr:
				use.Reach += ancestor.Range + ancestor.OriginalOffset
			}
		}

		if len(path) > 0 && !slices.ContainsFunc(selector.LabelMatchers, picksSeries) {
			parent, ok := path[len(path)-1].(*parser.AggregateExpr)
			use.Census = ok && parent.Op == parser.COUNT && onlyCounts(parent)
		}

		uses = append(uses, use)
		return nil
	})

	return uses
}

// onlyCounts tells a count of series from a count of the values of some label.
func onlyCounts(count *parser.AggregateExpr) bool {
	return !count.Without && (len(count.Grouping) == 0 || slices.Contains(count.Grouping, model.MetricNameLabel))
}

// picksSeries tells a matcher that chooses among a target's series from one that chooses targets.
func picksSeries(matcher *labels.Matcher) bool {
	if matcher.Name == model.MetricNameLabel {
		return !slices.Contains([]string{`__name__=~".+"`, `__name__=~".*"`, `__name__!=""`}, matcher.String())
	}

	return matcher.Name != model.JobLabel && matcher.Name != model.InstanceLabel
}

func namesOneMetric(matcher *labels.Matcher) bool {
	return matcher.Name == model.MetricNameLabel && matcher.Type == labels.MatchEqual
}

// through returns what node needs of its operands, given that d is needed of node.
func (d demand) through(node parser.Node) demand {
	switch node := node.(type) {
	case *parser.ParenExpr, *parser.MatrixSelector:
		return d

	case *parser.AggregateExpr:
		if slices.ContainsFunc(node.Grouping, hasVariable) {
			break
		}

		switch node.Op {
		case parser.SUM, parser.MAX, parser.MIN:
			return demand{Fold: node.Op.String(), grouping: node.Grouping, without: node.Without}
		case parser.GROUP:
			return demand{Fold: AnyFold, grouping: node.Grouping, without: node.Without}
		}

	case *parser.Call:
		// Others, such as delta and avg_over_time, commute with a sum only until a series begins or ends.
		if node.Func.Name == d.Fold+"_over_time" {
			return d
		}
		if d.Fold == "sum" && ofCounters(node.Func.Name) {
			d.Fold = SumOfRises
			return d
		}

	case *parser.BinaryExpr:
		byScalar := node.RHS.Type() == parser.ValueTypeScalar
		scales := node.Op == parser.DIV && byScalar ||
			node.Op == parser.MUL && (byScalar || node.LHS.Type() == parser.ValueTypeScalar)
		if scales && d.Fold == "sum" {
			return d
		}
	}

	return demand{}
}

// widened makes a metric name that holds a dashboard variable match every name that it could be.
func widened(matchers []*labels.Matcher) []*labels.Matcher {
	matchers = slices.Clone(matchers)

	for i, matcher := range matchers {
		if namesOneMetric(matcher) && hasVariable(matcher.Value) {
			pattern := strings.ReplaceAll(regexp.QuoteMeta(matcher.Value), anyValue, ".*")
			matchers[i] = labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, pattern)
		}
	}

	return matchers
}
