package workload

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/parser/posrange"
)

func newParser() parser.Parser {
	return parser.NewParser(parser.Options{EnableExperimentalFunctions: true})
}

// selectorsOf returns the selectors of an expression, which may be nil. A change to one changes the expression.
func selectorsOf(expr parser.Expr) (selectors []*parser.VectorSelector) {
	if expr == nil {
		return nil
	}

	parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok {
			selectors = append(selectors, selector)
		}

		return nil
	})

	return selectors
}

// plain writes a selector without its offset.
func plain(selector *parser.VectorSelector) string {
	return (&parser.VectorSelector{Name: selector.Name, LabelMatchers: selector.LabelMatchers}).String()
}

// countOnce makes a query read series that differ only in the labels of copies as one. It leaves alone what is not PromQL.
func countOnce(query string, copies []string) string {
	expr, err := newParser().ParseExpr(query)
	if err != nil || len(copies) == 0 {
		return query
	}

	var reads []posrange.PositionRange

	parser.Inspect(expr, func(node parser.Node, path []parser.Node) error {
		if _, ok := node.(*parser.VectorSelector); !ok {
			return nil
		}

		// A range has to pass through its function before it can be aggregated, and timestamp needs the sample itself.
		for _, outer := range slices.Backward(path) {
			call, isCall := outer.(*parser.Call)
			if _, isRange := outer.(*parser.MatrixSelector); !isRange && !isRangeVector(node) && (!isCall || call.Func.Name != "timestamp") {
				break
			}

			node = outer
		}

		reads = append(reads, node.PositionRange())

		return nil
	})

	for _, read := range slices.Backward(reads) {
		once := fmt.Sprintf("max without (%s) (%s)", strings.Join(copies, ", "), query[read.Start:read.End])
		query = query[:read.Start] + once + query[read.End:]
	}

	return query
}

func isRangeVector(node parser.Node) bool {
	expr, ok := node.(parser.Expr)

	return ok && expr.Type() == parser.ValueTypeMatrix
}

// lagOf returns how late an expression shows a change in series that are scraped at an interval. That is the least
// lag of its selectors, since one that looks further back, as at last week, is what the present is compared with.
func lagOf(expr parser.Expr, scrape time.Duration) time.Duration {
	var lags []time.Duration

	parser.Inspect(expr, func(node parser.Node, path []parser.Node) error {
		selector, ok := node.(*parser.VectorSelector)
		if !ok {
			return nil
		}

		lag, function := scrape/2+selector.OriginalOffset, ""

		for _, outer := range path {
			switch outer := outer.(type) {
			case *parser.BinaryExpr:
				if outer.Op.IsSetOperator() && slices.Contains(selectorsOf(outer.RHS), selector) {
					return nil // It only picks series, or stands in for them.
				}
			case *parser.Call:
				function = outer.Func.Name
			case *parser.MatrixSelector:
				lag += windowOf(function, outer.Range, scrape) / 2
			case *parser.SubqueryExpr:
				lag += windowOf(function, outer.Range, outer.Step)/2 + outer.OriginalOffset
			}
		}

		lags = append(lags, max(0, lag))

		return nil
	})

	if len(lags) == 0 {
		return 0
	}

	return slices.Min(lags)
}

// windowOf returns the time over which a function averages a range whose samples are an interval apart.
func windowOf(function string, length, interval time.Duration) time.Duration {
	switch function {
	case "irate", "idelta":
		return interval
	case "last_over_time", "max_over_time", "predict_linear":
		return 0 // These show a rise at once.
	default:
		return length
	}
}
