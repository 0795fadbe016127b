// Package sweep prices a grid of fleet sizes, rulesets and labels, and fits how the cost grows.
// In an environment it also finds the size at which each ruleset stops recovering.
package sweep

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/watchbill/watchbill/bench"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
	"github.com/watchbill/watchbill/metrics"
)

// mostSweepCells bounds a grid; a cell can take a few seconds.
const mostSweepCells = 1000

// Options give a grid. Repeats in a list count once.
type Options struct {
	bench.CostOptions

	// Pipelines are counts for every set. Left out, they are 100, 1,000 and 10,000,
	// unless the documents hold only single pipelines.
	Pipelines []int
	// Rulesets are as in [bench.Options].
	Rulesets []string
	// Rules adds to Rulesets the generated ruleset of each size, from 1 to 50, named like "generated-10".
	Rules []int
	// Labels, left out, is the default selection alone.
	Labels []metrics.Selection
	// Set is as in [bench.Options].
	Set []controller.Setting
}

// A Grid is the cost of each combination of pipelines, ruleset and labels.
type Grid struct {
	Settings bench.CostSettings `json:"settings"`
	// Results are by label set, then ruleset, then rising size.
	Results []GridResult `json:"results"`
	// Fits has one for each label set and ruleset, if there are two sizes or more.
	Fits []Fit `json:"fits"`
	// Ladder is of the ruleset with the most rules, at the largest size.
	Ladder Ladder `json:"ladder"`
	// Limits has one for each ruleset with pipelines in an environment.
	Limits []Limit `json:"limits,omitempty"`
	// Warnings say where the documents may not mean what their author intends.
	Warnings []string `json:"warnings,omitempty"`
}

// Prices returns the price of each result.
func (g *Grid) Prices() (prices bench.PriceList) {
	for _, r := range g.Results {
		prices = append(prices, r.Price)
	}

	return prices
}

// A GridResult is a [bench.Price] with the size of its ruleset.
type GridResult struct {
	bench.Price

	Rules  int `json:"rules"`
	Fields int `json:"fields"`
}

// A Fit is how one ruleset's cost under one label set grows with the pipelines.
type Fit struct {
	Ruleset string   `json:"ruleset"`
	Labels  []string `json:"labels"`
	Series  Line     `json:"series"`
	Bytes   Line     `json:"bytes"`
}

// A Line is Fixed + PerPipeline × pipelines.
type Line struct {
	Fixed       float64 `json:"fixed"`
	PerPipeline float64 `json:"perPipeline"`
	// Residual is the greatest share by which the line misses a result.
	Residual float64 `json:"residual"`
}

// A Ladder adds every label in turn, to show how they multiply the series.
type Ladder struct {
	Ruleset   string `json:"ruleset"`
	Pipelines int    `json:"pipelines"`
	Rungs     []Rung `json:"rungs"`
}

// A Rung is the series under one more label than the rung before.
type Rung struct {
	// Label is the one added, and empty on the first rung.
	Label  string `json:"label"`
	Series int64  `json:"series"`
	// Times is the factor by which the label multiplies the series.
	Times float64 `json:"times"`
}

// Run prices a grid over docs, which may be nil. Every cell is checked before any is priced.
func Run(ctx context.Context, docs *spec.Documents, options Options, progress bench.Progress) (*Grid, error) {
	settings, err := options.Settings()
	if err != nil {
		return nil, err
	}

	plan, err := options.plan(docs)
	if err != nil {
		return nil, err
	}

	rows, err := plan.rows()
	if err != nil {
		return nil, err
	}

	grid := &Grid{Settings: settings, Fits: []Fit{}, Warnings: docs.Warnings()}

	for _, row := range rows {
		for _, trial := range row.trials {
			progress.Report("sweep", int64(len(grid.Results)), int64(len(rows)*len(row.trials)))

			price, err := trial.Price(ctx, row.labels, options.CostOptions)
			if err != nil {
				return nil, err
			}

			ruleset := trial.Compiled()
			grid.Results = append(grid.Results, GridResult{Price: price, Rules: len(ruleset.Rules()), Fields: len(ruleset.Fields())})
		}

		if len(row.trials) > 1 {
			grid.Fits = append(grid.Fits, fitOf(grid.Results[len(grid.Results)-len(row.trials):]))
		}
	}

	richest := slices.MaxFunc(rows, func(a, b sweepRow) int {
		return len(a.trials[0].Compiled().Rules()) - len(b.trials[0].Compiled().Rules())
	})
	if grid.Ladder, err = ladderOf(richest.trials[len(richest.trials)-1], options.CostOptions); err != nil {
		return nil, err
	}

	grid.Limits, err = limitsOf(ctx, plan, progress)

	return grid, err
}

// A sweepRow is one ruleset under one label set, at each size.
type sweepRow struct {
	labels metrics.Selection
	trials []*bench.Trial
}

// A plan is options, resolved against the documents.
type plan struct {
	Options

	docs *spec.Documents
	// sizes are counts for every set, in rising order. 0 leaves the documents as they are.
	sizes []int
}

func (o Options) plan(docs *spec.Documents) (*plan, error) {
	own, rulesets, err := o.withGenerated(docs)
	if err != nil {
		return nil, err
	}

	p := &plan{Options: o, docs: own, sizes: slices.Compact(slices.Sorted(slices.Values(o.Pipelines)))}
	p.Rulesets = rulesets

	switch {
	case len(p.sizes) > 0:
	case len(own.Sets) == 0 && len(own.Pipelines) > 0:
		p.sizes = []int{0}
	default:
		p.sizes = []int{100, 1000, 10_000}
	}

	return p, nil
}

func (p *plan) study(size int, labels *metrics.Selection) (*bench.Study, error) {
	return bench.NewStudy(p.docs, bench.Options{Rulesets: p.Rulesets, Pipelines: size, Labels: labels, Set: p.Set})
}

func (p *plan) rows() ([]sweepRow, error) {
	var rows []sweepRow

	for _, labels := range p.labelSets() {
		first := len(rows)

		for _, size := range p.sizes {
			s, err := p.study(size, &labels)
			if err != nil {
				return nil, bench.PastLimit("%w", err)
			}

			for i, trial := range s.Trials {
				if first+i == len(rows) {
					rows = append(rows, sweepRow{labels: labels})
				}

				// A ruleset that only single pipelines name has one size.
				if row := &rows[first+i]; len(row.trials) == 0 || row.trials[len(row.trials)-1].Len() != trial.Len() {
					row.trials = append(row.trials, trial)
				}
			}

			if len(rows)*len(p.sizes) > mostSweepCells {
				return nil, bench.PastLimit("the grid has more cells than the limit of %d; shorten a list", mostSweepCells)
			}
		}
	}

	return rows, nil
}

func (o Options) withGenerated(docs *spec.Documents) (*spec.Documents, []string, error) {
	own, names := *cmp.Or(docs, &spec.Documents{}), slices.Clone(o.Rulesets)

	for _, rules := range slices.Compact(slices.Sorted(slices.Values(o.Rules))) {
		ruleset, err := generatedRuleset(rules)
		if err != nil {
			return nil, nil, err
		}

		own.Rulesets, names = append(slices.Clip(own.Rulesets), ruleset), append(names, ruleset.Metadata.Name)
	}

	return &own, names, nil
}

func (o Options) labelSets() []metrics.Selection {
	var sets []metrics.Selection

	for _, labels := range o.Labels {
		if !slices.ContainsFunc(sets, func(s metrics.Selection) bool { return s.String() == labels.String() }) {
			sets = append(sets, labels)
		}
	}

	if len(sets) == 0 {
		sets = append(sets, metrics.DefaultSelection())
	}

	return sets
}

func fitOf(results []GridResult) Fit {
	return Fit{
		Ruleset: results[0].Ruleset,
		Labels:  results[0].Labels,
		Series:  lineThrough(results, seriesOf),
		Bytes:   lineThrough(results, bytesOf),
	}
}

// lineThrough makes the squares of the relative errors least. With absolute ones,
// the largest fleet's small error would swamp the fixed cost.
func lineThrough(results []GridResult, amount func(bench.Price) float64) Line {
	var xs, ys, weights []float64

	for _, r := range results {
		y, largest := amount(r.Price), amount(results[len(results)-1].Price)

		// The library takes weights as counts, so they must sum to more than 1.
		xs, ys, weights = append(xs, float64(r.Pipelines)), append(ys, y), append(weights, 2*largest*largest/(y*y))
	}

	fixed, each := stat.LinearRegression(xs, ys, weights, false)

	var residual float64
	for i := range xs {
		residual = max(residual, math.Abs((fixed+each*xs[i])/ys[i]-1))
	}

	// Adding 0 turns a negative zero, which JSON would show, into zero.
	return Line{Fixed: report.RoundTo(fixed, 1) + 0, PerPipeline: report.RoundTo(each, 4) + 0, Residual: report.RoundTo(residual, 4)}
}

// ladderOf counts series from no label to all. The pipelines' own labels come
// before the pipeline label, after which they would add nothing.
func ladderOf(trial *bench.Trial, options bench.CostOptions) (Ladder, error) {
	rungs, selections := []Rung{{}}, []metrics.Selection{{}}

	for _, label := range slices.Concat(
		[]string{metrics.LabelRuleset, metrics.LabelField, metrics.LabelAction, metrics.LabelRule},
		trial.OwnLabels(),
		[]string{metrics.LabelPipeline, metrics.LabelRound},
	) {
		// A label that cannot be exported has no rung.
		last := selections[len(selections)-1]
		if more, err := metrics.ParseSelection(strings.Join(append(last.Names(), label), ",")); err == nil && !last.Has(label) {
			rungs, selections = append(rungs, Rung{Label: label}), append(selections, more)
		}
	}

	counts, err := trial.Series(selections, options)
	for i, series := range counts {
		rungs[i].Series, rungs[i].Times = series, report.RoundTo(float64(series)/float64(counts[max(0, i-1)]), 2)
	}

	return Ladder{Ruleset: trial.Name(), Pipelines: trial.Len(), Rungs: rungs}, err
}

func seriesOf(p bench.Price) float64 { return float64(p.Series) }

func bytesOf(p bench.Price) float64 { return float64(p.Bytes.Total) }
