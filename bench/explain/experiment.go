package explain

import (
	"cmp"
	"slices"

	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	experimentRounds = 720 // the usual length of an experiment
	tailRounds       = 240 // the usual length of its end, by which it is judged
	calmRounds       = 60  // so many healthy rounds without a change end an experiment early
)

// steady returns a pipeline that goes on from p under conditions that no longer change: the same
// arrivals but for noise, the signals as they are, the target as given, and no incidents.
func steady(p *pipeline.Pipeline, ruleset *controller.Ruleset, arrivals float64, closed bool) *pipeline.Pipeline {
	doc, saved := *p.Document(), p.Save()
	simulation := &doc.Spec.Simulation

	load := &spec.Trace{Values: []float64{arrivals}}
	if trace := simulation.Load.Trace; trace != nil && trace.Per != 0 {
		load.Per = spec.Duration(simulation.RoundSeconds() * 1e9) // so that 0.4 per round is not 0
	}

	simulation.Signals = slices.Clone(simulation.Signals)
	for i := range simulation.Signals {
		simulation.Signals[i] = spec.Trace{Values: []float64{float64(p.Field(spec.FieldSignal1 + i).Int())}}
	}

	simulation.Rounds, simulation.Maintenance, simulation.Incidents = 0, nil, nil
	simulation.Load = spec.LoadShape{Trace: load, NoisePercent: simulation.Load.NoisePercent}
	doc.Metadata.Generation++ // The waiting items came from other arrivals.

	saved.World.ClosedUntil, saved.World.OutageUntil = 0, 0
	if closed {
		saved.World.ClosedUntil = spec.MaxRounds
	}

	return pipeline.Resume(&doc, ruleset, saved)
}

// lag returns the rounds from a change in the load until a worker added for it can work.
func (e *examination) lag() int {
	s := &e.doc.Spec.Simulation

	return int(min(s.RoundsIn(s.Startup)+s.RoundsIn(s.MetricDelay), longestRun))
}

// windowRounds returns the length of a ruleset's longest window, in the rounds of a pipeline.
func windowRounds(ruleset *controller.Ruleset, s *spec.PipelineSpec) int64 {
	longest, _ := ruleset.TimeDependence()

	return min(s.Simulation.RoundsIn(spec.Duration(longest)), longestRun)
}

// reactionTime returns the rounds for which a controller may wait before it acts, and then for the action to work.
func (e *examination) reactionTime() int { return e.lag() + int(windowRounds(e.ruleset, &e.doc.Spec)) }

// scheduleRounds returns the rounds of a model day if the rules name the time, as those of a schedule do, and otherwise 0.
func (e *examination) scheduleRounds() int {
	if _, namesTime := e.ruleset.TimeDependence(); !namesTime {
		return 0
	}

	return int(min(e.doc.Spec.Simulation.RoundsPerDay(), longestRun))
}

// experimentLength leaves a controller time to correct itself several times.
func (e *examination) experimentLength() int {
	return experimentRounds + provingReversals*e.reactionTime() + e.scheduleRounds()
}

// tailLength returns the rounds at the end of an experiment by which it is judged. Every rule has had its chance in them.
func (e *examination) tailLength() int {
	return tailRounds + int(windowRounds(e.ruleset, &e.doc.Spec)) + e.scheduleRounds()
}

// runTo runs p until it has done so many rounds, and keeps none of them.
func (e *examination) runTo(p *pipeline.Pipeline, rounds int) (err error) {
	for err == nil && p.Round() < int64(rounds) {
		err = cmp.Or(e.ctx.Err(), p.Step(&e.scratch))
	}

	return err
}

// experiment runs p for so many rounds, or until enough, if there is one, is true of a round.
// With an error it returns the rounds before that.
func (e *examination) experiment(p *pipeline.Pipeline, length int, enough func(*keptRound) bool) ([]keptRound, error) {
	const usualRounds = calmRounds + 20

	room := usualRounds
	if enough == nil {
		room = length
	}

	rounds := make([]keptRound, 0, room)

	err := e.observe(p, length, func(round *keptRound) bool {
		kept := *round
		kept.incidents, kept.fired, kept.moves = slices.Clone(round.incidents), slices.Clone(round.fired), slices.Clone(round.moves)

		// Rounds are large, and append would copy them five times over.
		if len(rounds) == cap(rounds) {
			rounds = slices.Grow(rounds, min(len(rounds), length-len(rounds)))
		}

		rounds = append(rounds, kept)

		return enough != nil && enough(round)
	})

	return rounds, err
}

// observe is experiment with no rounds kept. The round that enough gets is valid only during the call.
func (e *examination) observe(p *pipeline.Pipeline, length int, enough func(*keptRound) bool) error {
	var round keptRound

	fields := e.ruleset.Fields()
	truth := make([]controller.Value, len(fields))

	for range length {
		for i, field := range fields {
			truth[i] = p.Field(field)
		}

		if err := cmp.Or(e.ctx.Err(), p.Step(&e.scratch)); err != nil {
			return err
		}

		round.outdated = 0

		for i, field := range fields {
			if slices.Contains(e.scratch.Read, i) {
				round.reused &^= 1 << field
			} else if field != spec.FieldWorkers && p.LastRead(i) != truth[i] { // it knows what it did to the workers
				round.outdated |= 1 << field
			}
		}

		round.World, round.number, round.totals = *e.scratch.World(), e.scratch.Round, e.scratch.Totals
		round.incidents, round.fired, round.moves = e.scratch.Incidents, e.scratch.Fired, e.scratch.Moves

		if enough(&round) {
			break
		}

		if acts(&round) {
			round.reused = ^uint64(0)
		}
	}

	return nil
}

// steadyCycle runs p for as long as reversals come within maxGap rounds of each other, and returns its cycle.
func (e *examination) steadyCycle(p *pipeline.Pipeline, maxGap int) *cycle {
	var (
		finder               reversalFinder
		count, since, length int
	)

	// Most runs have no cycle, and can be long, so they are first run with nothing kept.
	// A stall ends the cycle, and the rounds before it stand.
	_ = e.observe(p.Clone(), max(e.experimentLength(), (provingReversals+1)*maxGap), func(round *keptRound) bool {
		since++
		length++

		if finder.isReversal(round) {
			count, since = count+1, 0
		}

		return count >= enoughReversals || since > maxGap
	})

	if count < provingReversals {
		return nil
	}

	rounds, _ := e.experiment(p, length, nil)

	return e.cycleOf(rounds)
}

// cycleUnder returns the cycle, if any, in which another ruleset ends when the conditions of the first bad round last.
func (e *examination) cycleUnder(ruleset *controller.Ruleset) (*cycle, error) {
	onset := slices.Index(e.badRounds(), true)
	if onset < 0 {
		return nil, nil
	}

	other, p := &examination{finding: finding{doc: e.doc}, ctx: e.ctx, ruleset: ruleset}, pipeline.New(e.doc, ruleset)
	if err := other.runTo(p, onset+1); err != nil {
		return nil, err
	}

	arrivals := meanArrivals(e.rounds[onset:min(onset+fastExactCycle, len(e.rounds))])

	rounds, err := other.experiment(steady(p, ruleset, arrivals, e.rounds[onset].TargetClosed), e.experimentLength(), nil)
	if err != nil {
		return nil, err
	}

	return other.cycleOf(rounds[tailRounds:]), nil
}
