// Package pareto compares things that are judged by more than one figure, such as cost and risk. Lower is always better.
package pareto

import "slices"

// A Standing is how one set of figures compares with another.
type Standing string

// The standings.
const (
	// Better is lower in some figure, and higher in none.
	Better Standing = "better"
	// Worse is higher in some figure, and lower in none.
	Worse Standing = "worse"
	// Same is equal in all.
	Same Standing = "same"
	// TradeOff is lower in some and higher in others.
	TradeOff Standing = "trade-off"
)

// Compare sets each of the figures against the same one of a baseline.
func Compare(figures, baseline []float64) Standing {
	var lower, higher bool

	for i, figure := range figures {
		lower = lower || figure < baseline[i]
		higher = higher || figure > baseline[i]
	}

	switch {
	case lower && higher:
		return TradeOff
	case lower:
		return Better
	case higher:
		return Worse
	default:
		return Same
	}
}

// Front returns those that no other beats in both cost and risk, the cheapest first.
// Order must compare by cost and then by risk. Those that it takes for equal all stay, or all go.
func Front[T any](all []T, order func(a, b T) int, risk func(T) float64) (front []T) {
	for _, each := range slices.SortedStableFunc(slices.Values(all), order) {
		last := len(front) - 1
		if last < 0 || risk(each) < risk(front[last]) || order(each, front[last]) == 0 {
			front = append(front, each)
		}
	}

	return front
}
