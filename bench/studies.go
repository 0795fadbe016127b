package bench

import (
	"context"
	"io"

	"github.com/watchbill/watchbill/bench/internal/compare"
	coststudy "github.com/watchbill/watchbill/bench/internal/cost"
	"github.com/watchbill/watchbill/bench/internal/inspection"
	"github.com/watchbill/watchbill/bench/internal/levels"
	"github.com/watchbill/watchbill/bench/internal/reduction"
	"github.com/watchbill/watchbill/bench/internal/run"
	"github.com/watchbill/watchbill/bench/internal/sweep"
	"github.com/watchbill/watchbill/fleet/spec"
)

// Compare runs every round of every pipeline in memory, on every core, and keeps
// no pipeline past its last round. It counts series as one node would export them.
func Compare(ctx context.Context, s *Study, progress Progress) (*Comparison, error) {
	return compare.Compare(ctx, s.model(), progress)
}

// Trace is [Compare], with every round of each ruleset's first pipeline in the results. See [Study.Single].
func Trace(ctx context.Context, s *Study) (*Comparison, error) { return compare.Trace(ctx, s.model()) }

// StreamTrace is [Trace] for a long run. It keeps no rounds: the result's WriteJSON and StreamedPage run them again as they are written.
func StreamTrace(ctx context.Context, s *Study) (*Comparison, error) {
	return compare.StreamTrace(ctx, s.model())
}

// DefaultRunbook returns nine steps that take 34 minutes, 22 of them in five reads.
func DefaultRunbook() Runbook { return compare.DefaultRunbook() }

// LoadRunbook reads a runbook from a YAML or JSON file. Any error is a fault in the file.
func LoadRunbook(path string) (Runbook, error) { return compare.LoadRunbook(path) }

// The result of [Compare], and its parts.
type (
	Comparison     = compare.Comparison
	Assessment     = compare.Assessment
	Result         = compare.Result
	Recovery       = compare.Recovery
	Contrast       = compare.Contrast
	Regression     = compare.Regression
	TracedRound    = compare.TracedRound
	Manual         = compare.Manual
	ManualContrast = compare.ManualContrast
	Runbook        = compare.Runbook
	RunbookStep    = compare.RunbookStep
)

// Run runs each trial on a live fleet: a real etcd, nodes that elect a leader for
// each pipeline, and a scrape of every node into a real TSDB after every round.
// It leaves nothing behind but what options.TSDBDir asks for.
func Run(ctx context.Context, s *Study, options RunOptions, progress Progress) (*LiveRun, error) {
	return run.Run(ctx, s.model(), run.RunOptions(options), progress)
}

// RunOptions say how to run a live fleet. The zero RunOptions are three nodes on an embedded etcd.
type RunOptions run.RunOptions

// Check refuses what [Run] could not do, without starting anything.
func (o RunOptions) Check(s *Study) error { return run.RunOptions(o).Check(s.model()) }

// The result of [Run], and its parts.
type (
	LiveRun    = run.LiveRun
	LiveResult = run.LiveResult
	Fault      = run.Fault
	FaultKind  = run.FaultKind
)

// The ways in which a node fails.
const (
	Crash = run.Crash
	Pause = run.Pause
)

// Cost prices each of the study's rulesets, and finds what causes its cost by
// pricing it again without each label, without each rule, and under other
// settings. Every pipeline runs for the whole retention, whatever its rounds.
func Cost(ctx context.Context, s *Study, options CostOptions, progress Progress) (*Costing, error) {
	return coststudy.Cost(ctx, s.model(), options, progress)
}

// OpenMetrics checks that the study's samples can be written, and returns the
// function that writes them, as promtool tsdb create-blocks-from openmetrics reads them.
func OpenMetrics(s *Study, options CostOptions) (write func(context.Context, io.Writer) error, err error) {
	return coststudy.OpenMetrics(s.model(), options)
}

// The options and the result of [Cost], and its parts.
type (
	CostOptions    = coststudy.CostOptions
	Costing        = coststudy.Costing
	CostSettings   = coststudy.CostSettings
	CostResult     = coststudy.CostResult
	Price          = coststudy.Price
	Method         = coststudy.Method
	Projection     = coststudy.Projection
	ByteRange      = coststudy.ByteRange
	Reads          = coststudy.Reads
	MetricCost     = coststudy.MetricCost
	Saving         = coststudy.Saving
	Scenario       = coststudy.Scenario
	Growth         = coststudy.Growth
	MetricReporter = coststudy.MetricReporter
)

// How block bytes were obtained.
const (
	Measured  = coststudy.Measured
	Projected = coststudy.Projected
)

// Sweep prices a grid over docs, which may be nil. Every cell is checked before any is priced.
func Sweep(ctx context.Context, docs *spec.Documents, options SweepOptions, progress Progress) (*Grid, error) {
	return sweep.Sweep(ctx, docs, options, progress)
}

// The options and the result of [Sweep], and its parts.
type (
	SweepOptions = sweep.SweepOptions
	Grid         = sweep.Grid
	GridResult   = sweep.GridResult
	Fit          = sweep.Fit
	Line         = sweep.Line
	Ladder       = sweep.Ladder
	Rung         = sweep.Rung
)

// Levels runs and prices each trial, to be set against the one before it.
func Levels(ctx context.Context, s *Study, options CostOptions, progress Progress) (*Progression, error) {
	return levels.Levels(ctx, s.model(), options, progress)
}

// The result of [Levels], and its parts.
type (
	Progression = levels.Progression
	Level       = levels.Level
	Gains       = levels.Gains
)

type (
	// An Inspection presents what was found in somebody's own series.
	Inspection = inspection.Inspection
	// A Reduction presents the ways to reduce some series.
	Reduction = reduction.Reduction
)
