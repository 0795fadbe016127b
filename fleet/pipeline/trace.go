package pipeline

import (
	"math"
	"sort"

	"github.com/watchbill/watchbill/fleet/spec"
)

// tracePosition returns the index of the trace's value in a round. It divides only if it has to.
func tracePosition(trace *spec.Trace, round int64) int64 {
	position := round + trace.Shift
	if trace.Step > 1 {
		position /= trace.Step
	}

	if length := int64(len(trace.Values)); position >= length {
		position %= length
	}

	return position
}

func traceValue(trace *spec.Trace, round int64) float64 {
	return trace.Values[tracePosition(trace, round)]
}

// traceAmount returns the trace's value in a round, scaled by its nominal and its percent.
func traceAmount(trace *spec.Trace, round, nominalArrivals int64) amount {
	value := traceValue(trace, round)
	if value >= math.MaxInt64/unit {
		return amount{overflowed: true}
	}

	scaled := amount{millionths: uint64(millionths(value))}
	if trace.Nominal != 0 {
		scaled.scale(nominalArrivals*unit, millionths(trace.Nominal))
	}

	if trace.Percent != 0 {
		scaled.scale(trace.Percent, 100)
	}

	return scaled
}

// wholeItems rounds a value half up, as an amount is rounded.
func wholeItems(value float64) int64 {
	if whole := int64(value); float64(whole) == value || value >= math.MaxInt64/unit {
		return whole
	}

	return (millionths(value) + unit/2) / unit
}

// millionths rounds half up, several times as fast as math.Round. It is the same on every
// processor, since the conversion keeps the multiplication from being fused with the subtraction.
func millionths(value float64) int64 {
	exact := float64(value * unit)
	whole := int64(exact)

	return whole + bit(exact-float64(whole) >= 0.5)
}

// signal returns the value in a round of the signal at index i, or 0 if there is no such signal.
func (p *Pipeline) signal(i int, round int64) int64 {
	signals := p.doc.Spec.Simulation.Signals
	if i >= len(signals) {
		return 0
	}

	trace, round := &signals[i], max(0, round)
	if trace.Percent == 0 {
		return wholeItems(traceValue(trace, round))
	}

	scaled := traceAmount(trace, round, 0)

	return scaled.rounded()
}

// A gapFinder tells whether a trace's value was recorded. It remembers the stretch
// of positions that has the same answer, so hundreds of gaps cost no more than one.
type gapFinder struct {
	// The stretch holds from, but not to.
	from, to int64
	missing  bool
}

func (g *gapFinder) isMissing(trace *spec.Trace, round int64) bool {
	if trace == nil || len(trace.Missing) == 0 {
		return false
	}

	if position := tracePosition(trace, max(0, round)); position < g.from || position >= g.to {
		g.find(trace.Missing, position)
	}

	return g.missing
}

func (g *gapFinder) find(gaps []spec.Span, position int64) {
	next := sort.Search(len(gaps), func(i int) bool { return gaps[i].To >= position })

	switch {
	case next == len(gaps):
		*g = gapFinder{from: position, to: math.MaxInt64}
	case position < gaps[next].From:
		*g = gapFinder{from: position, to: gaps[next].From}
	default:
		*g = gapFinder{from: position, to: gaps[next].To + 1, missing: true}
	}
}
