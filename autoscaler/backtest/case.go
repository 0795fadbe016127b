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

	// environment is nil unless the case is that of an environment's members.
	environment *environment
}

// Compile returns the ruleset of an autoscaler for a case of a history. It is safe for concurrent use.
func (c *Case) Compile(a *autoscaler.Autoscaler) (*controller.Ruleset, error) {
	if err := a.Validate(); err != nil {
		return nil, err
	}

	options := c.options
	options.NoLimits = true

	return c.compiler.Compile(autoscaler.Translate(a, options))
}

// PeakNeed returns the most ready replicas that a history's demand needs in so many rounds from the start.
func (c *Case) PeakNeed(rounds int) int64 {
	return int64(wholePods(slices.Max(c.need[:min(max(1, rounds*c.perRound), c.steps)])))
}

// CaseOf returns the case of a lone pipeline that ends. It is short of capacity in the rounds that it exceeds.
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

	pipeline *pipeline.Pipeline
	ruleset  *controller.Ruleset
	outcome  pipeline.Outcome

	// The run of an environment has a timeline for each member, in place of rounds of its own.
	environment *environment
	group       pipeline.Group
	members     []Timeline
}

func (t *Timeline) before(round int) int32 {
	if round == 0 {
		return t.first
	}

	return t.replicas[round-1]
}

// Run runs the first rounds of the case under a ruleset, and records them in t.
func (c *Case) Run(ctx context.Context, ruleset *controller.Ruleset, rounds int, t *Timeline) error {
	c.Start(ruleset, t)

	return t.RunTo(ctx, rounds)
}

// Start makes t the timeline of the case under a ruleset, before round 0.
func (c *Case) Start(ruleset *controller.Ruleset, t *Timeline) {
	t.ruleset, t.environment = ruleset, c.environment

	if c.environment != nil {
		c.environment.start(ruleset, t)
	} else {
		t.reset(pipeline.New(c.Pipeline, ruleset), c.Rounds())
	}
}

// reset makes t the timeline of a pipeline that is about to run so many rounds.
func (t *Timeline) reset(p *pipeline.Pipeline, rounds int) {
	t.pipeline, t.first = p, int32(p.Workers())
	t.replicas, t.ready, t.exceeded = slices.Grow(t.replicas[:0], rounds), slices.Grow(t.ready[:0], rounds), slices.Grow(t.exceeded[:0], rounds)
	t.limits, t.backlog, t.wait = t.limits[:0], t.backlog[:0], t.wait[:0]
}

// record adds the round that the pipeline has just run, with so many replicas beside its workers.
func (t *Timeline) record(o *pipeline.Outcome, idle int64) {
	t.replicas = append(t.replicas, int32(t.pipeline.Workers()+idle))
	t.ready = append(t.ready, int32(t.pipeline.Ready()))
	t.exceeded = append(t.exceeded, o.Totals.ExceededRounds > 0)
}

// RunTo adds the rounds up to the given one.
func (t *Timeline) RunTo(ctx context.Context, until int) error {
	const roundsBetweenChecks = 1 << 14

	if t.environment != nil {
		return t.environment.runTo(ctx, t, until)
	}

	p := t.pipeline
	simulation := &p.Document().Spec.Simulation
	queues := simulation.QueueLimit == nil

	var limitOf func(*controller.Decision) autoscaler.Limit
	if t.detailed {
		limitOf = autoscaler.Limits(t.ruleset)
	}

	idleOf := autoscaler.IdleConsumers(t.ruleset)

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

		var idle int64
		if idleOf != nil {
			idle = idleOf(&t.outcome.Decision)
		}

		t.record(&t.outcome, idle)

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
