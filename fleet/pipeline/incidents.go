package pipeline

import (
	"cmp"
	"math"

	"github.com/watchbill/watchbill/fleet/internal/chance"
	"github.com/watchbill/watchbill/fleet/spec"
)

const (
	defaultIncidentRounds = 30
	defaultLostWorkers    = 1
)

// strike opens the round: it applies the incidents that are due, sets the
// target's state, and adds to the outcome the kinds that start now.
func (r *resource) strike() {
	simulation, round, o := &r.spec.Simulation, r.pipeline.round, r.outcome

	for i := range simulation.Incidents {
		incident := &simulation.Incidents[i]
		if !r.pipeline.isDue(incident, chance.Incident+chance.Purpose(i)) {
			continue
		}

		r.suffer(incident)

		if incident.Kind != spec.Maintenance {
			o.Incidents = append(o.Incidents, incident.Kind)
		}
	}

	closed := round < r.ClosedUntil
	for _, window := range simulation.Maintenance {
		closed = closed || window.Contains(round)
	}

	r.pipeline.calmUntil = r.nextEvent()

	// Maintenance that overlaps or abuts is one incident.
	if closed == r.TargetClosed {
		return
	}

	r.change()
	r.TargetClosed = closed

	if closed {
		o.Incidents = append(o.Incidents, spec.Maintenance)
	}
}

// nextEvent returns the next round in which strike may have something to do.
func (r *resource) nextEvent() int64 {
	simulation, round, next := &r.spec.Simulation, r.pipeline.round, int64(math.MaxInt64)

	for i := range simulation.Incidents {
		at := simulation.Incidents[i].At
		if at == nil {
			return round + 1
		}

		next = min(next, nextRepeat(*at, simulation.Incidents[i].Every, round))
	}

	for _, window := range simulation.Maintenance {
		next = min(next, nextRepeat(window.From, window.Every, round), nextRepeat(window.To+1, window.Every, round))
	}

	return min(next, nextRepeat(r.ClosedUntil, 0, round))
}

// nextRepeat returns the first of first, first + every and so on that comes after round. An every of 0 never repeats.
func nextRepeat(first, every, round int64) int64 {
	switch {
	case first > round:
		return first
	case every == 0:
		return math.MaxInt64
	default:
		return round + every - (round-first)%every
	}
}

func (p *Pipeline) isDue(incident *spec.Incident, purpose chance.Purpose) bool {
	const day = 24 * 60 * 60 * unit

	if incident.At != nil {
		return spec.Window{From: *incident.At, To: *incident.At, Every: incident.Every}.Contains(p.round)
	}

	return p.dice.Between(purpose, p.round, 0, day/p.roundLength-1) < int64(incident.PerDay*unit)
}

func (r *resource) suffer(incident *spec.Incident) {
	r.change()

	end := r.pipeline.round + cmp.Or(incident.Rounds, defaultIncidentRounds)

	switch incident.Kind {
	case spec.Maintenance:
		r.ClosedUntil = max(r.ClosedUntil, end)
	case spec.MetricOutage:
		r.OutageUntil = max(r.OutageUntil, end)
	case spec.Crash:
		r.Running = false
		r.Migration.Failed = r.Migration.To != 0
	case spec.LostWorkers:
		r.hold(max(0, r.Workers-cmp.Or(incident.Workers, defaultLostWorkers)))
	case spec.Hang:
		r.Hung = true
	}
}
