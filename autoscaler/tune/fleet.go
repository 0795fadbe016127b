package tune

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/autoscaler"
	"github.com/watchbill/watchbill/autoscaler/backtest"
	"github.com/watchbill/watchbill/autoscaler/workload"
	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/bench/explain"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/sample"
	"github.com/watchbill/watchbill/internal/setting"
)

// sampledRounds is about how many rounds of a fleet's pipelines each candidate runs.
const sampledRounds = 200_000

// OverPipelines tunes the subject on the pipelines of its files, which must end. Time short is time over the latency limit.
// The search runs a sample of them, in which environments are whole. The figures, and the check of the winner, are those of them all.
func (s *Subject) OverPipelines(ctx context.Context, options Options) (*Tuning, error) {
	if err := options.check(); err != nil {
		return nil, err
	}

	prepare := s.paramsOverPipelines
	if s.Ruleset == nil {
		prepare = s.manifestOverPipelines
	}

	space, rulesetAt, err := prepare(&options)
	if err != nil {
		return nil, err
	}

	today, err := rulesetAt(todayOf(space))
	if err != nil {
		return nil, err
	}

	study, err := bench.NewStudy(putUnder(today.Metadata.Name, *s.Documents), bench.Options{})
	if err != nil {
		return nil, err
	}

	p, err := problemOfFleet(ctx, study, today.Metadata.Name)
	if err != nil {
		return nil, err
	}

	trial := p.fleet

	p.space = space
	p.explains = func(ctx context.Context, at point) (explain.Verdict, error) {
		ruleset, err := rulesetAt(at)
		if err != nil {
			return "", err
		}

		under, err := trial.Under(ruleset)
		if err != nil {
			return "", err
		}

		return explain.JudgeTrial(ctx, under)
	}

	t, err := s.solve(ctx, trial.Name(), p, &options)
	if err != nil {
		return nil, err
	}

	t.Pipelines, t.Warnings = trial.Len(), append(t.Warnings, study.Warnings...)
	t.Environments, t.Neighbours = len(trial.Environments()), trial.Whole().Len()-trial.Len()
	t.setGaps(backtest.ManifestGaps(s.Autoscalers[0].WithPartitions(options.Partitions), &options.Options), options.Waive)

	return t, nil
}

// problemOfFleet returns the pipelines of a study that run a ruleset, with no space yet.
func problemOfFleet(ctx context.Context, study *bench.Study, ruleset string) (_ *problem, err error) {
	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	i := slices.IndexFunc(study.Trials, func(t *bench.Trial) bool { return t.Name() == ruleset })
	if i < 0 {
		return nil, fmt.Errorf("no pipeline runs %q, since the canary that names it has no members; raise its percent", ruleset)
	}

	p := &problem{fleet: study.Trials[i], names: []string{"as written"}}
	if rounds := p.fleet.Rounds(); rounds > workload.MaxSteps {
		return nil, setting.Errorf("a pipeline of %s rounds is past a search's limit of %s; lower its simulation.rounds",
			report.Count(rounds), report.Count(workload.MaxSteps))
	}

	if p.environments, err = environmentsOf(p.fleet); err != nil {
		return nil, err
	}

	p.worlds = [][]*backtest.Case{p.sampleOfFleet()}

	return p, p.measureNeighbours(ctx)
}

// sampleOfFleet takes the same share of the lone pipelines and of the environments, and at least one of each. An environment is taken whole.
func (p *problem) sampleOfFleet() (cases []*backtest.Case) {
	lone, all := p.fleet.Lone(), p.fleet.Whole().Len()
	share := func(of int) int { return max(1, sampledRounds/int(p.fleet.Rounds())*of/all) }

	arrivals := func(i int) int64 { return lone.Pipeline(i).Spec.Simulation.Arrivals }
	for _, i := range sample.Stratified(lone.Len(), share(lone.Len()), arrivals, cmp.Compare) {
		cases = append(cases, backtest.CaseOf(lone.Pipeline(i)))
	}

	size := func(i int) int { return p.environments[i].Len() }
	for _, i := range sample.Stratified(len(p.environments), share(len(p.environments)), size, cmp.Compare) {
		cases = append(cases, p.environments[i])
	}

	return cases
}

// A documenter returns the ruleset of a point as a study would have it.
type documenter func(point) (spec.Ruleset, error)

func (s *Subject) paramsOverPipelines(options *Options) (space, documenter, error) {
	params, err := newParamSpace(s.Ruleset, options.Vary)

	return params, func(p point) (doc spec.Ruleset, err error) {
		doc = *s.Ruleset
		doc.Spec, err = doc.Spec.With(params.at(p)...)

		return doc, err
	}, err
}

// manifestOverPipelines reads the documents beside the manifest.
// A pipeline says what a worker can serve of its load, so that target is searched.
func (s *Subject) manifestOverPipelines(options *Options) (space, documenter, error) {
	if err := checkVaried(options.Vary, manifestSettings()); err != nil {
		return nil, nil, err
	}

	a := s.Autoscalers[0].WithPartitions(options.Partitions)

	docs, convert, err := autoscaler.LoadBeside(bytes.NewReader(s.stdin), s.paths, a)
	if errors.Is(err, autoscaler.ErrNoPipelines) {
		return nil, nil, setting.Errorf("give the history as {prometheus} URL or as {load} FILE.csv, or give Pipelines to tune %s on", a.ID())
	} else if err != nil {
		return nil, nil, err
	}

	s.Documents = docs

	compiler, ruleset := &autoscaler.Compiler{}, convert(a).Ruleset.Metadata.Name
	settings := &manifestSpace{
		today: a, sync: convert(a).SyncPeriod(), peakNeed: a.Max, connections: connectionsEach(putUnder(ruleset, *docs), ruleset),
		translate: func(a *autoscaler.Autoscaler, _ *backtest.Case) (*controller.Ruleset, error) {
			return compiler.Compile(convert(a))
		},
	}

	for i, m := range a.Metrics {
		judged := i == a.LoadIndex() || a.QueueIndex() >= 0 && m.Inflow
		settings.bounds = append(settings.bounds, bounds{judged: judged, ceiling: m.Ceiling(a.Workload.Containers)})
	}

	return settings.with(options.Vary), func(p point) (spec.Ruleset, error) { return convert(settings.at(p)).Ruleset, nil }, nil
}
