package explain

import (
	"iter"
	"slices"

	"github.com/watchbill/watchbill/bench/internal/review"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

// A keptRound is what one round did, and the world that it left.
type keptRound struct {
	pipeline.World

	number    int64
	totals    pipeline.Totals
	incidents []spec.IncidentKind
	// fired holds indexes of the ruleset's rules.
	fired []int
	moves []pipeline.Move
}

func processesNothing(round *keptRound) bool {
	return round.Processed == 0 && round.Queue+round.Dropped > 0
}

func exceeds(round *keptRound) bool { return round.totals.ExceededRounds > 0 }

func restartsNeedlessly(round *keptRound) bool {
	return slices.ContainsFunc(round.moves, review.NeedlessRestart)
}

func restores(round keptRound) bool {
	return slices.ContainsFunc(round.moves, func(move pipeline.Move) bool { return move.Action == spec.ActionRestore })
}

// hasEffect is false for a move that leaves the pipeline as it was, as a routine backup does.
func hasEffect(move pipeline.Move) bool {
	switch move.Action {
	case spec.ActionScale:
		return move.WorkersAfter != move.WorkersBefore
	case spec.ActionStart:
		return !move.WasRunning
	default:
		return move.Action != spec.ActionBackup
	}
}

func all(rounds []keptRound, holds func(*keptRound) bool) bool {
	for i := range rounds {
		if !holds(&rounds[i]) {
			return false
		}
	}

	return true
}

func meanArrivals(rounds []keptRound) float64 {
	var sum int64
	for i := range rounds {
		sum += rounds[i].Arrivals
	}

	return float64(sum) / float64(len(rounds))
}

// movesByRule pairs a round's moves with the rules that made them.
func movesByRule(round *keptRound, rules []controller.RuleInfo) iter.Seq2[int, pipeline.Move] {
	return func(yield func(int, pipeline.Move) bool) {
		moves := round.moves

		for _, rule := range round.fired {
			if rules[rule].Action == "" {
				continue
			}

			if !yield(rule, moves[0]) {
				return
			}

			moves = moves[1:]
		}
	}
}

func disrupts(move pipeline.Move) bool {
	return move.Action == spec.ActionRestart || move.Action == spec.ActionRestore
}
