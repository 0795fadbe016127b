package bench

import (
	"context"
	"fmt"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/metrics"
)

// chartedRounds bounds the rounds that a comparison keeps for its charts.
const chartedRounds = 2 * spec.RoundsPerDay

// A Result is what one ruleset did over its pipelines. A comparison and a live run give the same.
type Result struct {
	Ruleset   string `json:"ruleset"`
	Pipelines int    `json:"pipelines"`
	// Rounds is the number that each pipeline ran or, if they differ, the greatest.
	Rounds       int64            `json:"rounds"`
	Totals       pipeline.Totals  `json:"totals"`
	ReadsByField map[string]int64 `json:"readsByField"`
	// Series counts the pipelines' active series, not the nodes' own.
	Series int64 `json:"series"`
}

// An Assessment is a [Result], and how much good the ruleset did.
type Assessment struct {
	Result

	// WorkerRounds sums the workers of every round.
	WorkerRounds int64 `json:"workerRounds"`
	// FutileActions counts the actions that changed nothing for the better.
	FutileActions int64 `json:"futileActions"`
	// Recovery has an entry for each kind of incident that struck, after one for them all.
	Recovery []Recovery `json:"recovery"`
	// OverDoingNothing sets the ruleset against pipelines that are started and then left alone.
	OverDoingNothing Contrast `json:"overDoingNothing"`
	// OverFirst sets it against the first ruleset, if that is another and ran the same pipelines.
	OverFirst *Contrast `json:"overFirst,omitempty"`
	// Verdict says in words what the ruleset gains, and at what price.
	Verdict string `json:"verdict"`
	// Trace holds every round, from [Trace] only.
	Trace []TracedRound `json:"trace,omitempty"`

	// wallSeconds sums the wall-clock time of every round.
	wallSeconds    float64
	pipelineRounds int64
}

// A Recovery says how many rounds incidents lasted, from striking to a healthy pipeline.
type Recovery struct {
	// Kind is a kind of incident, or "all".
	Kind      string `json:"kind"`
	Incidents int64  `json:"incidents"`
	// Unrecovered counts those that outlasted the run. They count as the longest,
	// and a percentile that falls on one is nil.
	Unrecovered int64  `json:"unrecovered"`
	Median      *int64 `json:"median"`
	P95         *int64 `json:"p95"`
}

// A Contrast sets a ruleset against a baseline, pipeline by pipeline.
type Contrast struct {
	// AddedExceededRounds is the sum of the pipelines' differences. Below 0, it is harm avoided.
	AddedExceededRounds int64 `json:"addedExceededRounds"`
	// AddedPeakQueue is the mean of the differences between the pipelines' peaks.
	AddedPeakQueue float64 `json:"addedPeakQueue"`
	// A pipeline is better with fewer exceeded rounds or, where they are equal, a lower peak queue.
	Better int `json:"better"`
	Same   int `json:"same"`
	Worse  int `json:"worse"`
	// Worst names up to three of the pipelines that got worse, the worst first.
	Worst []Regression `json:"worst"`
}

// A Regression is a pipeline that did worse than under a baseline.
type Regression struct {
	Pipeline            string `json:"pipeline"`
	AddedExceededRounds int64  `json:"addedExceededRounds"`
	AddedPeakQueue      int64  `json:"addedPeakQueue"`
}

// A Comparison is rulesets side by side.
type Comparison struct {
	Results []Assessment `json:"results"`
	// Manual is set by [Comparison.AddManual].
	Manual *Manual `json:"manual,omitempty"`

	// charted is the pipeline that the charts show, and runs are its rounds.
	charted *spec.Pipeline
	runs    []history.Run
}

// Compare runs every round of every pipeline in memory, on every core, and keeps
// no pipeline past its last round. It counts series as one node would export them.
func Compare(ctx context.Context, study *Study, progress Progress) (*Comparison, error) {
	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	idle, err := controller.Compile(doingNothing(), spec.Schema())
	if err != nil {
		return nil, fmt.Errorf("compile the baseline: %w", err)
	}

	comparison, groups := &Comparison{}, groupByPipelines(study.Trials)

	for _, group := range groups {
		results, err := compareGroup(ctx, group, idle, study.Labels, progress)
		if err != nil {
			return nil, err
		}

		comparison.Results = append(comparison.Results, results...)
	}

	for i := range comparison.Results {
		comparison.Results[i].Verdict = comparison.Results[i].verdict(&comparison.Results[0])
	}

	if err := comparison.recordFirstPipeline(groups[0], idle); err != nil {
		return nil, err
	}

	return comparison, nil
}

// doingNothing starts a pipeline with its workers, as a person would have, and never acts again.
func doingNothing() controller.Definition {
	return controller.Definition{
		Memory: []controller.Cell{{Name: "started", Initial: controller.Bool(false)}},
		Rules: []controller.Rule{
			{Name: "leave-alone", When: "memory.started", Hold: true},
			{Name: "start", When: "true", Do: "start()"},
			{Name: "staff", When: "true", Do: "scale(spec.workers)", Set: map[string]controller.Expression{"started": "true"}},
		},
	}
}

// groupByPipelines keeps the trials together if they all run the same pipelines, and apart otherwise.
func groupByPipelines(trials []*Trial) [][]*Trial {
	first := trials[0]

	differs := func(t *Trial) bool {
		return t.Len() != first.Len() || t.Pipeline(0).Metadata.Name != first.Pipeline(0).Metadata.Name
	}

	if slices.ContainsFunc(trials, differs) {
		return slices.Collect(slices.Chunk(trials, 1))
	}

	return [][]*Trial{trials}
}

// compareGroup runs each pipeline under all the trials before it takes the next,
// so that they can be set against each other with nothing kept.
func compareGroup(ctx context.Context, trials []*Trial, idle *controller.Ruleset, labels metrics.Selection, progress Progress) ([]Assessment, error) {
	type share struct {
		outcome pipeline.Outcome
		ledgers []*ledger
	}

	views := make([]*metrics.View, len(trials))
	for i, trial := range trials {
		views[i] = labels.View(trial.meter.Shape())
	}

	count := trials[0].Len()

	shares, err := inParallel(ctx, count, func(s *share, i int) error {
		if s.ledgers == nil {
			s.ledgers = newLedgers(trials, views)
		}

		defer progress.report("compare", int64(i+1), int64(count))

		return enterPipeline(ctx, trials[0].Pipeline(i), idle, s.ledgers, &s.outcome)
	})
	if err != nil {
		return nil, err
	}

	var results []Assessment

	for i, whole := range newLedgers(trials, views) {
		for _, s := range shares {
			if s.ledgers != nil {
				whole.merge(s.ledgers[i])
			}
		}

		results = append(results, whole.assessment(i > 0))
	}

	return results, nil
}

// recordFirstPipeline runs the first pipeline again, to keep its rounds for the charts.
func (c *Comparison) recordFirstPipeline(trials []*Trial, idle *controller.Ruleset) error {
	c.charted = trials[0].Pipeline(0)

	var peak int64

	for _, trial := range trials {
		p := pipeline.New(c.charted, trial.compiled)

		rounds, err := history.Record(p, chartedRounds)
		if err != nil {
			return err
		}

		c.runs, peak = append(c.runs, history.Run{Name: trial.Name(), Rounds: rounds}), max(peak, p.Totals().PeakQueue)
	}

	// Left alone after a crash, a queue grows so long that it would flatten the others' lines.
	const dwarfs = 4

	alone := pipeline.New(c.charted, idle)

	rounds, err := history.Record(alone, chartedRounds)
	if alone.Totals().PeakQueue/dwarfs <= peak {
		c.runs = append(c.runs, history.Run{Name: "doing nothing", Rounds: rounds, Dashed: true})
	}

	return err
}
