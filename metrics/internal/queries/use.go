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

// A Use is one selector of a query, with what the query needs of its series.
type Use struct {
	Matchers []*labels.Matcher

	// Range is the selector's window, or 0 for an instant selector.
	Range time.Duration

	// Reach is how far before the time of evaluation the selector reads.
	Reach time.Duration

	// Census is set if the query only counts the series of many metrics. Such
	// a query measures a saving, and does not stand in its way.
	Census bool

	demand
}

// A demand is what the expression around a selector needs. Its zero value needs every label.
type demand struct {
	// Fold is the aggregation that merges the series: sum, max or min. Series
	// merged beforehand by the same function give the same result.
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

	if slices.ContainsFunc(u.Matchers, func(matcher *labels.Matcher) bool { return matcher.Name == label }) {
		return true
	}

	return slices.Contains(u.grouping, label) != u.without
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
		for _, ancestor := range path {
			use.demand = use.through(ancestor)

			switch ancestor := ancestor.(type) {
			case *parser.MatrixSelector:
				use.Range = ancestor.Range
				use.Reach += ancestor.Range
			case *parser.SubqueryExpr:
				use.Reach += ancestor.Range + ancestor.OriginalOffset
			}
		}

		if len(path) > 0 && !slices.ContainsFunc(selector.LabelMatchers, namesOneMetric) {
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

func namesOneMetric(matcher *labels.Matcher) bool {
	return matcher.Name == model.MetricNameLabel && matcher.Type == labels.MatchEqual
}

// through returns what node needs of its operands, given that d is needed of node.
func (d demand) through(node parser.Node) demand {
	switch node := node.(type) {
	case *parser.ParenExpr, *parser.MatrixSelector, *parser.SubqueryExpr:
		return d

	case *parser.AggregateExpr:
		folds := node.Op == parser.SUM || node.Op == parser.MAX || node.Op == parser.MIN
		if folds && !slices.ContainsFunc(node.Grouping, hasVariable) {
			return demand{Fold: node.Op.String(), grouping: node.Grouping, without: node.Without}
		}

	case *parser.Call:
		if commutes(d.Fold, node.Func.Name) {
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

// commutes reports whether fold(function(x)) is function(fold(x)).
func commutes(fold, function string) bool {
	switch function {
	case "rate", "irate", "increase", "delta", "idelta", "deriv", "sum_over_time", "avg_over_time":
		return fold == "sum"
	case "max_over_time":
		return fold == "max"
	case "min_over_time":
		return fold == "min"
	}

	return function == "last_over_time"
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
