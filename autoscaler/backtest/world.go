package backtest

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

const (
	// These stand in for what is neither given nor recorded.
	typicalStartup = 30 * time.Second
	typicalDelay   = 30 * time.Second
	// A rollout takes away this share of the pods, unless its Deployment says otherwise. About one a day meets every hour in turn.
	typicalUnavailable = 0.25
	typicalRollouts    = 19 * time.Hour

	// A harsh world has the start-up time that this share of the recorded pods kept, and at least slowFactor times the median.
	slowShare  = 0.9
	slowFactor = 1.5
	// It has this many times the demand, and each rise above the last half hour is this many times as high.
	harshDemand = 1.1
	harshRises  = 1.25
	riseLength  = 30 * time.Minute
)

// A World is what a replay takes for true where the history leaves room for doubt.
type World struct {
	Name               string  `json:"name"`
	StartupSeconds     float64 `json:"startupSeconds"`
	MetricDelaySeconds float64 `json:"metricDelaySeconds"`
	// DemandScale multiplies the demand, and RiseScale its rises above the average of the last half hour.
	DemandScale float64 `json:"demandScale"`
	RiseScale   float64 `json:"riseScale"`

	harsh bool
	idle  func(idleUse) float64
	// unaided leaves the autoscaler without the help of a metric whose record is mostly no demand.
	unaided bool
}

func durationOf(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// asRecorded returns the best estimate of the world in which the history was recorded.
func (m *Model) asRecorded() World {
	return World{
		Name: "expected", StartupSeconds: m.Settings.StartupSeconds, MetricDelaySeconds: m.Settings.MetricDelaySeconds,
		DemandScale: 1, RiseScale: 1, idle: func(u idleUse) float64 { return u.expected },
	}
}

// Expected returns the best estimate of the world, with the demand that the options ask for.
func (m *Model) Expected() World {
	w := m.asRecorded()
	w.DemandScale = m.Settings.DemandScale

	return w
}

// Worlds returns those in which a setting must hold: a harsh one first, and the expected one last.
//
// Idle use cuts both ways. The more there is, the fewer pods a higher target leaves to meet a burst.
// The less there is, the more of the record is demand. So there is a harsh world for each end.
func (m *Model) Worlds() []World {
	harsh := m.Expected()
	harsh.Name, harsh.StartupSeconds, harsh.MetricDelaySeconds = "harsh", m.slowStartup.Seconds(), m.longDelay.Seconds()
	harsh.harsh, harsh.DemandScale, harsh.RiseScale = true, report.RoundToDigits(harsh.DemandScale*harshDemand, 6), harshRises

	isMemory := func(metric autoscaler.Metric) bool { return metric.IsResource(autoscaler.Memory) }
	if !slices.ContainsFunc(m.idle[0], func(u idleUse) bool { return u.high > 0 }) && !slices.ContainsFunc(m.current().Metrics, isMemory) {
		return []World{harsh, m.Expected()}
	}

	most, least := harsh, harsh
	most.Name, most.idle, most.unaided = "harsh, most idle use", func(u idleUse) float64 { return u.high }, true
	least.Name, least.idle = "harsh, least idle use", func(u idleUse) float64 { return u.low }

	return []World{most, least, m.Expected()}
}

// isFixed reports whether a metric of an autoscaler is memory, most of which may stay with each pod however many there are.
func (m *Model) isFixed(index, metric int) bool {
	use := m.idle[index][metric]

	return m.Autoscalers[index].Metrics[metric].IsResource(autoscaler.Memory) && (use.mean == 0 || use.high > use.mean/2)
}

// demand returns, for each metric of an autoscaler, the part of its record that does not depend on
// the replicas, at the time at which it occurred. It also returns what each pod adds to that.
func (m *Model) demand(index int, w World) (demand [][]float64, idle []float64) {
	for metric, series := range m.History.Demand[index] {
		values, use := slices.Clone(series.Values), w.idle(m.idle[index][metric])

		if use > 0 {
			for step, count := range m.podsIn(series) {
				values[step] = max(0, values[step]-use*count)
			}

			// The count of pods goes on changing through a gap, and the demand does not.
			for _, gap := range series.Missing {
				for step := max(1, gap.From); step <= gap.To; step++ {
					values[step] = values[step-1]
				}
			}
		}

		if w.harsh {
			m.roughen(values, m.saturations(index, metric), w.RiseScale)
		}

		scale := w.DemandScale
		if w.unaided && m.isFixed(index, metric) && m.judgesOtherThan(metric) {
			scale, use = 0, 0
		}

		for step, lead := 0, m.leadSteps(); step < len(values); step++ {
			values[step] = scale * values[min(step+lead, len(values)-1)]
		}

		demand, idle = append(demand, values), append(idle, use)
	}

	return demand, idle
}

// leadSteps returns by how many steps the demand came before its record. Every metric moves alike, since all have one delay.
func (m *Model) leadSteps() int {
	return int(min(m.load().Lag, longestLag).Round(m.History.Step) / m.History.Step)
}

// roughen makes each rise higher. Where throttled pods hid the demand, it takes that to have been as high as it turned out after.
func (m *Model) roughen(values []float64, saturations []stretch, scale float64) {
	after := int(time.Minute / m.History.Step)

	for _, s := range saturations {
		level := slices.Max(values[s.from:min(s.to+after, len(values))])
		for step := s.from; step < s.to; step++ {
			values[step] = level
		}
	}

	average, weight := values[0], min(1, float64(m.History.Step)/float64(riseLength))

	for step, value := range values {
		values[step] += (scale - 1) * max(0, value-average)
		average += weight * (value - average)
	}
}

// assumesRollouts reports whether a harsh world has rollouts though none were recorded. A queue can wait for them.
func (m *Model) assumesRollouts() bool {
	unrecorded := m.History.Ready == nil || m.History.Replicas == nil

	return unrecorded && !m.options.StandIn && !m.Settings.ClosedLoop && !m.tuned().Workload.KeepsReady
}

// allowForLostPods raises the need at each time at which a rollout or an eviction had taken ready pods away, by their share.
// In a harsh world each loss lasts twice as long. No headroom is meant for the loss of more than half.
func (m *Model) allowForLostPods(need []float64, w World) {
	h := m.History
	if h.Ready == nil || h.Replicas == nil {
		if w.harsh && m.assumesRollouts() {
			every, length := int(typicalRollouts/h.Step), int(2*durationOf(w.StartupSeconds)/h.Step)

			for step := every / 2; step < len(need); step++ {
				if (step-every/2)%every < length {
					need[step] /= 1 - typicalUnavailable
				}
			}
		}

		return
	}

	// Pods that have yet to start are not lost, so the ready ones are set against the most that had been ready.
	left, had := make([]float64, len(need)), 0.0

	for step, ready := range h.Ready.Values {
		had = min(max(had, ready), h.Replicas.Values[step])

		left[step] = 1
		if ready < had && ready >= had/2 {
			left[step] = ready / had
		}
	}

	for _, loss := range stretchesOf(0, len(left), func(step int) bool { return left[step] < 1 }) {
		for step := loss.to; w.harsh && step < min(2*loss.to-loss.from, len(left)); step++ {
			left[step] = min(left[step], left[step-(loss.to-loss.from)])
		}
	}

	for step := range need {
		need[step] /= left[step]
	}
}

func (m *Model) findStartup() {
	h, from := m.History, "given"

	var times []time.Duration

	switch {
	case m.options.Startup != nil:
		times = append(times, *m.options.Startup)
	case len(h.Startups) > 0:
		times, from = h.Startups, "recorded: the median from a pod's creation until it was ready"
	case len(h.ReadyLags) > 0:
		times, from = h.ReadyLags, "recorded: the median from a rise of the replicas until as many were ready"
	case len(h.Queries) > 0 || m.options.Cautious:
		times, from = append(times, typicalStartup), "assumed"
		m.Warn("No pod's start was recorded, so start-up is taken to last %s. Give the real time as {startup}.", report.Duration(typicalStartup))
	default:
		times, from = append(times, 0), "assumed"
	}

	median := min(times[(len(times)-1)/2], longestLag)
	if median == 0 && m.options.Startup == nil {
		m.Warn("New pods are taken to be ready at once, which understates the time short of capacity. Give the real time as {startup}.")
	}

	slow := times[int(math.Ceil(slowShare*float64(len(times))))-1]
	m.slowStartup = min(max(slow, time.Duration(slowFactor*float64(median))), longestLag).Round(time.Second)

	m.Settings.StartupSeconds = median.Seconds()
	m.note("Start-up time", report.Duration(median).String(), from)

	if m.options.Cautious && m.assumesRollouts() {
		m.note("Rollouts, if harsh", "every 19h", "assumed: each takes a quarter of the pods away for two start-up times")
	}
}

// findDelay sets the metric delay. Unless it is given, it is the one under which the first quarter
// of the history since its last change, or a day, follows the recorded replicas best. Fidelity is measured on the rest.
func (m *Model) findDelay(ctx context.Context) (err error) {
	lag := time.Duration(m.leadSteps()) * m.History.Step

	// A server's series is as late as its rates and its scrapes make it, and the controller's own is seldom fresher.
	delay, from := lag, "assumed"
	if lag > 0 || m.options.Cautious {
		delay = max(lag, typicalDelay)
	}

	m.longDelay = delay + typicalDelay

	if given := m.options.MetricDelay; given != nil {
		delay, m.longDelay, from = *given, *given, "given"
	} else if w, _ := m.earlier(); w != nil {
		delay, from = durationOf(w.MetricDelaySeconds), "the baseline's"
	} else if first, rounds := m.fitRounds(); m.History.Replicas != nil && rounds > first && !m.options.StandIn {
		if delay, m.longDelay, err = m.fitDelay(ctx, first, rounds, delay); err != nil {
			return err
		}

		m.fittedSteps = rounds * m.perRound()
		from = "fitted to the recorded replicas of the first " + m.spanOf((rounds-first)*m.perRound())

		if first > 0 {
			from += " after the last change"
		}
	}

	if change := m.lastChange(); change.Step > 0 && m.History.Replicas != nil {
		m.Warn("By %s %s, so the replay is checked only from then on.", report.Moment(m.History.Time(change.Step)), change.What)
	}

	m.Settings.MetricDelaySeconds = delay.Seconds()
	m.note("Metric delay", report.Duration(delay).String(), from)
	m.note("Sync period", report.Duration(m.options.SyncPeriod).String(), "")

	return nil
}

// fitDelay returns the delay that fits best, and the longest that the history does not rule out.
// Of those that fit about as well, it takes the one nearest to the assumed.
func (m *Model) fitDelay(ctx context.Context, first, rounds int, assumed time.Duration) (best, longest time.Duration, err error) {
	const (
		grain = 15 * time.Second
		// An error this many times the least still fits about as well, and is not yet ruled out.
		asWell, plausible = 1.02, 1.1
	)

	var delays []time.Duration

	for _, grains := range []time.Duration{0, 1, -1, 2, -2, 3, 4, 6, 8} {
		if delay := assumed + grains*grain; delay >= min(assumed, grain) && delay <= max(2*time.Minute, assumed+time.Minute) {
			delays = append(delays, delay)
		}
	}

	c, err := m.Case(0, m.asRecorded())
	if err != nil {
		return 0, 0, err
	}

	errs, timeline := make([]float64, len(delays)), &Timeline{}

	for i, delay := range delays {
		c.options.MetricDelay, c.Pipeline.Spec.Simulation.MetricDelay = delay, spec.Duration(delay)

		ruleset, err := c.Compile(m.current())
		if err != nil {
			return 0, 0, err
		}

		if err := c.Run(ctx, ruleset, rounds, timeline); err != nil {
			return 0, 0, err
		}

		errs[i] = m.pairs(timeline, first*m.perRound(), rounds*m.perRound()).error()
	}

	least := slices.Min(errs)
	best = delays[slices.IndexFunc(errs, func(e float64) bool { return e <= least*asWell })]
	longest = best + grain

	for i, delay := range delays {
		if errs[i] <= least*plausible {
			longest = max(longest, delay)
		}
	}

	return best, longest, nil
}
