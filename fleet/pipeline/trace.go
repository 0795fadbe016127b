package pipeline

import "github.com/watchbill/watchbill/fleet/spec"

// traceShare returns the fraction by which the trace multiplies the nominal arrivals in a round.
func traceShare(trace *spec.Trace, round int64) (numerator, denominator int64) {
	return trace.Values[round%int64(len(trace.Values))], 100
}
