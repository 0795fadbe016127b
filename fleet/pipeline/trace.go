package pipeline

import (
	"math"

	"github.com/watchbill/watchbill/fleet/spec"
)

// traceShare returns the fraction by which the trace multiplies the nominal arrivals in a round.
func traceShare(trace *spec.Trace, round, nominal int64) (numerator, denominator int64) {
	value := trace.Values[round/max(1, trace.Step)%int64(len(trace.Values))]
	if trace.Nominal == 0 {
		return millionths(value), nominal * unit
	}

	return millionths(value), millionths(trace.Nominal)
}

// millionths is the same on every processor: a lone multiplication cannot be fused with another operation.
func millionths(value float64) int64 { return int64(math.Round(value * unit)) }
