package explain

import (
	"slices"

	"github.com/watchbill/watchbill/bench/internal/history"
	"github.com/watchbill/watchbill/controller"
	"github.com/watchbill/watchbill/fleet/pipeline"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	probeRounds = 720 // the longest experiment
	tailRounds  = 240 // the end of an experiment, by which it is judged
	calmRounds  = 60  // so many healthy rounds without a change end an experiment early
)

// An experiment is the rounds of a pipeline in a world held still.
type experiment struct {
	rounds   []history.Round
	readings []readings // by round
	err      error
}

// readings says which fields a round took from memory. Each set has a bit for a field of the schema.
type readings struct {
	// reused are those whose reading an earlier round had already acted on, and outdated those that had changed since.
	reused, outdated uint64
}

// holdStill returns a pipeline that goes on from p in a world that no longer
// changes: the same arrivals but for noise, the target as given, and no incidents.
func (e *examination) holdStill(p *pipeline.Pipeline, arrivals float64, closed bool) *pipeline.Pipeline {
	doc, saved := *e.doc, p.Save()

	simulation := &doc.Spec.Simulation
	simulation.Rounds, simulation.Maintenance, simulation.Incidents = 0, nil, nil
	simulation.Load = spec.LoadShape{Trace: &spec.Trace{Values: []float64{arrivals}}, NoisePercent: simulation.Load.NoisePercent}

	saved.World.ClosedUntil = 0
	if closed {
		saved.World.ClosedUntil = saved.Round + probeRounds
	}

	return pipeline.Resume(&doc, e.ruleset, saved)
}

// probe runs p until enough is true of a round, or for probeRounds.
func (e *examination) probe(p *pipeline.Pipeline, enough func(*history.Round) bool) experiment {
	const usualRounds = calmRounds + 20

	var (
		scratch pipeline.Outcome
		actedOn uint64
	)

	x := experiment{rounds: make([]history.Round, 0, usualRounds), readings: make([]readings, 0, usualRounds)}
	fields := e.ruleset.Fields()
	truth := make([]controller.Value, len(fields))

	for len(x.rounds) < probeRounds {
		for i, field := range fields {
			truth[i] = p.Field(field)
		}

		round, err := history.Step(p, &scratch)
		if x.err = err; err != nil {
			break
		}

		var outdated uint64

		for i, field := range fields {
			if slices.Contains(scratch.Read, i) {
				actedOn &^= 1 << field
			} else if field != spec.FieldWorkers && p.LastRead(i) != truth[i] { // it knows what it did to the workers
				outdated |= 1 << field
			}
		}

		x.rounds, x.readings = append(x.rounds, round), append(x.readings, readings{reused: actedOn, outdated: outdated})

		if slices.ContainsFunc(round.Moves, matters) {
			actedOn = ^uint64(0)
		}

		if enough(&x.rounds[len(x.rounds)-1]) {
			break
		}
	}

	return x
}

// probeCycle runs p for as long as turns come within maxGap rounds of each other.
func (e *examination) probeCycle(p *pipeline.Pipeline, maxGap int) *cycle {
	var (
		finder       turnFinder
		count, since int
	)

	return e.probe(p, func(round *history.Round) bool {
		if since++; finder.isTurn(round) {
			count, since = count+1, 0
		}

		return count >= enoughTurns || since > maxGap
	}).cycle(e.ruleset)
}

// cycleUnder returns the cycle, if any, in which another ruleset ends when the world stays for long as it was in the first bad round.
func (e *examination) cycleUnder(ruleset *controller.Ruleset) (*cycle, error) {
	onset := slices.Index(e.badRounds(), true)
	if onset < 0 {
		return nil, nil
	}

	other := &examination{finding: finding{doc: e.doc}, ruleset: ruleset}

	p := pipeline.New(e.doc, ruleset)
	if _, err := history.Record(p, int64(onset+1)); err != nil {
		return nil, err
	}

	arrivals := meanArrivals(e.rounds[onset:min(onset+fastLap, len(e.rounds))])

	x := other.probe(other.holdStill(p, arrivals, e.rounds[onset].TargetClosed), func(*history.Round) bool { return false })
	if x.err != nil {
		return nil, x.err
	}

	return experiment{rounds: x.rounds[tailRounds:], readings: x.readings[tailRounds:]}.cycle(ruleset), nil
}
