package backtest

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/internal/report"
)

// settle finds the settings but for the metric delay: each from the options, or else from the history, or else by assumption.
func (m *Model) settle() error {
	a := m.current()
	m.Settings.Metric, m.Settings.ClosedLoop = a.LoadMetric().Name, a.QueueIndex() >= 0
	m.Settings.SyncPeriodSeconds = m.options.SyncPeriod.Seconds()

	if m.Settings.ClosedLoop {
		m.Settings.MaxWaitSeconds = m.options.MaxWait.Seconds()
	} else if m.options.MaxWait > 0 {
		m.Warn("{max wait} has no effect, since no queue is replayed.")
	}

	if err := m.findPods(); err != nil {
		return err
	}

	m.findIdleUse()
	m.notePartitions()
	m.findReplicas()
	m.findStartup()

	m.Settings.DemandScale = *cmp.Or(m.options.DemandScale, new(1.0))
	if m.Settings.DemandScale != 1 {
		m.note("Demand", number(m.Settings.DemandScale)+" times the recorded", "given")
	}

	return nil
}

func (m *Model) notePartitions() {
	usesGiven := func(a *autoscaler.Autoscaler) bool {
		return slices.ContainsFunc(a.Metrics, func(metric autoscaler.Metric) bool { return metric.Partitions == m.options.Partitions })
	}
	if m.options.Partitions > 0 && !slices.ContainsFunc(m.Autoscalers, usesGiven) {
		m.Warn("{partitions} has no effect. It is for a kafka trigger without a partitionLimitation, and for a metric with lag in its name.")
	}

	switch partitions := m.current().Partitions(); partitions {
	case 0:
	case m.options.Partitions:
		m.note("Partitions", report.Count(partitions).String(), "given")
	default:
		m.note("Partitions", report.Count(partitions).String(), "the trigger's partitionLimitation")
	}
}

func (m *Model) note(name, value, from string) {
	m.Settings.Origins = append(m.Settings.Origins, Origin{name, value, from})
}

// number keeps four significant digits, and writes no exponent.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 4, 64), 64)

	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// observedThroughput returns the 95th percentile, over spans of 5 minutes, of the items that a ready pod
// cleared per second: the arrivals less the backlog's growth. It is 0 if the record does not tell.
func (m *Model) observedThroughput() float64 {
	h := m.History

	ready := cmp.Or(h.Ready, h.Replicas)
	if ready == nil || h.Backlog == nil {
		return 0
	}

	var rates []float64

	arrivals, pods, backlog := m.load().Recorded(), ready.Recorded(), h.Backlog.Recorded()

	for span, from := max(1, int(5*time.Minute/h.Step)), 0; from+span < h.Len(); from += span {
		cleared, podSeconds := backlog[from]-backlog[from+span], 0.0

		for step := from; step < from+span; step++ {
			cleared += arrivals[step] * h.Step.Seconds()
			podSeconds += pods[step] * h.Step.Seconds()
		}

		// A gap makes these NaN, which fails the test.
		if cleared > 0 && podSeconds > 0 {
			rates = append(rates, cleared/podSeconds)
		}
	}

	if len(rates) == 0 {
		return 0
	}

	slices.Sort(rates)

	return rates[len(rates)*95/100]
}

// lastDigit takes off what a division can be out by: 0.3 ÷ 0.1 needs 3 pods.
const lastDigit = 1 - 1e-12

func wholePods(pods float64) int32 { return int32(min(math.Ceil(pods*lastDigit), math.MaxInt32)) }

func (m *Model) findReplicas() {
	a, from := m.current(), "given"

	switch load := a.LoadMetric(); {
	case m.options.Replicas != nil:
		m.Settings.Replicas = *m.options.Replicas
	case m.History.Replicas != nil:
		// From zero, an HPA that may not scale to zero would never act.
		m.Settings.Replicas, from = max(int64(min(m.History.Replicas.Values[0], float64(a.Max))), min(a.Min, 1)), "recorded"
	default:
		perPod := m.Settings.Capacity
		if target := m.pods[0].target(a, load); !m.Settings.ClosedLoop && !a.OnlyCron() && load.TargetType != autoscaler.Value && target > 0 {
			perPod = target
		}

		m.Settings.Replicas, from = min(max(int64(wholePods(m.firstDemand()/perPod)), a.Min), a.Max), "assumed: what the first demand asks for"
	}

	m.note("Replicas at the start", report.Count(m.Settings.Replicas).String(), from)
}
