package tune

import (
	"bytes"
	"cmp"
	"context"
	"errors"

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
// The search runs a sample of them. The figures, and the check of the winner, are those of them all.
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

	study, err := bench.NewStudy(s.Documents, bench.Options{Rulesets: []string{today.Metadata.Name}})
	if err != nil {
		return nil, err
	}

	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	trial := study.Trials[0]
	if trial.Rounds() > workload.MaxSteps {
		return nil, setting.Errorf("a pipeline of %s rounds is past a search's limit of %s; lower its simulation.rounds",
			report.Count(trial.Rounds()), report.Count(workload.MaxSteps))
	}

	p := &problem{space: space, worlds: [][]*backtest.Case{sampleOf(trial)}, names: []string{"as written"}, fleet: trial}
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
	t.setGaps(backtest.ManifestGaps(s.Autoscalers[0].WithPartitions(options.Partitions), &options.Options), options.Waive)

	return t, nil
}

func sampleOf(trial *bench.Trial) (cases []*backtest.Case) {
	arrivals := func(i int) int64 { return trial.Pipeline(i).Spec.Simulation.Arrivals }

	for _, i := range sample.Stratified(trial.Len(), max(1, sampledRounds/int(trial.Rounds())), arrivals, cmp.Compare) {
		cases = append(cases, backtest.CaseOf(trial.Pipeline(i)))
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

	compiler := &autoscaler.Compiler{}
	settings := &manifestSpace{
		today: a, sync: convert(a).SyncPeriod(), peakNeed: a.Max,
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
