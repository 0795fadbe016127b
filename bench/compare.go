package bench

import (
	"context"
	"fmt"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/metrics"
)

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

// A Comparison is rulesets side by side.
type Comparison struct {
	Results []Result `json:"results"`
}

// Compare runs every round of every pipeline in memory, on every core.
// It counts series as one node would export them.
func Compare(ctx context.Context, study *Study, progress Progress) (*Comparison, error) {
	if err := study.CheckFinite(); err != nil {
		return nil, err
	}

	comparison := &Comparison{}

	for _, trial := range study.Trials {
		result, err := compareTrial(ctx, trial, study.Labels, progress)
		if err != nil {
			return nil, fmt.Errorf("ruleset %q: %w", trial.Name(), err)
		}

		comparison.Results = append(comparison.Results, result)
	}

	return comparison, nil
}

func compareTrial(ctx context.Context, trial *Trial, labels metrics.Selection, progress Progress) (Result, error) {
	type share struct {
		outcome pipeline.Outcome
		totals  pipeline.Totals
		tally   metrics.Tally
		census  metrics.Census
	}

	view, count := labels.View(trial.meter.Shape()), trial.Len()

	shares, err := inParallel(ctx, count, func(s *share, i int) error {
		if s.tally == nil {
			s.tally = trial.meter.NewTally()
		}

		p := trial.Start(i)
		for !p.Done() && (p.Round()%4096 != 4095 || ctx.Err() == nil) {
			if err := p.Step(&s.outcome); err != nil {
				return fmt.Errorf("pipeline %q is stalled in %w", p.Document().Metadata.Name, err)
			}

			trial.meter.Record(s.tally, p, &s.outcome)
		}

		s.totals.Add(p.Totals())
		s.census.Add(view, identityOf(p.Document()), p.Round())
		progress.report(trial.Name(), int64(i+1), int64(count))

		return nil
	})
	if err != nil {
		return Result{}, err
	}

	result := Result{Ruleset: trial.Name(), Pipelines: count, Rounds: trial.Rounds(), ReadsByField: map[string]int64{}}

	var census metrics.Census

	for _, s := range shares {
		result.Totals.Add(s.totals)
		census.Merge(&s.census)

		for i, value := range s.tally {
			if series := trial.meter.Shape().Series[i]; series.Metric == metrics.Reads {
				result.ReadsByField[series.Field] += value
			}
		}
	}

	result.Series = census.Series()

	return result, nil
}

// Page presents the comparison.
func (c *Comparison) Page() report.Page {
	table := report.Table{Columns: []string{"ruleset", "actions", "restarts", "workerChanges", "peakQueue", "exceededRounds", "reads", "series"}}
	for _, r := range c.Results {
		table.Add(report.Text(r.Ruleset), report.Count(r.Totals.Actions), report.Count(r.Totals.Restarts), report.Count(r.Totals.WorkerChanges),
			report.Count(r.Totals.PeakQueue), report.Count(r.Totals.ExceededRounds), report.Count(r.Totals.Reads), report.Count(r.Series))
	}

	return report.Page{Title: "Rulesets compared", Tables: []report.Table{table}, Records: table}
}
