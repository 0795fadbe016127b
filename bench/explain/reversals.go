package explain

import (
	"slices"

	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/internal/sample"
)

// A reversal is a round in which the controller undoes its own work: it removes workers
// after adding some, or restarts, or restores. A cycle has one in each repetition.
const (
	longestGap       = 120 // rounds; reversals further apart are unrelated, unless their swing is wide
	suspectReversals = 3   // so many in the run call for an experiment, as do two needless restarts
	mostExperiments  = 8
)

// A reversalFinder remembers whether workers were last added or removed.
type reversalFinder struct{ rising bool }

func (f *reversalFinder) isReversal(round *keptRound) bool {
	reversal := false

	for _, move := range round.moves {
		reversal = reversal || disrupts(move) || f.rising && move.WorkersAfter < move.WorkersBefore
		if move.WorkersAfter != move.WorkersBefore {
			f.rising = move.WorkersAfter > move.WorkersBefore
		}
	}

	return reversal
}

// reversals returns the indexes of the rounds that are reversals.
func reversals(rounds []keptRound) []int {
	var (
		finder reversalFinder
		found  []int
	)

	for i := range rounds {
		if finder.isReversal(&rounds[i]) {
			found = append(found, i)
		}
	}

	return found
}

// A span is the rounds from one index to another, both included.
type span struct{ from, to int }

// suspects returns the spans of the run in which reversals follow each other
// within maxGap rounds, and the target stays as it is.
func (e *examination) suspects(maxGap int) []span {
	var (
		found []span
		run   []int
	)

	for _, at := range reversals(e.rounds) {
		if len(run) > 0 {
			last := run[len(run)-1]
			sameTarget := func(r *keptRound) bool { return r.TargetClosed == e.rounds[at].TargetClosed }

			if at-last > maxGap || !all(e.rounds[last:at], sameTarget) {
				run = nil
			}
		}

		run = append(run, at)
		if len(run) >= suspectReversals {
			found = append(found, span{run[len(run)-suspectReversals], at})
		} else if len(run) == 2 && restartsNeedlessly(&e.rounds[run[0]]) && restartsNeedlessly(&e.rounds[at]) {
			found = append(found, span{run[0], at})
		}
	}

	return found
}

// episodes returns the spans of the run that keep the pace of its cycle, each from the start of its first repetition.
func (e *examination) episodes() []span {
	var episodes []span

	length := int(e.cycle.length)

	for _, s := range e.suspects(3*length + 3) {
		if last := len(episodes) - 1; last >= 0 && s.from <= episodes[last].to {
			episodes[last].to = s.to

			continue
		}

		from := s.from
		for from > max(0, s.from-length+1) && e.rounds[from-1].TargetClosed == e.rounds[from].TargetClosed {
			from--
		}

		episodes = append(episodes, span{from, s.to})
	}

	return episodes
}

// findCycle repeats some of the suspect spans, the shortest among them, under steady
// conditions, and returns the cycle that goes on: an oscillation, if there is one.
func (e *examination) findCycle() *cycle {
	suspects := e.suspects(longestGap + e.setup.reaction)
	if len(suspects) == 0 {
		return nil
	}

	chosen := []span{suspects[0], slices.MinFunc(suspects, func(a, b span) int { return (a.to - a.from) - (b.to - b.from) })}
	for _, i := range sample.Spaced(len(suspects), mostExperiments-len(chosen)) {
		chosen = append(chosen, suspects[i])
	}

	slices.SortFunc(chosen, func(a, b span) int { return a.from - b.from })

	var mild *cycle

	replay := e.setup.start()

	for _, s := range slices.Compact(chosen) {
		_ = e.runTo(replay, s.from+1) // These rounds have run once without an error.

		// A cycle that is slower than the whole span is not the one that the run showed.
		maxGap := min(longestGap+e.setup.reaction, s.to-s.from+fastExactCycle)

		found := e.steadyCycle(e.setup.steady(replay, e.arrivalsIn(s), true), maxGap)
		if found.isOscillation() {
			return found
		}

		if found != nil {
			mild = found
		}
	}

	return mild
}

// findWideCycle returns a wide cycle of any period up to the length of the rounds seen, if the pipeline
// keeps one up after its end. It looks only if those rounds had a reversal and a wide swing.
func (e *examination) findWideCycle(seen []keptRound, end *pipeline.Group, arrivals []float64) *cycle {
	at := reversals(seen)
	if len(at) == 0 {
		return nil
	}

	if swing := e.swingOf(seen[max(0, at[0]-1):]); !swing.isWide() {
		return nil
	}

	if found := e.steadyCycle(e.setup.steady(end, arrivals, false), len(seen)); found != nil && found.isWide() {
		return found
	}

	return nil
}
