package forecast

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/pricing"
)

// A calendar is when the documents say that things happen within the retention,
// in wall-clock time. A projection that repeats a stretch of time must take that
// stretch from after settled, and make it a whole number of each period.
type calendar struct {
	retention time.Duration

	// settled is when every scheduled event has happened once, and had as long again to wear off.
	settled time.Duration
	periods []time.Duration
}

// calendarOf returns the calendar of some documents under the fleet's ruleset, and those of its neighbours.
func (m *model) calendarOf(all ...*spec.Documents) calendar {
	c := calendar{retention: m.Retention}
	window, namesTime := m.Ruleset.TimeDependence()

	for name, neighbour := range m.Roster.sharing.Rulesets {
		if name != m.Name {
			its, names := neighbour.TimeDependence()
			window, namesTime = max(window, its), namesTime || names
		}
	}

	// A rule that names the time may first act at any time.
	if namesTime {
		c.settled = m.Retention
	}

	for _, docs := range all {
		for i := range docs.Pipelines {
			c.add(m.Roster.withClosures(docs.Pipelines[i].Spec), 0, window)
		}

		for i := range docs.Sets {
			set := &docs.Sets[i].Spec
			c.add(m.Roster.withClosures(set.Template.Spec), cmp.Or(set.Vary.MaintenanceShift, &spec.Range{}).Max, window)
		}
	}

	slices.Sort(c.periods)
	c.periods = slices.Compact(c.periods)

	return c
}

// withClosures returns a pipeline's spec with the maintenance of its environment among its own.
func (r *Roster) withClosures(p spec.PipelineSpec) *spec.PipelineSpec {
	if e := r.byName[p.Environment]; e != nil {
		p.Simulation.Maintenance = slices.Concat(p.Simulation.Maintenance, e.Environment.Spec.Maintenance)
	}

	return &p
}

// add notes the events of a pipeline whose maintenance may come up to shift rounds
// later, and whose rules look back over some model time.
func (c *calendar) add(p *spec.PipelineSpec, shift int64, lookback time.Duration) {
	s := &p.Simulation

	// at stops at the retention, so that a billion rounds of a day each cannot overflow.
	at := func(round int64) time.Duration {
		return time.Duration(min(float64(round)*float64(p.Interval), float64(c.retention)))
	}
	event := func(from, length, every int64) {
		if at(from) < c.retention {
			c.settled = max(c.settled, at(from+2*length))
		}

		if every > 0 && at(from+every) < c.retention {
			c.periods = append(c.periods, at(every))
		}
	}
	cycle := func(period int64) { c.periods = append(c.periods, at(period)) }

	for _, window := range s.Maintenance {
		event(window.From, window.To-window.From+1+shift, window.Every)
	}

	for _, burst := range s.Load.Bursts {
		event(burst.From, burst.To-burst.From+1, burst.Every)
	}

	for _, incident := range s.Incidents {
		if incident.At != nil {
			event(*incident.At, max(incident.Rounds, usualIncidentRounds), incident.Every)
		}
	}

	if rounds := s.RoundsIn(spec.Duration(lookback)); rounds > 0 {
		event(0, rounds, rounds)
	}

	if wave := s.Load.Wave; wave != nil {
		cycle(cmp.Or(wave.Period, s.RoundsPerDay()))
	}

	traces := s.Signals
	if s.Load.Trace != nil {
		traces = append(slices.Clip(traces), *s.Load.Trace)
	}

	for _, trace := range traces {
		cycle(int64(len(trace.Values)) * max(1, trace.Step))
	}

	for _, outcome := range s.Migration.Schedule {
		if window := outcome.During; window != nil {
			event(window.From, window.To-window.From+1, window.Every)
		}
	}

	event(0, max(s.Migration.Rounds, s.Initial.Queue/s.PerWorker/max(1, p.Workers)), 0)
}

// leastRepeated is two of the longest period, so that the two can be compared.
func (c calendar) leastRepeated() time.Duration {
	if len(c.periods) == 0 {
		return 2 * cost.HeadRange
	}

	return 2 * pricing.WholeHeadRanges(c.periods[len(c.periods)-1])
}

// leastHorizon returns the shortest simulation from which the rest of the retention can be projected.
func (c calendar) leastHorizon() time.Duration {
	repeated := c.leastRepeated()

	return min(c.retention, repeated+pricing.WholeHeadRanges(max(c.settled, repeated/3)))
}

// repeated returns how much of the end of a horizon to repeat, and the share of it
// by which it misses a whole number of periods. New series are untypical, so the
// first quarter is always left out. Each half of the stretch is whole head ranges.
func (c calendar) repeated(horizon, least time.Duration) (stretch time.Duration, misfit float64) {
	const step = 2 * cost.HeadRange

	longest := max(step, (horizon - pricing.WholeHeadRanges(max(min(c.settled, horizon/2), horizon/4))).Truncate(step))
	if horizon >= c.leastHorizon() {
		longest = max(c.leastRepeated(), (horizon - pricing.WholeHeadRanges(max(c.settled, horizon/4))).Truncate(step))
	}

	stretch, misfit = longest, c.misfit(longest/2)

	for shorter := longest - step; shorter >= max(least, longest/2, c.leastRepeated()); shorter -= step {
		if other := c.misfit(shorter / 2); other < misfit {
			stretch, misfit = shorter, other
		}
	}

	return stretch, misfit
}

// misfit returns the greatest distance from a span to a multiple of a period, as a share of the span.
func (c calendar) misfit(span time.Duration) float64 {
	var worst time.Duration

	for _, period := range c.periods {
		worst = max(worst, (span - span.Round(period)).Abs())
	}

	return math.Min(1, float64(worst)/float64(span))
}
