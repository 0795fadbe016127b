package ruletest

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/internal/strictyaml"
)

// missing is how a test writes a field or a value that is not there.
const missing = "missing"

// A literal is one value as a test writes it. What it is given for decides its type.
type literal struct{ node *yaml.Node }

type literals map[string]literal

// names returns the keys in the order in which they are written.
func (l literals) names() []string {
	return slices.SortedFunc(maps.Keys(l), func(a, b string) int {
		return cmp.Or(cmp.Compare(l[a].node.Line, l[b].node.Line), cmp.Compare(l[a].node.Column, l[b].node.Column), cmp.Compare(a, b))
	})
}

func (l literal) text() string { return l.node.Value }

func (l literal) as(kind controller.Type) (controller.Value, error) {
	switch kind {
	case controller.IntType:
		whole, err := strictyaml.ParseInt(l.node)

		return controller.Int(whole), err
	case controller.DoubleType:
		number, err := parseNumber(l.text())

		return controller.Double(number), err
	case controller.BoolType:
		var truth bool
		if l.node.Decode(&truth) != nil {
			return controller.Value{}, fmt.Errorf("expected true or false, but found %q", l.text())
		}

		return controller.Bool(truth), nil
	default:
		return controller.String(l.text()), nil
	}
}

// parseNumber reads a finite number, or a percentage as a share of 1.
func parseNumber(text string) (float64, error) {
	digits, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")

	number, err := strconv.ParseFloat(strings.ReplaceAll(strings.TrimSpace(digits), "_", ""), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("expected a number, but found %q", text)
	}

	if isPercent {
		number /= 100
	}

	return number, nil
}

// A matcher reports whether a value is as expected.
type matcher func(got controller.Value) bool

// matcher returns the test for a value of this type. A number may be written as a range.
func (l literal) matcher(kind controller.Type) (matcher, error) {
	if kind != controller.IntType && kind != controller.DoubleType {
		want, err := l.as(kind)

		return func(got controller.Value) bool { return got == want }, err
	}

	low, high, err := parseRange(l.text())
	if err != nil {
		return nil, fmt.Errorf(`%q is not a number, or a range such as "at most 3", "at least 3" or "1 to 5"`, l.text())
	}

	if kind == controller.IntType && strings.Contains(l.text(), "%") {
		return nil, fmt.Errorf("%q is a share, and this is a whole number", l.text())
	}

	if low > high {
		return nil, fmt.Errorf("the range %s is empty; write the lower end first", l.text())
	}

	return func(got controller.Value) bool {
		if got.Type() == controller.IntType {
			return low <= float64(got.Int()) && float64(got.Int()) <= high
		}

		// The slack lets 0.3 stand for 0.1 + 0.2.
		slack := 1e-9 * math.Abs(got.Double())

		return got.Type() == controller.DoubleType && low <= got.Double()+slack && got.Double()-slack <= high
	}, nil
}

func parseRange(text string) (low, high float64, err error) {
	if bound, found := strings.CutPrefix(text, "at most "); found {
		high, err = parseNumber(bound)

		return math.Inf(-1), high, err
	}

	if bound, found := strings.CutPrefix(text, "at least "); found {
		low, err = parseNumber(bound)

		return low, math.Inf(1), err
	}

	first, last, isRange := strings.Cut(text, " to ")
	if low, err = parseNumber(first); err != nil || !isRange {
		return low, low, err
	}

	high, err = parseNumber(last)

	return low, high, err
}

// show writes a value as a test would.
func show(value controller.Value) string {
	switch value.Type() {
	case 0:
		return missing
	case controller.DoubleType:
		return strconv.FormatFloat(value.Double(), 'g', 12, 64)
	default:
		return value.String()
	}
}
