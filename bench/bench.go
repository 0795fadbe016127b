// Package bench is the harness: it runs rulesets over pipelines, in memory or on
// a live fleet, and measures what they do and what their telemetry costs.
//
// Every measurement starts from a [Study], and all of them call the same round
// function and count the same series. The watchbill command and this package's
// benchmarks are thin callers, and a user's own Benchmark can be another.
//
// Each study is implemented in a package of its own under internal, where the fields of its types are documented.
package bench

import (
	"context"

	coststudy "github.com/watchbill/watchbill/bench/internal/cost"
	"github.com/watchbill/watchbill/bench/internal/levels"
	"github.com/watchbill/watchbill/bench/internal/reduction"
	"github.com/watchbill/watchbill/bench/internal/study"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
	"github.com/watchbill/watchbill/metrics/cost"
	"github.com/watchbill/watchbill/metrics/reduce"
)

type (
	// Options say what to study. The zero Options leave the documents as they are.
	Options = study.Options
	// A Progress is told how much of a task is done, from any goroutine. A nil Progress is silent.
	Progress = study.Progress
	// A LimitError says that what was asked is out of range or too large.
	LimitError = study.LimitError
	// A Score is how often a ruleset missed the latency limit, and what its workers cost.
	Score = study.Score
	// A Standing is "better", "worse", "same" or "trade-off". Better is no worse in either part of a [Score].
	Standing = study.Standing
)

// A Study is rulesets, each with the pipelines to run it over.
type Study struct {
	Trials []*Trial
	Labels metrics.Selection
	// Warnings say where the documents may not mean what their author intends.
	Warnings []string
}

// NewStudy resolves options against docs, which may be nil and which it does not change.
// Any error is a fault in one or the other.
func NewStudy(docs *spec.Documents, options Options) (*Study, error) {
	return public(study.New(docs, options))
}

// NewLevelsStudy is [NewStudy] with the capability levels to stand in for what docs lack.
// Unless the options name rulesets, each of the documents' runs over all the pipelines.
func NewLevelsStudy(docs *spec.Documents, options Options) (*Study, error) {
	return public(levels.NewStudy(docs, options))
}

// CheckFinite refuses a study in which some pipeline runs for ever.
func (s *Study) CheckFinite() error { return s.model().CheckFinite() }

// Single returns the study of just the named pipeline, which [Trace] can follow.
func (s *Study) Single(name string) (*Study, error) { return public(s.model().Single(name)) }

// Telemetry returns the samples that Prometheus would scrape if all the study's
// trials ran as one fleet, for [reduce.Run] to thin. Of the options it uses the
// scrape interval and the nodes. A large fleet is represented by a stratified sample.
func (s *Study) Telemetry(ctx context.Context, options CostOptions) (reduce.Data, error) {
	return reduction.Telemetry(ctx, s.model(), options)
}

func public(model *study.Study, err error) (*Study, error) {
	if err != nil {
		return nil, err
	}

	s := &Study{Labels: model.Labels, Warnings: model.Warnings}
	for _, trial := range model.Trials {
		s.Trials = append(s.Trials, (*Trial)(trial))
	}

	return s, nil
}

func (s *Study) model() *study.Study {
	model := &study.Study{Labels: s.Labels, Warnings: s.Warnings}
	for _, trial := range s.Trials {
		model.Trials = append(model.Trials, trial.model())
	}

	return model
}

// A Trial is one ruleset over some pipelines. It never changes, and makes a
// set's members only when asked, so its size does not grow with theirs.
type Trial study.Trial

func (t *Trial) model() *study.Trial { return (*study.Trial)(t) }

// Under returns the trial of another ruleset over the same pipelines.
func (t *Trial) Under(ruleset spec.Ruleset) (*Trial, error) {
	other, err := t.model().Under(ruleset)

	return (*Trial)(other), err
}

// Name returns the ruleset's name.
func (t *Trial) Name() string { return t.model().Name() }

// Ruleset returns the ruleset's document. The caller must not change what it refers to.
func (t *Trial) Ruleset() spec.Ruleset { return t.model().Ruleset() }

// Len returns the number of pipelines.
func (t *Trial) Len() int { return t.model().Len() }

// Pipeline returns the document of pipeline i: the single pipelines come first, then each set's members.
func (t *Trial) Pipeline(i int) *spec.Pipeline { return t.model().Pipeline(i) }

// Start returns pipeline i before round 0.
func (t *Trial) Start(i int) *pipeline.Pipeline { return t.model().Start(i) }

// Rounds returns the most rounds that one of the pipelines asks for; 0 if all run for ever.
func (t *Trial) Rounds() int64 { return t.model().Rounds() }

// Price returns what the trial's telemetry costs when every pipeline runs for the
// whole retention. Series are exact at any effort, and an effort of 0.1 is enough
// to rank rulesets by bytes.
func (t *Trial) Price(ctx context.Context, labels metrics.Selection, options CostOptions) (Price, error) {
	return coststudy.PriceOf(ctx, t.model(), labels, options)
}

// Samples calls visit with each series that [Trial.Price] would measure, one at a
// time: what Prometheus stores when every pipeline runs for the retention from
// 2026-01-01T00:00:00Z, staleness markers included. Visit may keep the series,
// some of which share their Times. More than 100 million samples are refused.
func (t *Trial) Samples(ctx context.Context, labels metrics.Selection, options CostOptions, visit func(cost.Series) error) error {
	return coststudy.SamplesOf(ctx, t.model(), labels, options, visit)
}
