package bench

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/watchbill/watchbill/bench/internal/recorder"
	"github.com/watchbill/watchbill/fleet/live"
	"github.com/watchbill/watchbill/metrics"
)

// A liveTrial is one trial on its way through a live fleet.
type liveTrial struct {
	*Trial

	config   live.Config
	options  RunOptions
	progress Progress
}

func (t liveTrial) run(ctx context.Context, expected *Assessment) (result LiveResult, err error) {
	tsdb, err := recorder.Open(scheduleOf(t.Trial).interval)
	if err != nil {
		return LiveResult{}, err
	}

	defer func() { err = errors.Join(err, tsdb.Close()) }()

	if result, err = t.play(ctx, tsdb); err != nil {
		return LiveResult{}, err
	}

	stored, err := tsdb.Finish(ctx)
	if err != nil {
		return LiveResult{}, err
	}

	result.Series, result.SeriesSeen, result.Samples, result.Bytes = stored.Active, stored.Seen, stored.Samples, stored.Bytes
	stateHeld := result.Totals == expected.Totals

	if result.ReadsByField, err = tsdb.Reads(ctx); err != nil {
		return LiveResult{}, err
	}

	result.Totals.Reads = 0
	for _, reads := range result.ReadsByField {
		result.Totals.Reads += reads
	}

	// Without the field label the TSDB holds only the sum, so the split is that of the rounds in memory.
	if !t.config.Labels.Has(metrics.LabelField) {
		result.ReadsByField = expected.ReadsByField
	}

	result.TotalsHeld = stateHeld && result.Totals == expected.Totals && maps.Equal(result.ReadsByField, expected.ReadsByField)

	result.Score, result.Frontier = expected.Score, expected.Frontier
	result.ModelSeconds, result.Spread, result.By = expected.ModelSeconds, expected.Spread, expected.By

	if expected.OverFirst != nil {
		result.Standing = expected.OverFirst.Standing
	}

	if t.options.TSDBDir != "" {
		if err := tsdb.CopyBlocks(t.options.TSDBDir); err != nil {
			return LiveResult{}, fmt.Errorf("%w in %s: %w; the folder holds only the rulesets that finished before",
				errKeepBlocks, t.options.TSDBDir, err)
		}
	}

	return result, nil
}

// play runs the rounds, with a scrape after each, and returns what etcd and the nodes know of them.
func (t liveTrial) play(ctx context.Context, tsdb *recorder.Recorder) (result LiveResult, err error) {
	schedule := scheduleOf(t.Trial)
	t.progress.Report(t.Name(), 0, schedule.scrapes)

	// Its environments run whole, but their members under other rulesets belong to other trials.
	t.config.OnlyRuleset = t.Name()

	fleet, err := live.Start(ctx, t.config, t.Whole())
	if err != nil {
		return LiveResult{}, err
	}

	defer func() { err = errors.Join(err, fleet.Close()) }()

	chaos, began := planChaos(t.options, schedule.scrapes), time.Now()

	for round := range schedule.scrapes {
		if err := chaos.before(ctx, round, fleet); err != nil {
			return LiveResult{}, err
		}

		now := t.config.Start.Add(time.Duration(round) * schedule.interval)
		if err := fleet.Advance(ctx, now); err != nil {
			return LiveResult{}, fmt.Errorf("round %d: %w", round, err)
		}

		if err := tsdb.Scrape(ctx, now, maps.Collect(fleet.Targets)); err != nil {
			return LiveResult{}, fmt.Errorf("round %d: %w", round, err)
		}

		t.progress.Report(t.Name(), round+1, schedule.scrapes)
	}

	result = LiveResult{
		Result:     Result{Ruleset: t.Name(), Pipelines: t.Len()},
		EtcdWrites: fleet.Writes(),
		Faults:     chaos.faults,
		Seconds:    roundSeconds(time.Since(began)),
	}
	result.Totals, result.Rounds, err = fleet.Totals(ctx)

	return result, err
}

// roundSeconds gives three decimal places, which Round and Seconds do not: they can end in 9999.
func roundSeconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
