package bench

import (
	"context"
	"math"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
)

// CompareMeasures returns the figures of a comparison.
func CompareMeasures() []gate.Measure {
	return []gate.Measure{
		{Key: "exceededShare", Label: "time over limit", Unit: report.UnitPercent, Lead: true, Weighed: true},
		{Key: "workerHours", Label: "worker-hours", Lead: true, Weighed: true, Unless: "usd"},
		{Key: "usd", Label: "worker cost", Unit: report.UnitMoney, Lead: true, Weighed: true, Spent: true},
		{Key: "workerChanges", Label: "worker changes", Lead: true},
		{Key: "series", Label: "series", Lead: true},
		{Key: "actions", Label: "actions"},
		{Key: "futileActions", Label: "futile actions"},
		{Key: "restarts", Label: "restarts"},
		{Key: "dropped", Label: "dropped items"},
		{Key: "peakQueue", Label: "peak queue"},
		{Key: "reads", Label: "reads"},
		{Key: "overloadedShare", Label: "time with the target overloaded", Unit: report.UnitPercent},
		{Key: "pendingWorkerHours", Label: "worker-hours pending"},
		{Key: "unrecoveredPipelines", Label: "pipelines not recovered"},
	}
}

// CompareGate describes a comparison to a gate.
func (r Revision) CompareGate() (*gate.Study, error) {
	compare := func(ctx context.Context, s *Study) (*Comparison, error) { return Compare(ctx, s, nil) }

	study, err := gated(r, gauge[Comparison]{run: compare, rulesets: comparedRulesets, fleet: comparedFleet})
	study.Measures = CompareMeasures()

	return study, err
}

func comparedRulesets(comparison *Comparison) []gate.Subject {
	var subjects []gate.Subject

	for _, r := range comparison.Results {
		figures := gate.Figures{
			"exceededShare": r.ExceededShare, "workerHours": r.WorkerHours, "workerChanges": float64(r.Totals.WorkerChanges),
			"series": float64(r.Series), "actions": float64(r.Totals.Actions), "futileActions": float64(r.FutileActions),
			"restarts": float64(r.Totals.Restarts), "dropped": float64(r.Totals.Dropped), "peakQueue": float64(r.Totals.PeakQueue),
			"reads": float64(r.Totals.Reads), "overloadedShare": r.OverloadedShare(), "pendingWorkerHours": r.PendingWorkerHours,
			"unrecoveredPipelines": float64(r.Unrecovered()),
		}

		if r.WorkerUSD > 0 || r.WorkerHours == 0 {
			figures["usd"] = r.WorkerUSD
		}

		rate := gate.Rate{Seconds: float64(r.PeriodSeconds), PerMonth: r.WorkerUSDPerMonth}
		subjects = append(subjects, gate.Subject{Name: r.Ruleset, Figures: figures, Pipelines: r.Pipelines, Rate: rate})
	}

	return subjects
}

// comparedFleet adds the rulesets up. Its time over the limit is a share of their model time, as each one's is.
func comparedFleet(comparison *Comparison, size extent) gate.Subject {
	var (
		totals                        pipeline.Totals
		seconds, exceeded, overloaded float64
	)

	rulesets := comparedRulesets(comparison)
	figures, priced, rate := gate.Figures{}, true, gate.Rate{}

	for i, r := range comparison.Results {
		for key, value := range rulesets[i].Figures {
			figures[key] += value
		}

		_, hasPrice := rulesets[i].Figures["usd"]
		priced = priced && hasPrice

		rate.PerMonth += r.WorkerUSDPerMonth
		totals.Add(r.Totals)
		overloaded = max(overloaded, r.OverloadedShare())
		seconds += size.seconds[r.Ruleset]
		exceeded += math.Round(r.ExceededShare * size.seconds[r.Ruleset])
	}

	// Rounded, so that the order of the sums does not show as a change.
	for key, value := range figures {
		figures[key] = math.Round(value*1e5) / 1e5
	}

	figures["exceededShare"], figures["peakQueue"] = exceeded/max(1, seconds), float64(totals.PeakQueue)
	figures["overloadedShare"] = overloaded

	if !priced {
		delete(figures, "usd")
	}

	return gate.Subject{Name: fleetName, Figures: figures, Total: true, Rate: rate}
}
