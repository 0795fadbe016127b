package spec

import (
	"cmp"
	"fmt"
	"math"
)

// Warnings says where the documents, which may be nil, may not mean what their author intends, as with a gap in a trace.
func (docs *Documents) Warnings() []string {
	if docs == nil {
		return nil
	}

	return docs.warnings
}

// Warn adds to the [Documents.Warnings].
func (docs *Documents) Warn(warning string) { docs.warnings = append(docs.warnings, warning) }

func (from *source) warnf(l locator, at path, format string, args ...any) {
	from.warnings = append(from.warnings, l.Errorf(at, format, args...).Error())
}

// warn reports the settings of a valid simulation that will not have their whole effect.
func (s *Simulation) warn(l locator, at path, from *source) {
	if loss := s.roundingLoss(); loss != "" {
		from.warnf(l, at.To("load.trace"), "%s", loss)
	}

	if s.Latency == WaitLatency && s.Initial.Queue == 0 && s.Initial.Latency == DefaultPipelineSpec().Simulation.Initial.Latency {
		from.warnf(l, at.To("initial.queue"), "the queue starts empty, but round 0 reads the default latency of %s; set initial.latency to 0s",
			s.Initial.Latency)
	}

	most := float64(secondsPerDay) / float64(s.RoundSeconds())

	for i, incident := range s.Incidents {
		if incident.PerDay > most {
			from.warnf(l, at.To("incidents").Item(i).To("perDay"),
				"an incident strikes at most once per round, which is %.4g times per day; use a shorter roundLength", most)
		}
	}
}

// warn reports the settings of a valid set that will not have their whole effect.
func (s *PipelineSet) warn(l locator, from *source) {
	if canary := s.Spec.Canary; canary != nil && canary.Percent > 0 && !s.hasCanaryMember() {
		from.warnf(l, "spec.canary.percent", "%g%% of %d members is none of them; 10 means 10%%", canary.Percent, s.Spec.Count)
	}

	vary, smallest := s.Spec.Vary, s.Spec.Template.Spec.Simulation
	if smallest.Load.Trace == nil {
		return
	}

	if vary.Arrivals != nil && smallest.Load.Trace.Nominal == 0 {
		from.warnf(l, "spec.vary.arrivals",
			"the trace decides the arrivals, so this changes no member's load; use vary.tracePercent, or give the trace a nominal")
	}

	if vary.TracePercent == nil || smallest.roundingLoss() != "" {
		return
	}

	smallest.Load.Trace = new(*smallest.Load.Trace)
	smallest.Load.Trace.Percent = vary.TracePercent.Min

	if loss := smallest.roundingLoss(); loss != "" {
		from.warnf(l, "spec.vary.tracePercent.min", "%s", loss)
	}
}

func (s *PipelineSet) hasCanaryMember() bool {
	for i := range s.Spec.Count {
		if s.InCanary(i) {
			return true
		}
	}

	return false
}

// roundingLoss says how much of a trace's load is lost or made up by rounding each round to whole items, if that matters.
func (s *Simulation) roundingLoss() string {
	const tolerated = 0.01

	trace := s.Load.Trace
	if trace == nil || trace.Per != 0 {
		return ""
	}

	scale := float64(cmp.Or(trace.Percent, 100)) / 100
	if trace.Nominal != 0 {
		scale *= float64(s.Arrivals) / trace.Nominal
	}

	var total, moved float64

	zeros := 0

	for _, value := range trace.Values {
		items := value * scale
		total += items
		moved += math.Abs(math.Round(items) - items)

		if items > 0 && items < 0.5 {
			zeros++
		}
	}

	if moved <= tolerated*total {
		return ""
	}

	return fmt.Sprintf("rounding to whole items per round misplaces %.0f%% of the load, and %d of %d values are lost as 0; "+
		"set per, which carries fractions from round to round: 1s for rates per second, or the round's length", 100*moved/total, zeros,
		len(trace.Values))
}
