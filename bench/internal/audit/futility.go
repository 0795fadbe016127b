// Package audit judges a pipeline's rounds as they pass, without keeping them:
// which actions did no good, and how long each incident lasted.
package audit

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// regretRounds is how soon workers must come back for their removal to have been futile.
const regretRounds = 3

// A Futility counts one pipeline's actions that changed nothing for the better:
//
//   - a start of a running pipeline, or a scale to the workers it has;
//   - a restart that neither cleared a hang nor brought workers back;
//   - a scale above spec.workers whose extra workers never processed a reading;
//   - any scale up that its own round takes back;
//   - a scale down that was taken back within three rounds.
//
// The zero Futility is ready for round 0.
type Futility struct {
	count int64
	// raises holds the workers before each scale up that has not yet been of use.
	raises []int64
	cuts   []cut
}

type cut struct{ round, left int64 }

// NeedlessRestart reports whether move is a restart that mended nothing.
func NeedlessRestart(move pipeline.Move) bool {
	return move.Action == spec.ActionRestart && !move.WasHung && move.WorkersAfter <= move.WorkersBefore
}

// Observe takes in a round's moves and the world that the round left.
func (f *Futility) Observe(s *spec.PipelineSpec, round int64, moves []pipeline.Move, world *pipeline.World) {
	f.cuts = slices.DeleteFunc(f.cuts, func(c cut) bool { return round-c.round > regretRounds })

	for _, move := range moves {
		before, after := move.WorkersBefore, move.WorkersAfter
		f.settle(after)

		switch {
		case move.Action == spec.ActionStart && move.WasRunning, NeedlessRestart(move):
			f.count++
		case move.Action != spec.ActionScale:
		case after == before:
			f.count++
		case after < before:
			f.cuts = append(f.cuts, cut{round: round, left: after})
		default:
			f.raises = append(f.raises, before)
		}
	}

	f.raises = slices.DeleteFunc(f.raises, func(before int64) bool {
		return before < s.Workers || world.Processed > before*s.Simulation.PerWorker
	})
}

// settle counts the open actions that going to this many workers undoes.
func (f *Futility) settle(workers int64) {
	open := len(f.raises) + len(f.cuts)

	f.raises = slices.DeleteFunc(f.raises, func(before int64) bool { return workers <= before })
	f.cuts = slices.DeleteFunc(f.cuts, func(c cut) bool { return workers > c.left })
	f.count += int64(open - len(f.raises) - len(f.cuts))
}

// Count returns the futile actions so far, with the added workers that have yet to process anything.
func (f *Futility) Count() int64 { return f.count + int64(len(f.raises)) }
