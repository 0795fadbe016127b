package backtest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/setting"
)

// A Model is one workload: its history, and what its pods can do. It makes the pipelines that stand for it.
type Model struct {
	History *workload.History
	// Autoscalers are those that scale it. The first is taken for the one that was in force.
	Autoscalers []*autoscaler.Autoscaler
	Settings    Settings
	// RecordedBacklog names a metric that seems to be a backlog, and is replayed as it was recorded.
	RecordedBacklog string
	Warnings        []string

	options  *Options
	compiler *autoscaler.Compiler

	// pods has each autoscaler's, and idle has the idle use of each of its metrics.
	pods []*pod
	idle [][]idleUse
	// capacityAssumed says that the capacity is only the target and its tolerance, and limitsUnknown that no container was seen.
	capacityAssumed, limitsUnknown bool
	// unrecordedPods says how the pods in today's manifest differ from the recorded ones, or is empty.
	unrecordedPods string
	// slowStartup and longDelay are the worst that the history makes plausible.
	slowStartup, longDelay time.Duration
	// fittedSteps is the step up to which the metric delay was fitted.
	fittedSteps int
}

// NewModel reads the history of the workload that the autoscalers scale.
func NewModel(ctx context.Context, source Source, autoscalers []*autoscaler.Autoscaler, options *Options, compiler *autoscaler.Compiler,
) (*Model, error) {
	m := &Model{options: options, compiler: compiler}

	return m, m.build(ctx, source, autoscalers)
}

func (m *Model) build(ctx context.Context, source Source, autoscalers []*autoscaler.Autoscaler) (err error) {
	for _, a := range autoscalers {
		a, recorded, err := m.options.withLoop(source, a.WithPartitions(m.options.Partitions))
		if err != nil {
			return err
		}

		m.Autoscalers, m.RecordedBacklog = append(m.Autoscalers, a), cmp.Or(recorded, m.RecordedBacklog)
	}

	if m.current().OnlyCron() && m.options.Capacity == 0 {
		return setting.Errorf("it has only cron triggers, so it does not say what its replicas are for; " +
			"give the demand as the {load} or as {query} 'demand=PROMQL', and what one pod can serve of that as {capacity}")
	}

	if m.History, err = source.Read(ctx, m.Autoscalers); err != nil {
		return err
	}

	m.Warnings = slices.Clone(m.History.Warnings)
	if m.RecordedBacklog != "" {
		m.Warn("%s seems to be a backlog, and is replayed as it was recorded. "+
			"The replicas of the time caused that record, so it holds for no other settings. "+
			"To replay the queue itself, set {backlog}, and give the items that arrive per second as the {load} or as {query} 'arrivals=PROMQL'.",
			m.RecordedBacklog)
	}

	if err := m.settle(); err != nil {
		return err
	}

	return m.findDelay(ctx)
}

// Warn adds a warning, which may name settings between braces.
func (m *Model) Warn(format string, args ...any) {
	m.Warnings = append(m.Warnings, m.options.Say(format, args...))
}

func (m *Model) current() *autoscaler.Autoscaler { return m.Autoscalers[0] }

// tuned returns the autoscaler that a search is about, which has the metrics of the first.
func (m *Model) tuned() *autoscaler.Autoscaler { return m.Autoscalers[len(m.Autoscalers)-1] }

// load returns the demand that the workload is judged by.
func (m *Model) load() *workload.Series { return m.History.Demand[0][m.current().LoadIndex()] }

// Judges reports whether time short of capacity would show that the first autoscaler's target of a metric is too high.
func (m *Model) Judges(metric int) bool {
	if a := m.current(); !a.HasTarget(&a.Metrics[metric]) || m.isFixed(0, metric) && m.judgesOtherThan(metric) {
		return false
	}

	return m.pods[0].capacities[metric] > 0 || m.Settings.ClosedLoop && m.current().Metrics[metric].Inflow
}

// judgesOtherThan reports whether a metric beside the given one shows how many pods are needed.
func (m *Model) judgesOtherThan(metric int) bool {
	capacities := m.pods[0].capacities

	return sum(capacities[:metric])+sum(capacities[metric+1:]) > 0
}

// SureCapacity returns what a pod of the last autoscaler can be relied on to serve of a metric, or 0 if that is not known or
// the metric is a queue. It leaves room for a sidecar where no container was seen, and for a burst where the record may hide one.
func (m *Model) SureCapacity(metric int) float64 {
	const room = 1.0 / 6

	capacity := m.pods[len(m.pods)-1].capacities[metric]

	switch {
	case metric == m.current().QueueIndex():
		return 0
	case m.limitsUnknown && isCPU(&m.current().Metrics[metric]), m.resolution() > fineResolution:
		return capacity * (1 - room)
	default:
		return capacity
	}
}

// WarnOfThinEvidence adds the warnings that matter only to a search.
func (m *Model) WarnOfThinEvidence() {
	a := m.current()

	if length := m.History.Length(); length >= leastHistory && length < 6*24*time.Hour {
		m.Warn("The history is under a week, so it may lack the busiest day.")
	}

	if m.resolution() > fineResolution {
		m.Warn("Each value of the demand stands for %s, so a shorter burst does not show. A target is raised less, to leave room for one.",
			report.Duration(m.resolution()))
	}

	if m.limitsUnknown && slices.ContainsFunc(a.Metrics, func(metric autoscaler.Metric) bool { return isCPU(&metric) }) {
		m.Warn("The pods' containers and CPU limits are not known, so the CPU target is raised less, to leave room for a sidecar. "+
			"Give the manifest of %s %s.", a.Workload.Kind, a.Workload.Name)
	}

	if m.Settings.ClosedLoop && m.options.MaxWait == 0 {
		m.Warn("A queue is meant to hold what its pods cannot clear at once. " +
			"To limit how long items wait, and not how often arrivals outrun the pods, give {max wait}.")
	}

	for i := range a.Metrics {
		if metric := &a.Metrics[i]; metric.Kind != autoscaler.Resource && a.HasTarget(metric) && !m.Judges(i) {
			m.Warn("The target of %s is not searched, since what a pod can serve of it is not known, and it may hold the replicas up. "+
				"To search it, list that metric first and give {capacity}.", metric.Name)
		}
	}
}

func (m *Model) perRound() int { return int(m.options.SyncPeriod / m.History.Step) }

// Rounds returns the number of syncs in the history.
func (m *Model) Rounds() int { return (m.History.Len() + m.perRound() - 1) / m.perRound() }

// RoundTime returns when a round begins.
func (m *Model) RoundTime(round int) time.Time {
	return m.History.Time(min(round*m.perRound(), m.History.Len()))
}

// Ceiling returns the most that one pod can show of a metric of an autoscaler, or 0 if nothing bounds that.
func (m *Model) Ceiling(index, metric int) float64 {
	a, p := m.Autoscalers[index], m.pods[index]
	own := &a.Metrics[metric]

	// A pod can always use its request, so a capacity below that only says where it slows down.
	if capacity := p.capacities[m.current().LoadIndex()]; m.options.Capacity > 0 && metric == 0 && isCPU(own) &&
		isCPU(m.current().LoadMetric()) && capacity >= own.Request(p.containers)-halfMillicore {
		return min(capacity, cmp.Or(own.Ceiling(p.containers), capacity))
	}

	return own.Ceiling(p.containers)
}
