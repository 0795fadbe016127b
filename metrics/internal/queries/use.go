package queries

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql"
	"github.com/prometheus/prometheus/promql/parser"
)

// Folds that PromQL has no aggregation for.
const (
	// SumOfIncreases adds up what counters count, so that one's reset or end does not make the sum fall.
	// Its value appears in JSON, and so is fixed.
	SumOfIncreases = "sum of rises"

	// AnyFold is for a query that asks only which series exist.
	AnyFold = "any"
)

// FoldName returns what tables and messages call a fold.
func FoldName(fold string) string {
	if fold == SumOfIncreases {
		return "sum of increases"
	}

	return fold
}

// A Use is one selector of a query, with what the query needs of its series.
type Use struct {
	Matchers []*labels.Matcher

	// Range is the selector's window, and Function what is applied to it. An instant selector has neither.
	Range    time.Duration
	Function string

	// Reach is how far before the time of evaluation the selector reads.
	Reach time.Duration

	// Pinned is set if it reads at a fixed time, by @, and so further back every day.
	Pinned bool

	// Census is set if the query only counts all the series of some targets. Such
	// a query measures a saving, and does not stand in its way.
	Census bool

	// Guessed is set for a name or selector from text that was not parsed. What is done with its series is unknown.
	Guessed bool

	// nearQuery is set if that text has the key of a query, as a rule file does that is a template.
	nearQuery bool

	// watchesFall is set if a lower value could turn the query into an alert.
	watchesFall bool

	// inverts is set if a lower value could raise the query's result, as in a difference or a ratio.
	inverts bool

	demand
}

// A demand is what the expression around a selector needs. Its zero value needs every label.
type demand struct {
	// Fold is how the query merges the series: sum, max, min, [SumOfIncreases] or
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

// parse parses a query, and works out durations such as [2 * 15s] so that they can be checked like [30s].
func parse(text string) (parser.Expr, error) {
	expression, err := Parser().ParseExpr(text)
	if err != nil {
		return nil, err
	}
	if expression.Type() == parser.ValueTypeString {
		return nil, errors.New("all of it is in quotes")
	}

	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		switch node := node.(type) {
		case *parser.VectorSelector:
			resolve(&node.OriginalOffset, node.OriginalOffsetExpr)
		case *parser.MatrixSelector:
			resolve(&node.Range, node.RangeExpr)
		case *parser.SubqueryExpr:
			resolve(&node.Range, node.RangeExpr)
			resolve(&node.OriginalOffset, node.OriginalOffsetExpr)
		}

		return nil
	})

	return expression, nil
}

// resolve evaluates a duration expression as in a rule, where step() and range() are 0.
// One that has no value there becomes the shortest duration, which is the most at risk.
func resolve(duration *time.Duration, expression *parser.DurationExpr) {
	if expression == nil {
		return
	}

	probe := &parser.VectorSelector{OriginalOffsetExpr: expression}
	if _, err := promql.PreprocessExpr(probe, time.Time{}, time.Time{}, 0); err != nil || probe.OriginalOffset == 0 {
		probe.OriginalOffset = time.Millisecond
	}

	*duration = probe.OriginalOffset
}

// UsesOf returns the selectors of an expression, with the one that info() implies.
func UsesOf(expression parser.Expr) []Use {
	var uses []Use

	parser.Inspect(expression, func(node parser.Node, path []parser.Node) error {
		switch node := node.(type) {
		case *parser.Call:
			if node.Func.Name == "info" {
				uses = append(uses, infoUse(node))
			}
		case *parser.VectorSelector:
			if !isInfoArgument(node, path) {
				uses = append(uses, useOf(node, path))
			}
		}

		return nil
	})

	return uses
}

func useOf(selector *parser.VectorSelector, path []parser.Node) Use {
	use := Use{Matchers: widened(selector.LabelMatchers), Reach: selector.OriginalOffset, Pinned: selector.Timestamp != nil}
	use.watchesFall = slices.ContainsFunc(path, needsTheCount)
	use.inverts = slices.ContainsFunc(path, mayInvert)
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
			use.Pinned = use.Pinned || ancestor.Timestamp != nil
		}
	}

	// rate() and arithmetic take the name off, and fail if the series of two metrics then have the same labels.
	if len(path) > 0 && use.Name() == "" {
		if _, direct := path[len(path)-1].(*parser.AggregateExpr); !direct {
			use.demand = demand{}
		}
	}

	if len(path) > 0 && !hasVariable(selector.Name) && !slices.ContainsFunc(selector.LabelMatchers, picksSeries) {
		parent, ok := path[len(path)-1].(*parser.AggregateExpr)
		use.Census = ok && parent.Op == parser.COUNT && onlyCounts(parent) && !use.watchesFall
	}

	return use
}

// needsTheCount reports whether a node can turn a lower count of series into an alert, as "< 100" and absent() do.
func needsTheCount(node parser.Node) bool {
	switch node := node.(type) {
	case *parser.Call:
		return strings.HasPrefix(node.Func.Name, "absent")
	case *parser.BinaryExpr:
		ceiling := (node.Op == parser.GTR || node.Op == parser.GTE) && node.RHS.Type() == parser.ValueTypeScalar

		return node.Op.IsSetOperator() || node.Op.IsComparisonOperator() && !ceiling
	}

	return false
}

// mayInvert reports whether a node's result can rise when an operand falls.
func mayInvert(node parser.Node) bool {
	switch node := node.(type) {
	case *parser.UnaryExpr:
		return true
	case *parser.Call:
		monotonic := []string{"sort", "sort_desc", "label_replace", "avg_over_time", "max_over_time", "min_over_time", "last_over_time"}

		return !slices.Contains(monotonic, node.Func.Name)
	case *parser.BinaryExpr:
		number, byNumber := node.RHS.(*parser.NumberLiteral)

		return !node.Op.IsComparisonOperator() && node.Op != parser.ADD && (!byNumber || number.Val < 0)
	}

	return false
}

// infoUse returns the info metrics that a call of info() joins with. As in Prometheus, these are
// target_info unless the second argument names others, and any *_info if it only excludes names.
func infoUse(call *parser.Call) Use {
	var names []*labels.Matcher

	if selector, ok := call.Args[len(call.Args)-1].(*parser.VectorSelector); ok && len(call.Args) > 1 {
		names = slices.DeleteFunc(widened(selector.LabelMatchers), func(m *labels.Matcher) bool { return m.Name != model.MetricNameLabel })
	}

	switch {
	case len(names) == 0:
		names = append(names, named("target_info"))
	case !slices.ContainsFunc(names, isPositive):
		names = append(names, labels.MustNewMatcher(labels.MatchRegexp, model.MetricNameLabel, ".+_info"))
	}

	return Use{Matchers: names}
}

func isInfoArgument(selector *parser.VectorSelector, path []parser.Node) bool {
	if len(path) == 0 {
		return false
	}

	call, ok := path[len(path)-1].(*parser.Call)

	return ok && call.Func.Name == "info" && len(call.Args) > 1 && call.Args[1] == parser.Expr(selector)
}

func isPositive(matcher *labels.Matcher) bool {
	return matcher.Type == labels.MatchEqual || matcher.Type == labels.MatchRegexp
}

// Name returns the one metric that the selector names, or "".
func (u Use) Name() string {
	if at := slices.IndexFunc(u.Matchers, namesOneMetric); at >= 0 {
		return u.Matchers[at].Value
	}

	return ""
}

// String returns the selector.
func (u Use) String() string {
	return strings.ReplaceAll((&parser.VectorSelector{LabelMatchers: u.Matchers}).String(), anyValue, "$variable")
}

// onlyCounts tells a count of series from a count of the values of some label.
func onlyCounts(count *parser.AggregateExpr) bool {
	return !count.Without && (len(count.Grouping) == 0 || slices.Contains(count.Grouping, model.MetricNameLabel))
}

// picksSeries tells a matcher that chooses among a target's series from one that chooses targets.
func picksSeries(matcher *labels.Matcher) bool {
	if matcher.Name == model.MetricNameLabel {
		return !matchesAnyName(matcher)
	}

	return matcher.Name != model.JobLabel && matcher.Name != model.InstanceLabel
}

func matchesAnyName(matcher *labels.Matcher) bool {
	return slices.Contains([]string{`__name__=~".+"`, `__name__=~".*"`, `__name__!=""`}, matcher.String())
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
			d.Fold = SumOfIncreases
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

// widened makes each matcher that holds a variable, or a placeholder that some tool will
// fill in, match every value that it could. The matcher stays, since it uses its label.
func widened(matchers []*labels.Matcher) []*labels.Matcher {
	matchers = slices.Clone(matchers)

	for i, matcher := range matchers {
		value := placeholder.ReplaceAllString(matcher.Value, anyValue)
		if !hasVariable(value) && !hasVariable(matcher.Name) {
			continue
		}

		pattern := value
		if matcher.Type == labels.MatchEqual {
			pattern = regexp.QuoteMeta(pattern)
		} else if value != matcher.Value {
			pattern += "|" + matcher.Value // What looks like a placeholder may be a part of the pattern, as in [a-z$_].
		}

		wide, err := labels.NewMatcher(labels.MatchRegexp, matcher.Name, strings.ReplaceAll(pattern, anyValue, "(?:.*)"))
		if err != nil || !isPositive(matcher) || hasVariable(matcher.Name) || value == anyValue {
			wide = labels.MustNewMatcher(labels.MatchRegexp, matcher.Name, ".*")
		}
		matchers[i] = wide
	}

	return matchers
}
