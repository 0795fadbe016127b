// Package review judges a pipeline's rounds as they pass, without keeping them:
// which actions did no good, and how long each incident lasted.
package review

import (
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// regretRounds is how soon workers must come back for their removal to have been futile.
const regretRounds = 3

// A Futility counts one pipeline's actions that changed nothing for the better:
//
//   - a start of a running pipeline, or a scale to the workers it has;
//   - a restart that neither cleared a hang nor brought workers back;
//   - a scale above spec.workers whose extra workers never processed an item;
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

// Reset makes way for the next pipeline.
func (f *Futility) Reset() { f.count, f.raises, f.cuts = 0, f.raises[:0], f.cuts[:0] }

// NeedlessRestart reports whether move is a restart that fixed nothing.
func NeedlessRestart(move pipeline.Move) bool {
	return move.Action == spec.ActionRestart && !move.WasHung && move.WorkersAfter <= move.WorkersBefore
}

// Observe takes in a round's moves and the world that the round left.
func (f *Futility) Observe(s *spec.PipelineSpec, round int64, moves []pipeline.Move, world *pipeline.World) {
	if len(moves) > 0 || world.Processed > 0 && len(f.raises) > 0 {
		f.observe(s, round, moves, world)
	}
}

func (f *Futility) observe(s *spec.PipelineSpec, round int64, moves []pipeline.Move, world *pipeline.World) {
	if len(f.cuts) > 0 {
		f.cuts = without(f.cuts, func(c cut) bool { return round-c.round > regretRounds })
	}

	for i := range moves {
		move := &moves[i]
		before, after := move.WorkersBefore, move.WorkersAfter
		f.settle(after)

		switch {
		case move.Action == spec.ActionStart && move.WasRunning, move.Action == spec.ActionRestart && NeedlessRestart(*move):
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

	f.raises = without(f.raises, func(before int64) bool {
		return before < s.Workers || world.Processed > before*s.Simulation.PerWorker
	})
}

// settle counts the open actions that going to this many workers undoes.
func (f *Futility) settle(workers int64) {
	open := len(f.raises) + len(f.cuts)

	f.raises = without(f.raises, func(before int64) bool { return workers <= before })
	f.cuts = without(f.cuts, func(c cut) bool { return workers > c.left })
	f.count += int64(open - len(f.raises) - len(f.cuts))
}

// Count returns the futile actions so far, with the added workers that have yet to process anything.
func (f *Futility) Count() int64 { return f.count + int64(len(f.raises)) }

// without is slices.DeleteFunc, but small enough to be inlined together with its function.
func without[T any](items []T, unwanted func(T) bool) []T {
	kept := 0

	for _, item := range items {
		if !unwanted(item) {
			items[kept] = item
			kept++
		}
	}

	return items[:kept]
}
