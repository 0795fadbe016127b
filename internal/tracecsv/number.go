package tracecsv

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A notation is a way to write numbers.
type notation struct {
	decimal, thousands string
}

func pointNotation() notation { return notation{decimal: ".", thousands: ","} }
func commaNotation() notation { return notation{decimal: ",", thousands: "."} }

// parse also takes a space or an apostrophe between thousands.
func (n notation) parse(text string) (float64, bool) {
	// Most numbers have no separators, and a long file has millions.
	if n.decimal == "." || !strings.Contains(text, ".") {
		if value, err := strconv.ParseFloat(text, 64); err == nil {
			return value, !math.IsNaN(value) && !math.IsInf(value, 0)
		}
	}

	whole, fraction, _ := strings.Cut(text, n.decimal)

	whole = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '\'' || r == '’' {
			return rune(n.thousands[0])
		}

		return r
	}, whole)

	groups := strings.Split(whole, n.thousands)
	if len(groups) > 1 {
		lead := strings.TrimPrefix(groups[0], "-")
		if lead == "" || len(lead) > 3 || lead[0] == '0' || slices.ContainsFunc(groups[1:], func(g string) bool { return len(g) != 3 }) {
			return 0, false
		}
	}

	plain := strings.Join(groups, "")
	if fraction != "" {
		plain += "." + fraction
	}

	value, err := strconv.ParseFloat(plain, 64)

	return value, err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
}

func isNumber(text string) bool {
	if _, point := pointNotation().parse(text); point {
		return true
	}

	_, comma := commaNotation().parse(text)

	return comma
}

// isGap reports whether text is one of the ways to say that nothing was recorded.
func isGap(text string) bool {
	return slices.Contains([]string{"", "-", "nan", "null", "undefined", "na", "n/a", "#n/a"}, strings.ToLower(text))
}

// parseValues reads the cells in the one notation that fits them all.
func parseValues(cells []cell, separator rune) ([]float64, error) {
	for _, c := range cells {
		if !isNumber(c.text) {
			return nil, c.errorf("value %.40q is not a number; write one without a unit, or leave the cell empty for a gap", c.text)
		}

		if strings.HasPrefix(c.text, "-") && strings.ContainsAny(c.text, "123456789") {
			return nil, c.errorf("value %s is negative; arrivals are 0 or more", c.text)
		}
	}

	points, commas := readAll(cells, pointNotation().parse), readAll(cells, commaNotation().parse)

	switch {
	case len(points) < len(cells) && len(commas) < len(cells):
		comma, point := cells[len(points)], cells[len(commas)]

		return nil, comma.errorf("value %q has a decimal comma, but %q on line %d has a decimal point; use one throughout",
			comma.text, point.text, point.line)
	case len(points) < len(cells):
		return commas, nil
	case len(commas) < len(cells):
		return points, nil
	}

	for i, c := range cells {
		// Whoever separates columns with commas writes decimals with points.
		if points[i] != commas[i] && (separator != ',' || strings.Contains(c.text, ",")) {
			return nil, c.errorf("value %q is ambiguous: %v or %v; save the numbers without thousands separators, "+
				"and not all with three decimal places", c.text, points[i], commas[i])
		}
	}

	return points, nil
}

// readAll parses the cells up to the first that does not parse.
func readAll[T any](cells []cell, parse func(string) (T, bool)) []T {
	parsed := make([]T, 0, len(cells))

	for _, c := range cells {
		value, ok := parse(c.text)
		if !ok {
			break
		}

		parsed = append(parsed, value)
	}

	return parsed
}
