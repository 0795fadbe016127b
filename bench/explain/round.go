package explain

import (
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

	// target and freeWorkers are those of the environment, if there is one.
	target      pipeline.Target
	freeWorkers int64

	// These have a bit for each field of the schema that the round took from memory. Reused are those
	// whose reading an earlier round had already acted on, and outdated those that had changed since.
	reused, outdated uint64
}

// take fills in what an outcome tells, and shares its storage.
func (r *keptRound) take(o *pipeline.Outcome) {
	r.World, r.number, r.totals = *o.World(), o.Round, o.Totals
	r.incidents, r.fired, r.moves = o.Incidents, o.Fired, o.Moves
}

// keep gives the round storage of its own.
func (r *keptRound) keep() {
	r.incidents, r.fired, r.moves = slices.Clone(r.incidents), slices.Clone(r.fired), slices.Clone(r.moves)
}

func markFired(fired []bool, round *keptRound) {
	for _, rule := range round.fired {
		fired[rule] = true
	}
}

func needlessRestarts(round *keptRound) (restarts int64) {
	for _, move := range round.moves {
		if review.NeedlessRestart(move) {
			restarts++
		}
	}

	return restarts
}

// calmAfter returns the number of healthy rounds without a change that end with this one, given the number before it.
func calmAfter(calm int, round *keptRound) int {
	if exceeds(round) || processesNothing(round) || round.Starting > 0 || acts(round) {
		return 0
	}

	return calm + 1
}

func processesNothing(round *keptRound) bool {
	return round.Processed == 0 && round.Queue+round.Dropped > 0
}

func exceeds(round *keptRound) bool { return round.totals.ExceededRounds > 0 }

func restartsNeedlessly(round *keptRound) bool { return needlessRestarts(round) > 0 }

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

func acts(round *keptRound) bool { return slices.ContainsFunc(round.moves, hasEffect) }

func restores(round *keptRound) bool {
	return slices.ContainsFunc(round.moves, func(move pipeline.Move) bool { return move.Action == spec.ActionRestore })
}

// share returns the share of the rounds of which holds is true.
func share(rounds []keptRound, holds func(*keptRound) bool) float64 {
	count := 0

	for i := range rounds {
		if holds(&rounds[i]) {
			count++
		}
	}

	return float64(count) / float64(len(rounds))
}

func all(rounds []keptRound, holds func(*keptRound) bool) bool { return share(rounds, holds) == 1 }

// rulesWith returns the rules that made at least so many of the moves that count.
func rulesWith(rounds []keptRound, rules []controller.RuleInfo, least int, counts func(pipeline.Move) bool) (found []int) {
	made := make([]int, len(rules))

	for i := range rounds {
		moves := rounds[i].moves

		for _, rule := range rounds[i].fired {
			if rules[rule].Action == "" {
				continue
			}

			if counts(moves[0]) {
				made[rule]++
			}

			moves = moves[1:]
		}
	}

	for rule, count := range made {
		if count >= least {
			found = append(found, rule)
		}
	}

	return found
}

func meanArrivals(rounds []keptRound) float64 {
	var sum int64
	for i := range rounds {
		sum += rounds[i].Arrivals
	}

	return float64(sum) / float64(len(rounds))
}

func disrupts(move pipeline.Move) bool {
	return move.Action == spec.ActionRestart || move.Action == spec.ActionRestore
}
