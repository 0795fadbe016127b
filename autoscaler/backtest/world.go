package backtest

import (
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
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
