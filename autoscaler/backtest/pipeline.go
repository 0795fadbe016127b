package backtest

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Case returns the history, in a world, as the pipeline that the autoscaler at an index reads.
func (m *Model) Case(index int, w World) (*Case, error) {
	a := m.Autoscalers[index]
	demand, idle := m.demand(0, w)
	y := m.yardstickOf(m.pods[index], demand, idle)

	if index > 0 {
		demand, idle = m.demand(index, w)
	}

	c := &Case{compiler: m.compiler, yardstick: y, demand: demand[a.LoadIndex()], recorded: true}
	c.options = autoscaler.Options{
		SyncPeriod: m.options.SyncPeriod, WholeItems: m.options.StandIn, WasActive: true,
		MetricDelay: durationOf(w.MetricDelaySeconds),
		Start:       m.History.Start, Length: m.History.Length(),
	}
	m.allowForLostPods(c.need, w)

	c.byWait = m.options.MaxWait > 0 && a.QueueIndex() >= 0

	for metric := range a.Metrics {
		c.options.Pods = append(c.options.Pods, autoscaler.PodUse{Idle: idle[metric], Ceiling: m.Ceiling(index, metric)})
	}

	translation := autoscaler.Translate(a, c.options)
	c.Pipeline = &spec.Pipeline{Header: translation.Ruleset.Header, Spec: m.emptySpec(index, w)}
	c.Pipeline.Kind, c.Pipeline.Spec.Ruleset = spec.KindPipeline, translation.Ruleset.Metadata.Name

	for metric, input := range translation.Inputs {
		if metric != a.LoadIndex() && input.Signal == 0 {
			continue // an inflow, which is the queue's arrivals
		}

		trace, err := m.trace(demand[metric], m.History.Demand[index][metric].Missing, input)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.Metrics[metric].Name, err)
		}

		if s := &c.Pipeline.Spec.Simulation; input.Signal > 0 {
			s.Signals = append(s.Signals, trace)
		} else if err := m.setLoad(s, index, w, trace, input.Scale, idle[metric]); err != nil {
			return nil, err
		}
	}

	return c, nil
}

// yardstick judges today's pods in a world.
func (m *Model) yardstick(w World) yardstick {
	demand, idle := m.demand(0, w)

	return m.yardstickOf(m.pods[0], demand, idle)
}

// yardstickOf judges a pod by the demand and the idle use of the first autoscaler's metrics.
func (m *Model) yardstickOf(p *pod, demand [][]float64, idle []float64) yardstick {
	y := yardstick{start: m.History.Start, step: m.History.Step, steps: m.History.Len(), perRound: m.perRound(), price: p.price}
	y.need = make([]float64, y.steps)

	demand = m.judged(demand)

	for metric, capacity := range p.capacities {
		for step := 0; capacity > 0 && step < y.steps; step++ {
			y.need[step] = max(y.need[step], demand[metric][step]/spare(capacity, idle[metric]))
		}
	}

	return y
}

// spare returns what idle use leaves of a pod's capacity. Memory can be idle beyond its request, and the pod still works.
func spare(capacity, idle float64) float64 { return max(capacity-idle, capacity/10) }

// firstReplicas allows for other pods or another demand, which would have had other replicas all along.
// Replicas that the options give are already those of the demand that they ask for.
func (m *Model) firstReplicas(index int, w World) int64 {
	a, today, scale := m.Autoscalers[index], m.current(), w.DemandScale

	switch given := m.options.Replicas != nil; {
	case given && w.harsh:
		scale = harshDemand
	case given:
		scale = 1
	case m.pods[index] != m.pods[0] && a.LoadMetric().Name == m.Settings.Metric:
		scale *= m.pods[0].target(today, today.LoadMetric()) / cmp.Or(m.pods[index].target(a, a.LoadMetric()), 1)
	}

	if scale == 1 {
		return m.Settings.Replicas
	}

	return min(max(int64(wholePods(float64(m.Settings.Replicas)*scale)), min(a.Min, 1)), a.Max)
}

func (m *Model) emptySpec(index int, w World) spec.PipelineSpec {
	replicas := m.firstReplicas(index, w)

	p := spec.DefaultPipelineSpec()
	p.Workers = replicas
	p.Simulation = spec.Simulation{
		Rounds: int64(m.Rounds()), RoundLength: spec.Duration(m.options.SyncPeriod), Initial: spec.Initial{Workers: &replicas},
		Startup: spec.Duration(durationOf(w.StartupSeconds)), MetricDelay: spec.Duration(durationOf(w.MetricDelaySeconds)),
	}

	if m.options.MaxWait > 0 {
		p.LatencyLimit = spec.Duration(m.options.MaxWait)
	}

	if price := m.pods[index].price; price != nil {
		p.WorkerPrice = *price
	}

	return p
}

// setLoad makes a trace the pipeline's arrivals, which wait if the autoscaler scales on their queue.
func (m *Model) setLoad(s *spec.Simulation, index int, w World, trace spec.Trace, scale, idle float64) error {
	capacity, queues := spare(m.capacityOf(index), idle)*scale, m.Autoscalers[index].QueueIndex() >= 0
	s.Load.Trace, s.Arrivals = &trace, max(1, int64(sum(trace.Values)/float64(len(trace.Values))))

	// A round of several steps must not read the arrivals of the later ones.
	s.CurrentArrivals = !queues || m.perRound() == 1

	if !queues {
		s.PerWorker, s.QueueLimit, s.Latency = perWorker(capacity*m.loadShare(w)), new(int64), spec.NominalLatency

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

// capacityOf returns what one pod can serve of an autoscaler's own load. It is 0 for a queue that the first autoscaler does not have.
func (m *Model) capacityOf(index int) float64 {
	a, p := m.Autoscalers[index], m.pods[index]

	switch queues := a.QueueIndex() >= 0; {
	case queues && !m.Settings.ClosedLoop:
		return 0
	case queues || a.LoadMetric().Name == m.Settings.Metric:
		return p.capacities[m.current().LoadIndex()]
	default:
		capacity, _ := p.impliedCapacity(a, a.LoadMetric())

		return capacity
	}
}

// mostPerRound keeps a rule's arithmetic on a metric within int64.
const mostPerRound = 1e15

func perWorker(capacity float64) int64 { return max(1, int64(math.Round(min(capacity, mostPerRound)))) }

// trace returns a demand as a pipeline's field has it: what each sync reads or, for a queue, the items that join it in each round.
func (m *Model) trace(demand []float64, gaps []spec.Span, input autoscaler.Input) (spec.Trace, error) {
	if most := slices.Max(demand); most*input.Scale*m.options.SyncPeriod.Seconds() > mostPerRound {
		return spec.Trace{}, fmt.Errorf("the demand reaches %g, which is past the limit of %.3g",
			most, mostPerRound/input.Scale/m.options.SyncPeriod.Seconds())
	}

	perRound := m.perRound()
	trace := spec.Trace{Values: make([]float64, m.Rounds())}

	var carried float64

	for round := range trace.Values {
		steps := demand[round*perRound : min((round+1)*perRound, len(demand))]
		if input.Field != spec.FieldQueue {
			trace.Values[round] = math.Round(steps[0] * input.Scale)

			continue
		}

		carried += sum(steps) * m.History.Step.Seconds() * input.Scale
		trace.Values[round] = max(0, math.Round(carried))
		carried -= trace.Values[round]
	}

	for _, gap := range gaps {
		first, last := max(0, gap.From-int64(m.leadSteps())), gap.To-int64(m.leadSteps())
		if from, to := (first+int64(perRound)-1)/int64(perRound), last/int64(perRound); last >= 0 && from <= to {
			trace.Missing = append(trace.Missing, spec.Span{From: from, To: to})
		}
	}

	return trace, nil
}
