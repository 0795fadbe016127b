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

// arrivalsIn returns the mean load of each member in some rounds of the run, for [setup.steady].
func (e *examination) arrivalsIn(within span) []float64 {
	if e.setup.environment == nil {
		return []float64{meanArrivals(e.rounds[within.from : within.to+1])}
	}

	return e.setup.ownArrivalsIn(within)
}

// nominalArrivals is arrivalsIn for the load at which to look ahead. That of a trace is its mean.
func (e *examination) nominalArrivals() []float64 {
	switch simulation := &e.doc.Spec.Simulation; {
	case e.setup.environment != nil:
		return e.setup.nominal
	case simulation.Load.Trace != nil:
		return []float64{meanArrivals(e.rounds)}
	default:
		return []float64{float64(simulation.Arrivals)}
	}
}

// runTo runs g until it has done so many rounds, and keeps none of them.
func (e *examination) runTo(g *pipeline.Group, rounds int) (err error) {
	for err == nil && g.Round() < int64(rounds) {
		err = cmp.Or(e.ctx.Err(), g.Step(&e.scratch, nil))
	}

	return err
}

// experiment runs g for so many rounds, or until enough, if there is one, is true of a round.
// It returns the examined member's rounds, and with an error those before it.
func (e *examination) experiment(g *pipeline.Group, length int, enough func(*keptRound) bool) ([]keptRound, error) {
	const usualRounds = calmRounds + 20

	room := usualRounds
	if enough == nil {
		room = length
	}

	rounds := make([]keptRound, 0, room)

	err := e.observe(g, length, func(round *keptRound) bool {
		kept := *round
		kept.keep()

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
func (e *examination) observe(g *pipeline.Group, length int, enough func(*keptRound) bool) error {
	var round keptRound

	p, fields := g.Member(e.member), e.ruleset.Fields()
	truth := make([]controller.Value, len(fields))

	take := func(member int, o *pipeline.Outcome) {
		if member != e.member {
			return
		}

		round.take(o)
		round.outdated = 0

		for i, field := range fields {
			if slices.Contains(o.Read, i) {
				round.reused &^= 1 << field
			} else if field != spec.FieldWorkers && p.LastRead(i) != truth[i] { // it knows what it did to the workers
				round.outdated |= 1 << field
			}
		}

		if g.Environment() != nil {
			round.keep() // The next member's outcome takes the place of this one.
			round.target, round.freeWorkers = g.Shared().Target, p.Field(spec.FieldFreeWorkers).Int()
		}
	}

	for range length {
		for i, field := range fields {
			truth[i] = p.Field(field)
		}

		if err := cmp.Or(e.ctx.Err(), g.Step(&e.scratch, take)); err != nil {
			return err
		}

		if enough(&round) {
			break
		}

		if acts(&round) {
			round.reused = ^uint64(0)
		}
	}

	return nil
}

// steadyCycle runs g for as long as reversals come within maxGap rounds of each other, and returns its cycle.
func (e *examination) steadyCycle(g *pipeline.Group, maxGap int) *cycle {
	var (
		finder               reversalFinder
		count, since, length int
	)

	// Most runs have no cycle, and can be long, so they are first run with nothing kept.
	// A stall ends the cycle, and the rounds before it stand.
	_ = e.observe(g.Clone(), max(e.setup.experimentLength(), (provingReversals+1)*maxGap), func(round *keptRound) bool {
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

	rounds, _ := e.experiment(g, length, nil)

	return e.cycleOf(rounds)
}

// cycleUnder returns the cycle, if any, in which the pipeline ends in a changed setup, when the conditions of the first bad round last.
func (e *examination) cycleUnder(changed *setup) (*cycle, error) {
	onset := slices.Index(e.badRounds(), true)
	if onset < 0 || e.verdict.blamesLimits() {
		return nil, nil
	}

	other, g := newExamination(e.ctx, changed, e.member), changed.start()
	if err := other.runTo(g, onset+1); err != nil {
		return nil, err
	}

	arrivals := e.arrivalsIn(span{onset, min(onset+fastExactCycle, len(e.rounds)) - 1})

	rounds, err := other.experiment(changed.steady(g, arrivals, true), e.setup.experimentLength(), nil)
	if err != nil {
		return nil, err
	}

	return other.cycleOf(rounds[tailRounds:]), nil
}
