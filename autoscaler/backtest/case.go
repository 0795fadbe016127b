package backtest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Case is a pipeline to run rulesets over, and the yardstick for their workers. It never changes.
type Case struct {
	Pipeline *spec.Pipeline

	yardstick

	// recorded is true if the pipeline's load is a workload's history. Demand is then that load, in its metric's unit.
	recorded bool
	demand   []float64

	compiler *autoscaler.Compiler
	options  autoscaler.Options
}

// Compile returns the ruleset of an autoscaler for a case of a history. It is safe for concurrent use.
func (c *Case) Compile(a *autoscaler.Autoscaler) (*controller.Ruleset, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}

	return c.compiler.Compile(autoscaler.Translate(a, c.options))
}

// PeakNeed returns the most ready replicas that a history's demand needs in so many rounds from the start.
func (c *Case) PeakNeed(rounds int) int64 {
	return int64(wholePods(slices.Max(c.need[:min(max(1, rounds*c.perRound), c.steps)])))
}

// CaseOf returns the case of an ordinary pipeline that ends. It is short of capacity in the rounds that it exceeds.
func CaseOf(doc *spec.Pipeline) *Case {
	s := &doc.Spec.Simulation
	c := &Case{Pipeline: doc, yardstick: yardstick{step: time.Duration(s.RoundSeconds()) * time.Second, steps: int(s.Rounds), perRound: 1}}
	c.byWait = true

	if doc.Spec.WorkerPrice > 0 {
		c.price = &doc.Spec.WorkerPrice
	}

	return c
}

// Rounds returns the length of the case.
func (c *Case) Rounds() int { return int(c.Pipeline.Spec.Simulation.Rounds) }

// A Timeline is the replicas of a run, round by round. One can serve many runs in turn.
type Timeline struct {
	// first is the replicas before round 0.
	first           int32
	replicas, ready []int32
	exceeded        []bool

	// A detailed timeline also has what bound each decision of a translated ruleset
	// and, for a queue, its items and their longest wait in seconds.
	detailed      bool
	limits        []autoscaler.Limit
	backlog, wait []int64

	outcome pipeline.Outcome
}

func (t *Timeline) before(round int) int32 {
	if round == 0 {
		return t.first
	}

	return t.replicas[round-1]
}

// Run runs the first rounds of the case under a ruleset, and records them in t.
func (c *Case) Run(ctx context.Context, ruleset *controller.Ruleset, rounds int, t *Timeline) error {
	p := pipeline.New(c.Pipeline, ruleset)
	t.begin(p, rounds)

	return t.record(ctx, p, ruleset, rounds)
}

// begin makes room for so many rounds from p's next.
func (t *Timeline) begin(p *pipeline.Pipeline, rounds int) {
	t.first = int32(p.Workers())
	t.replicas, t.ready = slices.Grow(t.replicas[:0], rounds), slices.Grow(t.ready[:0], rounds)
	t.exceeded = slices.Grow(t.exceeded[:0], rounds)
	t.limits, t.backlog, t.wait = t.limits[:0], t.backlog[:0], t.wait[:0]
}

// record adds p's rounds up to the given one.
func (t *Timeline) record(ctx context.Context, p *pipeline.Pipeline, ruleset *controller.Ruleset, until int) error {
	const roundsBetweenChecks = 1 << 14

	simulation := &p.Document().Spec.Simulation
	limitOf, queues := autoscaler.Limits(ruleset), simulation.QueueLimit == nil

	idleOf := autoscaler.IdleConsumers(ruleset)

	// Until then the metrics are of a time before the history, which is no failure of theirs.
	firstMeasured := int(simulation.RoundsIn(simulation.MetricDelay))
	if !simulation.CurrentArrivals {
		firstMeasured++
	}

	for round := int(p.Round()); round < until; round++ {
		if round%roundsBetweenChecks == 0 && ctx.Err() != nil {
			return ctx.Err()
		}

		if err := p.Step(&t.outcome); err != nil {
			return fmt.Errorf("the replay stalls in %w", err)
		}

		replicas := p.Workers()
		if idleOf != nil {
			replicas += idleOf(&t.outcome.Decision)
		}

		t.replicas = append(t.replicas, int32(replicas))
		t.ready = append(t.ready, int32(p.Ready()))
		t.exceeded = append(t.exceeded, t.outcome.Totals.ExceededRounds > 0)

		if !t.detailed {
			continue
		}

		limit := limitOf(&t.outcome.Decision)
		if limit == autoscaler.LimitFailedMetric && round < firstMeasured {
			limit = autoscaler.LimitNone
		}

		t.limits = append(t.limits, limit)

		if queues {
			world := p.World()
			t.backlog, t.wait = append(t.backlog, world.Queue), append(t.wait, world.Latency)
		}
	}

	return nil
}
