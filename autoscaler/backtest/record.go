package backtest

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
)

// Describe returns what can be said of the workload with no replay, and adds to the model's warnings what its record lacks.
func (m *Model) Describe() *Workload {
	h := m.History

	return &Workload{
		ID: m.workloadID(), From: h.Start, To: h.Time(h.Len()), Settings: m.Settings, Queries: h.Queries,
		Recorded: m.recorded(), Foresight: m.foresight(), GapSeconds: m.gaps().Seconds(), SaturatedSeconds: m.saturated().Seconds(),
	}
}

func (m *Model) workloadID() string {
	a := m.current()

	return strings.TrimPrefix(cmp.Or(a.Namespace, m.History.Namespace)+"/"+a.Workload.Kind+"/"+a.Workload.Name, "/")
}

// recorded measures the recorded replicas as a replay's are measured. How long a queue's items waited was not recorded.
func (m *Model) recorded() *Figures {
	h := m.History
	if h.Replicas == nil {
		return nil
	}

	counts := func(series *workload.Series) []int32 {
		rounded := make([]int32, len(series.Values))
		for i, value := range series.Values {
			rounded[i] = int32(min(math.Round(value), spec.MaxWorkers))
		}

		return rounded
	}

	t := &Timeline{replicas: counts(h.Replicas), ready: counts(cmp.Or(h.Ready, h.Replicas))}
	t.first = t.replicas[0]

	y := m.yardstick(1)

	return new(y.Measure(t, 0, h.Len()).Figures())
}

// foresight returns the cost of the fewest replicas that are never short. A replica must be paid for from its
// start-up time before it is needed, so a step takes the most that any step within that time needs.
// A queue can wait, and so needs only the replicas that clear all its items.
func (m *Model) foresight() Cost {
	var replicaSteps float64

	if m.Settings.ClosedLoop {
		for _, rate := range m.load().Values {
			replicaSteps += rate / m.Settings.Capacity
		}
	} else {
		ahead := int((m.startup + m.History.Step - 1) / m.History.Step)

		for step := range m.need {
			replicaSteps += float64(slices.Max(m.need[step:min(step+ahead+1, len(m.need))]))
		}
	}

	return m.cost(replicaSteps * m.History.Step.Hours())
}

func (m *Model) cost(replicaHours float64) Cost {
	cost := Cost{ReplicaHours: replicaHours}
	if price := m.Settings.ReplicaPrice; price != nil {
		cost.USD = new(*price * replicaHours)
	}

	return cost
}

// gaps returns the time in which any metric was not recorded, and warns of it.
func (m *Model) gaps() time.Duration {
	var all []spec.Span

	for _, series := range slices.Concat(m.History.Demand...) {
		all = append(all, series.Missing...)
	}

	if len(all) == 0 {
		return 0
	}

	slices.SortFunc(all, func(a, b spec.Span) int { return cmp.Compare(a.From, b.From) })

	merged := all[:1]

	for _, gap := range all[1:] {
		if last := &merged[len(merged)-1]; gap.From <= last.To+1 {
			last.To = max(last.To, gap.To)
		} else {
			merged = append(merged, gap)
		}
	}

	var sum time.Duration
	for _, gap := range merged {
		sum += time.Duration(gap.To-gap.From+1) * m.History.Step
	}

	longest := slices.MaxFunc(merged, func(a, b spec.Span) int { return cmp.Compare(a.To-a.From, b.To-b.From) })
	m.Warn("The demand has %s, %s in all; the longest begins at %s. "+
		"A gap is replayed as a metric outage, with the demand held at its last value.",
		report.Quantity(len(merged), "gap", "gaps"), report.Duration(sum), report.Moment(m.History.Time(int(longest.From))))

	return sum
}

// saturated returns the time in which the recorded pods used nearly all the CPU that they may, and warns of it.
func (m *Model) saturated() time.Duration {
	const nearly = 0.95

	h, a := m.History, m.current()

	cpu, ready := slices.IndexFunc(a.Metrics, func(metric autoscaler.Metric) bool { return isCPU(&metric) }), cmp.Or(h.Ready, h.Replicas)
	if cpu < 0 || ready == nil {
		return 0
	}

	ceiling := a.Metrics[cpu].Limit(m.containers)
	if cpu == 0 {
		ceiling = cmp.Or(m.ceiling(a), ceiling)
	}

	var sum time.Duration

	for step, used := range h.Demand[0][cpu].Values {
		if most := ceiling * ready.Values[step]; most > 0 && used >= nearly*most {
			sum += h.Step
		}
	}

	if sum > 0 {
		m.Warn("The recorded pods were at their CPU limit for %s. "+
			"The record hides the demand above that, so the real shortfall was larger than the replay shows.", report.Duration(sum))
	}

	return sum
}
