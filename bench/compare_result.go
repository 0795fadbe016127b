package bench

import (
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/pareto"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/internal/stream"
)

// A Result is what one ruleset did over its pipelines. A comparison and a live run give the same.
type Result struct {
	Ruleset   string `json:"ruleset"`
	Pipelines int    `json:"pipelines"`
	// Rounds is the number that each pipeline ran or, if they differ, the greatest.
	Rounds int64 `json:"rounds"`
	// ModelSeconds is the model time that each pipeline ran for or, if they differ, the longest.
	ModelSeconds int64            `json:"modelSeconds"`
	Totals       pipeline.Totals  `json:"totals"`
	ReadsByField map[string]int64 `json:"readsByField"`
	// Series counts the pipelines' active series, not the nodes' own.
	Series int64 `json:"series"`
}

// An Assessment is a [Result], with the ruleset judged.
type Assessment struct {
	Result
	Score
	Spread

	// Frontier says that no other ruleset over the same pipelines is better.
	Frontier bool `json:"frontier"`
	// WorkerRounds sums the workers of every round.
	WorkerRounds int64 `json:"workerRounds"`
	// FutileActions counts the actions that improved nothing.
	FutileActions int64 `json:"futileActions"`
	// Recovery has an entry for each kind of incident that struck, after one for them all.
	Recovery []Recovery `json:"recovery"`
	// OverDoingNothing sets the ruleset against pipelines that are started and then left alone.
	OverDoingNothing Contrast `json:"overDoingNothing"`
	// OverFirst sets it against the first ruleset, if that is another and ran the same pipelines.
	OverFirst *Contrast `json:"overFirst,omitempty"`
	// The next three are left out unless some of the pipelines are in an environment.
	Alone *Alone `json:"alone,omitempty"`
	// PendingWorkerHours is the model time of the workers that were asked for and not granted.
	PendingWorkerHours float64 `json:"pendingWorkerHours,omitempty"`
	// Environments are in the order of their names.
	Environments []EnvironmentResult `json:"environments,omitempty"`
	// Verdict says in words what the ruleset gains, and at what price.
	Verdict string `json:"verdict"`
	// By breaks the result down by the labels of [Detail.By], in the order of their values.
	By []Group `json:"by,omitempty"`
	// Trace holds every round, from [Trace] only.
	Trace stream.List[pipeline.TracedRound] `json:"trace,omitzero"`

	// wallSeconds sums the wall-clock time of every round.
	wallSeconds    float64
	pipelineRounds int64
}

// A Group is the result of those pipelines that have the same values of some labels. It has no Environments.
type Group struct {
	// Labels has an empty value for a label that the pipelines lack.
	Labels map[string]string `json:"labels"`

	Assessment
}

// Alone is what a ruleset's pipelines do with no quota and no limit on their target: see [RunAlone].
type Alone struct {
	Score

	Totals pipeline.Totals `json:"totals"`
}

// A Recovery says how long incidents lasted, from striking to a healthy pipeline.
type Recovery struct {
	// Kind is a kind of incident, or "all".
	Kind      string `json:"kind"`
	Incidents int64  `json:"incidents"`
	// Unrecovered counts those that outlasted the run. They count as the longest,
	// and a percentile that falls on one is nil.
	Unrecovered int64 `json:"unrecovered"`
	// Median and P95 are in rounds, and the others in model time.
	Median        *int64 `json:"median"`
	P95           *int64 `json:"p95"`
	MedianSeconds *int64 `json:"medianSeconds"`
	P95Seconds    *int64 `json:"p95Seconds"`
}

// A Contrast sets a ruleset against a baseline, pipeline by pipeline.
type Contrast struct {
	// Standing is that of the ruleset's score over all the pipelines, against the score of the Baseline.
	Standing pareto.Standing `json:"standing"`
	Baseline Score           `json:"baseline"`
	// AddedExceededRounds is the sum of the pipelines' differences. Below 0, it is harm avoided.
	AddedExceededRounds int64 `json:"addedExceededRounds"`
	// AddedPeakQueue is the mean of the differences between the pipelines' peaks.
	AddedPeakQueue float64 `json:"addedPeakQueue"`
	// These count the pipelines by their own standing.
	Better   int `json:"better"`
	Same     int `json:"same"`
	Worse    int `json:"worse"`
	TradeOff int `json:"tradeOff"`
	// Worst names up to three of the pipelines that are worse or have more exceeded rounds, those that add most such rounds first.
	Worst []Regression `json:"worst"`
}

// A Regression is a pipeline that did worse than under a baseline.
type Regression struct {
	Pipeline            string `json:"pipeline"`
	AddedExceededRounds int64  `json:"addedExceededRounds"`
	AddedPeakQueue      int64  `json:"addedPeakQueue"`
	AddedWorkerRounds   int64  `json:"addedWorkerRounds"`
}

// A Comparison is rulesets side by side.
type Comparison struct {
	Results []Assessment `json:"results"`
	// Manual is set by [Comparison.AddManual].
	Manual *Manual `json:"manual,omitempty"`
	// Warnings are those of the study.
	Warnings []string `json:"warnings,omitempty"`

	// length is that of the runs, in words.
	length string
	// unpriced are the documents whose lack of a price hides the dollars of others.
	unpriced []string
	// by are the labels of the results' groups.
	by []string
	// charted is the pipeline of a comparison that has only one.
	charted *spec.Pipeline
	// overTime are the charts of that pipeline or, if the study's detail asks for them, of the fleet.
	overTime []report.Chart
}
