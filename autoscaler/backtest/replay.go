package backtest

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/sample"
)

const (
	outageLength = 10 * time.Minute
	// outageAftermath is how long after an outage its harm is still counted.
	outageAftermath = 30 * time.Minute
)

// A replay is one autoscaler's run over its workload's history.
type replay struct {
	*Case

	model    *Model
	ruleset  *controller.Ruleset
	timeline *Timeline
	// outageFrom is the round in which the outage begins, and beforeOutage the state that it finds.
	outageFrom   int
	beforeOutage pipeline.Snapshot
}

// replay runs the autoscaler at an index. The timeline is scratch space.
func (m *Model) replay(ctx context.Context, index int, w *Workload, timeline *Timeline) (result *Result, err error) {
	a := m.Autoscalers[index]
	r := &replay{model: m, timeline: timeline}

	if r.Case, err = m.Case(index, m.Expected()); err != nil {
		return nil, err
	}

	if r.ruleset, err = m.compiler.Compile(autoscaler.Translate(a, r.options)); err != nil {
		return nil, err
	}

	if err := r.run(ctx); err != nil {
		return nil, err
	}

	result = &Result{
		Name: a.Name, Namespace: cmp.Or(a.Namespace, m.History.Namespace), Kind: string(a.Kind), File: a.File, Workload: w.ID,
		Figures: r.Measure(timeline, 0, r.Rounds()).Figures(), Verdict: r.Verdict(ctx, r.ruleset), ReplicaPrice: r.price,
		MinReplicas: int(slices.Min(timeline.replicas)), MaxReplicas: int(slices.Max(timeline.replicas)),
		Queue: r.queue(), LimitedBy: r.limitShares(), Traps: append([]string{}, a.Traps(m.options.SyncPeriod)...),
		QueryLoad: a.QueryLoad(m.options.SyncPeriod),
	}

	foresight := w.Foresight

	// The record says nothing of other pods, and a replay of another demand says nothing of the record.
	switch {
	case m.pods[index] != m.pods[0]:
		foresight = m.foresight(r.yardstick)
	case m.Settings.DemandScale == 1:
		result.Fidelity = m.fidelity(index, timeline)
	default:
		result.Fidelity, err = m.Check(ctx, index, func(c *Case) (*controller.Ruleset, error) { return c.Compile(a) })
		if err != nil {
			return nil, err
		}
	}

	result.Waste = r.cost(max(0, result.ReplicaHours-foresight.ReplicaHours))

	if m.options.Trace {
		result.Trace = r.syncs()
	}

	if m.options.Charts {
		result.sketch = r.sketch(timeline)
	}

	result.Outage, err = r.outage(ctx)

	return result, cmp.Or(err, ctx.Err())
}

// run records the whole history, and saves the state before the outage on the way.
func (r *replay) run(ctx context.Context) error {
	peak := slices.Index(r.need, slices.Max(r.need)) / r.perRound
	r.outageFrom = max(0, min(peak-r.roundsIn(outageLength/2), r.Rounds()-r.roundsIn(outageLength)))

	r.timeline.detailed = true
	r.Start(r.ruleset, r.timeline)

	if err := r.timeline.RunTo(ctx, r.outageFrom); err != nil {
		return err
	}

	r.beforeOutage = r.timeline.pipeline.Save()

	return r.timeline.RunTo(ctx, r.Rounds())
}

func (r *replay) roundsIn(d time.Duration) int {
	return int(r.Pipeline.Spec.Simulation.RoundsIn(spec.Duration(d)))
}

// outage runs the rounds from the outage on again, and so overwrites the timeline.
func (r *replay) outage(ctx context.Context) (Outage, error) {
	t, from := r.timeline, r.outageFrom
	to := min(from+r.roundsIn(outageLength+outageAftermath), r.Rounds())
	without := r.Measure(t, from, to).Figures()

	doc := *r.Pipeline
	doc.Spec.Simulation.Incidents = []spec.Incident{{Kind: spec.MetricOutage, At: new(int64(from)), Rounds: int64(r.roundsIn(outageLength))}}

	t.detailed, t.replicas, t.ready, t.exceeded = false, t.replicas[:from], t.ready[:from], t.exceeded[:from]

	// The queries fail during the outage. A gap in the history after it is an empty result, as it is without the outage.
	t.pipeline = pipeline.Resume(&doc, autoscaler.ServerDown(r.ruleset), r.beforeOutage)
	if err := t.RunTo(ctx, min(from+r.roundsIn(outageLength), to)); err != nil {
		return Outage{}, err
	}

	t.pipeline = pipeline.Resume(&doc, r.ruleset, t.pipeline.Save())
	if err := t.RunTo(ctx, to); err != nil {
		return Outage{}, err
	}

	return Outage{
		From: r.model.RoundTime(from), ReplicasBefore: int(t.before(from)), FewestReplicas: int(slices.Min(t.replicas[from:])),
		ShortSeconds: r.Measure(t, from, to).Figures().ShortSeconds, ShortSecondsWithout: without.ShortSeconds,
	}, nil
}

func (r *replay) limitShares() map[string]float64 {
	var counts [autoscaler.NumLimits]int
	for _, limit := range r.timeline.limits {
		counts[limit]++
	}

	shares := map[string]float64{}

	for limit, count := range counts {
		if count > 0 {
			shares[autoscaler.Limit(limit).String()] = float64(count) / float64(r.Rounds())
		}
	}

	return shares
}

// itemsPerUnit is how many items of a pipeline's queue make one unit of an autoscaler's backlog.
const itemsPerUnit = 1000

func (r *replay) queue() *Queue {
	t := r.timeline
	if len(t.backlog) == 0 {
		return nil
	}

	return &Queue{PeakBacklog: float64(slices.Max(t.backlog)) / itemsPerUnit, LongestWaitSeconds: float64(slices.Max(t.wait))}
}

func (r *replay) syncs() []Sync {
	t, h := r.timeline, r.model.History
	syncs := make([]Sync, r.Rounds())

	for round := range syncs {
		step := round * r.perRound
		syncs[round] = Sync{
			Time: h.Time(step), Demand: r.demand[step], Replicas: t.replicas[round], Ready: t.ready[round], LimitedBy: t.limits[round].String(),
		}

		if h.Replicas != nil {
			syncs[round].Recorded = &h.Replicas.Values[step]
		}

		if len(t.backlog) > 0 {
			syncs[round].Backlog = new(float64(t.backlog[round]) / itemsPerUnit)
		}
	}

	return syncs
}

// Verdict says what a ruleset does if the demand stays as it is at its median, and at its 90th percentile.
// A history would hide that, since a controller that follows a changing demand also goes up and down.
// The case of a lone pipeline is judged as explain judges it. That of an environment cannot be: see [explain.JudgeTrial].
func (c *Case) Verdict(ctx context.Context, ruleset *controller.Ruleset) explain.Verdict {
	if !c.recorded {
		return explain.Judge(ctx, c.Pipeline, ruleset)
	}

	values := c.Pipeline.Spec.Simulation.Load.Trace.Values
	rounds := sample.Spaced(len(values), 1000)
	slices.SortStableFunc(rounds, func(a, b int) int { return cmp.Compare(values[a], values[b]) })

	median, high := rounds[len(rounds)/2], rounds[len(rounds)*9/10]

	verdict := explain.Judge(ctx, c.steadyAt(median), ruleset)
	if verdict == explain.Settles && values[high] != values[median] && explain.Judge(ctx, c.steadyAt(high), ruleset) == explain.Oscillates {
		return explain.Oscillates
	}

	return verdict
}

// steadyAt returns the pipeline with the metrics of one round, for long enough to show a cycle under the longest window.
func (c *Case) steadyAt(round int) *spec.Pipeline {
	const length = 3 * time.Hour

	doc := *c.Pipeline
	s := &doc.Spec.Simulation
	held := func(trace *spec.Trace) spec.Trace { return spec.Trace{Values: trace.Values[round : round+1]} }

	s.Load.Trace, s.Signals = new(held(s.Load.Trace)), slices.Clone(s.Signals)
	s.Rounds, s.Arrivals = s.RoundsIn(spec.Duration(length)), max(1, int64(s.Load.Trace.Values[0]))

	for i := range s.Signals {
		s.Signals[i] = held(&s.Signals[i])
	}

	return &doc
}
