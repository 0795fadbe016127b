package backtest

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics/cost"
)

// Describe returns what can be said of the workload with no replay, and adds to the model's warnings what its record lacks.
func (m *Model) Describe() *Workload {
	h := m.History

	return &Workload{
		ID: m.workloadID(), From: h.Start, To: h.Time(h.Len()), Settings: m.Settings, Queries: h.Queries,
		Recorded: m.recorded(), Foresight: m.foresight(m.yardstick(m.Expected())),
		GapSeconds: m.outages().Seconds(), SaturatedSeconds: m.saturated().Seconds(),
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

	if partitions := int32(m.current().Partitions()); partitions > 0 {
		for step := range t.ready {
			t.ready[step] = min(t.ready[step], partitions)
		}
	}

	y := m.yardstick(m.asRecorded())
	y.perRound = 1

	return new(y.Measure(t, 0, h.Len()).Figures())
}

// foresight returns the cost of the fewest replicas that are never short. A replica must be paid for from its
// start-up time before it is needed, so a step takes the most that any step within that time needs.
// A queue can wait, and so needs only the replicas that clear all its items.
func (m *Model) foresight(y yardstick) Cost {
	replicaSteps := sum(y.need)

	if !m.Settings.ClosedLoop {
		ahead := int((durationOf(m.Settings.StartupSeconds) + y.step - 1) / y.step)
		replicaSteps = 0

		for step := range y.need {
			replicaSteps += float64(wholePods(slices.Max(y.need[step:min(step+ahead+1, y.steps)])))
		}
	}

	return y.cost(replicaSteps * y.step.Hours())
}

func (y *yardstick) cost(replicaHours float64) Cost {
	c := Cost{ReplicaHours: replicaHours}

	if y.price != nil {
		c.USD, c.PeriodSeconds = new(*y.price*replicaHours), float64(y.steps)*y.step.Seconds()
		c.USDPerMonth = new(*c.USD * cost.Month.Seconds() / c.PeriodSeconds)
	}

	return c
}

// outages returns the time in which any metric was not recorded, and warns of it.
func (m *Model) outages() time.Duration {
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
		"A gap is replayed as an empty result of the query, with the demand held at its last value.",
		report.Quantity(len(merged), "gap", "gaps"), report.Duration(sum), report.Moment(m.History.Time(int(longest.From))))

	return sum
}

// Throttled is the share of its ceiling from which a pod counts as throttled. A real one seldom shows all of its limit.
const Throttled = 0.95

// saturations returns the stretches in which the recorded pods used nearly all that they may of a metric of an autoscaler.
func (m *Model) saturations(index, metric int) []stretch {
	series, ceiling := m.History.Demand[index][metric], m.Ceiling(index, metric)
	pods := m.podsIn(series)

	return stretchesOf(0, len(pods), func(step int) bool {
		return ceiling*pods[step] > 0 && series.Values[step] >= Throttled*ceiling*pods[step]
	})
}

// saturatedFor returns the time in which the recorded pods were at their CPU limit.
func (m *Model) saturatedFor() (most time.Duration) {
	for metric := range m.current().Metrics {
		var all time.Duration
		for _, s := range m.saturations(0, metric) {
			all += time.Duration(s.to-s.from) * m.History.Step
		}

		most = max(most, all)
	}

	return most
}

// saturated returns that time, and warns of it.
func (m *Model) saturated() time.Duration {
	all := m.saturatedFor()
	if all > 0 {
		m.Warn("The recorded pods were at their CPU limit for %s. "+
			"The record hides the demand above that, so the real shortfall was larger than the replay shows.", report.Duration(all))
	}

	return all
}

// A stretch is the steps from one to just before another.
type stretch struct{ from, to int }

// stretchesOf returns those, between two steps, in which a condition holds throughout.
func stretchesOf(from, to int, holds func(step int) bool) (all []stretch) {
	for step := from; step < to; step++ {
		switch last := len(all) - 1; {
		case !holds(step):
		case last >= 0 && all[last].to == step:
			all[last].to++
		default:
			all = append(all, stretch{step, step + 1})
		}
	}

	return all
}
