package bench

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/gate"
	"github.com/watchbill/watchbill/internal/report"
)

// CompareMeasures returns the figures of a comparison.
func CompareMeasures() []gate.Measure {
	return []gate.Measure{
		{Key: "exceededShare", Label: "time over limit", Unit: report.UnitPercent, Lead: true, Weighed: true},
		{Key: "workerHours", Label: "worker-hours", Lead: true, Weighed: true, Unless: "usd"},
		{Key: "usd", Label: "worker cost", Unit: report.UnitMoney, Lead: true, Weighed: true},
		{Key: "workerChanges", Label: "worker changes", Lead: true},
		{Key: "series", Label: "series", Lead: true},
		{Key: "actions", Label: "actions"},
		{Key: "futileActions", Label: "futile actions"},
		{Key: "restarts", Label: "restarts"},
		{Key: "dropped", Label: "dropped items"},
		{Key: "peakQueue", Label: "peak queue"},
		{Key: "reads", Label: "reads"},
	}
}

// CompareGate describes a comparison to a gate. Its baseline must have run the same pipelines through the same load and incidents.
func (r Revision) CompareGate() (*gate.Study, error) {
	compare := func(ctx context.Context, s *Study) (*Comparison, error) { return Compare(ctx, s, nil) }

	study, err := gated(r, compare, func(comparison *Comparison) []gate.Subject {
		subjects := comparedRulesets(comparison)
		if r.isOneFleet() && len(subjects) > 0 {
			subjects = append(subjects, comparedFleet(comparison, subjects, r.rounds()))
		}

		return subjects
	})

	study.Measures = CompareMeasures()
	study.Place = func(path []string) gate.Place {
		place := placeOf(path)

		if len(path) > 1 && (path[0] == "pipelines" || path[0] == "sets") {
			place.Fixed = len(path) == 2 || slices.Contains(path[2:], "simulation") ||
				len(path) > 3 && path[2] == "spec" && slices.Contains([]string{"count", "seed", "vary"}, path[3])
		}

		return place
	}

	return study, err
}

func comparedRulesets(comparison *Comparison) []gate.Subject {
	var subjects []gate.Subject

	for _, r := range comparison.Results {
		figures := gate.Figures{
			"exceededShare": r.ExceededShare, "workerHours": r.WorkerHours, "workerChanges": float64(r.Totals.WorkerChanges),
			"series": float64(r.Series), "actions": float64(r.Totals.Actions), "futileActions": float64(r.FutileActions),
			"restarts": float64(r.Totals.Restarts), "dropped": float64(r.Totals.Dropped), "peakQueue": float64(r.Totals.PeakQueue),
			"reads": float64(r.Totals.Reads),
		}

		if r.WorkerUSD > 0 || r.WorkerHours == 0 {
			figures["usd"] = r.WorkerUSD
		}

		subjects = append(subjects, gate.Subject{Name: r.Ruleset, Figures: figures, Pipelines: r.Pipelines})
	}

	return subjects
}

// rounds counts those of all the pipelines.
func (r Revision) rounds() (rounds float64) {
	for _, p := range r.Documents.Pipelines {
		rounds += float64(cmp.Or(r.Options.Rounds, p.Spec.Simulation.Rounds))
	}

	for _, set := range r.Documents.Sets {
		each := cmp.Or(r.Options.Rounds, set.Spec.Template.Spec.Simulation.Rounds)
		rounds += float64(cmp.Or(r.Options.Pipelines, set.Spec.Count)) * float64(each)
	}

	return rounds
}

// comparedFleet adds the rulesets up. Its time over the limit is a share of the rounds, which are the same in every run.
func comparedFleet(comparison *Comparison, rulesets []gate.Subject, rounds float64) gate.Subject {
	var totals pipeline.Totals

	figures, priced := gate.Figures{}, true

	for i, r := range comparison.Results {
		for key, value := range rulesets[i].Figures {
			figures[key] += value
		}

		_, hasPrice := rulesets[i].Figures["usd"]
		priced = priced && hasPrice

		totals.Add(r.Totals)
	}

	// Rounded, so that the order of the sums does not show as a change.
	for key, value := range figures {
		figures[key] = math.Round(value*1e5) / 1e5
	}

	figures["exceededShare"], figures["peakQueue"] = float64(totals.ExceededRounds)/max(1, rounds), float64(totals.PeakQueue)

	if !priced {
		delete(figures, "usd")
	}

	return gate.Subject{Name: fleetName, Figures: figures, Total: true}
}
