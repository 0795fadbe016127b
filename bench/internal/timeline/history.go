// Package history keeps a pipeline's rounds, for the studies that look at one closely, and draws them.
package history

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
	"github.com/watchbill/watchbill/internal/report"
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

// A Run is one pipeline's rounds under one ruleset.
type Run struct {
	Name   string
	Rounds []Round
}

// Charts is [Draw] for rounds that were kept.
func Charts(doc *spec.Pipeline, runs ...Run) []report.Chart {
	timelines := make([]*Timeline, len(runs))

	for i, run := range runs {
		timelines[i] = NewTimeline(run.Name, doc, int64(len(runs[0].Rounds)))

		for _, round := range run.Rounds {
			timelines[i].Observe(round.Number, round.Incidents, &round.World)
		}
	}

	return Draw(doc, timelines...)
}
