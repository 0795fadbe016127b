package tune

import (
	"cmp"
	"context"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/setting"
)

// OverHistory tunes the subject's first autoscaler, or its ruleset, on a workload's history.
// For a ruleset, the options must give a pod's capacity.
func (s *Subject) OverHistory(ctx context.Context, source backtest.Source, options Options) (*Tuning, error) {
	if err := options.check(); err != nil {
		return nil, err
	}

	if s.Ruleset != nil {
		return s.tuneParams(ctx, source, options)
	}

	t, err := s.tuneManifest(ctx, source, s.Autoscalers[0], options, &autoscaler.Compiler{})
	if err != nil {
		return nil, err
	}

	for _, refused := range s.refused {
		t.Warnings = append(t.Warnings, "skipped "+refused.Error())
	}

	return t, nil
}

func (s *Subject) tuneManifest(
	ctx context.Context, source backtest.Source, a *autoscaler.Autoscaler, options Options, compiler *autoscaler.Compiler,
) (_ *Tuning, err error) {
	if err := checkVaried(options.Vary, manifestSettings()); err != nil {
		return nil, err
	}

	defer func() { err = backtest.Blame(a, err) }()

	options.Cautious = true

	versions := []*autoscaler.Autoscaler{a}
	if inForce := s.inForce[a]; inForce != nil {
		versions = []*autoscaler.Autoscaler{inForce, a}
	}

	model, err := backtest.NewModel(ctx, source, versions, &options.Options, compiler)
	if err != nil {
		return nil, err
	}

	model.WarnOfThinEvidence()

	tuned := len(versions) - 1
	if tuned > 0 {
		model.Warn("The manifest at %s:%d only checks the replay against the record. The figures of today are those of the one at %s:%d.",
			versions[0].File, versions[0].Line, a.File, a.Line)
	}

	p, err := problemOf(model)
	if err != nil {
		return nil, err
	}

	harsh := p.worlds[0][0]
	space := &manifestSpace{
		today: model.Autoscalers[tuned], sync: options.SyncPeriod, peakNeed: harsh.PeakNeed(legEnd(harsh, tuningThirds*legsPerThird)),
		translate: func(a *autoscaler.Autoscaler, c *backtest.Case) (*controller.Ruleset, error) { return c.Compile(a) },
	}

	for i := range space.today.Metrics {
		space.bounds = append(space.bounds, bounds{judged: model.Judges(i), capacity: model.SureCapacity(i), ceiling: model.Ceiling(tuned, i)})
	}

	p.space, p.explains = space.with(options.Vary), onMadeUpLoad(space, a, p.onHistory)

	t, err := s.overHistory(ctx, a.ID(), p, model, &options)
	if err != nil {
		return nil, err
	}

	t.line, t.obstacle = a.Line, space.obstacle(harsh.PeakNeed(harsh.Rounds()), &options)

	return t, nil
}

// onHistory judges a point as explain judges the documents that a backtest writes.
func (p *problem) onHistory(ctx context.Context, at point) (explain.Verdict, error) {
	c := p.expected()[0]

	ruleset, err := p.space.compile(at, c)
	if err != nil {
		return "", err
	}

	return explain.Judge(ctx, c.Pipeline, ruleset), nil
}

// onMadeUpLoad also judges a point as explain judges a manifest that comes with no pipeline. That load says nothing
// of the workload, so it counts only if today's manifest passes: advice must not break a check that passes today.
func onMadeUpLoad(space *manifestSpace, declared *autoscaler.Autoscaler, first judge) judge {
	alone := func(ctx context.Context, p point) (explain.Verdict, error) {
		a := space.at(p)
		a.Workload = declared.Workload

		docs, err := autoscaler.Example(a)
		if err != nil {
			return explain.Settles, nil //nolint:nilerr // Explain has no load for it either.
		}

		study, err := bench.NewStudy(docs, bench.Options{})
		if err != nil {
			return "", err
		}

		return explain.JudgeTrial(ctx, study.Trials[0])
	}

	return func(ctx context.Context, p point) (explain.Verdict, error) {
		verdict, err := first(ctx, p)
		if err != nil || verdict != explain.Settles || slices.Equal(p, todayOf(space)) {
			return verdict, err
		}

		if verdict, err = alone(ctx, p); err != nil || verdict == explain.Settles {
			return verdict, err
		}

		if today, err := alone(ctx, todayOf(space)); err != nil || today != explain.Settles {
			return explain.Settles, err
		}

		return verdict, nil
	}
}

// tuneParams gives a ruleset that reads the queue or its latency the demand as items per second, which wait.
// For any other the demand is pipeline.arrivals, in thousandths, and does not wait.
func (s *Subject) tuneParams(ctx context.Context, source backtest.Source, options Options) (*Tuning, error) {
	if options.Capacity == 0 {
		return nil, setting.Errorf("a ruleset does not say what one worker can serve; give that as {capacity}")
	}

	space, err := newParamSpace(s.Ruleset, options.Vary)
	if err != nil {
		return nil, err
	}

	standIn := s.Autoscalers[0].Clone()
	standIn.Metrics[0].Target = options.Capacity

	if err := standIn.Validate(); err != nil {
		return nil, err
	}

	options.Backlog = cmp.Or(options.Backlog, new(space.today.Names(spec.FieldQueue) || space.today.Names(spec.FieldLatency)))
	options.StandIn, options.Cautious = true, true

	model, err := backtest.NewModel(ctx, source, []*autoscaler.Autoscaler{standIn}, &options.Options, &autoscaler.Compiler{})
	if err != nil {
		return nil, err
	}

	p, err := problemOf(model)
	if err != nil {
		return nil, err
	}

	p.space, p.explains = space, p.onHistory

	return s.overHistory(ctx, space.name, p, model, &options)
}

// problemOf returns a history in its worlds, with no space yet.
func problemOf(model *backtest.Model) (*problem, error) {
	p := &problem{}

	for _, world := range model.Worlds() {
		c, err := model.Case(len(model.Autoscalers)-1, world)
		if err != nil {
			return nil, err
		}

		p.worlds, p.names = append(p.worlds, []*backtest.Case{c}), append(p.names, world.Name)
	}

	return p, nil
}

func (s *Subject) overHistory(ctx context.Context, name string, p *problem, model *backtest.Model, options *Options) (*Tuning, error) {
	t, err := s.solve(ctx, name, p, options)
	if err != nil {
		return nil, err
	}

	t.Fidelity, err = model.Check(ctx, 0, func(c *backtest.Case) (*controller.Ruleset, error) {
		if s.Ruleset != nil {
			return p.space.compile(todayOf(p.space), c)
		}

		return c.Compile(model.Autoscalers[0])
	})
	if err != nil {
		return nil, err
	}

	t.Workload, t.Worlds = model.Describe(), model.Worlds()
	t.HeldOutFrom = model.RoundTime(legEnd(p.expected()[0], tuningThirds*legsPerThird))
	t.Warnings = append(t.Warnings, model.Warnings...)

	wanting := t.Current.Worst.ShortShare > options.MaxShort && t.MonthlySaving.ReplicaHours <= 0
	t.setGaps(model.Gaps(t.Fidelity, options.MaxShort, wanting), options.Waive)

	return t, nil
}
