package backtest

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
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

	containers []autoscaler.Container
	// capacities has, for each metric of the first autoscaler, what one pod can serve, or 0 if that is not known.
	capacities     []float64
	startup, delay time.Duration
	// fittedSteps is how many steps at the start the metric delay was fitted to.
	fittedSteps int
	// need has the ready replicas that each step's demand needs.
	need []int32
}

// NewModel reads the history of the workload that the autoscalers scale.
func NewModel(ctx context.Context, source Source, autoscalers []*autoscaler.Autoscaler, options *Options) (*Model, error) {
	m := &Model{options: options, compiler: &autoscaler.Compiler{}}

	return m, m.build(ctx, source, autoscalers)
}

func (m *Model) build(ctx context.Context, source Source, autoscalers []*autoscaler.Autoscaler) (err error) {
	for _, a := range autoscalers {
		a, recorded, err := m.options.withLoop(source, a)
		if err != nil {
			return err
		}

		m.Autoscalers, m.RecordedBacklog = append(m.Autoscalers, a), cmp.Or(recorded, m.RecordedBacklog)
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
	m.Warnings = append(m.Warnings, m.options.sayf(format, args...))
}

func (m *Model) current() *autoscaler.Autoscaler { return m.Autoscalers[0] }

// load returns the demand that the workload is judged by.
func (m *Model) load() *workload.Series { return m.History.Demand[0][m.current().LoadIndex()] }

// Judges reports whether time short of capacity would show that the first autoscaler's target of a metric is too high.
func (m *Model) Judges(metric int) bool {
	return m.capacities[metric] > 0 || m.Settings.ClosedLoop && m.current().Metrics[metric].Inflow
}

// PeakNeed returns the most ready replicas that the demand needs in so many rounds from the start.
func (m *Model) PeakNeed(rounds int) int64 {
	return int64(slices.Max(m.need[:max(1, rounds*m.perRound())]))
}

func (m *Model) perRound() int { return int(m.options.SyncPeriod / m.History.Step) }

// Rounds returns the number of syncs in the history.
func (m *Model) Rounds() int { return (m.History.Len() + m.perRound() - 1) / m.perRound() }

// RoundTime returns when a round begins.
func (m *Model) RoundTime(round int) time.Time {
	return m.History.Time(min(round*m.perRound(), m.History.Len()))
}

// ceiling returns the most that one pod can show of a's first metric, or 0 if the options do not say.
func (m *Model) ceiling(a *autoscaler.Autoscaler) float64 {
	const halfMillicore = 0.0005 // a sum of requests is not exact

	// A pod can always use its request, so a capacity below that only says where it slows down.
	first := &a.Metrics[0]
	if isCPU(first) && isCPU(m.current().LoadMetric()) && m.options.Capacity >= first.Request(m.containers)-halfMillicore {
		return m.options.Capacity
	}

	return 0
}

// Compile returns the ruleset of one of the autoscalers, or of a version of one with other settings. It is safe for concurrent use.
func (m *Model) Compile(a *autoscaler.Autoscaler) (*controller.Ruleset, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}

	return m.compiler.Compile(m.translate(a))
}

func (m *Model) translate(a *autoscaler.Autoscaler) *autoscaler.Translation {
	return autoscaler.Translate(a, autoscaler.Options{
		SyncPeriod: m.options.SyncPeriod, Ceiling: m.ceiling(a), WholeItems: m.options.WholeItems, WasActive: true,
	})
}

// Case returns the history as the pipeline that the autoscaler at an index reads.
func (m *Model) Case(index int) (*Case, error) {
	a := m.Autoscalers[index]
	translation := m.translate(a)

	doc := &spec.Pipeline{Header: translation.Ruleset.Header, Spec: m.emptySpec(translation.Ruleset.Metadata.Name)}
	doc.Kind = spec.KindPipeline

	for metric, input := range translation.Inputs {
		if metric != a.LoadIndex() && input.Signal == 0 {
			continue // an inflow, which is the queue's arrivals
		}

		trace, err := m.trace(m.History.Demand[index][metric], input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Metrics[metric].Name, err)
		}

		if s := &doc.Spec.Simulation; input.Signal > 0 {
			s.Signals = append(s.Signals, trace)
		} else if err := m.setLoad(s, a, trace, input.Scale); err != nil {
			return nil, err
		}
	}

	c := &Case{Pipeline: doc, yardstick: m.yardstick(m.perRound()), recorded: true}
	if m.options.MaxWait > 0 && a.QueueIndex() >= 0 {
		c.need = nil
	}

	return c, nil
}

func (m *Model) yardstick(perRound int) yardstick {
	return yardstick{step: m.History.Step, steps: m.History.Len(), perRound: perRound, need: m.need, price: m.Settings.ReplicaPrice}
}

func (m *Model) emptySpec(ruleset string) spec.PipelineSpec {
	p := spec.DefaultPipelineSpec()
	p.Ruleset, p.Workers = ruleset, m.Settings.Replicas
	p.Simulation = spec.Simulation{
		Rounds: int64(m.Rounds()), RoundLength: spec.Duration(m.options.SyncPeriod), Initial: spec.Initial{Workers: &m.Settings.Replicas},
		Startup: spec.Duration(m.startup), MetricDelay: spec.Duration(m.delay),
	}

	if m.options.MaxWait > 0 {
		p.LatencyLimit = spec.Duration(m.options.MaxWait)
	}

	if price := m.Settings.ReplicaPrice; price != nil {
		p.WorkerPrice = *price
	}

	return p
}

// setLoad makes a trace the pipeline's arrivals, which wait if a scales on their queue.
func (m *Model) setLoad(s *spec.Simulation, a *autoscaler.Autoscaler, trace spec.Trace, scale float64) error {
	var sum float64
	for _, value := range trace.Values {
		sum += value
	}

	capacity, queues := m.capacityOf(a)*scale, a.QueueIndex() >= 0
	s.Load.Trace, s.Arrivals = &trace, max(1, int64(sum/float64(len(trace.Values))))

	// A round of several steps must not read the arrivals of the later ones.
	s.CurrentArrivals = !queues || m.perRound() == 1

	if !queues {
		s.PerWorker, s.QueueLimit, s.Latency = perWorker(capacity), new(int64), spec.NominalLatency

		return nil
	}

	if capacity == 0 {
		return fmt.Errorf("it scales on a backlog and %s does not, so what one pod can clear is not known; give this manifest first",
			m.current().File)
	}

	s.PerWorker, s.Latency = perWorker(capacity*m.options.SyncPeriod.Seconds()), spec.WaitLatency
	if backlog := m.History.Backlog; backlog != nil {
		s.Initial.Queue = int64(min(backlog.Values[0]*scale, mostPerRound))
	}

	return nil
}

// capacityOf returns what one pod can serve of a's own load. It is 0 for a queue that the first autoscaler does not have.
func (m *Model) capacityOf(a *autoscaler.Autoscaler) float64 {
	load := a.LoadMetric()

	switch queues := a.QueueIndex() >= 0; {
	case queues && m.Settings.ClosedLoop:
		return m.Settings.Capacity
	case queues:
		return 0
	case load.Name == m.Settings.Metric:
		return m.Settings.Capacity
	default:
		capacity, _ := m.impliedCapacity(a, load)

		return capacity
	}
}

// mostPerRound keeps a rule's arithmetic on a metric within int64.
const mostPerRound = 1e15

func perWorker(capacity float64) int64 { return max(1, int64(math.Round(min(capacity, mostPerRound)))) }

// trace returns a series as a pipeline's field has it: what each sync reads or, for a queue, the items that join it in each round.
func (m *Model) trace(series *workload.Series, input autoscaler.Input) (spec.Trace, error) {
	if most := slices.Max(series.Values); most*input.Scale*m.options.SyncPeriod.Seconds() > mostPerRound {
		return spec.Trace{}, fmt.Errorf("the demand reaches %g, which is past the limit of %.3g",
			most, mostPerRound/input.Scale/m.options.SyncPeriod.Seconds())
	}

	perRound := m.perRound()
	trace := spec.Trace{Values: make([]float64, m.Rounds())}

	var carried float64

	for round := range trace.Values {
		steps := series.Values[round*perRound : min((round+1)*perRound, len(series.Values))]
		if input.Field != spec.FieldQueue {
			trace.Values[round] = math.Round(steps[0] * input.Scale)

			continue
		}

		for _, rate := range steps {
			carried += rate * m.History.Step.Seconds() * input.Scale
		}

		trace.Values[round] = max(0, math.Round(carried))
		carried -= trace.Values[round]
	}

	for _, gap := range series.Missing {
		if from, to := (gap.From+int64(perRound)-1)/int64(perRound), gap.To/int64(perRound); from <= to {
			trace.Missing = append(trace.Missing, spec.Span{From: from, To: to})
		}
	}

	return trace, nil
}
