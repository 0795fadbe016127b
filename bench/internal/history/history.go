// Package history keeps a pipeline's rounds, for the studies that look at one closely, and draws them.
package history

import (
	"slices"

	"github.com/watchbill/watchbill/bench/report"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A Round is what one round did, and the world that it left.
type Round struct {
	pipeline.World

	Number    int64
	Totals    pipeline.Totals
	Incidents []spec.IncidentKind
	// Fired holds indexes of the ruleset's rules.
	Fired []int
	Moves []pipeline.Move
}

// Step runs p's next round, using scratch, and returns it to keep.
func Step(p *pipeline.Pipeline, scratch *pipeline.Outcome) (Round, error) {
	if err := p.Step(scratch); err != nil {
		return Round{}, err
	}

	return Round{
		World: p.World(), Number: scratch.Round, Totals: scratch.Totals,
		Incidents: slices.Clone(scratch.Incidents), Fired: slices.Clone(scratch.Fired), Moves: slices.Clone(scratch.Moves),
	}, nil
}

// Record runs p to its end, or until it has done limit rounds.
func Record(p *pipeline.Pipeline, limit int64) ([]Round, error) {
	var scratch pipeline.Outcome

	rounds := make([]Round, 0, min(limit, p.Document().Spec.Simulation.Rounds))

	for !p.Done() && p.Round() < limit {
		round, err := Step(p, &scratch)
		if err != nil {
			return rounds, err
		}

		rounds = append(rounds, round)
	}

	return rounds, nil
}

// A Run is one pipeline's rounds under one ruleset.
type Run struct {
	Name   string
	Rounds []Round
	// Dashed marks a run that is there for reference.
	Dashed bool
}

// Charts draws the queue and the workers of one pipeline in each of its runs.
func Charts(doc *spec.Pipeline, runs ...Run) []report.Chart {
	rounds, bands := report.Axis{Label: "round"}, bandsOf(runs[0].Rounds)

	queue := report.Lines{Title: "Queue of " + doc.Metadata.Name, X: rounds, Y: report.Axis{Label: "readings"}, Bands: bands}
	workers := report.Lines{Title: "Workers of " + doc.Metadata.Name, X: rounds, Y: report.Axis{Label: "workers"}, Bands: bands, Steps: true}

	for _, run := range runs {
		queue.Series = append(queue.Series, run.series(func(r *Round) int64 { return r.Queue }))
		workers.Series = append(workers.Series, run.series(func(r *Round) int64 { return r.Workers }))
	}

	if shown := runs[0].Rounds; len(shown) > 0 {
		limit := float64(doc.Spec.LatencyLimit.Seconds()) / 60 * float64(doc.Spec.Simulation.Arrivals)
		queue.Series = append(queue.Series, report.Series{Name: "latency limit", Dashed: true, Points: []report.Point{
			{X: float64(shown[0].Number), Y: limit}, {X: float64(shown[len(shown)-1].Number), Y: limit},
		}})
	}

	return []report.Chart{queue, workers}
}

func (r Run) series(value func(*Round) int64) report.Series {
	series := report.Series{Name: r.Name, Dashed: r.Dashed}
	for i := range r.Rounds {
		series.Points = append(series.Points, report.Point{X: float64(r.Rounds[i].Number), Y: float64(value(&r.Rounds[i]))})
	}

	return series
}

// bandsOf shades maintenance for as long as it lasts, and marks where other incidents strike.
func bandsOf(rounds []Round) []report.Band {
	var closed, struck []report.Band

	mark := max(1, float64(len(rounds))/150)

	for i, round := range rounds {
		at := float64(round.Number)

		if round.TargetClosed {
			if i == 0 || !rounds[i-1].TargetClosed {
				closed = append(closed, report.Band{Name: "target in maintenance", From: at})
			}

			closed[len(closed)-1].To = at + 1
		}

		for _, kind := range round.Incidents {
			if kind != spec.Maintenance {
				struck = append(struck, report.Band{Name: string(kind), From: at, To: at + mark})
			}
		}
	}

	return append(closed, struck...)
}
